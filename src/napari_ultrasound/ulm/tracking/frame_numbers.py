"""Counting the frames that the scanner took, where a file lacks some of them or repeats them."""

import numpy as np
import pandas as pd
from scipy import ndimage

from ...data.errors import InputError
from ...data.frame_times import frame_rate_of, usual_interval

#: Present only where the frames' numbers do not give their times. Without a frame rate, time counts stored frames.
TIME_COLUMNS = ("time_s", "time_frames")


def ticks_of(times: np.ndarray) -> np.ndarray:
    """The number that the scanner would give each of these frames: it skips where frames are missing."""
    if len(times) < 2:
        return np.zeros(len(times), int)
    return np.r_[0, np.cumsum(_steps(np.diff(times), usual_interval(times)))]


def _steps(intervals: np.ndarray, usual: float) -> np.ndarray:
    return np.maximum(np.rint(intervals / usual), 1).astype(int)


class FrameNumbers:
    """A tick for each frame that the scanner took, through all the blocks of a table.

    Blocks lie `spacing` ticks apart, so that no track can cross from one to the next.
    """

    def __init__(self, table: pd.DataFrame, spacing: int) -> None:
        frames = table["frame"].to_numpy(int)
        blocks = table["block"].to_numpy(int) if "block" in table else np.zeros(len(table), int)
        frames_span = int(np.ptp(frames)) + 1 if len(frames) else 1
        _, firsts, owner = np.unique(blocks * frames_span + frames, return_index=True, return_inverse=True)
        self._frames = frames[firsts]
        self._blocks = blocks[firsts]
        within = np.diff(self._blocks) == 0
        steps = np.diff(self._frames)
        self.time_column = next((name for name in TIME_COLUMNS if name in table and within.any()), None)
        self._times = self._frames.astype(float)
        #: The usual time from one tick to the next, and from one stored frame to the next, in the time's own unit.
        self.tick_time = self.frame_time = 1.0
        if self.time_column:
            self._times = table[self.time_column].to_numpy(float)[firsts]
            intervals = np.diff(self._times)
            if not (intervals[within] > 0).all():
                raise InputError(f"The column {self.time_column} must rise with the frame number within each block.")
            self.tick_time = usual_interval(np.r_[0, np.cumsum(intervals[within])])
            steps = _steps(intervals, self.tick_time)
        if self.time_column == "time_s":
            self.frame_time = 1 / rate if (rate := frame_rate_of(table)) else self.tick_time
        self._ticks = np.r_[0, np.cumsum(np.where(within, steps, spacing))][: len(firsts)]
        self._tick_times = np.where(within, np.diff(self._times) / np.diff(self._ticks), self.tick_time)
        #: The tick of each row of the table.
        self.ticks = self._ticks[owner]

    def blocks_at(self, ticks: np.ndarray) -> np.ndarray:
        return self._blocks[np.searchsorted(self._ticks, ticks)]

    def times_at(self, ticks: np.ndarray) -> np.ndarray:
        return self._between(ticks, self._times)

    def frames_at(self, ticks: np.ndarray) -> np.ndarray:
        """The stored frame at each tick, or −1 where the file has none."""
        frames = np.floor(self._between(ticks, self._frames) + 1e-6).astype(int)
        earlier = np.floor(self._between(ticks - 1, self._frames) + 1e-6)
        return np.where(np.isin(ticks, self._ticks) | (frames > earlier), frames, -1)

    def frames_per_tick(self, ticks: np.ndarray) -> np.ndarray:
        """How many frame intervals a tick lasts around each of these, since a scanner's rate can change."""
        if self.time_column is None or not len(ticks):
            return np.ones(len(ticks))
        smooth = ndimage.gaussian_filter1d(self._tick_times, 2, mode="nearest")
        return np.interp(ticks, (self._ticks[1:] + self._ticks[:-1]) / 2, smooth) / self.frame_time

    def _between(self, ticks: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.interp(ticks, self._ticks, values) if len(ticks) else np.zeros(0)
