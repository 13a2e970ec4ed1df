"""From localizations to smooth tracks with velocities."""

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.linalg import solveh_banded
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..data.errors import InputError
from ..data.stack import frame_rate_of, grid_of
from ..data.stage import Progress, Settings, silent, stage
from ..data.table import position_columns, positions, resolution_of, speed_unit, with_attrs
from .assignment import best_pairs
from .composite import count_once

#: In resolution cells: the longest step that is looked for unless a speed limit is set.
WIDEST_SEARCH = 4.0
NEIGHBOURS = 6


class Tracking(Settings):
    max_speed: float | None = Field(
        None, gt=0, title="Top speed", description="In mm/s, or pixels a frame if uncalibrated. Auto: from the data."
    )
    max_gap: int = Field(3, ge=0, le=20, title="Longest gap (frames)", description="A bubble may go unseen this long.")
    min_length: int = Field(
        5, ge=2, le=1000, title="Shortest track (frames)", description="Tracks with fewer localizations are dropped."
    )


@stage("track", "Tracking", "localizations")
def track(table: pd.DataFrame, settings: Tracking = Tracking(), progress: Progress = silent) -> pd.DataFrame:
    """Link localizations into tracks, close gaps, and smooth them.

    Gives a row a track and frame, with position, velocity and speed. Tracks never cross a ``block``.
    """
    table = count_once(table)
    cell, unit = resolution_of(table), speed_unit(table)
    # From resolution cells a frame to the table's own unit of speed.
    to_speed = cell * ((frame_rate_of(table) or 1) if unit.endswith("_s") else 1)
    blocks = table["block"].to_numpy() if "block" in table else np.zeros(len(table), int)
    spacing = settings.max_gap + 2
    clock, points = table["frame"].to_numpy() + spacing * blocks, positions(table) / cell
    order = np.lexsort((points[:, 1], points[:, 0], clock))
    clock, points, blocks = clock[order], points[order], blocks[order]
    limit = settings.max_speed / to_speed if settings.max_speed else None
    links, noise, limit = _link(clock, points, limit)
    progress(0.5)
    links = np.vstack([links, _close_gaps(clock, points, links, noise, limit, settings.max_gap)])
    labels = _chains(links, len(points))
    labels[np.bincount(labels, minlength=1)[labels] < settings.min_length] = -1
    rows, path, velocity = _smooth(clock, points, labels)
    result = pd.DataFrame({"track": rows["track"], "frame": rows["clock"] - spacing * blocks[rows["first"]]})
    result[position_columns(table)] = path * cell
    result[[f"vz_{unit}", f"vx_{unit}"]] = velocity * to_speed
    result[f"speed_{unit}"] = np.hypot(*velocity.T) * to_speed
    result["interpolated"] = (~rows["seen"]).astype(int)
    if "block" in table:
        result["block"] = blocks[rows["first"]]
    found = {"max_speed": float(f"{limit * to_speed:.4g}"), f"noise_{grid_of(table).unit}": float(f"{noise * cell:.3g}")}
    return with_attrs(result, table.attrs | {"found": found})


def _link(clock: np.ndarray, points: np.ndarray, limit: float | None) -> tuple[np.ndarray, float, float]:
    """Links between neighbouring frames, the position noise and the longest step, in resolution cells."""
    from .links import candidates, evidence

    if len(points) and limit and limit > 1e4:
        raise InputError("At this top speed a bubble would cross the whole image in one frame.")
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


def _smooth(clock: np.ndarray, points: np.ndarray, labels: np.ndarray) -> tuple[dict, np.ndarray, np.ndarray]:
    """Whittaker smoothing of all tracks in one banded system, with a row for each frame of each track."""
    members = np.flatnonzero(labels >= 0)
    members = members[np.argsort(labels[members], kind="stable")]
    _, firsts, owner = np.unique(labels[members], return_index=True, return_inverse=True)
    begin = clock[members[firsts]]
    lengths = clock[members[np.r_[firsts[1:], len(members)][: len(firsts)] - 1]] - begin + 1
    offsets, tracks = np.cumsum(lengths) - lengths, np.repeat(np.arange(len(firsts)), lengths)
    age = np.arange(len(tracks)) - offsets[tracks]
    at = offsets[owner] + clock[members] - begin[owner]
    seen, measured = np.zeros(len(tracks), bool), np.zeros((len(tracks), 2))
    seen[at], measured[at] = True, points[members]
    rows = {"track": tracks, "clock": begin[tracks] + age, "seen": seen, "first": members[firsts][tracks]}
    if not len(tracks):
        return rows, measured, measured
    first, last = age == 0, age == lengths[tracks] - 1

    def fit(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stiff = np.where(first | last, 0, frames[tracks] ** 4)
        before, after = np.roll(stiff, 1), np.roll(stiff, -1)
        bands = np.array([seen + before + 4 * stiff + after, -2 * (stiff + after), after])
        path = solveh_banded(bands, measured, lower=True, check_finite=False)
        index = np.arange(len(path))
        return path, (path[index + ~last] - path[index - ~first]) / (2.0 - first - last)[:, None]

    # Smooth over about one resolution cell of path, which a slow bubble takes more frames to cover.
    pace = np.bincount(tracks, np.hypot(*fit(np.full(len(firsts), 2.0))[1].T)) / lengths
    return rows, *fit(np.clip(1.0 / np.maximum(pace, 1e-3), 1.2, 8))
