"""Images, volumes and channel data: DataArrays with named dimensions and their geometry.

Images end in ``z, x``, volumes in ``z, y, x`` and channel data in ``sample, element``. Any of ``pulse``, ``angle``
and ``time`` may stand before them, in that order. Coordinates are pixel centres.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from .errors import InputError
from .frame_times import with_frame_rate, with_frame_times
from .geometry.acquisition import Acquisition
from .geometry.channels import CHANNEL, is_channel_data, with_acquisition
from .geometry.grid import PLANE, VOLUME, Grid
from .metadata import metadata_of, with_metadata
from .quantity import Quantity

LEADING = ("pulse", "angle", "time")
MAX_FRAME_PIXELS = 2**27
MAX_VALUES = 2**36


def make_stack(
    values: Any,
    dims: Sequence[str],
    *,
    pixel_mm: Sequence[float] | None = None,
    origin_mm: Sequence[float] | None = None,
    frame_rate_hz: float | None = None,
    frame_times_s: Sequence[float] | np.ndarray | None = None,
    acquisition: Acquisition = Acquisition(),
    quantity: Quantity | str | None = None,
) -> xr.DataArray:
    """Name the axes of an array and attach what is known about it.

    Parameters
    ----------
    values
        A NumPy or Dask array, real or complex.
    dims
        The name of each axis, in the array's own order.
    pixel_mm, origin_mm
        The size of a pixel and the centre of the first, as (z, x) or (z, y, x). Without a size, the stack is in pixels.
    frame_rate_hz, frame_times_s
        The frame rate; or the time of each frame, if the intervals differ or frames are missing.
    acquisition
        The frequency and sound speed, and for channel data the probe and its transmits.
    quantity
        What the values are, such as "rf", "amplitude", "db" or "mask". Without it, complex values are IQ and
        uint8 images are display grey.

    Returns
    -------
    xarray.DataArray
        The same values, with the axes in the usual order.

    Examples
    --------
    >>> make_stack(np.zeros((4, 5, 9)), ["z", "x", "time"]).dims
    ('time', 'z', 'x')
    """
    frame = frame_axes(dims)
    order = [dim for dim in LEADING if dim in dims] + list(frame)
    if sorted(dims) != sorted(order) or len(dims) != values.ndim:
        raise InputError(
            f"The axes ({', '.join(dims)}) do not fit an array of shape {values.shape}. Name each axis once: "
            f"z and x (or z, y and x, or sample and element), and any of {', '.join(LEADING)}."
        )
    if values.dtype.kind not in "buifc":
        raise InputError(f"The array holds {values.dtype} values, not numbers.")
    stack = xr.DataArray(values, dims=tuple(dims)).transpose(*order)
    check_shape(stack.shape)
    stack = with_metadata(stack, stored_axes=list(dims), source_digest=sample_digest(values))
    stack = with_quantity(with_acquisition(stack, acquisition), quantity)
    if frame != CHANNEL:
        grid = Grid(shape=stack.shape[-len(frame) :])
        if pixel_mm is not None:
            origin = grid.origin if origin_mm is None else tuple(origin_mm)
            grid = Grid(shape=grid.shape, origin=origin, step=tuple(pixel_mm), unit="mm")
        stack = stack.assign_coords(grid.coords())
    return with_frame_rate(stack, frame_rate_hz) if frame_times_s is None else with_frame_times(stack, frame_times_s)


def frame_axes(dims: Sequence[Any]) -> tuple[str, ...]:
    """The axes of one frame of a stack with these dimensions."""
    return CHANNEL if "sample" in dims else VOLUME if "y" in dims else PLANE


def is_volume(data: Any) -> bool:
    return isinstance(data, xr.DataArray) and "y" in data.dims


def sample_digest(values: Any) -> str:
    """What tells one array from another when neither came from a file. A lazy array is known by its name."""
    if not isinstance(values, np.ndarray):
        return str(getattr(values, "name", ""))
    sample = values.flat[:: values.size // 1021 + 1]
    return hashlib.sha256(repr(values.shape).encode() + sample.tobytes()).hexdigest()[:16]


def check_shape(shape: Sequence[int]) -> None:
    if min(shape) < 1 or min(shape[-2:]) < 2:
        raise InputError(f"An array of shape {tuple(shape)} holds no image.")
    if shape[-2] * shape[-1] > MAX_FRAME_PIXELS or np.prod(shape, dtype=float) > MAX_VALUES:
        raise InputError(
            f"The shape {tuple(shape)} is past the limit of {MAX_FRAME_PIXELS:,} pixels a frame "
            f"and {MAX_VALUES:,} in all."
        )


def grid_of(data: Any) -> Grid:
    """The grid of an image stack or a volume, or of the stack that a table was found in."""
    if not isinstance(data, xr.DataArray):
        if (grid := metadata_of(data).grid) is None:
            raise InputError("The table does not say which recording it came from. In Python, use make_table.")
        return grid
    if not set(PLANE) <= set(data.dims):
        raise InputError(f"An image needs the axes z and x, but this has {', '.join(map(str, data.dims)) or 'none'}.")
    check_shape(data.shape)
    axes = {dim: _axis(data, dim) for dim in frame_axes(data.dims)}
    return Grid(
        shape=tuple(len(axis) for axis in axes.values()),
        origin=tuple(float(axis.values[0]) for axis in axes.values()),
        step=tuple(_step(axis.values, dim) for dim, axis in axes.items()),
        unit=axes["z"].attrs.get("units", "px"),
    )


def _axis(stack: xr.DataArray, dim: str) -> Any:
    """The same as stack[dim], which is slow to build."""
    return stack.coords.variables[dim] if dim in stack.coords else stack[dim]


def _step(centres: np.ndarray, dim: str) -> float:
    steps = np.diff(centres)
    if not len(steps) or not abs(steps - steps.mean()).max() < 1e-3 * steps.mean():
        raise InputError(f"The {dim} coordinates must rise in equal steps.")
    return float(f"{steps.mean():.12g}")


def quantity_of(stack: xr.DataArray) -> Quantity:
    """What the values of a stack are."""
    if stack.dtype.kind in "cb":
        return Quantity.IQ if stack.dtype.kind == "c" else Quantity.MASK
    usual = Quantity.RF if is_channel_data(stack) else Quantity.GREY if stack.dtype == np.uint8 else Quantity.UNSTATED
    return stated_quantity(stack) or usual


def stated_quantity(stack: xr.DataArray) -> Quantity | None:
    """What a real stack says that its values are. Opened with xarray alone, it has only its name to say that."""
    stated = metadata_of(stack).quantity or Quantity.named(str(stack.name))
    # The magnitude or the real part of IQ keeps its description.
    return None if stated in (Quantity.IQ, Quantity.UNSTATED) else stated


def with_quantity(stack: xr.DataArray, quantity: Quantity | str | None) -> xr.DataArray:
    """The stack as one of this quantity, and named after it. None leaves it to the type of the values."""
    stack = with_metadata(stack, quantity=quantity)
    stack.name = None
    stack.name = quantity_of(stack).array_name
    return stack


def with_values(stack: xr.DataArray, values: Any, quantity: Quantity | None = None) -> xr.DataArray:
    """Other values of the same shape, with the stack's geometry. Without a quantity, they are of the stack's own."""
    result = stack.copy(deep=False, data=values)
    return result if quantity is None else with_quantity(result, quantity)
