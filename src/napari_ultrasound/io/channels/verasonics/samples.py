"""Gathers a stream's samples from its buffer: (pulse, angle, time, element, sample)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from ....data.stack import check_shape
from ...containers import lazy
from .streams import Stream

#: A smaller stream of a v7.3 file is read at once. A larger one is read when it is used, so that opening is quick.
EAGER_BYTES = 2**22
#: In periods: a pulse that comes less late than this is left as it is.
NEGLIGIBLE_LAG = 0.005


@dataclass(frozen=True)
class Placement:
    """Where each angle's record lies on the sample axis that all of them share."""

    start_us: float
    samples: int
    #: For each angle: its first sample, and the fraction of a sample, in µs, by which it really starts later.
    offsets: np.ndarray
    remainders_us: np.ndarray

    @classmethod
    def of(cls, stream: Stream) -> Placement:
        sampling = stream.sampling
        starts_us = np.array([shot.record.start_us for shot in stream.views])
        lengths = np.array([sum(map(len, shot.record.rows)) for shot in stream.views]) // (1 + sampling.is_baseband)
        later_us = starts_us - starts_us.min()
        offsets = np.rint(later_us * sampling.samples_mhz).astype(int)
        return cls(starts_us.min(), int(max(offsets + lengths)), offsets, later_us - offsets / sampling.samples_mhz)


def samples_of(stream: Stream, buffer: Any, frames: list[int], frequency_mhz: float) -> Any:
    """The values for these frames of a buffer (row, column, [frame]), as a NumPy or a Dask array."""
    gatherer = _Gatherer(stream, buffer, frames, frequency_mhz)
    pulses, angles, count, elements, samples = gatherer.shape
    check_shape(gatherer.shape)
    size = math.prod(gatherer.shape) * gatherer.dtype.itemsize
    if size <= (lazy.EAGER_BYTES if isinstance(buffer, np.ndarray) else EAGER_BYTES):
        return gatherer.read((slice(None),) * 5)
    # Whole frames are neighbouring rows of the buffer. A power of two of them fits the runs that later steps take.
    together = 2 ** int(math.log2(max(lazy.CHUNK_BYTES * count / size, 1)))
    return lazy.lazy_array(gatherer.read, gatherer.shape, gatherer.dtype, (pulses, angles, together, elements, samples))


def rows_of(buffer: Any, rows: range, frame: int) -> np.ndarray:
    """(column, row) of one frame, which counts from 1."""
    return buffer[(slice(rows.start, rows.stop), slice(None), frame - 1)[: buffer.ndim]].T


