"""Files often state a fact twice. Where the two disagree, neither can be trusted, so the file is refused."""

import numpy as np

from ...data.errors import InputError
from ...data.geometry.acquisition import PITCH_TOLERANCE, Acquisition
from ...data.geometry.probe import Probe

#: Scanners round delays to their clock, so those of one wave may differ by this much from the ideal.
ROUNDING_US = 0.03
#: Delays may have been computed for a sound speed that differs from the medium's by this fraction.
SPEED_TOLERANCE = 0.06
RADIUS_TOLERANCE = 0.02


def check_count(what: str, stated: float | None, things: str, held: int) -> None:
    if stated not in (None, held):
        raise InputError(f"{what} is for {stated:g} {things}, but the data has {held}.")


def check_width(width_mm: float | None, acquisition: Acquisition) -> None:
    probe = acquisition.probe
    pitch_mm = probe.pitch_mm if probe else acquisition.pitch_mm or np.inf
    # The rows of a matrix may lie closer together than its columns, along which the width is measured.
    if probe and len(columns := np.unique(np.round(probe.x_mm, 3))) > 1:
        pitch_mm = max(pitch_mm, np.diff(columns).min())
    if width_mm and width_mm > pitch_mm * (1 + PITCH_TOLERANCE):
        raise InputError(f"The elements' width, {width_mm:.4g} mm, is more than their pitch, {pitch_mm:.4g} mm.")


def check_radius(radius_mm: float | None, probe: Probe) -> None:
    if radius_mm is None or np.isinf(radius_mm):
        return
    found = np.inf if probe.is_flat else circle_through(probe.positions_mm[:, [0, 2]]).mean()
    if not abs(found - radius_mm) <= RADIUS_TOLERANCE * radius_mm:
        shape = "in a plane" if probe.is_flat else f"on an arc of radius {found:.4g} mm"
        raise InputError(f"The stated radius is {radius_mm:.4g} mm, but the elements lie {shape}.")


def circle_through(points: np.ndarray) -> np.ndarray:
    """The distance of each of the points (n, 2) from the centre of the circle that fits them best."""
    centre = np.linalg.lstsq(np.column_stack([2 * points, np.ones(len(points))]), np.square(points).sum(axis=1))[0][:2]
    return np.linalg.norm(points - centre, axis=1)


def same_wave(delays_us: np.ndarray, ideal_us: np.ndarray) -> bool:
    """Whether the delays are the ideal ones, but for a common offset. NaN marks a silent element."""
    fires = np.isfinite(delays_us)
    if not fires.any():
        return True
    return bool(np.ptp((delays_us - ideal_us)[fires]) <= ROUNDING_US + SPEED_TOLERANCE * np.ptp(ideal_us[fires]))
