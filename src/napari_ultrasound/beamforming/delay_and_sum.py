"""Delay-and-sum with linear interpolation, at any points.

A delay is a transmit part, which depends on the wave, plus a receive part, which depends on the element. So is the
carrier's phase. Both parts are worked out once for a band of points, and each core takes whole bands.

A few frames are summed one by one, with a cell of points in each vector. A stack has many frames in each vector.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..data.piecewise import CORES, in_threads, split
from ..data.stage import Progress, silent
from . import simd
from .compiled import CELL, CELL_VECTOR, F32, Carrier, inlined, kernel
from .receive_delays import GROUP, Apertures, Receivers, apertures_of, channel_counts
from .transmit_delays import Transmits, transmit_table

#: Frames that are summed side by side in vector registers.
LANES = 16
LANE_VECTOR = (0,) * 2 * LANES
#: With fewer frames than this, most lanes would be empty.
FEWEST_IN_LANES = 5
#: The most rows of delay tables in a band. A stack's samples are copied anew for each band, so its bands are large.
FRAME_BAND, STACK_BAND = 2**12, 2**16


class Geometry(NamedTuple):
    transmits: Transmits
    receivers: Receivers
    carrier: Carrier
    samples_per_mm: float


class _Echoes(NamedTuple):
    """Where to read the echoes of a cell in a group of channels, as (channel, point) laid flat."""

    #: The index of the earlier of the two samples around each echo, and how far past it the echo lies.
    starts: np.ndarray
    fractions: np.ndarray
    #: The weighted cosine and sine of each echo's phase.
    cos: np.ndarray
    sin: np.ndarray


def delay_and_sum(
    iq: np.ndarray,
    geometry: Geometry,
    points_mm: np.ndarray,
    pixels: np.ndarray,
    images: np.ndarray,
    progress: Progress = silent,
) -> None:
    """Beamform baseband IQ (wave, frame, channel, sample) into images (frame, pixel), summing the waves.

    The points (3, point) come in cells of close neighbours. `pixels` gives the place of each in the images.
    """
    points = points_mm * geometry.samples_per_mm
    in_lanes = iq.shape[1] >= FEWEST_IN_LANES
    if not (in_lanes and iq.dtype == np.complex64 and iq.strides[-1] == iq.itemsize):
        iq = np.ascontiguousarray(iq, np.complex64)
    rows = channel_counts(geometry.receivers, points) + len(iq)

    def sum_band(band: slice) -> None:
        within = np.ascontiguousarray(points[:, band])
        transmit = transmit_table(geometry.transmits, geometry.carrier, within)
        receive = apertures_of(geometry.receivers, geometry.carrier, within)
        (_sum_in_lanes if in_lanes else _sum_frames)(iq, transmit, receive, pixels[band], images)

    bands = _bands(rows, STACK_BAND if in_lanes else FRAME_BAND)
    for turn in split(len(bands), CORES * (1 if in_lanes else 256)):
        progress(turn.start / len(bands))
        in_threads(sum_band, bands[turn])


def _bands(rows: np.ndarray, most: int) -> list[slice]:
    """Runs of points that take equal work, as many for each core."""
    count = math.ceil(rows.sum() / most / CORES) * CORES
    ends = np.unique(np.searchsorted(rows.cumsum(), np.arange(1, count + 1) * rows.sum() // count)) + 1
    return [slice(start * CELL, stop * CELL) for start, stop in pairwise([0, *ends])]


@inlined
def _new_echoes() -> _Echoes:
    size = GROUP * CELL
    return _Echoes(np.empty(size, np.int32), np.empty(size, F32), np.empty(size, F32), np.empty(size, F32))


@inlined
def _locate(
    transmit: np.ndarray, at: int, table: np.ndarray, first: int, count: int, samples: int, width: int, echoes: _Echoes
) -> None:
    """Add a cell's transmit delays, at this flat index, to `count` rows of receive delays. A sample is `width` long."""
    like = simd.zeros(CELL_VECTOR)
    sent = simd.load(transmit, at, like)
    sent_cos, sent_sin = simd.load(transmit, at + CELL, like), simd.load(transmit, at + 2 * CELL, like)
    for row in range(count):
        source = 3 * (first + row) * CELL
        time = sent + simd.load(table, source, like)
        recorded = simd.at_most(0, time) * (1 - simd.at_most(samples - 1, time))
        time *= recorded
        sample = simd.floor(time)
        cos, sin = (
            recorded * simd.load(table, source + CELL, like),
            recorded * simd.load(table, source + 2 * CELL, like),
        )
        simd.store(echoes.starts, row * CELL, sample * width)
        simd.store(echoes.fractions, row * CELL, time - sample)
        simd.store(echoes.cos, row * CELL, cos * sent_cos - sin * sent_sin)
        simd.store(echoes.sin, row * CELL, sin * sent_cos + cos * sent_sin)


