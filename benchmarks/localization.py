"""Localization and tracking with default settings, beside ulmtools tuned against the truth."""

import sys
from itertools import product

import numpy as np
import pandas as pd
import ulmtools
from common import test_data
from pymust_scenes import point_spread, recording
from scipy import ndimage, stats
from scipy.spatial import KDTree

import napari_ultrasound as us
from napari_ultrasound.data.metadata import described_like
from napari_ultrasound.data.tables.table import positions
from napari_ultrasound.ulm.localization.evaluate import pair

#: Frequency, pitch (λ), bandwidth (%), depth (λ), f-number, pixel (λ), bubbles.
PROBES = [
    (3, 0.6, 60, 70, 1.3, (0.5, 0.5), 20),
    (7.5, 1.0, 75, 60, 1.0, (0.5, 1.0), 35),
    (11, 1.2, 55, 50, 1.5, (0.35, 0.6), 15),
    (18, 1.15, 67, 50, 1.0, (1.0, 1.0), 40),
]


def quarter(found, truth):
    reach = us.acquisition_of(found).wavelength_mm / 4
    return us.evaluate(found, us.Evaluation(reach=reach, border=2), truth=truth)["jaccard"]


def coverage(found, truth):
    """The share of true positions inside the stated 90% ellipses."""
    rows = [np.column_stack([table["frame"], positions(table)]) for table in (truth, found)]
    i, j = pair(*rows, us.acquisition_of(found).wavelength_mm / 2)
    errors = (rows[1][j] - rows[0][i])[:, 1:] / found[["sigma_z_mm", "sigma_x_mm"]].to_numpy()[j]
    return np.mean(np.square(errors).sum(axis=1) < stats.chi2.ppf(0.9, 2))


def ulmtools_table(envelope, grid, threshold, method="gaussian_fitting", window=5):
    peaks = (ulmtools.detect_peaks(frame, None, threshold, 0, method, window, 1000)[0] for frame in envelope)
    rows = np.vstack([np.insert(grid.to_world(p.astype(float)), 0, t, axis=1) for t, p in enumerate(peaks)])
    return pd.DataFrame(rows, columns=["frame", "z_mm", "x_mm"]).dropna().astype({"frame": int})


def tuned_ulmtools(bubbles, truth, like):
    envelope, grid = abs(bubbles.values), us.grid_of(bubbles)
    options = product(
        np.median(envelope) * np.array([3, 3.6, 4.3, 5, 6, 7.5]), ("gaussian_fitting", "radial_symmetry"), (5, 7)
    )
    return max(quarter(described_like(ulmtools_table(envelope, grid, *option), like), truth) for option in options)


def reference():
    folder = test_data() / "reference"
    sys.path.insert(0, str(folder))
    from score_ulm import score

    for case in ("brain-15mhz", "limb-6mhz", "limb-6mhz-dense", "no-bubbles"):
        path = folder / f"ulm/{case}.mat"
        raw = us.read(path)
        for settings in [us.Localization(method=m) for m in ("srusnet", "gaussian", "radial", "correlation")] + [
            us.Localization(preset="paper")
        ]:
            found = us.localize(raw if settings.preset == "paper" else us.declutter(raw), settings)
            scores = {
                k: v
                for k, v in score(path, found, us.track(found)).items()
                if k not in ("jaccard_half", "precision", "recall")
            }
            if "sigma_z_mm" in found and case != "no-bubbles":
                scores["coverage"] = round(float(coverage(found, pd.read_csv(path.with_suffix(".truth.csv")))), 3)
            print(case, settings.method, settings.preset, scores)


def other_probes():
    for frequency, *probe, pixel, count in PROBES:
        raw, truth = recording(frequency, pixel, count, point_spread(frequency, *probe))
        bubbles = us.declutter(raw)
        learned, fitted = us.localize(bubbles), us.localize(bubbles, us.Localization(method="gaussian"))
        ours, peer = quarter(learned, truth), tuned_ulmtools(bubbles, truth, fitted)
        print(
            f"{frequency} MHz, pixels {pixel} λ: SRUSnet {ours:.3f}, Gaussian {quarter(fitted, truth):.3f}, "
            f"tuned ulmtools {peer:.3f}; share of its errors {(1 - ours) / (1 - peer):.2f}; "
            f"coverage {coverage(learned, truth):.3f}"
        )


def kidney():
    """Clear is 40% of full scale; isolated is the Gaussian fit's only bubble within 6 pixels."""
    frames = us.declutter(us.read(test_data() / "outside/contrast/rat_kidney.mat"))
    tables = us.localize(frames, us.Localization(method="gaussian")), us.localize(frames)
    fitted, learned = (np.column_stack([100 * table["frame"], positions(table)]) for table in tables)
    at = [tuple(np.rint(rows / (100, 1, 1)).astype(int).T) for rows in (fitted, learned)]
    clear = fitted[(frames.values[at[0]] > 0.4) & (KDTree(fitted).query_ball_point(fitted, 6, return_length=True) == 1)]
    near = KDTree(learned).query_ball_point(clear, 2, return_length=True)
    blank = (ndimage.maximum_filter(frames.values, (1, 3, 3))[at[1]] == 0).sum()
    print(
        f"kidney: of {len(clear)} clear, isolated bubbles, {np.mean(near > 0):.1%} found, "
        f"{np.mean(near == 1):.1%} once; {blank} in blank regions"
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["other_probes", "reference", "kidney"]:
        globals()[part]()
