"""The waves of an acquisition: plane, diverging or focused. Points are (z, y, x) in mm."""

import numpy as np

from ..data.errors import InputError
from ..data.geometry.acquisition import Acquisition
from .elements import element_places
from .wave_fitting import Wave, WaveFitter


def waves_of(acquisition: Acquisition) -> list[Wave]:
    """The wave of each transmit. One that cannot be beamformed is refused by name."""
    probe, transmits = acquisition.known_probe(), acquisition.known_transmits()
    assert probe and transmits
    if max(map(abs, acquisition.angles_deg or [0])) >= 90:
        raise InputError("A plane wave's angle must lie between −90° and 90°.")
    fitter = WaveFitter(probe, acquisition)
    waves = []
    for number, transmit in enumerate(transmits, start=1):
        try:
            waves.append(fitter.wave(transmit))
        except InputError as error:
            raise InputError(f"Transmit {number} cannot be beamformed: {error}") from error
    return waves


def wave_kinds(acquisition: Acquisition) -> str | None:
    """The kinds of the waves, in words. None if they are unknown."""
    waves = _known_waves(acquisition)
    return " and ".join(dict.fromkeys(wave.kind for wave in waves)) or None


def plane_wave_angles(acquisition: Acquisition) -> tuple[float, ...] | None:
    """The angle of each transmit in degrees, if all of them are plane waves in the (z, x) plane."""
    if acquisition.angles_deg:
        return acquisition.angles_deg
    waves = _known_waves(acquisition)
    if not waves or any(wave.kind != "plane" or abs(wave.direction[1]) > 1e-4 for wave in waves):
        return None
    return tuple(round(float(np.degrees(np.arcsin(wave.direction[2]))), 5) + 0.0 for wave in waves)


def first_sample_depth_mm(acquisition: Acquisition, waves: list[Wave] | None = None) -> float:
    """How far from the array the first sample of the least steered wave comes from."""
    waves = waves or _known_waves(acquisition)
    start_mm = acquisition.start_us * acquisition.speed_mm_us
    probe = acquisition.known_probe()
    if probe and waves and all(wave.kind == "plane" and not len(wave.wavelets) for wave in waves):
        places = element_places(probe)
        firsts = [(-round(w.direction[0], 9), w.path_mm + ((places - w.anchor) @ w.direction).min()) for w in waves]
        return float(start_mm - min(firsts)[1]) / 2
    delays = [delay for transmit in acquisition.transmits or () for delay in transmit.delays_us if delay is not None]
    return (start_mm - min(delays, default=0) * acquisition.speed_mm_us) / 2


def _known_waves(acquisition: Acquisition) -> list[Wave]:
    try:
        return waves_of(acquisition) if acquisition.known_probe() and acquisition.transmit_count else []
    except InputError:
        return []
