"""The SRUSnet paper's Table 4 on fresh simulations like its own, and the speed of both presets.

The paper's modes differ in how much tissue is left beside the bubbles, so the modes here are tissue levels.
"""

import sys

import numpy as np
import pandas as pd
from common import fastest

import napari_ultrasound as us
from napari_ultrasound.simulate.gaussian_scenes import paper_scene

#: The RMS of the tissue strip, against the brightest bubble.
MODES = {"B-mode": 0.25, "AMPI-3": 0.05, "AM-2": 0.1, "PI-2": 0.14}
FRAMES, PIXEL_MM = 300, 0.1232


def simulate(seed, tissue):
    scene = paper_scene(np.random.default_rng(seed), FRAMES, tissue)
    facts = us.Acquisition(frequency_mhz=6.25)
    stack = us.make_stack(scene.frames, ["time", "z", "x"], pixel_mm=(PIXEL_MM,) * 2, acquisition=facts)
    z, x = PIXEL_MM * scene.points.reshape(-1, 2).T
    return stack, pd.DataFrame({"frame": np.repeat(np.arange(FRAMES), scene.points.shape[1]), "z_mm": z, "x_mm": x})


def table():
    for seed, (mode, tissue) in enumerate(MODES.items(), start=10**9):
        raw, truth = simulate(seed, tissue)
        for preset, frames in (("default", us.declutter(raw)), ("paper", raw)):
            scores = us.evaluate(us.localize(frames, us.Localization(preset=preset)), truth=truth)
            print(
                f"{mode}, {preset}: precision {scores['precision']:.1%}, recall {scores['recall']:.1%}, "
                f"mean error {scores['mean_error_mm'] / (PIXEL_MM / 4):.2f} of a λ/8 pixel"
            )


def speed(frames=120):
    raw = simulate(10**9, MODES["PI-2"])[0][:frames]
    filtered = {"default": us.declutter(raw), "paper": us.declutter(raw, us.Declutter(filter="difference"))}
    ours, paper = (fastest(lambda p=p: us.localize(filtered[p], us.Localization(preset=p)), 2)[0] for p in filtered)
    print(
        f"128 × 128: default {frames / ours:.0f} frames a second, paper {frames / paper:.0f}: {paper / ours:.1f} times"
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["table", "speed"]:
        globals()[part]()
