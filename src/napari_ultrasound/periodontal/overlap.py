"""How well two outlines agree."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ..data.errors import InputError
from ..data.geometry.grid import Grid
from ..data.metadata import metadata_of
from ..data.report import Report
from ..data.stack import grid_of
from ..data.stage import Data, Progress, Settings, silent, stage
from ..data.tables.outline import EVERY_FRAME
from ..io.images.masks import labels_in
from .overlay import draw_overlay, overlay

BOUNDARY_POINTS = 2000


class Overlap(Settings):
    per_label: bool = Field(False, title="Per label", description="Compare each label by itself, not all as one.")


@stage("iou", "IoU", "images", "outlines")
def overlap(first: Data, settings: Overlap = Overlap(), progress: Progress = silent, *, second: Data) -> Report:
    """IoU, Dice, areas and boundary distances of two masks or outlines, in physical coordinates.

    Stacks give a row a frame, and overall values from the summed areas. Two empty outlines are undefined.
    """
    from .regions import regions_of

    unit, grid, onto = _common_ground(first, second)
    a, b = (regions_of(data, settings.per_label, place) for data, place in zip((first, second), onto))
    frames = sorted({frame for frame, _ in [*a, *b]} - {EVERY_FRAME}) or [EVERY_FRAME]
    rows, shown = [], None
    for done, frame in enumerate(frames):
        progress(done / len(frames))
        for label in sorted({label for _, label in [*a, *b]}) or [""]:
            pair = [_region(regions, frame, label) for regions in (a, b)]
            rows.append({"frame": max(frame, 0), "label": label} | compare(pair[0], pair[1], unit))
            shown = shown or pair
    table = pd.DataFrame(rows).drop(columns=[] if settings.per_label else ["label"])
    areas = table.filter(like="area_").sum()
    values = _ratios(*areas) | areas.to_dict()
    values |= {f"hausdorff_{unit}": table[f"hausdorff_{unit}"].astype(float).max()}
    values |= {f"mean_distance_{unit}": table[f"mean_distance_{unit}"].astype(float).mean()}
    if restored := any(metadata_of(data).restored for data in (first, second)):
        values["restored"] = table["restored"] = restored
    report = Report("IoU", values, table)
    if shown and len(frames) == 1 and not (shown[0].is_empty and shown[1].is_empty):
        # Masks on one grid need no drawing.
        if grid and not settings.per_label and all(_is_mask_on(grid, data) for data in (first, second)):
            shown = [labels_in(np.asarray(data)) != 0 for data in (first, second)]
        image = report.overlays["overlap"] = overlay(shown[0], shown[1], grid, unit)
        report.draw = lambda figure: draw_overlay(figure.subplots(), image)
    return report


def compare(a: Any, b: Any, unit: str) -> dict[str, float | None]:
    areas = {f"area_a_{unit}2": a.area, f"area_b_{unit}2": b.area, f"area_both_{unit}2": (a & b).area}
    apart = [] if a.is_empty or b.is_empty else [_distances(a.boundary, b.boundary), _distances(b.boundary, a.boundary)]
    boundaries = {f"hausdorff_{unit}": max((d.max() for d in apart), default=None)}
    boundaries[f"mean_distance_{unit}"] = np.mean([d[:BOUNDARY_POINTS].mean() for d in apart]) if apart else None
    return _ratios(*areas.values()) | areas | boundaries


def _common_ground(first: Data, second: Data) -> tuple[Any, Grid | None, list[Grid | None]]:
    """The unit, a grid for the overlay, and the grid to place each input on if it is in pixels."""
    from .regions import unit_and_grid

    (unit_a, a), (unit_b, b) = unit_and_grid(first), unit_and_grid(second)
    units, grids = (unit_a, unit_b), (a, b)
    counts = {d.sizes["time"] for d in (first, second) if isinstance(d, xr.DataArray) and "time" in d.dims}
    if len(counts) > 1:
        raise InputError(f"The stacks differ in length: {min(counts)} and {max(counts)} frames.")
    plain = [grid is None or grid == Grid(shape=grid.shape) for grid in grids]
    if a and b and "px" in units and a.shape != b.shape and (all(plain) or "mm" in units):
        raise InputError("The masks differ in size, and without both pixel sizes they cannot be aligned.")
    if units[0] == units[1]:
        return units[0], grids[0] or grids[1], [None, None]
    calibrated = grids[units.index("mm")]
    if calibrated is None or not plain[units.index("px")]:
        raise InputError("One outline is in mm and the other in pixels. Calibrate it first.")
    return "mm", calibrated, [calibrated if unit == "px" else None for unit in units]


def _is_mask_on(grid: Grid, data: Data) -> bool:
    return isinstance(data, xr.DataArray) and data.ndim == 2 and grid_of(data) == grid


def _region(regions: dict, frame: int, label: str) -> Any:
    import shapely

    return shapely.union_all([regions[key] for key in {(frame, label), (EVERY_FRAME, label)} if key in regions])


def _ratios(a: float, b: float, both: float) -> dict[str, float | None]:
    return {
        "iou": min(both / (a + b - both), 1) if a + b else None,
        "dice": min(2 * both / (a + b), 1) if a + b else None,
    }


def _distances(boundary: Any, other: Any) -> np.ndarray:
    """From evenly spaced points of one boundary, and then from its corners, to the other."""
    import shapely
    from scipy.spatial import KDTree

    def spaced(lines: Any, count: int) -> np.ndarray:
        points, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
        length = np.r_[0, (np.hypot(*np.diff(points, axis=0).T) * (np.diff(line) == 0)).cumsum()]
        at = (np.arange(count) + 0.5) / count * length[-1]
        return np.vstack([np.column_stack([np.interp(at, length, axis) for axis in points.T]), points])

    tree = KDTree(spaced(other, 5 * BOUNDARY_POINTS), 64, balanced_tree=False, compact_nodes=False)
    return tree.query(spaced(boundary, BOUNDARY_POINTS))[0]
