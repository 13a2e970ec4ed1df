"""What a Verasonics sequence fired into one frame of a buffer: angles, pulses and repeats."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....data.errors import InputError
from ....data.geometry.acquisition import Acquisition
from ...containers import mat
from ..plane_waves import fit_plane_waves

SAMPLE_MODES = ("NS200BW", "NS200BWI", "BS100BW", "BS50BW", "BS67BW", "CUSTOM")


@dataclass(frozen=True)
class Firing:
    receive: mat.Struct
    #: From time zero to the pulse's peak on each element; NaN where it is silent.
    delays_us: np.ndarray
    amplitude: float
    #: The time to the next firing, where the sequence sets it.
    interval_us: float | None

    @property
    def rows(self) -> slice:
        return slice(int(mat.required(self.receive, "startSample")) - 1, int(mat.required(self.receive, "endSample")))


@dataclass(frozen=True)
class Sequence:
    firings: list[Firing]
    sample_mode: str
    #: The buffer's rows for each firing: one run, or two that interleave.
    rows: list[tuple[slice, ...]]
    #: (pulse, angle, repeat) numbers of the firings.
    order: np.ndarray
    plane_waves: dict[str, Any]
    pulse_names: list[str] | None

    def frame_rate_hz(self, buffer_frames: int) -> float | None:
        """Known only if every compounded frame takes the same time, also across the buffer's frames."""
        intervals = np.array([firing.interval_us or np.nan for firing in self.firings])
        periods = intervals.reshape(self.order.shape[2], -1).sum(axis=1)
        periods = periods[:-1] if buffer_frames == 1 and len(periods) > 1 else periods
        return float(1e6 / periods.mean()) if np.ptp(periods) < 0.01 * periods.mean() else None


def sequence_of(variables: mat.Struct, buffer: int, acquisition: Acquisition, elements: int) -> Sequence:
    everything = firings = _firings(variables, buffer, acquisition)
    mode = str(mat.field(firings[0].receive, "sampleMode") or "NS200BW").upper()
    if mode not in SAMPLE_MODES:
        raise InputError(f"The sample mode {mode} is not supported.")
    for name in ("sampleMode", "startDepth", "Apod", "aperture"):
        if not all(np.array_equal(mat.field(f.receive, name), mat.field(firings[0].receive, name)) for f in firings):
            raise InputError(f"Receive.{name} changes within a frame, as in a mixed or synthetic-aperture sequence.")
    rows: list[tuple[slice, ...]] = [(firing.rows,) for firing in firings]
    if len({part.stop - part.start for (part,) in rows}) > 1 or (mode == "NS200BWI" and len(firings) % 2):
        raise InputError("The acquisitions of a frame differ in length, or do not pair up.")
    if mode == "NS200BWI":
        # The delayed transmit's samples fall earlier in the echo.
        pairs = [
            sorted(pair, key=lambda f: -round(np.nanmean(f.delays_us), 6)) for pair in zip(firings[::2], firings[1::2])
        ]
        rows, firings = [(a.rows, b.rows) for a, b in pairs], [b for _, b in pairs]
    fitted = fit_plane_waves(acquisition, np.array([firing.delays_us for firing in firings]), elements)
    angles, starts = np.array(fitted.angles_deg), np.array(fitted.first_firing_us)
    amplitudes = np.array([firing.amplitude for firing in firings])
    amplitudes = np.round(amplitudes / abs(amplitudes).max(), 2)
    order = _order(np.round(angles, 1), amplitudes)
    if np.ptp(starts[order], axis=(0, 2)).max() * (acquisition.frequency_mhz or 1) > 0.25:
        raise InputError("The pulses of one angle peak at different times, so they cannot be combined.")
    first = order[0, :, 0]
    plane_waves = {"angles_deg": angles[first].tolist(), "first_firing_us": starts[first].tolist()}
    return Sequence(everything, mode, rows, order, plane_waves, _pulse_names(amplitudes[order[:, 0, 0]]))


def _firings(variables: mat.Struct, buffer: int, acquisition: Acquisition) -> list[Firing]:
    receives, transmits = (mat.listed(mat.field(variables, name)) for name in ("Receive", "TX"))
    controls, waveforms = (mat.listed(mat.field(variables, name)) for name in ("SeqControl", "TW"))
    wanted = [
        number
        for number, receive in enumerate(receives, start=1)
        if (mat.number(receive, "framenum") or 1) == 1
        and (mat.number(receive, "bufnum") or 1) == buffer
        and not mat.number(receive, "mode")
    ]
    events: dict[int, Any] = {}
    for event in mat.listed(mat.field(variables, "Event")):
        if (number := int(mat.number(event, "rcv") or 0)) in wanted and mat.number(event, "tx"):
            events.setdefault(number, event)
        if len(events) == len(wanted):
            break
    if not events and wanted and len(wanted) % len(transmits) == 0 and mat.field(variables, "Event") is None:
        events = {number: {"tx": index % len(transmits) + 1} for index, number in enumerate(wanted)}
    if not events:
        raise InputError("Nothing says which transmit each acquisition belongs to. Save Event too.")
    firings = []
    for number, event in events.items():
        transmit = transmits[int(mat.required(event, "tx")) - 1]
        waveform = waveforms[int(mat.number(transmit, "waveform") or 1) - 1]
        delays = np.asarray(mat.required(transmit, "Delay"), float) + (mat.number(waveform, "peak") or 0)
        weights = np.ones_like(delays) if (apod := mat.field(transmit, "Apod")) is None else np.asarray(apod, float)
        _, duty, _, polarity = (1, 1, 1, 1) if (p := mat.field(waveform, "Parameters")) is None else np.atleast_2d(p)[0]
        steps = [controls[int(index) - 1] for index in np.ravel(mat.field(event, "seqControl")) if index and controls]
        interval = next((mat.number(s, "argument") for s in steps if mat.field(s, "command") == "timeToNextAcq"), None)
        delays_us = np.where(weights != 0, delays, np.nan) / acquisition.frequency_mhz
        firings.append(
            Firing(
                receives[number - 1],
                delays_us,
                polarity * weights.mean() * np.sin(np.pi * duty / 2),
                interval,
            )
        )
    return firings


def _order(angles: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    kinds, count = np.column_stack([angles, amplitudes]), len(angles)
    period = next(p for p in range(1, count + 1) if count % p == 0 and np.array_equal(kinds[p:], kinds[: count - p]))
    groups = [np.flatnonzero(angles[:period] == angle) for angle in dict.fromkeys(angles[:period])]
    if np.ptp(amplitudes) < 0.15:
        groups = list(np.arange(period)[:, None])
    if any(
        len(g) != len(groups[0]) or not np.allclose(amplitudes[g], amplitudes[groups[0]], atol=0.15) for g in groups
    ):
        raise InputError("The angles do not all have the same pulses.")
    return np.array(groups).T[:, :, None] + np.arange(0, count, period)


def _pulse_names(amplitudes: np.ndarray) -> list[str] | None:
    halves = iter(["half_a", "half_b"])
    names = [
        "full" if a > 0.9 else "inverted" if a < -0.9 else next(halves, "") if abs(a - 0.5) < 0.1 else ""
        for a in amplitudes
    ]
    return names if all(names) and len(set(names)) == len(names) > 1 else None
