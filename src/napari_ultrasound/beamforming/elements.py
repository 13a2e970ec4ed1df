"""Where a probe's elements lie and face, as the beamformer takes them."""

import numpy as np

from ..data.errors import InputError
from ..data.geometry.probe import Probe


def element_places(probe: Probe) -> np.ndarray:
    """(element, 3). A probe that images a plane focuses its rows on y = 0 with its lens."""
    return probe.positions_mm * (1 if probe.kind == "matrix" else np.array([1, 0, 1]))


def element_normals(probe: Probe) -> np.ndarray:
    """(element, 2): the (z, x) direction in which each element faces."""
    if probe.is_flat:
        return np.tile([1.0, 0.0], (probe.count, 1))
    if probe.kind == "matrix":
        raise InputError("This matrix array is not flat. Only flat matrix arrays can be beamformed.")
    z, _, x = probe.positions_mm.T
    columns, first, column_of = np.unique(x.round(3), return_index=True, return_inverse=True)
    along = np.r_[0, np.hypot(np.diff(z[first]), np.diff(x[first])).cumsum()]
    if len(columns) > 2:
        angles = np.arctan2(-np.gradient(z[first], along, edge_order=2), np.gradient(x[first], along, edge_order=2))
        if abs(np.diff(angles)).max() < 0.3:
            return np.column_stack([np.cos(angles), np.sin(angles)])[column_of]
    raise InputError(
        "The elements do not lie along one smooth arc from left to right. Ring arrays cannot be beamformed."
    )
