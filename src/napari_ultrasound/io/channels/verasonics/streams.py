"""Sorts a buffer's records into streams, such as the B-mode images and the Doppler ensemble of one sequence."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .patterns import patterns_of
from .receives import Sampling
from .records import Echo, Record
from .waves import Pulse, pulse_names, pulses_of

#: Transmits whose frequencies differ by more than this fraction belong to different streams.
SAME_FREQUENCY = 0.1


class Shot(NamedTuple):
    """A record that holds an echo, with its place in the frame."""

    position: int
    record: Record
    echo: Echo
    pulse: Pulse


@dataclass(frozen=True)
class Stream:
    shots: list[Shot]
    #: (pulse, angle, repeat) indices of `shots`. It is the same in every frame of the buffer.
    pattern: np.ndarray
    #: The records of each frame of the buffer that holds this stream.
    frames: dict[int, list[Record]]

    @property
    def sampling(self) -> Sampling:
        return self.shots[0].record.sampling

    @property
    def repeats(self) -> int:
        return self.pattern.shape[2]

    @property
    def views(self) -> list[Shot]:
        """One shot for each angle."""
        return [self.shots[index] for index in self.pattern[0, :, 0]]

    @property
    def levels(self) -> np.ndarray:
        return np.array([self.shots[index].pulse.level for index in self.pattern[:, 0, 0]])

    @property
    def pulse_names(self) -> list[str] | None:
        return pulse_names(self.levels)

    @property
    def purpose(self) -> str:
        if len(self.pattern) > 1 or not self.views[0].echo.gain:
            return "contrast"
        return "ensemble" if self.repeats > 1 else "B-mode"

    def first_records(self, frame: int) -> list[Record]:
        """The record with which each repeat begins."""
        return [self.frames[frame][self.shots[index].position] for index in self.pattern.min(axis=(0, 1))]


def streams_of(frames: dict[int, list[Record]], frequency_mhz: float) -> list[Stream]:
    alike: dict[tuple[Record, ...], dict[int, list[Record]]] = defaultdict(dict)
    for frame, records in frames.items():
        alike[tuple(records)][frame] = records
    return [
        Stream(shots, pattern, same)
        for records, same in alike.items()
        for shots in _compatible(records, frequency_mhz)
        for pattern in _patterns(shots)
    ]


def _compatible(records: tuple[Record, ...], frequency_mhz: float) -> list[list[Shot]]:
    """The groups of records that could be summed into one image."""
    frequencies: list[float] = []
    groups = defaultdict(list)
    for position, record in enumerate(records):
        if record.echo:
            sent = record.echo.emission.waveform.frequency_mhz or frequency_mhz
            frequencies.append(
                next((f for f in dict.fromkeys(frequencies) if abs(sent / f - 1) < SAME_FREQUENCY), sent)
            )
            groups[record.sampling, frequencies[-1], not record.echo.gain].append((position, record, record.echo))
    shots = []
    for group in groups.values():
        pulses = pulses_of((echo.emission for *_, echo in group), frequency_mhz)
        shots.append([Shot(position, record, echo, pulses[echo.emission]) for position, record, echo in group])
    return shots


def _patterns(shots: list[Shot]) -> list[np.ndarray]:
    numbers: dict[tuple, int] = {}
    keys = [
        (s.pulse.wave, s.echo.columns.tobytes(), s.record.start_us, s.record.tgc, len(s.record.rows[0])) for s in shots
    ]
    views = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    levels = np.array([shot.pulse.level for shot in shots])
    for view in range(len(numbers)):
        # A view with one pulse is a plain image, however another view fires its wave.
        if not np.ptp(levels[views == view]):
            levels[views == view] = 1
    return patterns_of(views, levels.round(1))
