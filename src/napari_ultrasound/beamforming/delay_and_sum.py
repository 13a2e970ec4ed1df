"""Delay-and-sum with linear interpolation, at any points.

A delay is a transmit part, which depends on the wave, plus a receive part, which depends on the element. So is the
carrier's phase. Both parts are worked out once for a small tile of points.

A few frames are summed one by one, with four channels in each vector. A stack is summed with sixteen frames in each.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data.piecewise import CORES, in_threads, split
from ..data.stage import Progress, silent
from . import simd
from .delays import F32, Apertures, Carrier, Receivers, Transmits, apertures_of, inlined, kernel, padded, transmit_table

#: Frames that are summed side by side in vector registers.
LANES = 16
#: The most entries of delay tables that a stack keeps at a time.
BAND_ENTRIES = 2**21
VECTOR, STACKED = (0,) * 16, (0,) * 2 * LANES


class Geometry(NamedTuple):
    transmits: Transmits
    receivers: Receivers
    carrier: Carrier
    samples_per_mm: float


class _Delays(NamedTuple):
    transmit: np.ndarray
    receive: Apertures
    pixels: np.ndarray


def delay_and_sum(
    iq: np.ndarray,
    geometry: Geometry,
    points: np.ndarray,
    pixels: np.ndarray,
    bounds: np.ndarray,
    images: np.ndarray,
    progress: Progress = silent,
) -> None:
    """Beamform baseband IQ (wave, frame, channel, sample) into images (frame, pixel), summing the waves.

    `points`, `pixels` and `bounds` are those of `Tiles`.
    """
    tiles = np.column_stack([bounds[:-1], bounds[1:]])
    tiles_per_band = BAND_ENTRIES // ((len(iq) + iq.shape[2]) * np.diff(bounds).max())
    if iq.shape[1] < LANES // 3:
        frames = np.ascontiguousarray(iq.swapaxes(0, 1), np.complex64)
        for band in split(len(tiles), 32 * tiles_per_band):
            progress(band.start / len(tiles))
            work = partial(_sum_frames, frames, geometry, points, pixels, images)
            in_threads(work, map(np.ascontiguousarray, _shares(tiles[band])))
        return
    iq = iq if iq.strides[-1] == 8 and iq.dtype == np.complex64 else np.ascontiguousarray(iq, np.complex64)
    starts = list(range(0, iq.shape[1], LANES))
    buffers = [_aligned((iq.shape[2], iq.shape[3] + 2, LANES)) for _ in range(CORES)]
    for band in split(len(tiles), tiles_per_band):
        progress(band.start / len(tiles))
        delays = in_threads(lambda tile: _delays(geometry, points, pixels, *tile), tiles[band])
        # With fewer groups of frames than cores, the cores share the points instead.
        jobs = [(delays, share) for share in _shares(starts)]
        jobs = jobs if len(starts) >= CORES else [(share, starts) for share in _shares(delays)]
        in_threads(lambda job: _sum_in_lanes(iq, images, *job), [(*job, lanes) for job, lanes in zip(jobs, buffers)])


def _shares(items: Any) -> list[Any]:
    """Every core takes every n-th, since deep points use more elements than shallow ones."""
    return [items[core::CORES] for core in range(min(CORES, len(items)))]


@kernel
def _delays(geometry: Geometry, points: np.ndarray, pixels: np.ndarray, start: int, stop: int) -> _Delays:
    in_samples = np.ascontiguousarray(points[:, start:stop]) * geometry.samples_per_mm
    transmit = transmit_table(geometry.transmits, geometry.carrier, in_samples)
    return _Delays(transmit, apertures_of(geometry.receivers, geometry.carrier, in_samples), pixels[start:stop])


@kernel
def _sum_frames(
    frames: np.ndarray,
    geometry: Geometry,
    points: np.ndarray,
    pixels: np.ndarray,
    images: np.ndarray,
    tiles: np.ndarray,
) -> None:
    for tile in range(len(tiles)):
        _add_frames(frames, _delays(geometry, points, pixels, tiles[tile, 0], tiles[tile, 1]), images)


def _sum_in_lanes(
    iq: np.ndarray, images: np.ndarray, band: list[_Delays], starts: list[int], lanes: np.ndarray
) -> None:
    sums = [_aligned((len(tile.pixels), LANES)) for tile in band]
    copied = np.empty((iq.shape[2], 2), np.int64)
    for start in starts:
        for wave in range(len(iq)):
            copied[:] = 0
            for tile, total in zip(band, sums):
                _add_wave(iq[wave, start : start + LANES], wave, tile, lanes, copied, total)
        for tile, total in zip(band, sums):
            _move_from_lanes(total, tile.pixels, images[start : start + LANES])


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Complex zeros that start on a cache line."""
    memory = np.zeros(math.prod(shape) + 8, np.complex64)
    return memory[-memory.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


@kernel
def _add_frames(frames: np.ndarray, delays: _Delays, images: np.ndarray) -> None:
    """Set a tile of the images from IQ (frame, wave, channel, sample)."""
    _, waves, _, samples = frames.shape
    receive = delays.receive
    room = padded(len(receive.channels)) + 16
    records = np.zeros(room, np.int32)
    records[: len(receive.channels)] = receive.channels * samples
    starts, early, late = np.empty(room, np.int32), np.empty(room, F32), np.empty(room, F32)
    sums = np.empty((len(delays.pixels), 8), np.complex64)
    totals = sums.reshape(-1).view(F32)
    last, zero = F32(samples - 1), simd.zeros(VECTOR)
    for frame in range(len(frames)):
        sums[:] = 0
        for wave in range(waves):
            flat = frames[frame, wave].reshape(-1).view(F32)
            for p in range(len(sums)):
                sent, sent_cos, sent_sin = (
                    delays.transmit[wave, 0, p],
                    delays.transmit[wave, 1, p],
                    delays.transmit[wave, 2, p],
                )
                if sent_cos == 0 and sent_sin == 0:
                    continue
                first, count, at = receive.spans[p, 0], receive.spans[p, 1], receive.spans[p, 2]
                delay, record = receive.table[0, at:], records[first:]
                for e in range(padded(count)):
                    arrival = sent + delay[e]
                    recorded = (arrival >= 0) & (arrival < last) & (np.int32(e) < count)
                    time = arrival if recorded else F32(0)
                    sample = np.int32(time)
                    starts[e] = np.int32(2) * (record[e] + sample)
                    late[e] = time - F32(sample)
                    early[e] = F32(recorded) - late[e]
                cos, sin = receive.table[1, at:], receive.table[2, at:]
                by_cos, by_sin = zero, zero
                for e in range(0, count, 4):
                    echoes = simd.times(simd.gather_pairs(flat, starts, e), simd.pair_weights(early, late, e))
                    by_cos = simd.add_product(by_cos, echoes, simd.pair_weights(cos, cos, e))
                    by_sin = simd.add_product(by_sin, echoes, simd.pair_weights(sin, sin, e))
                simd.store(totals, 16 * p, _turned(simd.load(totals, 16 * p, zero), by_cos, by_sin, sent_cos, sent_sin))
        for p in range(len(sums)):
            images[frame, delays.pixels[p]] = sums[p].sum()


@inlined
def _turned(total: Any, by_cos: Any, by_sin: Any, cos: np.float32, sin: np.float32) -> Any:
    """total + (by_cos + i·by_sin)·(cos + i·sin)"""
    echo = simd.add_scaled(by_cos, simd.times_i(by_sin), F32(1))
    return simd.add_scaled(simd.add_scaled(total, echo, cos), simd.times_i(echo), sin)


@kernel
def _add_wave(
    iq: np.ndarray, wave: int, delays: _Delays, lanes: np.ndarray, copied: np.ndarray, sums: np.ndarray
) -> None:
    """Add one wave's IQ (frame, channel, sample) to a tile's sums (point, frame)."""
    sent, sent_cos, sent_sin = delays.transmit[wave, 0], delays.transmit[wave, 1], delays.transmit[wave, 2]
    if not (sent_cos.any() or sent_sin.any()):
        return
    receive, samples, width = delays.receive, iq.shape[2], 2 * LANES
    earliest, latest = sent.min(), sent.max()
    for index, channel in enumerate(receive.channels):
        start = min(max(int(earliest + receive.extremes[0, index]) - 1, 0), samples)
        stop = min(max(int(latest + receive.extremes[1, index]) + 3, 0), samples)
        _have_in_lanes(iq, channel, start, stop, lanes, copied)
    room = padded(len(receive.channels)) + 16
    records = np.zeros(room, np.int32)
    records[: len(receive.channels)] = receive.channels * lanes.shape[1]
    starts, late = np.empty(room, np.int32), np.empty(room, F32)
    flat, totals = lanes.reshape(-1).view(F32), sums.reshape(-1).view(F32)
    last, zero = F32(samples - 1), simd.zeros(STACKED)
    for p in range(len(sums)):
        if sent_cos[p] == 0 and sent_sin[p] == 0:
            continue
        first, count, at = receive.spans[p, 0], receive.spans[p, 1], receive.spans[p, 2]
        delay, cos, sin, record = receive.table[0, at:], receive.table[1, at:], receive.table[2, at:], records[first:]
        for e in range(padded(count)):
            arrival = sent[p] + delay[e]
            # Two zeros follow each record, for the times that it does not hold.
            time = arrival if (arrival >= 0) & (arrival < last) else F32(samples)
            sample = np.int32(time)
            starts[e] = np.int32(width) * (record[e] + sample)
            late[e] = time - F32(sample)
        by_cos, by_sin = zero, zero
        for e in range(count):
            echo = simd.between(simd.load(flat, starts[e], zero), simd.load(flat, starts[e] + width, zero), late[e])
            by_cos = simd.add_scaled(by_cos, echo, cos[e])
            by_sin = simd.add_scaled(by_sin, echo, sin[e])
        total = _turned(simd.load(totals, p * width, zero), by_cos, by_sin, sent_cos[p], sent_sin[p])
        simd.store(totals, p * width, total)


@inlined
def _have_in_lanes(iq: np.ndarray, channel: int, start: int, stop: int, lanes: np.ndarray, copied: np.ndarray) -> None:
    """Copy a channel's samples from (frame, sample) to (sample, frame), unless an earlier tile has done so."""
    low, high = copied[channel, 0], copied[channel, 1]
    if low <= start and stop <= high:
        return
    # Long runs read faster from memory, and the next tiles will need them.
    start, stop = start // 8 * 8, min(padded(stop) + 48, iq.shape[2])
    low, high = (start, start) if low == high else (low, high)
    for begin, end in ((min(start, low), low), (high, max(stop, high))):
        whole = begin + (end - begin) // 8 * 8
        for lane in range(0, len(iq) // 8 * 8, 8):
            for sample in range(begin, whole, 8):
                simd.transpose_8(iq, (lane, channel, sample), lanes, (channel, sample, lane))
        for lane in range(len(iq)):
            for sample in range(whole if lane < len(iq) // 8 * 8 else begin, end):
                lanes[channel, sample, lane] = iq[lane, channel, sample]
    copied[channel, 0], copied[channel, 1] = min(start, low), max(stop, high)


@kernel
def _move_from_lanes(sums: np.ndarray, pixels: np.ndarray, images: np.ndarray) -> None:
    """Set a tile of the images (frame, pixel) from its sums (point, frame), and clear those."""
    for lane in range(len(images)):
        for p in range(len(pixels)):
            images[lane, pixels[p]] = sums[p, lane]
    sums[:] = 0
