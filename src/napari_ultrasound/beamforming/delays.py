"""Compiled delays and weights, from the transmit to a point and from there back to each element.

Lengths are in samples: millimetres × sampling rate / sound speed. Points are columns of (z, y, x).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from .wavefronts import Wave

F32 = np.float32
PLANE, POINT_SOURCE, FOCUS, WAVELETS = range(4)
#: In wavelengths: the width over which the edge of a partial aperture's beam fades.
SOFT_EDGE = 8

kernel = njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
inlined = njit(inline="always", fastmath=True, error_model="numpy")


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


class Receivers(NamedTuple):
    #: (3, channel)
    places: np.ndarray
    #: (2, channel): the (z, x) direction in which each faces.
    normals: np.ndarray
    #: Of each channel, at every point. Zero switches it off.
    weights: np.ndarray
    #: 0 takes every element.
    f_number: float
    hann: bool
    #: Whether, with every element taken, the window is still centred above each point.
    window_follows: bool


class Carrier(NamedTuple):
    cycles_per_sample: float
    cycles_at_start: float


class Apertures(NamedTuple):
    """The channels that a tile of points uses."""

    channels: np.ndarray
    #: (point, 3): the first of `channels` that the point uses, how many, and where they start in `table`.
    spans: np.ndarray
    #: (3, entry): the delay, and the weighted cosine and sine of its phase.
    table: np.ndarray
    #: (2, channel): the shortest and longest delay of each of `channels`.
    extremes: np.ndarray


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


@inlined
def padded(count: int) -> int:
    """A loop length that leaves no slow scalar remainder."""
    return (count + 15) // 16 * 16


@inlined
def _turn(cycles: np.float32) -> tuple[np.float32, np.float32]:
    """Cosine and sine of 2π·cycles to 1e-5, as a polynomial that vectorizes."""
    half = (cycles - np.floor(cycles + F32(0.5))) * F32(np.pi)
    q = half * half
    sin = F32(1 / 120) + q * (F32(-1 / 5040) + q * F32(1 / 362880))
    sin = half * (F32(1) + q * (F32(-1 / 6) + q * sin))
    cos = F32(1 / 24) + q * (F32(-1 / 720) + q * (F32(1 / 40320) + q * F32(-1 / 3628800)))
    cos = F32(1) + q * (F32(-0.5) + q * cos)
    return cos * cos - sin * sin, F32(2) * sin * cos


@inlined
def _hann(u: np.float32) -> np.float32:
    """cos²(πu/2) for u from −1 to 1, to 1e-6."""
    q = u * u * F32(np.pi**2 / 4)
    cos = F32(1 / 24) + q * (F32(-1 / 720) + q * (F32(1 / 40320) + q * F32(-1 / 3628800)))
    cos = F32(1) + q * (F32(-0.5) + q * cos)
    return cos * cos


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
            # Beside the focus, the time runs evenly from one cone to the other (Nguyen and Prager 2016).
            times[p] = start + np.copysign(min(np.sqrt(square), abs(beyond) * stretch), beyond)
            off_axis = np.sqrt(max(square - beyond**2, 0.0)) / (abs(beyond) * slope + waves.waists[wave])
            inside[p] = _hann(F32(min(max(1.5 * off_axis - 0.5, 0.0), 1.0))) * (off_axis < 1)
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
            inside[p] *= _hann(F32(min(max(outside, 0.0), 1.0))) * (outside < 1)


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


@kernel
def transmit_table(waves: Transmits, carrier: Carrier, points: np.ndarray) -> np.ndarray:
    """(wave, 3, point): the delay, and the weighted cosine and sine of its phase."""
    count = points.shape[1]
    table = np.empty((len(waves.models), 3, count), F32)
    times, weights, energy = np.empty(count), np.empty(count, F32), np.zeros(count, F32)
    for wave in range(len(table)):
        arrivals(waves, wave, points, times, weights)
        if not waves.confined[wave]:
            weights[:] = 1
        delay, cos, sin = table[wave, 0], table[wave, 1], table[wave, 2]
        for p in range(count):
            cycles = times[p] * carrier.cycles_per_sample + carrier.cycles_at_start
            c, s = _turn(F32(cycles - np.floor(cycles)))
            delay[p], cos[p], sin[p] = times[p], weights[p] * c, weights[p] * s
            energy[p] += weights[p] ** 2
    if waves.confined.any():
        # However many beams overlap at a point, its noise stays the same.
        gain = F32(1) / np.sqrt(np.maximum(energy, F32(1)))
        for wave in range(len(table)):
            for p in range(count):
                table[wave, 1, p] *= gain[p]
                table[wave, 2, p] *= gain[p]
    return table


@kernel
def _channels_near(receivers: Receivers, points: np.ndarray) -> np.ndarray:
    """The channels that may be in the aperture of any of the points."""
    low, high = np.empty(3), np.empty(3)
    for axis in range(3):
        low[axis], high[axis] = points[axis].min(), points[axis].max()
    centre, half = (low + high) / 2, (high - low) / 2
    channels, count = np.empty(len(receivers.weights), np.int32), 0
    for channel in range(len(channels)):
        nz, nx = receivers.normals[0, channel], receivers.normals[1, channel]
        dz, dx = centre[0] - receivers.places[0, channel], centre[2] - receivers.places[2, channel]
        deepest = dz * nz + dx * nx + half[0] * abs(nz) + half[2] * abs(nx)
        along = abs(dx * nz - dz * nx) - half[0] * abs(nx) - half[2] * abs(nz)
        across = abs(centre[1] - receivers.places[1, channel]) - half[1]
        if receivers.weights[channel] != 0 and 2 * receivers.f_number * max(along, across) <= deepest + 1e-3:
            channels[count] = channel
            count += 1
    return channels[:count]


@kernel
def apertures_of(receivers: Receivers, carrier: Carrier, points: np.ndarray) -> Apertures:
    """The receive apertures of a few points that lie close together."""
    channels = _channels_near(receivers, points)
    count, room = len(channels), padded(len(channels))
    elements = np.zeros((6, room), F32)
    for index, channel in enumerate(channels):
        for axis in range(3):
            elements[axis, index] = receivers.places[axis, channel]
        elements[3, index], elements[4, index] = receivers.normals[0, channel], receivers.normals[1, channel]
        elements[5, index] = receivers.weights[channel]
    ez, ey, ex, nz, nx, fixed = elements[0], elements[1], elements[2], elements[3], elements[4], elements[5]
    spans = np.zeros((points.shape[1], 3), np.int32)
    table = np.empty((3, points.shape[1] * room + 16), F32)
    table[:, -16:] = 0
    extremes = np.empty((2, room), F32)
    shortest, longest = extremes[0], extremes[1]
    shortest[:], longest[:] = 1e30, 0
    weights = np.empty(room, F32)
    left, right = receivers.places[2].min(), receivers.places[2].max()
    narrowing, turns = F32(2 * receivers.f_number), F32(carrier.cycles_per_sample)
    taper, has_rows = F32(receivers.hann), ey.any() or points[1].any()
    for p in range(points.shape[1]):
        z, y, x = F32(points[0, p]), F32(points[1, p]), F32(points[2, p])
        window = F32(1 / (1.01 * max(x - left, right - x)) if receivers.window_follows else 0)
        delay, cos, sin = table[0, p * room :], table[1, p * room :], table[2, p * room :]
        for e in range(room):
            depth = (z - ez[e]) * nz[e] + (x - ex[e]) * nx[e]
            scale = narrowing / max(depth, F32(1e-6)) + window
            along = abs((x - ex[e]) * nz[e] - (z - ez[e]) * nx[e]) * scale
            across = abs(y - ey[e]) * scale
            inside = (along <= 1) & (across <= 1) & (depth >= 0)
            shape = _hann(min(along, F32(1)))
            if has_rows:
                shape *= _hann(min(across, F32(1)))
            weights[e] = fixed[e] * (F32(1) - taper + taper * shape) * F32(inside)
        for e in range(room):
            distance = np.sqrt((z - ez[e]) ** 2 + (y - ey[e]) ** 2 + (x - ex[e]) ** 2)
            c, s = _turn(distance * turns)
            delay[e], cos[e], sin[e] = distance, weights[e] * c, weights[e] * s
        for e in range(room):
            shortest[e], longest[e] = min(shortest[e], delay[e]), max(longest[e], delay[e])
        first, stop = 0, count
        while first < stop and weights[first] == 0:
            first += 1
        while first < stop and weights[stop - 1] == 0:
            stop -= 1
        spans[p, 0], spans[p, 1], spans[p, 2] = first, stop - first, p * room + first
    return Apertures(channels, spans, table, extremes)
