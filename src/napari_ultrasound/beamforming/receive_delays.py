"""Compiled delays and weights, from each point back to the elements of its aperture.

Lengths are in samples: millimetres × sampling rate / sound speed. Points are (3, point) as (z, y, x), in cells.
"""

from typing import NamedTuple

import numpy as np

from . import simd
from .compiled import CELL, CELL_VECTOR, F32, Carrier, aligned, hann, inlined, kernel, turn

#: Channels are summed in groups of this many, whose samples stay in the cache.
GROUP = 8


class Receivers(NamedTuple):
    #: (3, channel)
    places: np.ndarray
    #: (2, channel): the (z, x) direction in which each faces.
    normals: np.ndarray
    #: Of each channel, at every point.
    weights: np.ndarray
    #: 0 takes every element.
    f_number: float
    hann: bool
    #: Whether, with every element taken, the window is still centred above each point.
    window_follows: bool


class Apertures(NamedTuple):
    """A row for each cell and each channel that it uses, in the order of group, cell and channel."""

    #: (row, 3, point): the delay, and the weighted cosine and sine of its phase.
    table: np.ndarray
    #: Of each row.
    channels: np.ndarray
    #: (group, cell + 1): the first row of each cell in each group of channels.
    starts: np.ndarray
    #: (channel, 2, point): the shortest and longest delay at that point of any cell.
    extremes: np.ndarray


@inlined
def _mark_channels(receivers: Receivers, points: np.ndarray, cell: int, used: np.ndarray) -> None:
    """Mark the channels that may be in the aperture of any point of a cell."""
    z, y, x = (
        points[0, cell * CELL :][:CELL],
        points[1, cell * CELL :][:CELL],
        points[2, cell * CELL :][:CELL],
    )
    mid_z, mid_y, mid_x = (z.min() + z.max()) / 2, (y.min() + y.max()) / 2, (x.min() + x.max()) / 2
    half_z, half_y, half_x = z.max() - mid_z, y.max() - mid_y, x.max() - mid_x
    ez, ey, ex = receivers.places[0], receivers.places[1], receivers.places[2]
    nz, nx, weights = receivers.normals[0], receivers.normals[1], receivers.weights
    for e in range(len(used)):
        deepest = (mid_z - ez[e]) * nz[e] + (mid_x - ex[e]) * nx[e] + half_z * abs(nz[e]) + half_x * abs(nx[e])
        along = abs((mid_x - ex[e]) * nz[e] - (mid_z - ez[e]) * nx[e]) - half_z * abs(nx[e]) - half_x * abs(nz[e])
        used[e] = 2 * receivers.f_number * max(along, abs(mid_y - ey[e]) - half_y) <= deepest + 1e-3
        used[e] &= weights[e] != 0


@kernel
def channel_counts(receivers: Receivers, points: np.ndarray) -> np.ndarray:
    """How many channels each cell uses."""
    counts, used = np.empty(points.shape[1] // CELL, np.int64), np.empty(len(receivers.weights), np.bool_)
    for cell in range(len(counts)):
        _mark_channels(receivers, points, cell, used)
        counts[cell] = np.count_nonzero(used)
    return counts


@kernel
def apertures_of(receivers: Receivers, carrier: Carrier, points: np.ndarray) -> Apertures:
    count, cells = len(receivers.weights), points.shape[1] // CELL
    used = np.empty((cells, count), np.bool_)
    for cell in range(cells):
        _mark_channels(receivers, points, cell, used[cell])
    rows = int(np.count_nonzero(used))
    table, channels = aligned(rows * 3 * CELL).reshape(rows, 3, CELL), np.empty(rows, np.int32)
    starts = np.empty(((count + GROUP - 1) // GROUP, cells + 1), np.int64)
    extremes = aligned(count * 2 * CELL).reshape(count, 2, CELL)
    extremes[:, 0], extremes[:, 1] = 1e9, 0
    places, normals, weights = (
        receivers.places.astype(F32),
        receivers.normals.astype(F32),
        receivers.weights.astype(F32),
    )
    flat = points.astype(F32)
    left, right = places[2].min(), places[2].max()
    has_rows = receivers.hann and (places[1].any() or flat[1].any())
    like = simd.zeros(CELL_VECTOR)
    row = 0
    for group in range(len(starts)):
        for cell in range(cells):
            starts[group, cell] = row
            z = simd.load(flat, cell * CELL, like)
            y = simd.load(flat, (cells + cell) * CELL, like)
            x = simd.load(flat, (2 * cells + cell) * CELL, like)
            window = 1 / (1.01 * simd.maximum(x - left, right - x)) if receivers.window_follows else like
            for e in range(group * GROUP, min((group + 1) * GROUP, count)):
                if not used[cell, e]:
                    continue
                dz, dy, dx = z - places[0, e], y - places[1, e], x - places[2, e]
                depth = dz * normals[0, e] + dx * normals[1, e]
                narrowing = 2 * receivers.f_number / simd.maximum(depth, 1e-6) + window
                along = simd.absolute(dx * normals[0, e] - dz * normals[1, e]) * narrowing
                across = simd.absolute(dy) * narrowing
                weight = weights[e] * simd.at_most(simd.maximum(along, across), 1) * simd.at_most(0, depth)
                if receivers.hann:
                    weight *= hann(simd.minimum(along, 1))
                if has_rows:
                    weight *= hann(simd.minimum(across, 1))
                distance = simd.sqrt(dz * dz + dy * dy + dx * dx)
                cos, sin = turn(distance * carrier.cycles_per_sample)
                simd.store(table, 3 * row * CELL, distance)
                simd.store(table, (3 * row + 1) * CELL, weight * cos)
                simd.store(table, (3 * row + 2) * CELL, weight * sin)
                shortest, longest = 2 * e * CELL, (2 * e + 1) * CELL
                simd.store(extremes, shortest, simd.minimum(distance, simd.load(extremes, shortest, like)))
                simd.store(extremes, longest, simd.maximum(distance, simd.load(extremes, longest, like)))
                channels[row] = e
                row += 1
        starts[group, cells] = row
    return Apertures(table, channels, starts, extremes)
