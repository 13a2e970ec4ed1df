"""Transmit delays as plane waves."""

import numpy as np

from ...data.acquisition import Acquisition
from ...data.errors import InputError

#: Scanners round delays to their clock, which is never coarser than this.
TOLERANCE_US = 0.012


def fit_plane_waves(acquisition: Acquisition, delays_us: np.ndarray, elements: int) -> Acquisition:
    """Set the angles and firing times from delays (transmit, element), in which NaN is a silent element."""
    assert acquisition.pitch_mm
    if delays_us.shape[1] != elements:
        raise InputError(f"There are transmit delays for {delays_us.shape[1]} elements, but {elements} channels.")
    x = np.arange(elements) * acquisition.pitch_mm
    angles, firings = [], []
    for delays in delays_us:
        firing = np.isfinite(delays)
        if firing.sum() < max(elements // 16, 3):
            raise InputError("This is a synthetic-aperture sequence. Only plane waves can be beamformed.")
        slope, intercept = np.polyfit(x[firing], delays[firing], 1)
        line, sine = intercept + slope * x, slope * acquisition.speed_mm_us
        if abs(line - delays)[firing].max() > TOLERANCE_US or abs(sine) >= 1:
            raise InputError("This is a focused or diverging sequence. Only plane waves can be beamformed.")
        angles.append(round(float(np.degrees(np.arcsin(sine))), 8) + 0.0)
        firings.append(round(float(line.min()), 8) + 0.0)
    return acquisition.changed(angles_deg=angles, first_firing_us=firings)


def from_centre(
    acquisition: Acquisition, angles_rad: np.ndarray, crossings_us: np.ndarray, elements: int
) -> Acquisition:
    """Set the angles and firing times from the time at which each wave crosses the array's centre."""
    assert acquisition.pitch_mm
    lead_us = (elements - 1) / 2 * acquisition.pitch_mm * abs(np.sin(angles_rad)) / acquisition.speed_mm_us
    return acquisition.changed(
        angles_deg=np.degrees(angles_rad).tolist(), first_firing_us=(crossings_us - lead_us).tolist()
    )


def linear_pitch(positions_mm: np.ndarray) -> float:
    """The pitch of elements (n, 3) at (x, y, z), which must run evenly along x about zero."""
    (x, y, z), pitch = positions_mm.T, float(np.diff(positions_mm[:, 0]).mean())
    if np.ptp(y) > 0.01 * abs(pitch):
        raise InputError("This is a 3-D matrix array. Only linear arrays can be beamformed.")
    if np.ptp(z) > 0.01 * abs(pitch):
        raise InputError("This is a curved array. Only linear arrays can be beamformed.")
    if pitch <= 0 or abs(x - (np.arange(len(x)) - (len(x) - 1) / 2) * pitch).max() > 0.1 * pitch:
        raise InputError("The elements do not run evenly from left to right about x = 0, as a linear array's do.")
    return float(f"{pitch:.7g}")
