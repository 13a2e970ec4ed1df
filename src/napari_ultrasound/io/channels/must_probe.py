"""The probe of a MUST `param` struct: from `elements`, or else from `pitch` and `radius`."""

import numpy as np

from ...data.errors import InputError
from ...data.geometry.probe import SAME_PLACE_MM, Probe
from ..containers import mat
from .contradictions import RADIUS_TOLERANCE, check_count, check_radius, circle_through


def pitch_of(param: mat.Struct) -> float | None:
    pitch, width, kerf = (mat.number(param, name, scale=1e3) for name in ("pitch", "width", "kerf"))
    return width + kerf if pitch is None and width and kerf is not None else pitch


def probe_of(param: mat.Struct, channels: int) -> Probe | None:
    """None stands for a linear array, of which the file gives at most the pitch."""
    radius = mat.number(param, "radius", scale=1e3)
    if (elements := mat.field(param, "elements")) is not None:
        probe = _at(1e3 * np.atleast_2d(np.asarray(elements, float)), channels)
        check_radius(radius, probe)
        return probe
    if radius is None or np.isinf(radius):
        return None
    if not (pitch := pitch_of(param)):
        # A pitch that is typed later would make it a linear array.
        raise InputError("param.radius says that the array is curved, but param.pitch is missing.")
    return Probe.curved(channels, pitch, radius)


def _at(rows: np.ndarray, channels: int) -> Probe:
    rows = rows.T if len(rows) > 3 else rows
    if rows.ndim > 2 or len(rows) > 3 or not np.isfinite(rows).all():
        raise InputError("param.elements must hold one, two or three rows of finite coordinates.")
    check_count("param.elements", rows.shape[1], "elements", channels)
    if len(rows) == 2 and rows[1].any() and _second_row_is_depth(rows.T):
        return Probe.at(rows[0], 0, rows[1])
    return Probe.at(*rows)


def _second_row_is_depth(points: np.ndarray) -> bool:
    """Two rows are x and z to MUST's 2-D functions, and x and y to its 3-D ones: a line, or else a surface."""
    steps = np.diff(points[np.argsort(points[:, 0])], axis=0)
    is_line = steps[:, 0].min() > SAME_PLACE_MM and np.median(np.hypot(*steps.T)) < 1.5 * Probe.at(*points.T).pitch_mm
    radii = circle_through(points)
    is_ring = not is_line and np.ptp(radii) < RADIUS_TOLERANCE * radii.mean()
    if is_ring or np.ptp(points[:, 1]) < SAME_PLACE_MM < abs(points[0, 1]):
        raise InputError("The second row of param.elements could be y or z. Save three rows: x, y and z.")
    return bool(is_line)
