"""The images in a zea file: `values` (frame, z, x, [y], [channel]), with each pixel's place in `coordinates`."""

from typing import Any

import h5py
import numpy as np
import xarray as xr

from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.stack import make_stack
from ..containers.hdf5 import array_of
from ..timestamps import timing

KINDS = ("beamformed_data", "envelope_data", "image", "image_sc")


def images(track: h5py.Group, kind: str, acquisition: Acquisition, times_s: np.ndarray) -> xr.DataArray:
    node = track["data"][kind]
    # Older files have only the array.
    parts = node if isinstance(node, h5py.Group) else {"values": node}
    values = array_of(parts["values"])
    if kind == "beamformed_data" and values.ndim > 3:
        values = joined(values)
    if values.ndim > 3 and min(values.shape[1:4]) > 1:
        raise InputError("This is a 3-D volume. Only planes can be opened.")
    values = values[..., 0] if values.ndim == 4 else values
    times_s = parts["timestamps"][()] if "timestamps" in parts else times_s
    facts = timing(times_s) if len(times_s) == len(values) else {}
    if "coordinates" in parts:
        facts |= _grid(1e3 * parts["coordinates"][()].astype(float).reshape(-1, *values.shape[1:], 3))
    if len(values) == 1:
        return make_stack(values[0], ["z", "x"], acquisition=acquisition, **facts)
    return make_stack(values, ["time", "z", "x"], acquisition=acquisition, **facts)


def joined(values: Any) -> Any:
    """Without the last axis, which holds RF, or I and Q."""
    return values[..., 0] + np.complex64(1j) * values[..., 1] if values.shape[-1] == 2 else values[..., 0]


def _grid(positions_mm: np.ndarray) -> dict[str, Any]:
    """From positions (frame, row, column, xyz)."""
    places = positions_mm[..., [2, 0]]
    origin = places[0, 0, 0]
    step = (places[0, -1, -1] - origin) / np.maximum(np.array(places.shape[1:3]) - 1, 1)
    regular = origin + step * np.moveaxis(np.indices(places.shape[1:3]), 0, -1)
    if not (abs(places - regular) < 0.05 * step).all():
        raise InputError("The pixels do not lie on one grid with z down and x to the right. Scan-convert them first.")
    return {"pixel_mm": [float(f"{side:.6g}") for side in step], "origin_mm": origin.round(5)}
