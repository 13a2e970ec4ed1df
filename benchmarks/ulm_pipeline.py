"""The conventional chain beside NumPy and ulmtools, resolution under breathing, and growth over blocks."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import ulmtools
from common import fastest, measured
from localization import quarter, ulmtools_table
from pymust_scenes import point_spread, recording
from scipy import stats
from svd_filter import gram_filter

import napari_ultrasound as us
from napari_ultrasound.data.metadata import described_like
from napari_ultrasound.simulate.contrast import Phantom, record
from napari_ultrasound.simulate.echoes import Scan
from napari_ultrasound.simulate.transducer import Transducer
from napari_ultrasound.simulate.vessels import straight_vessel


def speed():
    raw, truth = recording(7.5, (0.5, 0.5), 30, point_spread(7.5, 1, 75, 60, 1), 800, (128, 128))
    grid = us.grid_of(raw)

    def ours():
        found = us.localize(us.declutter(raw), us.Localization(method="gaussian"))
        return found, us.track(found), us.density_map(found)

    ours_s, (found, *_) = fastest(ours)
    cutoff = us.history_of(found)[0]["found"]["cutoffs"][0]
    envelope = abs(gram_filter(raw.values, cutoff))
    scores = {
        t: quarter(described_like(ulmtools_table(envelope, grid, t), found), truth)
        for t in (0.22, 0.26, 0.3, 0.35, 0.4)
    }

    def peer():
        frames = abs(gram_filter(raw.values, cutoff))
        options = {"threshold": max(scores, key=scores.get), "localization_method": "gaussian_fitting"}
        peaks = [np.column_stack(ulmtools.detect_peaks(frame, **options)) for frame in frames]
        return ulmtools.draw_tracks(*ulmtools.link_points(peaks, 2.5, max_skip=3), (0, 127, 0, 127), 0.25)

    peer_s = fastest(peer)[0]
    print(
        f"128 × 128 × 800: ours {ours_s:.2f} s at Jaccard {quarter(found, truth):.3f}; "
        f"NumPy and ulmtools {peer_s:.2f} s at {max(scores.values()):.3f}: {peer_s / ours_s:.1f} times"
    )


def two_vessels():
    """Vessels λ/4 apart with opposite flow, still and under 2λ of breathing."""
    wavelength, frames = 0.2464, 1500
    depths = 12 + np.array([0, wavelength / 4])
    ends = [np.array([[depth, -side * 5.0], [depth, side * 5.0]]) for depth, side in zip(depths, (1, -1))]
    vessels = [straight_vessel(*pair, speed=0.2, radius=0.005) for pair in ends]
    breath = 2 * wavelength * np.maximum(np.sin(2 * np.pi * np.arange(frames) / 300), 0) ** 2
    for name, motion in (("still", 0 * breath), ("breathing", breath)):
        phantom = Phantom(vessels, 2, frames, noise_db=-10, tissue_db=30, motion_mm=motion)
        channels, truth = record(Scan(Transducer(6.25, 0.3, 48), (-4.0, 0.0, 4.0), 7, 17), phantom)
        images = us.compound(channels, us.Compounding(top_mm=8, bottom_mm=16, left_mm=-4, right_mm=4))
        found = us.correct_motion(us.localize(us.declutter(images)), tissue=images)
        tracks = us.track(found)
        rightwards, leftwards = (tracks["z_mm"][tracks["vx_mm_s"] * side > 0] / wavelength for side in (1, -1))
        residual = abs(found["z_mm"].to_numpy()[:, None] - depths).min(axis=1)
        print(
            f"{name}: vessels {leftwards.median() - rightwards.median():.3f} λ apart, with interquartile ranges of "
            f"{stats.iqr(rightwards):.3f} and {stats.iqr(leftwards):.3f} λ; RMS error "
            f"{us.evaluate(found, truth=truth)['rmse_mm'] / wavelength:.3f} λ; "
            f"median depth error {np.median(residual) / wavelength:.3f} λ; "
            f"FRC {us.resolution(tracks, us.MapPixels(map_division=32))['resolution_mm'] / wavelength:.3f} λ"
        )


def growth():
    """Blocks of PALA's size, each with other values so that none is taken from the cache."""
    raw = recording(15.6, (1, 1), 40, point_spread(15.6, 1.1, 67, 50, 1), 800, (78, 118))[0]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.npy") for number in range(100)]
        for number, path in enumerate(paths):
            np.save(path, raw.values * (1 + number / 1000))
        for count in (10, 100):
            command = [
                "ulm",
                *paths[:count],
                "-o",
                Path(folder, f"out{count}"),
                "--method",
                "gaussian",
                "--frequency-mhz",
                "15.6",
            ]
            seconds, peak_mb = measured(
                [*command, "--pixel-z-mm", "0.0987", "--pixel-x-mm", "0.0987", "--frame-rate-hz", "500"]
            )
            print(f"{count} blocks: {seconds:.1f} s, peak {peak_mb:.0f} MB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "two_vessels", "growth"]:
        globals()[part]()
