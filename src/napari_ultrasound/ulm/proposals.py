"""Compiled merging of SRUSnet's proposals into bubbles."""

import numpy as np
from numba import njit

FAINTEST = 0.02
#: One bubble's proposals add up to about 1, so more than this is two bubbles.
MOST_MASS = 1.35
#: Proposals of one bubble agree within this many of their standard deviations.
AGREEMENT = 3.0


@njit(nogil=True, cache=True)
def merge(proposals: np.ndarray) -> np.ndarray:
    """(frame, 5, z, x) proposals as rows of frame, z, x, confidence, sigma z, sigma x."""
    count, _, rows, columns = proposals.shape
    found = np.empty((int((proposals[:, 0] > 0.1).sum()), 6))
    total = 0
    for frame in range(count):
        mass, dz, dx, sz, sx = (
            proposals[frame, 0].copy(),
            proposals[frame, 1],
            proposals[frame, 2],
            proposals[frame, 3],
            proposals[frame, 4],
        )
        seeds = np.flatnonzero(mass.ravel() > 0.1)
        for seed in seeds[np.argsort(-mass.ravel()[seeds], kind="mergesort")]:
            row, column = seed // columns, seed % columns
            if mass[row, column] == 0:
                continue
            z, x = row + dz[row, column], column + dx[row, column]
            weight, sums = 0.0, np.zeros(4)
            while True:
                best, nearest = (-1, -1), AGREEMENT**2
                for i in range(max(row - 2, 0), min(row + 3, rows)):
                    for j in range(max(column - 2, 0), min(column + 3, columns)):
                        if mass[i, j] > FAINTEST and weight + mass[i, j] <= MOST_MASS:
                            distance = (i + dz[i, j] - z) ** 2 / (sz[i, j] ** 2 + sz[row, column] ** 2 + 0.01)
                            distance += (j + dx[i, j] - x) ** 2 / (sx[i, j] ** 2 + sx[row, column] ** 2 + 0.01)
                            if distance < nearest:
                                best, nearest = (i, j), distance
                if best[0] < 0:
                    break
                # Sure proposals outweigh vague ones.
                sure_z, sure_x = mass[best] / (sz[best] + 1e-6) ** 2, mass[best] / (sx[best] + 1e-6) ** 2
                sums += np.array([sure_z * (best[0] + dz[best]), sure_x * (best[1] + dx[best]), sure_z, sure_x])
                weight, mass[best] = weight + mass[best], 0
            z, x, spread_z, spread_x = (
                sums[0] / sums[2],
                sums[1] / sums[3],
                weight / sums[2],
                weight / sums[3],
            )
            found[total] = (float(frame), z, x, min(weight, 1.0), spread_z**0.5, spread_x**0.5)
            total += 1
    return found[:total]
