"""Optimal one-to-one pairing from a sparse list of possible pairs."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

#: Small independent groups are solved together, up to about this many pairs, to spare the calls.
BATCH = 96


def best_pairs(pairs: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Row numbers of the pairs (left, right) that share no member and have the largest total gain."""
    from scipy.optimize import linear_sum_assignment

    rows = np.flatnonzero(gains > 0)
    if not len(rows):
        return rows
    left, right = pairs[rows, 0], pairs[rows, 1] + pairs[:, 0].max() + 1
    graph = coo_array((np.ones(len(rows), bool), (left, right)), shape=(right.max() + 1,) * 2)
    group = connected_components(graph, directed=False)[1][left]
    alone = np.bincount(group)[group] == 1
    chosen = [rows[alone]]
    order = np.argsort(group[~alone], kind="stable")
    rows, group = rows[~alone][order], group[~alone][order]
    batch = np.searchsorted(group, group) // BATCH
    for members in np.split(rows, np.flatnonzero(np.diff(batch)) + 1) if len(rows) else []:
        i, j = (np.unique(side, return_inverse=True)[1] for side in pairs[members].T)
        row_at = np.full((i.max() + 1, j.max() + 1), -1)
        row_at[i, j] = members
        picked = row_at[linear_sum_assignment(np.where(row_at >= 0, gains[row_at], 0), maximize=True)]
        chosen.append(picked[picked >= 0])
    return np.sort(np.concatenate(chosen))
