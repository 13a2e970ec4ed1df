"""From localizations to smooth tracks with velocities."""

import numpy as np
import pandas as pd
from pydantic import Field

from ...data.frame_times import frame_rate_of
from ...data.metadata import described_like
from ...data.stage import Progress, Settings, silent, stage
from ...data.tables.table import position_columns, positions, resolution_of, speed_unit, unit_of
from ..localization.merge_modes import count_once
from .frame_numbers import TIME_COLUMNS, FrameNumbers
from .linking import label_tracks
from .smoothing import Paths


class Tracking(Settings):
    max_speed: float | None = Field(
        None,
        gt=0,
        title="Top speed",
        description="In mm/s, or pixels a frame if uncalibrated. Auto: from the data.",
    )
    max_gap: int = Field(3, ge=0, le=20, title="Longest gap (frames)", description="A bubble may go unseen this long.")
    min_length: int = Field(
        5,
        ge=2,
        le=1000,
        title="Shortest track (frames)",
        description="Tracks with fewer localizations are dropped.",
    )


@stage("track", "Tracking", "localizations")
def track(table: pd.DataFrame, settings: Tracking = Tracking(), progress: Progress = silent) -> pd.DataFrame:
    """Link localizations into tracks, close gaps, and smooth them.

    Gives a row a track and frame, with position, velocity and speed. Tracks never cross a ``block``.
    """
    table = count_once(table)
    cell, unit = resolution_of(table), speed_unit(table)
    numbers = FrameNumbers(table, spacing=settings.max_gap + 2)
    # From resolution cells a frame to the table's own unit of speed.
    to_speed = cell * ((frame_rate_of(table) or 1 / numbers.frame_time) if unit == "mm_s" else 1)
    usual_to_speed = to_speed * numbers.frame_time / numbers.tick_time
    points = positions(table) / cell
    order = np.lexsort((points[:, 1], points[:, 0], numbers.ticks))
    ticks, points = numbers.ticks[order], points[order]
    limit = settings.max_speed / usual_to_speed if settings.max_speed else None
    labels, noise, limit = label_tracks(ticks, points, limit, settings.max_gap, settings.min_length)
    progress(0.7)
    paths = Paths(ticks, labels)
    path, velocity = paths.over_one_cell(points)
    velocity = velocity * to_speed / numbers.frames_per_tick(paths.clock)[:, None]
    result = pd.DataFrame({"track": paths.track, "frame": numbers.frames_at(paths.clock)})
    result[position_columns(table)] = path * cell
    result[[f"vz_{unit}", f"vx_{unit}"]] = velocity
    result[f"speed_{unit}"] = np.hypot(*velocity.T)
    result["interpolated"] = (~paths.seen).astype(int)
    for name in TIME_COLUMNS:
        if name in table:
            result[name] = numbers.times_at(paths.clock)
    if "block" in table:
        result["block"] = numbers.blocks_at(paths.clock)
    found = {
        "max_speed": float(f"{limit * usual_to_speed:.4g}"),
        f"noise_{unit_of(table)}": float(f"{noise * cell:.3g}"),
    }
    # A track passes through a frame that the file lacks, but has no row there.
    result = result[result["frame"] >= 0].reset_index(drop=True)
    return described_like(result, table, found=found)
