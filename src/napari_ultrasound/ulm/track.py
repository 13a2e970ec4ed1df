"""From localizations to smooth tracks with velocities."""

import numpy as np
import pandas as pd
from pydantic import Field

from ..data.stack import frame_rate_of, grid_of
from ..data.stage import Progress, Settings, silent, stage
from ..data.table import position_columns, positions, resolution_of, speed_unit, with_attrs
from .composite import count_once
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
    # From resolution cells a frame to the table's own unit of speed.
    to_speed = cell * ((frame_rate_of(table) or 1) if unit.endswith("_s") else 1)
    blocks = table["block"].to_numpy() if "block" in table else np.zeros(len(table), int)
    spacing = settings.max_gap + 2
    clock, points = table["frame"].to_numpy() + spacing * blocks, positions(table) / cell
    order = np.lexsort((points[:, 1], points[:, 0], clock))
    clock, points, blocks = clock[order], points[order], blocks[order]
    limit = settings.max_speed / to_speed if settings.max_speed else None
    labels, noise, limit = label_tracks(clock, points, limit, settings.max_gap, settings.min_length)
    progress(0.7)
    paths = Paths(clock, labels)
    path, velocity = paths.over_one_cell(points)
    blocks = blocks[paths.first_members][paths.track]
    result = pd.DataFrame({"track": paths.track, "frame": paths.clock - spacing * blocks})
    result[position_columns(table)] = path * cell
    result[[f"vz_{unit}", f"vx_{unit}"]] = velocity * to_speed
    result[f"speed_{unit}"] = np.hypot(*velocity.T) * to_speed
    result["interpolated"] = (~paths.seen).astype(int)
    if "block" in table:
        result["block"] = blocks
    found = {
        "max_speed": float(f"{limit * to_speed:.4g}"),
        f"noise_{grid_of(table).unit}": float(f"{noise * cell:.3g}"),
    }
    return with_attrs(result, table.attrs | {"found": found})
