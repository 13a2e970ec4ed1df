"""The times that a file gives its frames, as arguments for `make_stack`."""

from typing import Any

import numpy as np

from ..data.frame_times import GAP


def timing(times_s: Any, tick_s: float | None = None) -> dict[str, Any]:
    """A plain rate if the times are even to within the clock's tick, or else the times. Nothing unless they rise.

    Without a tick, the times are taken to be rounded to their last decimal, and at most to a millisecond.
    """
    times = np.asarray(times_s, float)
    intervals = np.diff(times)
    if not len(intervals) or not np.isfinite(times).all() or intervals.min() <= 0:
        return {}
    tick_s = _last_decimal(intervals) if tick_s is None else tick_s
    off = abs(times - np.linspace(times[0], times[-1], len(times))).max()
    # A clock may tick only once a frame, and a missing frame is then no more than a tick.
    if off <= max(tick_s, 1e-3 * intervals.mean()) and intervals.max() <= GAP * intervals.min():
        return {"frame_rate_hz": float(f"{1 / intervals.mean():.6g}")}
    return {"frame_times_s": times}


def _last_decimal(intervals: np.ndarray) -> float:
    fitting = (tick for tick in (1e-3, 1e-4, 1e-5) if abs(intervals / tick - np.rint(intervals / tick)).max() < 1e-3)
    return next(fitting, 0.0)
