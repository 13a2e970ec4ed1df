"""Plane-wave delay-and-sum with linear interpolation.

A delay is a transmit part, which depends on the angle, plus a receive part, which depends on the
element. So is the carrier's phase. Each part is worked out once for a band of image rows.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from ..data.piecewise import CORES, in_threads, split
from . import simd

#: Frames that are summed side by side in vector registers.
LANES = 16
#: Pixels in a band, whose delays should stay in cache: more for a stack, whose samples are copied for each band.
STACK_BAND, FRAME_BAND = 2**13, 2**8
F32 = np.float32
kernel = njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
inlined = njit(inline="always", fastmath=True, error_model="numpy")


class Geometry(NamedTuple):
    """Lengths are in samples: millimetres × sampling rate / sound speed."""

    z: np.ndarray
    x: np.ndarray
    #: Evenly spaced, rising positions of the elements that receive.
    elements: np.ndarray
    sines: np.ndarray
    #: For each angle, the sample at which the wave crosses x = z = 0.
    crossings: np.ndarray
    cycles_per_sample: float
    #: Carrier cycles at the first sample.
    start_cycles: float
    f_number: float
    hann: bool


class Delays(NamedTuple):
    """For the pixels of a band, row by row."""

    #: (pixel, 3): the aperture's first element, its size, and where it starts in `receive`.
    apertures: np.ndarray
    #: (3, element of each aperture in turn): delay, and the weighted cosine and sine of its phase.
    receive: np.ndarray
    #: (angle, 3, pixel): likewise.
    transmit: np.ndarray


def delay_and_sum(iq: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Beamform baseband IQ (angle, frame, element, sample) and sum the angles: (frame, z, x)."""
    frames, rows, columns = iq.shape[1], len(geometry.z), len(geometry.x)
    images = np.zeros((frames, rows, columns), np.complex64)
    if frames < LANES // 2:
        by_frame = np.ascontiguousarray(iq.swapaxes(0, 1)[..., None], np.complex64)
        # Deep rows use more elements, so the threads take short turns.
        in_threads(partial(_sum_frames, by_frame, geometry, images), split(rows, 16))
        return images
    iq, starts = np.asarray(iq, np.complex64), np.arange(0, frames, LANES)
    for band in split(rows, STACK_BAND // columns):
        g = geometry._replace(z=geometry.z[band])
        work = partial(_sum_in_lanes, iq, g, _delays(g, g.z, g.x), images[:, band])
        in_threads(work, [starts[thread::CORES] for thread in range(min(CORES, len(starts)))])
    return images


def _sum_frames(iq: np.ndarray, g: Geometry, images: np.ndarray, rows: slice) -> None:
    for columns in split(len(g.x), FRAME_BAND // 16):
        z, x = g.z[rows], g.x[columns]
        delays = _delays(g, z, x)
        for frame, image in zip(iq, images):
            sums = np.zeros((len(z), len(x)), np.complex64)
            _add_angles(frame, 0, delays, (0, 0), sums)
            image[rows, columns] = sums


def _sum_in_lanes(iq: np.ndarray, g: Geometry, delays: Delays, images: np.ndarray, starts: np.ndarray) -> None:
    lanes, sums = _aligned((1, *iq.shape[2:], LANES)), _aligned((len(g.z), len(g.x), LANES))
    for start in starts:
        sums[:] = 0
        for angle in range(len(iq)):
            _to_lanes(iq[angle, start : start + LANES], g, delays.transmit[angle, 0], lanes[0])
            _add_angles(lanes, angle, delays, (0,) * 2 * LANES, sums)
        _from_lanes(sums, images[start : start + LANES])


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Complex zeros that start on a cache line."""
    memory = np.zeros(math.prod(shape) + 8, np.complex64)
    return memory[-memory.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


@inlined
def _padded(count: int) -> int:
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
def _reach(g: Geometry, z: float, x: float) -> float:
    """Half the width of a pixel's aperture."""
    return z / (2 * g.f_number) if g.f_number > 0 else 1.01 * max(x - g.elements[0], g.elements[-1] - x)


@kernel
def _delays(g: Geometry, depths: np.ndarray, columns: np.ndarray) -> Delays:
    z, x = np.repeat(depths, len(columns)), (np.zeros((len(depths), 1)) + columns).ravel()
    pitch = (g.elements[-1] - g.elements[0]) / (len(g.elements) - 1)
    apertures, total = np.empty((len(z), 3), np.int32), 0
    for p in range(len(z)):
        reach, across = _reach(g, z[p], x[p]), x[p] - g.elements[0]
        first = max(math.ceil((across - reach) / pitch), 0)
        count = max(min(math.floor((across + reach) / pitch) + 1, len(g.elements)) - first, 0)
        apertures[p, 0], apertures[p, 1], apertures[p, 2] = first, count, total
        total += count
    receive, taper = np.empty((3, total + 16), F32), F32(0.5 if g.hann else 0.0)
    receive[:, total:] = 0
    for p in range(len(z)):
        first, count, at = apertures[p, 0], apertures[p, 1], apertures[p, 2]
        delay, cos, sin = receive[0, at:], receive[1, at:], receive[2, at:]
        start, depth = F32(g.elements[0] + first * pitch - x[p]), F32(z[p])
        window = F32(0.5 / max(_reach(g, z[p], x[p]), 1e-9))
        for e in range(_padded(count)):
            offset = start + F32(np.int32(e)) * F32(pitch)
            distance = np.sqrt(offset * offset + depth * depth)
            weight = F32(1) - taper + taper * _turn(offset * window)[0]
            c, s = _turn(distance * F32(g.cycles_per_sample))
            delay[e], cos[e], sin[e] = distance, weight * c, weight * s
    transmit = np.empty((len(g.sines), 3, len(z)), F32)
    for angle, sine in enumerate(g.sines):
        delay, cos, sin = transmit[angle, 0], transmit[angle, 1], transmit[angle, 2]
        for p in range(len(z)):
            sent = g.crossings[angle] + x[p] * sine + z[p] * np.sqrt(1 - sine * sine)
            cycles = sent * g.cycles_per_sample + g.start_cycles
            delay[p] = sent
            cos[p], sin[p] = _turn(F32(cycles - np.floor(cycles)))
    return Delays(apertures, receive, transmit)


@kernel
def _to_lanes(iq: np.ndarray, g: Geometry, sent: np.ndarray, lanes: np.ndarray) -> None:
    """Copy the samples that the band needs from (frame, element, sample) to (element, sample, frame)."""
    top, bottom, left, right = g.z[0], g.z[-1], g.x[0], g.x[-1]
    reach = max(_reach(g, bottom, left), _reach(g, bottom, right))
    earliest, latest = min(sent[0], sent[len(g.x) - 1]), max(sent[-len(g.x)], sent[-1])
    for element, position in enumerate(g.elements):
        nearest = max(left - position, position - right, 0)
        if nearest > reach + 1:
            continue
        farthest = min(max(position - left, right - position), reach)
        start = max(int(earliest + np.hypot(max(top, 0), nearest)) - 1, 0)
        stop = min(int(latest + np.hypot(bottom, farthest)) + 3, iq.shape[2])
        source, target = iq[:, element, start:], lanes[element, start:]
        for sample in range(stop - start):
            for lane in range(len(source)):
                target[sample, lane] = source[lane, sample]


@kernel
def _from_lanes(sums: np.ndarray, images: np.ndarray) -> None:
    for row in range(sums.shape[0]):
        for lane in range(len(images)):
            for column in range(sums.shape[1]):
                images[lane, row, column] = sums[row, column, lane]


@kernel
def _add_angles(iq: np.ndarray, first_angle: int, delays: Delays, like: tuple, sums: np.ndarray) -> None:
    """Add IQ (angle, element, sample, frame) to sums (z, x, frame). `like` has two items a frame."""
    angles, elements, samples, _ = iq.shape
    flat, totals = iq.reshape(-1).view(F32), sums.reshape(-1).view(F32)
    last, width, zero = F32(samples - 1), len(like), simd.zeros(like)
    room = _padded(elements)
    starts, early, late = np.empty(room, np.int32), np.empty(room, F32), np.empty(room, F32)
    for p in range(len(delays.apertures)):
        first, count, at = delays.apertures[p, 0], delays.apertures[p, 1], delays.apertures[p, 2]
        delay, cos, sin = delays.receive[0, at:], delays.receive[1, at:], delays.receive[2, at:]
        total = simd.load(totals, p * width, zero)
        for angle in range(angles):
            sent = delays.transmit[first_angle + angle, 0, p]
            for e in range(_padded(count)):
                arrival = sent + delay[e]
                recorded = F32((arrival >= 0) & (arrival < last))
                sample = np.int32(arrival * recorded)
                starts[e] = (np.int32(e) * np.int32(samples) + sample) * np.int32(width)
                late[e] = recorded * (arrival - F32(sample))
                early[e] = recorded - late[e]
            offset = (angle * elements + first) * samples * width
            by_cos, by_sin = zero, zero
            for e in range(count):
                echo = simd.add_scaled(zero, simd.load(flat, offset + starts[e], zero), early[e])
                echo = simd.add_scaled(echo, simd.load(flat, offset + starts[e] + width, zero), late[e])
                by_cos = simd.add_scaled(by_cos, echo, cos[e])
                by_sin = simd.add_scaled(by_sin, echo, sin[e])
            echo = simd.add_scaled(by_cos, simd.times_i(by_sin), F32(1))
            total = simd.add_scaled(total, echo, delays.transmit[first_angle + angle, 1, p])
            total = simd.add_scaled(total, simd.times_i(echo), delays.transmit[first_angle + angle, 2, p])
        simd.store(totals, p * width, total)
