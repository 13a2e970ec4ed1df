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
from .compiled import CACHE_LINE, CELL, CELL_VECTOR, F32, Carrier, aligned, inlined, kernel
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
    return _Echoes(aligned(size).view(np.int32), aligned(size), aligned(size), aligned(size))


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
        recorded = simd.at_most(0, time) * simd.at_most(time, samples - 1.001)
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
    sums = aligned(frames * cells * 2 * CELL).reshape(frames, cells, 2, CELL)
    sums[:] = 0
    for group, wave, cell in np.ndindex(len(starts), waves, cells):
        first, count = int(starts[group, cell]), int(starts[group, cell + 1] - starts[group, cell])
        if count == 0 or not lit[wave, cell]:
            continue
        _locate(transmit, 3 * (wave * cells + cell) * CELL, table, first, count, samples, 2, echoes)
        for frame in range(frames):
            at = 2 * (frame * cells + cell) * CELL
            real, imag = simd.load(sums, at, like), simd.load(sums, at + CELL, like)
            for row in range(count):
                record = 2 * samples * ((wave * frames + frame) * channels + channel_of[np.uint64(first + row)])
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
    lanes = aligned(2 * GROUP * samples * LANES).view(np.complex64).reshape(GROUP, samples, LANES)
    sums = aligned(2 * len(pixels) * LANES).view(np.complex64).reshape(len(pixels), LANES)
    lanes[:], sums[:] = 0, 0
    turns = [
        (group, wave)
        for group, wave in np.ndindex(len(receive.starts), waves)
        if receive.starts[group, 0] < receive.starts[group, -1] and lit[wave].any()
    ]
    for start in range(0, frames, LANES):
        for turn, (group, wave) in enumerate(turns):
            for channel in range(group * GROUP, min((group + 1) * GROUP, channels)):
                _copy_to_lanes(iq[wave, start : start + LANES], channel, spans[wave, channel], lanes)
            next_group, next_wave = turns[(turn + 1) % len(turns)]
            coming = _memory_of(iq[next_wave, start : start + LANES], next_group, spans[next_wave])
            _add_group(lanes, transmit[wave], lit[wave], receive, group, sums, coming)
        for first in range(0, len(pixels), 8 * CELL):
            for lane in range(min(LANES, frames - start)):
                for point in range(first, min(first + 8 * CELL, len(pixels))):
                    images[start + lane, pixels[point]] = sums[point, lane]
        sums[:] = 0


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
def _memory_of(iq: np.ndarray, group: int, spans: np.ndarray) -> np.ndarray:
    """(record, 2): the addresses at which the spans of a group's channels start and end, in each frame."""
    channels = range(group * GROUP, min((group + 1) * GROUP, iq.shape[1]))
    memory = np.empty((len(iq), len(channels), 2), np.int64)
    for frame in range(len(iq)):
        for index, channel in enumerate(channels):
            record = np.int64(iq.ctypes.data) + frame * iq.strides[0] + channel * iq.strides[1]
            memory[frame, index, 0] = record + spans[channel, 0] * iq.itemsize
            memory[frame, index, 1] = record + spans[channel, 1] * iq.itemsize
    return memory.reshape(-1, 2)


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
    lanes: np.ndarray,
    transmit: np.ndarray,
    lit: np.ndarray,
    receive: Apertures,
    group: int,
    sums: np.ndarray,
    coming: np.ndarray,
) -> None:
    """Add one wave's echoes in a group of channels (channel, sample, frame) to the sums (point, frame).

    Meanwhile the memory that is `coming` next is fetched, a little at each point.
    """
    samples, width, like = lanes.shape[1], 2 * LANES, simd.zeros(LANE_VECTOR)
    flat, totals = lanes.reshape(-1).view(F32), sums.reshape(-1).view(F32)
    table, starts, channel_of, echoes = receive.table, receive.starts[group], receive.channels, _new_echoes()
    records = np.empty(GROUP, np.int64)
    fetched, address = 0, coming[0, 0]
    lines_per_point = (coming[:, 1] - coming[:, 0]).sum() // (CACHE_LINE * CELL * np.count_nonzero(np.diff(starts))) + 1
    for cell in range(len(lit)):
        first, count = starts[cell], starts[cell + 1] - starts[cell]
        if count == 0 or not lit[cell]:
            continue
        _locate(transmit, 3 * cell * CELL, table, first, count, samples, width, echoes)
        for row in range(count):
            # An unsigned index spares numba its test for counting from the end.
            records[row] = channel_of[np.uint64(first + row)] % GROUP * samples * width
        for point in range(CELL):
            if fetched < len(coming):
                for _ in range(lines_per_point):
                    simd.prefetch(address)
                    address += CACHE_LINE
                if address >= coming[fetched, 1]:
                    fetched += 1
                    address = coming[min(fetched, len(coming) - 1), 0]
            by_cos, by_sin = simd.load(totals, (cell * CELL + point) * width, like), like
            for row in range(count):
                at = np.uint64(row * CELL + point)
                start = records[np.uint64(row)] + echoes.starts[at]
                earlier = simd.load(flat, start, like)
                echo = earlier + (simd.load(flat, start + width, like) - earlier) * echoes.fractions[at]
                by_cos += echo * echoes.cos[at]
                by_sin += echo * echoes.sin[at]
            simd.store(totals, (cell * CELL + point) * width, by_cos + simd.times_i(by_sin))
