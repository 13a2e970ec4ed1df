"""A table of localizations or tracks at another pixel size or frame rate."""

import re

import numpy as np
import pandas as pd

from ..frame_times import frame_rate_of
from ..geometry.grid import Grid
from ..metadata import with_metadata
from .table import speed_unit, velocities


def regridded(table: pd.DataFrame, old: Grid, new: Grid) -> pd.DataFrame:
    """The table with every length as it is when the pixels of `old` lie on `new`."""
    scale = np.divide(new.step, old.step)
    table = table.copy()
    for suffix in ("", "_raw"):
        names = [f"{axis}{suffix}_{old.unit}" for axis in "zx"]
        if set(names) <= set(table.columns):
            table[names] = new.to_world(old.to_pixels(table[names].to_numpy(float)))
    for axis, factor in zip("zx", scale):
        for name in (f"sigma_{axis}_{old.unit}", f"v{axis}_{speed_unit(table)}"):
            if name in table:
                table[name] *= factor
    if (speed := f"speed_{speed_unit(table)}") in table and (scale != 1).any():
        table[speed] = np.hypot(*velocities(table, ("vz", "vx")).T)
    return table.rename(columns=lambda name: re.sub(rf"_{old.unit}(?=$|_frame$)", f"_{new.unit}", name))


def retimed(table: pd.DataFrame, frame_rate_hz: float | None) -> pd.DataFrame:
    """The table at this frame rate, or at its own, with its speeds in mm/s if they can be."""
    old_rate, unit = frame_rate_of(table), speed_unit(table)
    rate = frame_rate_hz or old_rate
    if rate is None:
        return table
    table = table.copy()
    # Seconds that a table gives without a frame rate are taken to be right.
    factor = rate / (old_rate or rate)
    if "time_frames" in table:
        table["time_s"] = table.pop("time_frames") / rate
    elif "time_s" in table:
        table["time_s"] /= factor
    for part in ("speed", "vz", "vx") if unit != "px_frame" else ():
        if f"{part}_{unit}" in table:
            table[f"{part}_{unit}"] *= factor if unit == "mm_s" else rate
            table = table.rename(columns={f"{part}_{unit}": f"{part}_mm_s"})
    return with_metadata(table, frame_rate_hz=rate)
