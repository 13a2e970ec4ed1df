"""Image stacks and channel data: DataArrays with named dimensions and their geometry.

Images end in ``z, x`` and channel data in ``sample, element``. Any of ``pulse``, ``angle`` and
``time`` may stand before them, in that order. Coordinates are pixel centres.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from pydantic import BaseModel, ConfigDict, PositiveFloat

from .acquisition import Acquisition
from .errors import InputError

LEADING = ("pulse", "angle", "time")
IMAGE = ("z", "x")
CHANNEL = ("sample", "element")
MAX_FRAME_PIXELS = 2**27
MAX_VALUES = 2**36
#: An interval of more than this many times the median is a gap: frames are missing there.
GAP = 1.5


class Grid(BaseModel):
    """A regular image grid; each pair is (z, x)."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    shape: tuple[int, int]
    origin: tuple[float, float] = (0.0, 0.0)
    step: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    unit: Literal["mm", "px"] = "px"

    def axis(self, index: int) -> np.ndarray:
        return self.origin[index] + self.step[index] * np.arange(self.shape[index])

    def coords(self) -> dict[str, Any]:
        return {dim: (dim, self.axis(i), {"units": self.unit}) for i, dim in enumerate(IMAGE)}

    def to_world(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(self.origin) + pixels * np.asarray(self.step)

    def to_pixels(self, positions: np.ndarray) -> np.ndarray:
        return (positions - np.asarray(self.origin)) / np.asarray(self.step)

    def matches(self, other: "Grid") -> bool:
        return (self.shape, self.unit) == (other.shape, other.unit) and np.allclose(
            self.origin + self.step, other.origin + other.step, rtol=1e-5, atol=1e-6
        )


def make_stack(
    values: Any,
    dims: Sequence[str],
    *,
    pixel_mm: Sequence[float] | None = None,
    origin_mm: Sequence[float] = (0.0, 0.0),
    frame_rate_hz: float | None = None,
    frame_times_s: Sequence[float] | np.ndarray | None = None,
    acquisition: Acquisition = Acquisition(),
) -> xr.DataArray:
    """Name the axes of an array and attach what is known about it.

    Parameters
    ----------
    values
        A NumPy or Dask array, real or complex.
    dims
        The name of each axis, in the array's own order.
    pixel_mm, origin_mm
        (z, x) size of a pixel and centre of the first. Without a size, the stack is in pixels.
    frame_rate_hz, frame_times_s
        The frame rate; or the time of each frame, if the intervals differ or frames are missing.

    Examples
    --------
    >>> make_stack(np.zeros((4, 5, 9)), ["z", "x", "time"]).dims
    ('time', 'z', 'x')
    """
    plane = CHANNEL if "sample" in dims else IMAGE
    order = [dim for dim in LEADING if dim in dims] + list(plane)
    if sorted(dims) != sorted(order) or len(dims) != values.ndim:
        raise InputError(
            f"The axes ({', '.join(dims)}) do not fit an array of shape {values.shape}. Name each axis once: "
            f"z and x (or sample and element), and any of {', '.join(LEADING)}."
        )
    if values.dtype.kind not in "buifc":
        raise InputError(f"The array holds {values.dtype} values, not numbers.")
    stack = xr.DataArray(values, dims=tuple(dims)).transpose(*order)
    check_shape(stack.shape)
    stack.name = "iq" if values.dtype.kind == "c" else "rf" if plane == CHANNEL else "image"
    stack.attrs = {"acquisition": acquisition.model_dump(mode="json"), "stored_axes": list(dims)}
    stack.attrs["source_digest"] = sample_digest(values)
    if plane == IMAGE:
        grid = Grid(shape=stack.shape[-2:])
        if pixel_mm is not None:
            grid = Grid(shape=grid.shape, origin=tuple(origin_mm), step=tuple(pixel_mm), unit="mm")
        stack = stack.assign_coords(grid.coords())
    return with_frame_rate(stack, frame_rate_hz) if frame_times_s is None else with_frame_times(stack, frame_times_s)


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


def with_frame_rate(stack: xr.DataArray, frame_rate_hz: float | None) -> xr.DataArray:
    if "time" not in stack.dims:
        return stack
    frames = np.arange(stack.sizes["time"])
    if frame_rate_hz is None:
        return stack.assign_coords(time=("time", frames, {"units": "frame"}))
    if not 0 < frame_rate_hz < np.inf:
        raise InputError(f"A frame rate of {frame_rate_hz} Hz is not possible.")
    return stack.assign_coords(time=("time", frames / frame_rate_hz, {"units": "s"}))


def with_frame_times(stack: xr.DataArray, times_s: Sequence[float] | np.ndarray) -> xr.DataArray:
    """The stack with the time of each frame, counted from the first."""
    if "time" not in stack.dims:
        return stack
    times = np.asarray(times_s, float)
    if times.shape != (stack.sizes["time"],) or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
        raise InputError(f"The {stack.sizes['time']} frames need one time each, and the times must rise.")
    return stack.assign_coords(time=("time", times - times[0], {"units": "s"}))


def is_channel_data(data: Any) -> bool:
    return isinstance(data, xr.DataArray) and "sample" in data.dims


def grid_of(data: Any) -> Grid:
    """The grid of an image stack, or of the stack that a table was found in."""
    if not isinstance(data, xr.DataArray):
        if "grid" not in data.attrs:
            raise InputError("The table does not say which recording it came from. In Python, use make_table.")
        return Grid(**data.attrs["grid"])
    check_shape(data.shape)
    origin = tuple(float(_axis(data, dim).values[0]) for dim in IMAGE)
    unit = _axis(data, "z").attrs.get("units", "px")
    return Grid(shape=data.shape[-2:], origin=origin, step=tuple(_step(data, d) for d in IMAGE), unit=unit)


def frame_rate_of(data: Any) -> float | None:
    """The frame rate in Hz, from the mean interval between frames without the gaps. None if it is unknown."""
    if not isinstance(data, xr.DataArray):
        return data.attrs.get("frame_rate_hz")
    if data.sizes.get("time", 1) < 2 or data["time"].attrs.get("units") != "s":
        return None
    return float(f"{1 / usual_interval(_axis(data, 'time').values):.12g}")


def usual_interval(times: np.ndarray) -> float:
    """The mean interval between two or more times, without the gaps."""
    intervals = np.diff(times)
    if not (intervals > 0).all():
        raise InputError("The time coordinates must rise.")
    return float(intervals[intervals <= GAP * np.median(intervals) * (1 + 1e-9)].mean())


def uneven_times_of(stack: xr.DataArray) -> np.ndarray | None:
    """Each frame's time in seconds, or None if the frame rate alone gives the times."""
    if (rate := frame_rate_of(stack)) is None:
        return None
    times = _axis(stack, "time").values
    return times - times[0] if abs(np.diff(times) * rate - 1).max() > 0.05 else None


def _axis(stack: xr.DataArray, dim: str) -> Any:
    """The same as stack[dim], which is slow to build."""
    return stack.coords.variables[dim] if dim in stack.coords else stack[dim]


def _step(stack: xr.DataArray, dim: str) -> float:
    steps = np.diff(_axis(stack, dim).values)
    step = steps.mean()
    if not abs(steps - step).max() < 1e-3 * step:
        raise InputError(f"The {dim} coordinates must rise in equal steps.")
    return float(f"{step:.12g}")


def with_values(stack: xr.DataArray, values: Any, name: str | None = None) -> xr.DataArray:
    """Other values of the same shape, with the stack's geometry."""
    return stack.copy(deep=False, data=values).rename(name or stack.name)
