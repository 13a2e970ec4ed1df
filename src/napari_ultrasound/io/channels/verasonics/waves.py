"""Tells which emissions are the same wave at another strength or sign, as a contrast sequence's pulses are."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .transmits import Emission

#: Apodizations have the same shape if scaling one leaves less than this fraction of the other.
SAME_SHAPE = 0.2
#: In periods. Smaller differences in TW.peak come from rounding, and would spoil the pulses' cancellation.
SAME_PEAK = 0.25
#: A half pulse has about half the drive. It has a third where the script allows for the transmitter's sine law.
HALF = (0.3, 0.62)
FULL = 0.85


class Pulse(NamedTuple):
    #: The strongest emission with these delays.
    wave: Emission
    #: The drive as a fraction of the wave's, negative for an inverted pulse.
    level: float
    #: How much later its peak comes than the wave's.
    lag_us: float


def pulses_of(emissions: Iterable[Emission], frequency_mhz: float) -> dict[Emission, Pulse]:
    waves: list[Emission] = []
    pulses = {}
    for emission in sorted(dict.fromkeys(emissions), key=lambda each: -round(abs(each.drive).sum(), 6)):
        matches = (_as_pulse_of(wave, emission, frequency_mhz) for wave in waves)
        pulses[emission] = next(filter(None, matches), Pulse(emission, emission.polarity, 0.0))
        if pulses[emission].wave is emission:
            waves.append(emission)
    return pulses


def _as_pulse_of(wave: Emission, emission: Emission, frequency_mhz: float) -> Pulse | None:
    fires = emission.fires
    if (fires & ~wave.fires).any() or emission.waveform.half_cycles != wave.waveform.half_cycles:
        return None
    if (lag_us := emission.lag_after(wave, frequency_mhz)) is None:
        return None
    own, whole = emission.drive[fires], wave.drive[fires]
    level = float(own @ whole / (whole @ whole))
    if np.linalg.norm(own - level * whole) > SAME_SHAPE * np.linalg.norm(own):
        return None
    if fires.sum() < wave.fires.sum():
        if not _is_every_other(fires[wave.fires]):
            return None
        level /= 2
    later_peak_us = emission.waveform.peak_us - wave.waveform.peak_us
    lag_us += later_peak_us if abs(later_peak_us) * frequency_mhz > SAME_PEAK else 0
    return Pulse(wave, round(level * wave.polarity, 2), lag_us)


def _is_every_other(fires: np.ndarray) -> bool:
    """Whether half of the elements fire, spread over the whole aperture: odd ones, pairs, or a chequerboard."""
    return len(fires) >= 8 and all(0.3 <= part.mean() <= 0.7 for part in np.array_split(fires, min(len(fires) // 4, 4)))


def pulse_names(levels: np.ndarray) -> list[str] | None:
    """The basis pulse that each level is, or None if they are not all basis pulses."""
    levels = levels / abs(levels).max()
    # The halves define what is upright.
    if (levels[abs(levels) < FULL] < 0).any():
        levels = -levels
    halves = iter(["half_a", "half_b"])
    names = [
        "full" if level > FULL else "inverted" if level < -FULL else next(halves, "") if _is_half(level) else ""
        for level in levels
    ]
    return names if all(names) and len(set(names)) == len(names) > 1 else None


def _is_half(level: float) -> bool:
    return HALF[0] <= level <= HALF[1]
