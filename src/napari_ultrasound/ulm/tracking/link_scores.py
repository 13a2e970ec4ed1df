"""Compiled scoring of possible links between localizations, which must be sorted by frame, then depth."""

import numpy as np
from numba import njit

kernel = njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
#: How much of a path's earlier evidence counts at each further step.
MEMORY = 0.6


@kernel
def candidates(frames: np.ndarray, points: np.ndarray, reach: float, most: int) -> np.ndarray:
    """(from, to) for each point's nearest few within reach in the next frame, in order of `from`."""
    links, count = np.empty((len(points) * most, 2), np.int64), 0
    distances, start = np.empty(most), 0
    for i in range(len(points)):
        while start < len(points) and (
            frames[start] <= frames[i] or (frames[start] == frames[i] + 1 and points[start, 0] < points[i, 0] - reach)
        ):
            start += 1
        j, kept = start, 0
        while j < len(points) and frames[j] == frames[i] + 1 and points[j, 0] <= points[i, 0] + reach:
            distance = (points[j, 0] - points[i, 0]) ** 2 + (points[j, 1] - points[i, 1]) ** 2
            if distance <= reach**2:
                slot = kept if kept < most else np.argmax(distances)
                if kept < most or distance < distances[slot]:
                    distances[slot], links[count + slot, 0], links[count + slot, 1] = distance, i, j
                    kept = min(kept + 1, most)
            j += 1
        count += kept
    return links[:count]


@kernel
def evidence(links: np.ndarray, points: np.ndarray, noise: float, chance_area: float) -> tuple:
    """How well each link continues the best path that leads into it. Links come in time order.

    A constant-velocity Kalman filter runs along every path, and each link keeps only its best. Gives the
    path's log-likelihood against one chance point in `chance_area`, and the miss of its last prediction.
    """
    count = len(links)
    score, miss = np.zeros(count), np.zeros(count)
    # Position (2), velocity (2), and their variances and covariance along either axis.
    state = np.empty((count, 7))
    newest, earlier = np.full(len(points), -1), np.empty(count, np.int64)
    for link in range(count):
        i, j = links[link, 0], links[link, 1]
        z, x, r = points[j, 0], points[j, 1], noise**2
        _store(state[link], (z, x, z - points[i, 0], x - points[i, 1], r, r, 2 * r))
        before = newest[i]
        while before >= 0:
            pz, px, vz, vx, pp, pv, vv = state[before]
            # Vessels bend and flow pulses, so faster bubbles stray further from a straight line.
            stray = 0.02 * r + 0.012 * (vz * vz + vx * vx)
            pp, pv, vv = pp + 2 * pv + vv + stray / 4, pv + vv + stray / 2, vv + stray
            dz, dx, spread = z - pz - vz, x - px - vx, pp + r
            surprise = (dz * dz + dx * dx) / spread
            # Student's t: overlapping bubbles give a few large errors.
            gain = np.log(chance_area / (2 * np.pi * spread)) - 4 * np.log1p(surprise / 6)
            total = gain + MEMORY * score[before]
            if total > score[link] and gain > -2:
                score[link], miss[link] = total, np.hypot(dz, dx)
                a, b = pp / spread, pv / spread
                pz, px, vz, vx = pz + vz + a * dz, px + vx + a * dx, vz + b * dz, vx + b * dx
                _store(state[link], (pz, px, vz, vx, pp * (1 - a), pv * (1 - a), vv - b * pv))
            before = earlier[before]
        earlier[link], newest[j] = newest[j], link
    return score, miss


@kernel
def _store(row: np.ndarray, values: tuple) -> None:
    """The same as row[:] = values, which takes seconds to compile."""
    for index, value in enumerate(values):
        row[index] = value