@inlined
def _lit_cells(transmit: np.ndarray) -> np.ndarray:
    """(wave, cell): whether the wave counts at any point of the cell."""
    lit = np.zeros(transmit.shape[:2], np.bool_)
    for wave, cell in np.ndindex(lit.shape):
        for point in range(CELL):
            if transmit[wave, cell, 1, point] != 0 or transmit[wave, cell, 2, point] != 0:
                lit[wave, cell] = True
                break
    return lit


@kernel
def _sum_frames(
    iq: np.ndarray, transmit: np.ndarray, receive: Apertures, pixels: np.ndarray, images: np.ndarray
) -> None:
    waves, frames, channels, samples = iq.shape
    cells, lit, echoes = transmit.shape[1], _lit_cells(transmit), _new_echoes()
    flat, like = iq.reshape(-1).view(F32), simd.zeros(CELL_VECTOR)
    table, starts, channel_of = receive.table, receive.starts, receive.channels
    sums = np.zeros((frames, cells, 2, CELL), F32)
    for group, wave, cell in np.ndindex(len(starts), waves, cells):
        first, count = starts[group, cell], starts[group, cell + 1] - starts[group, cell]
        if count == 0 or not lit[wave, cell]:
            continue
        _locate(transmit, 3 * (wave * cells + cell) * CELL, table, first, count, samples, 2, echoes)
        for frame in range(frames):
            at = 2 * (frame * cells + cell) * CELL
            real, imag = simd.load(sums, at, like), simd.load(sums, at + CELL, like)
            for row in range(count):
                record = 2 * samples * ((wave * frames + frame) * channels + channel_of[first + row])
                real_0, imag_0, real_1, imag_1 = simd.gather_fours(flat, record, echoes.starts, row * CELL)
                fraction = simd.load(echoes.fractions, row * CELL, like)
                echo_real, echo_imag = real_0 + (real_1 - real_0) * fraction, imag_0 + (imag_1 - imag_0) * fraction
                cos, sin = simd.load(echoes.cos, row * CELL, like), simd.load(echoes.sin, row * CELL, like)
                real += echo_real * cos - echo_imag * sin
                imag += echo_imag * cos + echo_real * sin
            simd.store(sums, at, real)
            simd.store(sums, at + CELL, imag)
    for frame, cell, point in np.ndindex(frames, cells, CELL):
        images[frame, pixels[cell * CELL + point]] = complex(sums[frame, cell, 0, point], sums[frame, cell, 1, point])


@kernel
def _sum_in_lanes(
    iq: np.ndarray, transmit: np.ndarray, receive: Apertures, pixels: np.ndarray, images: np.ndarray
) -> None:
    waves, frames, channels, samples = iq.shape
    lit, spans = _lit_cells(transmit), _sample_spans(transmit, receive, samples)
    lanes, sums = _aligned(GROUP * samples).reshape(GROUP, samples, LANES), _aligned(len(pixels))
    for start in range(0, frames, LANES):
        for group, wave in np.ndindex(len(receive.starts), waves):
            if receive.starts[group, 0] == receive.starts[group, -1] or not lit[wave].any():
                continue
            for channel in range(group * GROUP, min((group + 1) * GROUP, channels)):
                _copy_to_lanes(iq[wave, start : start + LANES], channel, spans[wave, channel], lanes)
            _add_group(lanes, transmit[wave], lit[wave], receive, group, sums)
        for first in range(0, len(pixels), 8 * CELL):
            for lane in range(min(LANES, frames - start)):
                for point in range(first, min(first + 8 * CELL, len(pixels))):
                    images[start + lane, pixels[point]] = sums[point, lane]
        sums[:] = 0


