"""Compiled delays and weights, from each transmit to each point.

Lengths are in samples: millimetres × sampling rate / sound speed. Points are (3, point) as (z, y, x).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import simd
from .compiled import CELL, CELL_VECTOR, F32, Carrier, hann, kernel, turn
from .wave_fitting import Wave

PLANE, POINT_SOURCE, FOCUS, WAVELETS = range(4)
#: In wavelengths: the width over which the edge of a partial aperture's beam fades.
SOFT_EDGE = 8


class Transmits(NamedTuple):
    """The waves as arrays, with a row for each. `Wave` explains the fields."""

    models: np.ndarray
    #: The sample at which each wave passes its anchor.
    times: np.ndarray
    anchors: np.ndarray
    directions: np.ndarray
    half_angles: np.ndarray
    #: Half of the width that a focused beam keeps at its focus.
    waists: np.ndarray
    #: The wavelets of all waves in turn, and where those of each start.
    wavelets: np.ndarray
    first_wavelets: np.ndarray
    edges: np.ndarray
    #: Whether a wave counts only inside its beam. One from the whole array reaches everywhere.
    confined: np.ndarray
    soft_edge: float


def packed(waves: Sequence[Wave], wavelength_mm: float, per_mm: float, start_mm: float) -> Transmits:
    """The waves in samples, counted from the first, which lies at the path `start_mm`."""
    edges = np.zeros((len(waves), 4, 4))
    edges[..., 3] = -1e30
    for rows, wave in zip(edges, waves):
        rows[: len(wave.edges)] = wave.edges * [1, 1, 1, per_mm]
    analytic = {"plane": PLANE, "diverging": POINT_SOURCE, "focused": FOCUS}
    return Transmits(
        models=np.array([WAVELETS if len(wave.wavelets) else analytic[wave.kind] for wave in waves]),
        times=np.array([wave.path_mm - start_mm for wave in waves]) * per_mm,
        anchors=np.array([wave.anchor for wave in waves]) * per_mm,
        directions=np.array([wave.direction for wave in waves]),
        half_angles=np.array([wave.half_angle for wave in waves]),
        waists=_waists(waves, wavelength_mm) * per_mm,
        wavelets=np.ascontiguousarray(np.vstack([wave.wavelets for wave in waves]) * per_mm),
        first_wavelets=np.cumsum([0, *(len(wave.wavelets) for wave in waves)]),
        edges=edges,
        confined=np.array([wave.kind == "focused" or not wave.whole_array for wave in waves]),
        soft_edge=SOFT_EDGE * wavelength_mm * per_mm,
    )


def _waists(waves: Sequence[Wave], wavelength_mm: float) -> np.ndarray:
    """Out to the beam's first null. Lines that are further apart than that are widened until they overlap."""
    focused = [index for index, wave in enumerate(waves) if wave.kind == "focused"]
    waists = np.zeros(len(waves))
    foci = np.array([waves[index].anchor for index in focused])
    for index in focused:
        wave = waves[index]
        offsets = foci - wave.anchor
        sideways = np.linalg.norm(offsets - np.outer(offsets @ wave.direction, wave.direction), axis=1)
        null = wavelength_mm / (2 * np.sin(wave.half_angle))
        spacing = sideways[sideways > 0.05 * wavelength_mm].min(initial=np.inf)
        waists[index] = max(null, min(1.5 * spacing, 6 * null))
    return waists


@kernel
def arrivals(waves: Transmits, wave: int, points: np.ndarray, times: np.ndarray, inside: np.ndarray) -> None:
    """Fill in when a wave reaches each point, and how far inside its beam the point is: from 0 outside to 1."""
    z, y, x = points[0], points[1], points[2]
    az, ay, ax = waves.anchors[wave]
    dz, dy, dx = waves.directions[wave]
    model, start = waves.models[wave], waves.times[wave]
    if model == FOCUS:
        slope, stretch = np.tan(waves.half_angles[wave]), 1 / np.cos(waves.half_angles[wave])
        for p in range(len(z)):
            beyond = (z[p] - az) * dz + (y[p] - ay) * dy + (x[p] - ax) * dx
            square = (z[p] - az) ** 2 + (y[p] - ay) ** 2 + (x[p] - ax) ** 2
            # Beside the focus, the time runs evenly from one cone to the other.
            times[p] = start + np.copysign(min(np.sqrt(square), abs(beyond) * stretch), beyond)
            off_axis = np.sqrt(max(square - beyond**2, 0.0)) / (abs(beyond) * slope + waves.waists[wave])
            inside[p] = hann(F32(min(max(1.5 * off_axis - 0.5, 0.0), 1.0))) * (off_axis < 1)
        return
    if model == PLANE:
        for p in range(len(z)):
            times[p] = start + (z[p] - az) * dz + (y[p] - ay) * dy + (x[p] - ax) * dx
    elif model == POINT_SOURCE:
        for p in range(len(z)):
            times[p] = start + np.sqrt((z[p] - az) ** 2 + (y[p] - ay) ** 2 + (x[p] - ax) ** 2)
    else:
        first_wavelet(waves.wavelets[waves.first_wavelets[wave] : waves.first_wavelets[wave + 1]], z, x, times)
        for p in range(len(z)):
            times[p] += start
    inside[:] = 1
    for edge in range(4):
        nz, ny, nx, offset = waves.edges[wave, edge]
        for p in range(len(z) if offset > -1e29 else 0):
            outside = (offset - nz * z[p] - ny * y[p] - nx * x[p]) / waves.soft_edge + 0.25
            inside[p] *= hann(F32(min(max(outside, 0.0), 1.0))) * (outside < 1)