class _Gatherer:
    def __init__(self, stream: Stream, buffer: Any, frames: list[int], frequency_mhz: float) -> None:
        self.stream = stream
        self.buffer = buffer
        self.frames = frames
        self.frequency_mhz = frequency_mhz
        self.placement = Placement.of(stream)
        self.scales = _scales(stream)
        lags_us = np.array([shot.pulse.lag_us for shot in stream.shots])[stream.pattern]
        lags_us = lags_us - lags_us[:1, :, :1]
        self.lags_us = np.where(abs(lags_us) * frequency_mhz > NEGLIGIBLE_LAG, lags_us, 0)
        pulses, angles, repeats = stream.pattern.shape
        self.shape = (pulses, angles, repeats * len(frames), len(stream.views[0].echo.columns), self.placement.samples)
        is_changed = (self.scales != 1).any() or self.lags_us.any()
        self.dtype = np.dtype(
            np.complex64 if stream.sampling.is_baseband else np.float32 if is_changed else buffer.dtype
        )

    def read(self, index: tuple[slice | int, ...]) -> np.ndarray:
        pulses, angles, times = (np.atleast_1d(np.arange(size)[part]) for size, part in zip(self.shape[:3], index))
        values = np.zeros((len(pulses), len(angles), len(times), *self.shape[3:]), self.dtype)
        frames, repeats = np.divmod(times, self.stream.repeats)
        for frame in np.unique(frames):
            targets = [(p, a, t) for t in np.flatnonzero(frames == frame) for p, a in np.ndindex(values.shape[:2])]
            places = [(int(pulses[p]), int(angles[a]), int(repeats[t])) for p, a, t in targets]
            shots = [self.stream.shots[self.stream.pattern[place]] for place in places]
            held = dict(self._held([rows for shot in shots for rows in shot.record.rows], self.frames[frame]))
            for target, place, shot in zip(targets, places, shots):
                listening = shot.echo.columns >= 0
                record = self._converted([held[rows][shot.echo.columns[listening]] for rows in shot.record.rows], place)
                offset = self.placement.offsets[place[1]]
                values[target][listening, offset : offset + record.shape[1]] = record
        return values[(*(slice(None) if isinstance(part, slice) else 0 for part in index[:3]), *index[3:])]

    def _held(self, wanted: list[range], frame: int) -> Iterator[tuple[range, np.ndarray]]:
        """The samples of each run of rows. Neighbouring runs take one read."""
        wanted = sorted(wanted, key=lambda rows: rows.start)
        first = 0
        for last, rows in enumerate(wanted):
            if last + 1 == len(wanted) or wanted[last + 1].start > rows.stop:
                start = wanted[first].start
                held = rows_of(self.buffer, range(start, rows.stop), frame)
                yield from ((run, held[:, run.start - start : run.stop - start]) for run in wanted[first : last + 1])
                first = last + 1

    def _converted(self, parts: list[np.ndarray], place: tuple[int, int, int]) -> np.ndarray:
        """One record (element, sample) from its one or two runs of rows."""
        record = parts[0] if len(parts) == 1 else np.stack(parts, axis=-1).reshape(len(parts[0]), -1)
        if self.stream.sampling.is_baseband:
            even = record.shape[1] // 2 * 2
            record = record[:, 0:even:2].astype(np.float32) - np.complex64(1j) * record[:, 1:even:2].astype(np.float32)
        if self.lags_us[place]:
            record = _advanced(record, self.lags_us[place], self.stream.sampling.samples_mhz, self.frequency_mhz)
        return record if self.scales[place] == 1 else record * np.float32(self.scales[place])


def _scales(stream: Stream) -> np.ndarray:
    """What undoes the scanner's sums and receive gains, so that each pulse has the strength and sign of its name."""
    gains = np.array([shot.echo.gain for shot in stream.shots])[stream.pattern]
    if not gains.all():
        return np.ones(gains.shape)
    if len(gains) == 1:
        signs = np.sign(gains * np.array([shot.pulse.level or 1 for shot in stream.shots])[stream.pattern])
        return signs * signs.flat[0]
    return np.round(abs(gains[np.argmax(abs(stream.levels))]) / gains, 6)


def _advanced(record: np.ndarray, lag_us: float, sampling_mhz: float, carrier_mhz: float) -> np.ndarray:
    """The record (element, sample) as if its pulse had been fired that much earlier."""
    samples = record.shape[1]
    length = fft.next_fast_len(samples + 32 + int(abs(lag_us) * sampling_mhz))
    if record.dtype.kind == "c":
        frequencies = carrier_mhz + fft.fftfreq(length, 1 / sampling_mhz)
        return fft.ifft(fft.fft(record, length) * np.exp(2j * np.pi * frequencies * lag_us))[:, :samples]
    # Band-pass samples hold the echo in the Nyquist zone of its carrier, and every second zone is mirrored.
    zone = int(2 * carrier_mhz / sampling_mhz)
    frequencies = fft.rfftfreq(length, 1 / sampling_mhz) + sampling_mhz * (-(zone + 1) / 2 if zone % 2 else zone / 2)
    return fft.irfft(fft.rfft(record, length) * np.exp(2j * np.pi * frequencies * lag_us), length)[:, :samples]
