"""The TW structure: a pulse's frequency, sign and strength, and when its envelope peaks."""

from dataclasses import dataclass

import numpy as np

from ....data.errors import InputError
from ...containers import mat

CLOCK_MHZ = 250
#: Commands in the first column of TW.States.
LOOP_START, LOOP_END, END = 10, 20, 30
#: The scanner cuts longer bursts short in the same way before it looks for their peak.
MOST_REPEATS = 20
#: A narrower pulse, as a fraction of the widest, only tapers or equalizes the burst.
MAIN_PULSE = 0.7


@dataclass(frozen=True, eq=False)
class Waveform:
    #: None if the file does not describe the pulse.
    frequency_mhz: float | None
    half_cycles: int
    #: The duty cycle with the sign of the first half cycle: one value, or one for each channel.
    drive: np.ndarray
    peak_us: float


def waveform_of(tw: mat.Struct, trans: mat.Struct, frequency_mhz: float) -> Waveform:
    peak = mat.number(tw, "peak")
    if not (described := _described(tw)):
        if peak is None:
            raise InputError("TW has neither a peak nor a pulse from which to find it. Save TW after VSX has run.")
        return Waveform(None, 0, np.ones(1), peak / frequency_mhz)
    drives = np.array([drive for _, _, drive, _ in described])
    frequency, half_cycles, _, levels = described[np.argmax(abs(drives))]
    peak_us = _peak_us(levels, trans, frequency_mhz) if peak is None else peak / frequency_mhz
    return Waveform(frequency, half_cycles, drives, peak_us)


#: The frequency in MHz, the half cycles, the drive, and the output (−1, 0 or 1) at each tick of the clock.
_Pulse = tuple[float | None, int, float, np.ndarray]


def _described(tw: mat.Struct) -> list[_Pulse]:
    """The pulse of each channel, or one for all. The type decides, because a TW may keep fields of other types."""
    kind = str(mat.field(tw, "type") or "parametric").lower()
    if kind == "parametric" and (parameters := mat.field(tw, "Parameters")) is not None:
        if np.atleast_2d(parameters).shape[1] != 4:
            raise InputError("TW.Parameters must have four values.")
        return [_parametric(*row) for row in np.atleast_2d(parameters).astype(float)]
    if kind == "envelope" and (widths := mat.field(tw, "envPulseWidth")) is not None:
        shape = (-1, round(mat.number(tw, "envNumCycles") or np.atleast_1d(widths).shape[-1]))
        rows = np.broadcast_arrays(np.reshape(mat.required(tw, "envFrequency"), shape), np.reshape(widths, shape))
        return [_envelope(*row) for row in zip(*rows)]
    for name, columns, levels_of in (("States", 2, _levels_of_states), ("PulseCode", 5, _levels_of_pulse_code)):
        if (table := mat.field(tw, name)) is not None:
            table = np.asarray(table).astype(int)
            channels = np.moveaxis(table, 2, 0) if table.ndim == 3 else table.reshape(1, -1, columns)
            return [_measured(levels_of(rows)) for rows in channels]
    if (levels := mat.field(tw, "TriLvlWvfm", "TriLvlWvfm_Sim")) is not None and np.ndim(levels) == 1:
        return [_measured(np.sign(levels))]
    return []


def _parametric(frequency: float, duty: float, half_cycles: float, sign: float) -> _Pulse:
    if duty > 1:
        # The oldest scripts give the half period and the width in ticks of a 180 MHz clock.
        frequency, duty = 90 / frequency, duty / frequency
    half_period = round(CLOCK_MHZ / (2 * frequency))
    signs = sign * (-1.0) ** np.arange(min(half_cycles, 2 * MOST_REPEATS))
    # Three quarters of a half period, for the equalization pulse, come first.
    burst = [np.zeros(round(0.75 * half_period)), *(_half_cycle(half_period, duty * s) for s in signs)]
    return frequency, round(half_cycles), duty * sign * (half_cycles > 0), np.concatenate(burst)


def _envelope(frequencies: np.ndarray, widths: np.ndarray) -> _Pulse:
    halves = [
        _half_cycle(round(CLOCK_MHZ / (2 * f)), w * sign) for f, w in zip(frequencies, widths) for sign in (1, -1)
    ]
    return float(frequencies.mean()), len(halves), float(widths[np.argmax(abs(widths))]), np.concatenate(halves)


def _half_cycle(ticks: int, drive: float) -> np.ndarray:
    off = ticks - round(abs(drive) * ticks)
    return np.repeat([0, np.sign(drive), 0], [off // 2, ticks - off, off - off // 2])


def _levels_of_states(rows: np.ndarray) -> np.ndarray:
    """From rows of a level and its ticks, with loops."""
    loops: list[tuple[int, list[int]]] = [(1, [])]
    for level, ticks in rows.tolist():
        if abs(level) == END:
            break
        if abs(level) == LOOP_START:
            loops.append((min(ticks, MOST_REPEATS), []))
        elif abs(level) == LOOP_END and len(loops) > 1:
            repeats, body = loops.pop()
            loops[-1][1].extend(body * repeats)
        else:
            loops[-1][1].extend([level] * ticks)
    return np.array(loops[0][1], float)


def _levels_of_pulse_code(rows: np.ndarray) -> np.ndarray:
    """From rows of a rest, a signed pulse, a rest, a signed pulse, and how often they repeat."""
    parts = [np.zeros(0)]
    for *ticks, repeats in rows:
        if repeats <= 0:
            break
        parts += [np.repeat(np.sign(ticks) * [0, 1, 0, 1], np.abs(ticks))] * min(repeats, MOST_REPEATS)
    return np.concatenate(parts)


def _measured(levels: np.ndarray) -> _Pulse:
    if not levels.any():
        return None, 0, 0.0, levels
    edges = np.flatnonzero(np.diff(levels, prepend=0, append=0))
    starts, widths = edges[:-1], np.diff(edges)
    is_main = (levels[starts] != 0) & (widths >= MAIN_PULSE * widths[levels[starts] != 0].max())
    starts, widths = starts[is_main], widths[is_main]
    if len(starts) == 1:
        return None, 1, float(levels[starts[0]] * widths[0] / CLOCK_MHZ), levels
    half_period = float(np.median(np.diff(starts + widths / 2)))
    return CLOCK_MHZ / (2 * half_period), len(starts), float(levels[starts[0]] * widths.mean() / half_period), levels


def _peak_us(levels: np.ndarray, trans: mat.Struct, frequency_mhz: float) -> float:
    """As VSX finds it: midway through the part of the two-way echo that is within 3 dB of its top."""
    from scipy import signal

    if not levels.any():
        return 0.0
    if (response := mat.field(trans, "IR2wy")) is None:
        band = mat.field(trans, "Bandwidth")
        band = np.ravel(band) if np.size(band) == 2 else frequency_mhz * np.array([0.7, 1.3])
        one_way = signal.butter(2, band, "bandpass", fs=CLOCK_MHZ)
        impulse = signal.unit_impulse(int(np.ceil(3.5 * CLOCK_MHZ / np.ptp(band))))
        response = signal.lfilter(*one_way, signal.lfilter(*one_way, impulse))
    envelope = abs(signal.hilbert(np.convolve(levels, np.ravel(response))))
    top = np.flatnonzero(envelope >= 0.7 * envelope.max())
    return float(top[0] + top[-1]) / 2 / CLOCK_MHZ