@kernel
def first_wavelet(wavelets: np.ndarray, z: np.ndarray, x: np.ndarray, times: np.ndarray) -> None:
    """The earliest arrival. Neighbouring points get it from neighbouring wavelets, so the search starts from there."""
    last = len(wavelets) - 1
    source = last // 2
    for p in range(len(z)):
        best = wavelets[source, 2] + np.sqrt((z[p] - wavelets[source, 0]) ** 2 + (x[p] - wavelets[source, 1]) ** 2)
        for step in (1, -1):
            while 0 <= source + step <= last:
                other = source + step
                time = wavelets[other, 2] + np.sqrt((z[p] - wavelets[other, 0]) ** 2 + (x[p] - wavelets[other, 1]) ** 2)
                if time >= best:
                    break
                source, best = other, time
        times[p] = best


@kernel
def in_any_beam(waves: Transmits, points: np.ndarray) -> np.ndarray:
    lit = np.zeros(points.shape[1], np.bool_)
    times, inside = np.empty(len(lit)), np.empty(len(lit), F32)
    for wave in range(len(waves.models)):
        arrivals(waves, wave, points, times, inside)
        lit |= inside > 0.5
    return lit


def travel_directions(waves: Transmits, points: np.ndarray) -> np.ndarray:
    """(2, point): the sum of the (z, x) directions of the waves that reach each point."""
    total = np.zeros((2, points.shape[1]))
    times, inside = np.empty((3, points.shape[1])), np.empty(points.shape[1], F32)
    for wave in range(len(waves.models)):
        for time, shift in zip(times, ([1e-3, 0, 0], [0, 0, 1e-3], [0, 0, 0])):
            arrivals(waves, wave, points + np.array(shift)[:, None], time, inside)
        total += inside * (times[:2] - times[2])
    return total


@kernel
def transmit_table(waves: Transmits, carrier: Carrier, points: np.ndarray) -> np.ndarray:
    """(wave, cell, 3, point): the delay, and the weighted cosine and sine of its phase."""
    count, cells = points.shape[1], points.shape[1] // CELL
    table = np.empty((len(waves.models), cells, 3, CELL), F32)
    times, delays, cycles = np.empty(count), np.empty(count, F32), np.empty(count, F32)
    weights, energy = np.empty(count, F32), np.zeros(count, F32)
    like = simd.zeros(CELL_VECTOR)
    for wave in range(len(table)):
        arrivals(waves, wave, points, times, weights)
        if not waves.confined[wave]:
            weights[:] = 1
        for p in range(count):
            phase = times[p] * carrier.cycles_per_sample + carrier.cycles_at_start
            delays[p], cycles[p] = times[p], phase - np.floor(phase)
            energy[p] += weights[p] ** 2
        for cell in range(cells):
            at, weight = 3 * (wave * cells + cell) * CELL, simd.load(weights, cell * CELL, like)
            cos, sin = turn(simd.load(cycles, cell * CELL, like))
            simd.store(table, at, simd.load(delays, cell * CELL, like))
            simd.store(table, at + CELL, weight * cos)
            simd.store(table, at + 2 * CELL, weight * sin)
    if waves.confined.any():
        # However many beams overlap at a point, its noise stays the same.
        for wave, cell, part in np.ndindex(len(table), cells, 2):
            at = (3 * (wave * cells + cell) + 1 + part) * CELL
            loudness = simd.sqrt(simd.maximum(simd.load(energy, cell * CELL, like), 1))
            simd.store(table, at, simd.load(table, at, like) / loudness)
    return table
