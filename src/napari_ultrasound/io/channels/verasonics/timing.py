"""The order and the times of a stream's frames."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import xarray as xr

from ....data.frame_times import with_blocks, with_frame_rate, with_frame_times
from ....data.metadata import with_metadata
from ....data.piecewise import SHORTEST_BLOCK
from .records import Record
from .streams import Stream


def ring_order(frames: list[int], last: int, is_blank: Callable[[int], bool]) -> list[int]:
    """Frame numbers from the oldest on. It follows the last one written, unless the ring never filled."""
    if last not in frames[:-1]:
        return frames
    newer, older = frames[: frames.index(last) + 1], frames[frames.index(last) + 1 :]
    return newer if is_blank(older[0]) else older + newer


def with_times(stack: xr.DataArray, stream: Stream, frames: list[int], stated_hz: float | None) -> xr.DataArray:
    """The stack with the times that the sequence gives to these frames of the buffer, or else the stated rate."""
    if "time" not in stack.dims:
        return stack
    records = [record for frame in frames for record in stream.first_records(frame)]
    intervals_s = np.array([_interval_us(*pair) for pair in pairwise(records)]) / 1e6
    unknown = np.isnan(intervals_s)
    # Each superframe is a block.
    ends_block = (np.arange(1, len(records)) % stream.repeats == 0) & (stream.repeats > 1)
    if unknown.mean() >= 0.5:
        stack = with_frame_rate(stack, stated_hz)
        pauses_unknown = ends_block.any()
    else:
        stack = with_frame_times(stack, np.r_[0, np.where(unknown, np.nanmedian(intervals_s), intervals_s).cumsum()])
        pauses_unknown = unknown.any()
        # Very short superframes that follow without a pause would only cut the tracks.
        ends_block &= stream.repeats >= SHORTEST_BLOCK or not np.allclose(intervals_s, intervals_s[0], atol=0)
        ends_block |= unknown
    return with_metadata(with_blocks(stack, np.r_[0, ends_block.cumsum()]), pauses_unknown=bool(pauses_unknown))


def _interval_us(earlier: Record, later: Record) -> float:
    """NaN if it is unknown. Where the ring wraps, the later record is from the next lap."""
    moment = later.moment if later.moment.order > earlier.moment.order else later.again
    return moment.us_after(earlier.moment) if moment and moment.order > earlier.moment.order else np.nan
