"""Which localizations belong to one bubble. Positions are in resolution cells, sorted by frame, then depth."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ...data.errors import InputError
from ..assignment import best_pairs

#: In resolution cells: the longest step that is looked for unless a speed limit is set.
WIDEST_SEARCH = 4.0
NEIGHBOURS = 6


def label_tracks(
    clock: np.ndarray, points: np.ndarray, limit: float | None, max_gap: int, min_length: int
) -> tuple[np.ndarray, float, float]:
    """Each point's track, or −1 for none; the position noise; and the longest step, unless `limit` sets it."""
    links, noise, limit = _link(clock, points, limit)
    labels = _chains(np.vstack([links, _close_gaps(clock, points, links, noise, limit, max_gap)]), len(points))
    labels[np.bincount(labels, minlength=1)[labels] < min_length] = -1
    return labels, noise, limit


def _link(clock: np.ndarray, points: np.ndarray, limit: float | None) -> tuple[np.ndarray, float, float]:
    """Links between neighbouring frames, the position noise and the longest step, in resolution cells."""
    from .link_scores import candidates, evidence

    if len(points) and limit and limit > 1e4:
        raise InputError("At this top speed a bubble would cross the whole image in one frame.")
    # Each memory layout would be compiled by itself.
    clock, points = np.array(clock), np.array(points, order="C")
    reach, noise = limit or WIDEST_SEARCH, 0.1
    links = candidates(clock, points, reach, NEIGHBOURS)
    steps = np.hypot(*(points[links[:, 1]] - points[links[:, 0]]).T)
    # A first pass finds the clear paths, which tell how fast bubbles go and how well they are placed.
    score, miss = evidence(links, points, noise, chance_area=6.0)
    if (clear := score > 5).sum() >= 20:
        noise = float(np.clip(np.median(miss[clear]) / 1.5, 0.02, 0.3))
        reach = limit or min(1.3 * float(np.quantile(steps[clear], 0.99)) + 3 * noise, WIDEST_SEARCH)
    links, steps = links[steps <= reach], steps[steps <= reach]
    area = max(np.pi * reach**2, 6.0)
    forward = evidence(links, points, noise, area)[0]
    backward = evidence(np.ascontiguousarray(links[::-1, ::-1]), points, noise, area)[0][::-1]
    return links[best_pairs(links, forward + backward - 1.5 - steps / reach)], noise, reach


def _chains(links: np.ndarray, count: int) -> np.ndarray:
    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _close_gaps(
    clock: np.ndarray, points: np.ndarray, links: np.ndarray, noise: float, limit: float, max_gap: int
) -> np.ndarray:
    """Links from the end of one piece to the start of another that carries on its motion."""
    ends, leaving = _loose_ends(points, links)
    starts, arriving = _loose_ends(points, links[:, ::-1])
    if not len(ends):
        return np.zeros((0, 2), int)
    pairs, gains = [], []
    tree = KDTree(np.column_stack([clock[starts] * 1e6, points[starts]]))
    for frames in range(1, max_gap + 2):
        expected = np.column_stack([(clock[ends] + frames) * 1e6, points[ends] + frames * leaving])
        near = KDTree(expected).sparse_distance_matrix(tree, 0.5 + limit * frames / 2, output_type="ndarray")
        i, j = near["i"], near["j"]
        jump = (points[starts[j]] - points[ends[i]]) / frames
        error = np.square(jump - leaving[i]).sum(axis=1) + np.square(jump + arriving[j]).sum(axis=1)
        # A piece often ends because a neighbour disturbs it, so its last points are the noisiest.
        allowed = (5 * noise) ** 2 * (0.25 + 2 / frames**2) + 0.3**2 * np.square(jump).sum(axis=1)
        pairs.append(np.column_stack([ends[i], starts[j]]))
        gains.append((2 - error / allowed) * (np.hypot(*jump.T) <= limit) / frames**0.5)
    candidates = np.vstack(pairs)
    return candidates[best_pairs(candidates, np.concatenate(gains))]


def _loose_ends(points: np.ndarray, links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where chains of links end, and their mean step over the last few links."""
    previous = np.arange(len(points))
    previous[links[:, 1]] = links[:, 0]
    ends = np.setdiff1d(links[:, 1], links[:, 0], assume_unique=True)
    back, steps = ends, np.zeros(len(ends))
    for _ in range(5):
        steps += previous[back] != back
        back = previous[back]
    return ends, (points[ends] - points[back]) / steps[:, None]
