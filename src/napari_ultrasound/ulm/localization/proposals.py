"""Compiled merging of SRUSnet's proposals into bubbles."""

import numpy as np
from numba import njit

FAINTEST, SEED = 0.02, 0.1
#: One bubble's proposals add up to about 1, so more than this is two bubbles.
MOST_MASS = 1.35
#: Proposals of one bubble agree within this many of their standard deviations.
AGREEMENT = 3.0


def merge(proposals: np.ndarray) -> np.ndarray:
    """(frame, 5, z, x) proposals as rows of frame, z, x, confidence, sigma z, sigma x."""
    mass = proposals[:, 0].copy()
    seeds = np.column_stack(np.unravel_index(np.flatnonzero(mass > SEED), mass.shape))
    seeds = seeds[np.lexsort((-mass[tuple(seeds.T)], seeds[:, 0]))]
    sums = np.zeros((len(seeds), 5))
    _gather(proposals, mass, seeds, sums)
    taken = sums[:, 0] > 0
    weight, places, sureness = np.hsplit(sums[taken], [1, 3])
    return np.column_stack([seeds[taken, 0], places / sureness, weight.clip(max=1), np.sqrt(weight / sureness)])


@njit(nogil=True, cache=True)
def _gather(proposals: np.ndarray, mass: np.ndarray, seeds: np.ndarray, sums: np.ndarray) -> None:
    """Each seed takes the proposals that agree with it, nearest first. Sums: mass; weighted z and x; their weights."""
    for seed in range(len(seeds)):
        frame, row, column = seeds[seed, 0], seeds[seed, 1], seeds[seed, 2]
        left, dz, dx = mass[frame], proposals[frame, 1], proposals[frame, 2]
        sz, sx = proposals[frame, 3], proposals[frame, 4]
        if left[row, column] == 0:
            continue
        z, x = row + dz[row, column], column + dx[row, column]
        while True:
            best, nearest = (-1, -1), AGREEMENT * AGREEMENT
            for i in range(max(row - 2, 0), min(row + 3, left.shape[0])):
                for j in range(max(column - 2, 0), min(column + 3, left.shape[1])):
                    if left[i, j] > FAINTEST and sums[seed, 0] + left[i, j] <= MOST_MASS:
                        distance = (i + dz[i, j] - z) ** 2 / (sz[i, j] ** 2 + sz[row, column] ** 2 + 0.01)
                        distance += (j + dx[i, j] - x) ** 2 / (sx[i, j] ** 2 + sx[row, column] ** 2 + 0.01)
                        if distance < nearest:
                            best, nearest = (i, j), distance
            if best[0] < 0:
                break
            # Sure proposals outweigh vague ones.
            sure_z, sure_x = left[best] / (sz[best] + 1e-6) ** 2, left[best] / (sx[best] + 1e-6) ** 2
            added = (1.0 * left[best], sure_z * (best[0] + dz[best]), sure_x * (best[1] + dx[best]), sure_z, sure_x)
            for term in range(5):
                sums[seed, term] += added[term]
            left[best] = 0
