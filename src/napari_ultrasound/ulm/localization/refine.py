"""SRUSnet's last step: a bubble's positions in other frames sharpen its position in this one."""

import numpy as np
import pandas as pd

from ..tracking.linking import label_tracks
from ..tracking.smoothing import Paths
from .conventional import close_pairs

#: The RMS accelerations that are tried for each track, in PSF widths a frame squared.
ACCELERATIONS = np.geomspace(0.0001, 0.3, 8)
#: The network sees neighbouring frames, so its errors last for a few: this many count as one.
CORRELATED_FRAMES = 3.0
#: Lying inside a track multiplies a detection's odds by this.
TRACK_ODDS = 2.5
#: Smoothing never removes the part of the error that a bubble carries along, such as its own odd shape.
LASTING_VARIANCE = 0.3


def refined(table: pd.DataFrame, fwhm: np.ndarray, ticks: np.ndarray) -> pd.DataFrame:
    """Smooth the network's detections (in pixels) along their tracks, as far as each track's evidence allows.

    `ticks` numbers the frames as the scanner took them, skipping any that are missing.
    """
    table = table.sort_values(["frame", "z", "x"], ignore_index=True)
    clock, confidence = ticks[table["frame"].to_numpy(int)], table["confidence"].to_numpy(copy=True)
    points, sigma = table[["z", "x"]].to_numpy() / fwhm, table[["sigma_z", "sigma_x"]].to_numpy() / fwhm
    paths = Paths(clock, label_tracks(clock, points, None, max_gap=3, min_length=5)[0])
    if not len(paths.members):
        return table
    measured, weights = paths.spread(points), paths.spread(confidence[:, None] / sigma**2) / CORRELATED_FRAMES
    trials = [_smoothed(paths, measured, weights, np.full(len(paths.lengths), a**-2)) for a in ACCELERATIONS]
    best = np.argmin([cost for _, cost in trials], axis=0)[paths.track[paths.rows]]
    smooth = np.array([path for path, _ in trials])[best, paths.rows]
    # A point that smoothing would drag far is a wrong link, not noise.
    agrees = (abs(smooth - points[paths.members]) < 4 * sigma[paths.members]).all(axis=1)
    members, rows = paths.members[agrees], paths.rows[agrees]
    # The leverage of a smoothing spline, which is larger at its ends.
    leverage = (weights[rows] * ACCELERATIONS[best[agrees], None] ** 2) ** 0.25 / 8**0.5
    inside = ~(paths.first | paths.last)[rows]
    share = LASTING_VARIANCE + 0.8 * CORRELATED_FRAMES * leverage * np.where(inside, 1, 3)[:, None]
    points[members], sigma[members] = smooth[agrees], sigma[members] * np.sqrt(np.minimum(share, 1))
    likely = confidence[members[inside]]
    confidence[members[inside]] = TRACK_ODDS * likely / (1 + (TRACK_ODDS - 1) * likely)
    table[["z", "x"]], table[["sigma_z", "sigma_x"]], table["confidence"] = (
        points * fwhm,
        sigma * fwhm,
        confidence,
    )
    return table


def unsplit(table: pd.DataFrame, reach: np.ndarray) -> pd.DataFrame:
    """Join detections that lie within an ellipse of each other, weighted by their confidence."""
    table = table.sort_values("confidence", ascending=False, ignore_index=True)
    rows, weight = table[["frame", "z", "x"]].to_numpy(copy=True), table["confidence"].to_numpy(copy=True)
    for surer, other in sorted(close_pairs(rows, reach).tolist()):
        if weight[surer] and weight[other]:
            rows[surer, 1:] += (rows[other, 1:] - rows[surer, 1:]) * weight[other] / (weight[surer] + weight[other])
            weight[surer], weight[other] = weight[surer] + weight[other], 0
    table[["z", "x"]], table["confidence"] = rows[:, 1:], weight.clip(max=1)
    return table[weight > 0].sort_values("frame", kind="stable")


def _smoothed(
    paths: Paths, measured: np.ndarray, weights: np.ndarray, stiffness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The smooth path, and each track's negative log marginal likelihood, doubled."""
    path, cost = np.empty_like(measured), -2 * (paths.lengths - 2) * np.log(stiffness)
    for axis in (0, 1):
        path[:, axis], log_det = paths.fit(measured[:, axis], weights[:, axis], stiffness)
        bend = np.where(paths.first | paths.last, 0, np.diff(path[:, axis], 2, prepend=0, append=0))
        misfit = weights[:, axis] * (measured[:, axis] - path[:, axis]) ** 2 + stiffness[paths.track] * bend**2
        # Correlated errors were weighted down to smooth right, but misfit is judged at their true size.
        cost += np.bincount(paths.track, CORRELATED_FRAMES * misfit + log_det)
    return path, cost