@inlined
def _aligned(count: int) -> np.ndarray:
    """Complex zeros (count, lane) that start on a cache line."""
    memory = np.zeros(count * LANES + 8, np.complex64)
    skip = (64 - np.int64(memory.ctypes.data) % 64) // 8
    return memory[skip : skip + count * LANES].reshape(count, LANES)


@inlined
def _sample_spans(transmit: np.ndarray, receive: Apertures, samples: int) -> np.ndarray:
    """(wave, channel, 2): the start and end of the samples that a band can need."""
    spans = np.empty((len(transmit), len(receive.extremes), 2), np.int64)
    for wave in range(len(transmit)):
        earliest, latest = transmit[wave, :, 0].min(), transmit[wave, :, 0].max()
        for channel in range(len(receive.extremes)):
            spans[wave, channel, 0] = min(max(earliest + receive.extremes[channel, 0].min() - 1, 0), samples)
            spans[wave, channel, 1] = min(max(latest + receive.extremes[channel, 1].max() + 3, 0), samples)
    return spans


@inlined
def _copy_to_lanes(iq: np.ndarray, channel: int, span: np.ndarray, lanes: np.ndarray) -> None:
    """Copy a span of one channel's samples from (frame, sample) to (sample, frame)."""
    place, whole_lanes = channel % GROUP, len(iq) // 8 * 8
    start, stop = span[0], span[1]
    whole = min(start + (stop - start + 7) // 8 * 8, start + (iq.shape[2] - start) // 8 * 8)
    for sample in range(start, whole, 8):
        for lane in range(0, whole_lanes, 8):
            simd.transpose_8(iq, (lane, channel, sample), lanes, (place, sample, lane))
    for lane in range(len(iq)):
        for sample in range(max(whole, start) if lane < whole_lanes else start, stop):
            lanes[place, sample, lane] = iq[lane, channel, sample]


@kernel
def _add_group(
    lanes: np.ndarray, transmit: np.ndarray, lit: np.ndarray, receive: Apertures, group: int, sums: np.ndarray
) -> None:
    """Add one wave's echoes in a group of channels (channel, sample, frame) to the sums (point, frame)."""
    samples, width, like = lanes.shape[1], 2 * LANES, simd.zeros(LANE_VECTOR)
    flat, totals = lanes.reshape(-1).view(F32), sums.reshape(-1).view(F32)
    table, starts, channel_of, echoes = receive.table, receive.starts[group], receive.channels, _new_echoes()
    records = np.empty(GROUP, np.int64)
    for cell in range(len(lit)):
        first, count = starts[cell], starts[cell + 1] - starts[cell]
        if count == 0 or not lit[cell]:
            continue
        _locate(transmit, 3 * cell * CELL, table, first, count, samples, width, echoes)
        for row in range(count):
            records[row] = (channel_of[first + row] - group * GROUP) * samples * width
        for point in range(CELL):
            by_cos, by_sin = simd.load(totals, (cell * CELL + point) * width, like), like
            for row in range(count):
                at = np.uint64(row * CELL + point)
                start = records[np.uint64(row)] + echoes.starts[at]
                earlier = simd.load(flat, start, like)
                echo = earlier + (simd.load(flat, start + width, like) - earlier) * echoes.fractions[at]
                by_cos += echo * echoes.cos[at]
                by_sin += echo * echoes.sin[at]
            simd.store(totals, (cell * CELL + point) * width, by_cos + simd.times_i(by_sin))
