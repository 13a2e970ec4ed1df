"""Transmit delays as plane waves."""

import numpy as np

from ...data.geometry.acquisition import Acquisition
from ...data.geometry.probe import Probe
from ...data.geometry.transmit import Transmit, plane_wave_delays


def fit_plane_waves(acquisition: Acquisition, delays_us: np.ndarray, elements: int) -> Acquisition:
    return acquisition.changed(transmits=[Transmit.of(delays) for delays in delays_us])


def from_centre(
    acquisition: Acquisition, angles_rad: np.ndarray, crossings_us: np.ndarray, elements: int
) -> Acquisition:
    assert acquisition.pitch_mm
    probe = Probe.linear(elements, acquisition.pitch_mm)
    waves = [
        plane_wave_delays(probe, a, acquisition.speed_mm_us) + c for a, c in zip(np.degrees(angles_rad), crossings_us)
    ]
    return fit_plane_waves(acquisition, np.array(waves), elements)


def linear_pitch(positions_mm: np.ndarray) -> float:
    return float(np.diff(positions_mm[:, 0]).mean())
