"""Training examples for SRUSnet: simulated scenes, put through the filters and scaling that real data gets."""

import numpy as np

from ..simulate.gaussian_scenes import gaussian_scene
from ..simulate.scenes import Scene, iq_scene, log_uniform
from ..ulm.clutter.filters import Declutter, filter_block
from ..ulm.localization.network_input import network_input
from ..ulm.localization.noise_and_psf import measure_noise_and_psf

SIZE, FRAMES, MOST_BUBBLES = 64, 48, 96
#: Bubbles fainter than this many times the noise cannot be seen, and are not asked for.
VISIBLE = 1.6
Example = dict[str, np.ndarray]


def random_example(seed: int, for_paper: bool = False) -> Example:
    rng = np.random.default_rng(seed)
    length = int(rng.choice([FRAMES, FRAMES, 2 * FRAMES, 3 * FRAMES]))
    empty = rng.random() < 0.05
    if rng.random() < (0.4 if for_paper else 0.14):
        scene = gaussian_scene(rng, SIZE, length, 0 if empty else int(log_uniform(rng, 2, 25)))
        return example(scene, _filtered(rng, scene, for_paper), VISIBLE * scene.noise)
    kind = str(rng.choice(["iq", "envelope", "thresholded", "video"], p=[0.68, 0.12, 0.12, 0.08]))
    unruly = rng.random() < {"iq": 0.08, "envelope": 0.25, "thresholded": 0.7, "video": 0.5}[kind]
    most = 30 if for_paper else 60 if unruly else 120
    scene = iq_scene(rng, SIZE, length, 0 if empty else int(log_uniform(rng, 10, most)), unruly)
    if rng.random() < 0.5:
        scene.frames = scene.frames.conj()
    filtered, faintest = _filtered(rng, scene, for_paper), VISIBLE * scene.noise
    if kind == "iq":
        return example(scene, filtered, faintest)
    envelope = abs(filtered)
    if kind == "envelope":
        return example(scene, envelope, faintest)
    top = max(float(np.quantile(envelope, rng.uniform(0.998, 1))), 8 * scene.noise)
    if kind == "thresholded":
        floor = max(scene.noise * rng.uniform(1.8, 4), top * rng.uniform(0.02, 0.2))
        envelope = np.where(envelope > floor, envelope - floor * rng.integers(2), 0) / top
        envelope = envelope ** rng.choice([1, 1, 0.6])
    else:
        floor = top * 10 ** (-rng.uniform(15, 50) / 20)
        envelope = np.log(np.maximum(envelope, floor) / floor) / np.log(top / floor)
    shown = np.round(255 * envelope.clip(0, 1)).astype(np.float32)
    drawn = example(scene, shown, max(faintest, 1.1 * floor), linear=False)
    # Widths measured on such frames are rough, and the network should not lean on them.
    return drawn | {"fwhm": drawn["fwhm"] * rng.uniform(0.65, 1.2, 2).astype(np.float32)}


def _filtered(rng: np.random.Generator, scene: Scene, for_paper: bool) -> np.ndarray:
    if for_paper:
        return filter_block(scene.frames, Declutter(filter="difference"))[0]
    choices = [Declutter(), Declutter(cutoff=int(rng.integers(2, 7))), Declutter(filter="difference")]
    choices += [
        Declutter(filter="difference+svd"),
        Declutter(filter="butterworth", high_pass=rng.uniform(0.03, 0.12)),
    ]
    chosen = choices[rng.choice(5, p=[0.78, 0.11, 0.03, 0.03, 0.05])] if scene.has_tissue else Declutter()
    return filter_block(scene.frames, chosen)[0]


def example(scene: Scene, filtered: np.ndarray, faintest: float, linear: bool = True) -> Example:
    """`frames` (time, 2, z, x), `fwhm` (2) and `truth` (time, bubble, 2), padded with NaN."""
    frames, points, heights = filtered[:FRAMES], scene.points[:FRAMES], scene.heights[:FRAMES]
    measured = measure_noise_and_psf(frames)
    prepare = network_input(frames, measured, np.clip(measured.fwhm, 0.7, 6), resample=False)
    z, x = np.moveaxis(np.clip(points.round().astype(int), 0, SIZE - 1), -1, 0)
    least = np.maximum(faintest, VISIBLE * measured.noise[z, x]) if linear else faintest
    shown = ((points > -0.49) & (points < SIZE - 0.51)).all(axis=-1) & (heights > least)
    shown &= frames[np.arange(FRAMES)[:, None], z, x] != 0
    order = np.argsort(~shown, axis=1, kind="stable")[:, :MOST_BUBBLES, None]
    truth = np.full((FRAMES, MOST_BUBBLES, 2), np.nan, np.float32)
    truth[:, : order.shape[1]] = np.take_along_axis(np.where(shown[..., None], points, np.nan), order, axis=1)
    return {
        "frames": prepare(frames).astype(np.float16),
        "fwhm": prepare.fwhm.astype(np.float32),
        "truth": truth,
    }
