"""When each frame was taken.

The ``time`` coordinate holds seconds, or frame numbers if the rate is unknown. A recording that was taken in bursts
also has a ``block`` coordinate, which numbers the burst of each frame.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from .errors import InputError
from .metadata import metadata_of

#: An interval of more than this many times the median is a gap: frames are missing there.
GAP = 1.5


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


def with_blocks(stack: xr.DataArray, blocks: Sequence[int] | np.ndarray) -> xr.DataArray:
    """The stack with the number of each frame's block. No track crosses from one block to the next."""
    return stack.assign_coords(block=("time", np.asarray(blocks, int))) if len(set(blocks)) > 1 else stack


def block_runs(stack: xr.DataArray, shortest: int = 1) -> list[slice]:
    """The frames of each block. Most recordings are one block. Blocks of fewer than `shortest` frames are joined."""
    count = stack.sizes.get("time", 1)
    starts = [0]
    for start in np.flatnonzero(np.diff(np.ravel(stack["block"].values))) + 1 if "block" in stack.coords else ():
        if min(start - starts[-1], count - start) >= shortest:
            starts.append(int(start))
    return [slice(start, stop) for start, stop in pairwise([*starts, count])]


def frame_rate_of(data: Any) -> float | None:
    """The frame rate in Hz, from the mean interval between frames without the gaps. None if it is unknown."""
    if not isinstance(data, xr.DataArray):
        return metadata_of(data).frame_rate_hz
    time = data.coords.variables.get("time")
    if time is None or time.size < 2 or time.attrs.get("units") != "s":
        return None
    times = time.values
    if "block" in data.coords and (within := np.diff(data["block"].values) == 0).any():
        # The pause after a block is no frame interval, however short it is.
        times = np.r_[0, np.diff(times)[within].cumsum()]
    return float(f"{1 / usual_interval(times):.12g}")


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
    times = stack.coords.variables["time"].values
    return times - times[0] if abs(np.diff(times) * rate - 1).max() > 0.05 else None
