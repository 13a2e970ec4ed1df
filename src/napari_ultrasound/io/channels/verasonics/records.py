"""What each run of rows in a buffer holds, once the scanner has added up and interleaved its firings."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ....data.errors import InputError
from .events import Firing, Moment
from .receives import Aperture, Reception, Sampling
from .transmits import Emission, Emissions

#: Firings whose sum keeps less than this fraction of their linear echo were summed to cancel it.
CANCELLED = 0.25


@dataclass(frozen=True, eq=False)
class Echo:
    """One transmit as some elements heard it. Records of equal firings share one."""

    emission: Emission
    #: Of RcvData, for each element, or −1.
    columns: np.ndarray
    #: The samples are this many times the echo of the emission. It is 0 if the linear echo cancels.
    gain: float


@dataclass(frozen=True)
class Record:
    #: One run of rows, or two whose samples alternate.
    rows: tuple[range, ...]
    sampling: Sampling
    start_us: float
    tgc: int
    #: None if nothing was sent, or nothing listened.
    echo: Echo | None
    moment: Moment = field(compare=False)
    #: When the sequence comes round to these rows again.
    again: Moment | None = field(compare=False)


@dataclass
class _Slot:
    firings: list[Firing]
    again: Moment | None = None


def records_of(
    runs: list[list[Firing]], receptions: list[Reception], emissions: Emissions, buffer: int
) -> dict[int, list[Record]]:
    """The records of each frame of a buffer, in the order in which they were taken."""
    slots: dict[tuple[int, int], _Slot] = {}
    for run in runs:
        # A frame belongs to the first run that fills it.
        taken = {frame for frame, _ in slots}
        slots |= {key: slot for key, slot in _slots(run, receptions, buffer).items() if key[0] not in taken}
    frequency = emissions.transducer.frequency_mhz
    echo_of = lru_cache(None)(lambda parts: _echo(parts, frequency))
    frames = defaultdict(list)
    for (frame, _), slot in sorted(slots.items()):
        heard = [receptions[firing.rcv - 1] for firing in slot.firings]
        first = heard[0]
        if any((other.sampling, other.start_us) != (first.sampling, first.start_us) for other in heard):
            raise InputError("Acquisitions that are added up differ in their sampling or their startDepth.")
        echo = echo_of(tuple((emissions[f.tx], r.aperture) for f, r in zip(slot.firings, heard) if f.tx))
        moment = slot.firings[0].moment
        frames[frame].append(Record((first.rows,), first.sampling, first.start_us, first.tgc, echo, moment, slot.again))
    for records in frames.values():
        if any(a.rows[0].stop > b.rows[0].start for a, b in pairwise(records)):
            raise InputError("The rows from Receive.startSample to endSample overlap between acquisitions.")
    return {
        frame: sorted(_interleaved(records, frequency), key=lambda record: record.moment)
        for frame, records in frames.items()
    }


def _slots(run: list[Firing], receptions: list[Reception], buffer: int) -> dict[tuple[int, int], _Slot]:
    """The firings that make up each frame's acquisitions on the first lap, by frame and first row."""
    slots: dict[tuple[int, int], _Slot] = {}
    written = set()
    finished = set()
    for firing in run:
        if not firing.rcv or (reception := receptions[firing.rcv - 1]).buffer != buffer:
            continue
        key = (reception.frame, reception.rows.start)
        if (firing.tx, firing.rcv) in written:
            finished.add(key)
            if slots[key].again is None and slots[key].firings[0].rcv == firing.rcv:
                slots[key].again = firing.moment
        elif key not in slots or not (reception.accumulates or key in finished):
            written.add((firing.tx, firing.rcv))
            slots[key] = _Slot([firing])
        elif key not in finished:
            slots[key].firings.append(firing)
    return slots


def _echo(parts: tuple[tuple[Emission, Aperture], ...], frequency_mhz: float) -> Echo | None:
    parts = tuple((emission, aperture) for emission, aperture in parts if emission.fires.any() and aperture.gain)
    if len(parts) < 2:
        return Echo(parts[0][0], parts[0][1].columns, parts[0][1].gain) if parts else None
    columns = np.max([aperture.columns for _, aperture in parts], axis=0)
    whole = _covering([emission for emission, _ in parts], frequency_mhz)
    # Each element hears only the firings for which it listened.
    share = [np.count_nonzero(aperture.columns >= 0) / np.count_nonzero(columns >= 0) for _, aperture in parts]
    terms = np.array([emission.drive * aperture.gain for emission, aperture in parts]) * np.c_[share]
    total = terms.sum(axis=0)
    if abs(total).sum() < CANCELLED * abs(terms).sum():
        return Echo(whole, columns, 0.0)
    # Bubbles answer to the strength of each firing, and not to that of the sum.
    strength = np.mean([abs(emission.drive).sum() for emission, _ in parts]) / abs(whole.drive).sum()
    typical = replace(whole, drive=whole.drive * strength)
    return Echo(typical, columns, float(total @ typical.drive / (typical.drive @ typical.drive)))


def _covering(emissions: list[Emission], frequency_mhz: float) -> Emission:
    """The strongest emission, with the elements that only the others fire."""
    whole, *others = sorted(dict.fromkeys(emissions), key=lambda emission: -abs(emission.drive).sum())
    for other in others:
        if other.lag_after(whole, frequency_mhz) is None:
            raise InputError("Receive.mode 1 adds up transmits with different delays, which cannot be told apart.")
        delays = np.where(whole.fires, whole.delays_us, other.delays_us)
        whole = replace(whole, delays_us=delays, drive=np.where(whole.fires, whole.drive, other.drive))
    return whole


def _interleaved(records: list[Record], frequency_mhz: float) -> list[Record]:
    halves = [record for record in records if record.sampling.is_interleaved]
    if len(halves) % 2:
        raise InputError("NS200BWI sampling needs pairs of acquisitions, but a frame has an odd number.")
    pairs = [_pair(first, second, frequency_mhz) for first, second in zip(halves[::2], halves[1::2])]
    return [record for record in records if not record.sampling.is_interleaved] + pairs


def _pair(first: Record, second: Record, frequency_mhz: float) -> Record:
    """The acquisition whose transmit is delayed by half a sample catches the echo that much earlier."""
    if first.echo is None or second.echo is None:
        return replace(first, echo=None)
    lag_us = first.echo.emission.lag_after(second.echo.emission, frequency_mhz)
    lag = 0 if lag_us is None else (lag_us - first.start_us + second.start_us) * first.sampling.samples_mhz
    if not 0.5 < abs(lag) < 1.5 or len(first.rows[0]) != len(second.rows[0]):
        raise InputError("The two acquisitions of an NS200BWI pair must be alike, with TX.Delay half a sample apart.")
    early, late = (first, second) if lag > 0 else (second, first)
    start_us = late.start_us - 1 / late.sampling.samples_mhz
    return replace(late, rows=early.rows + late.rows, start_us=start_us, moment=first.moment, again=first.again)
