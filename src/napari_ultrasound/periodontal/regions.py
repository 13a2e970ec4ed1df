"""Masks and drawn shapes as exact regions in physical coordinates."""

from collections import defaultdict
from typing import Any

import pandas as pd
import shapely
import xarray as xr

from ..data.errors import InputError
from ..data.geometry.grid import Grid
from ..data.stack import grid_of
from ..data.stage import Data, kind_of
from ..data.tables.outline import EVERY_FRAME, pixel_region, shapes_of
from ..data.tables.table import unit_of
from ..io.images.masks import labels_in, levels_in

Regions = dict[tuple[int, str], Any]


def unit_and_grid(data: Data) -> tuple[str, Grid | None]:
    if kind_of(data) not in ("images", "outlines"):
        raise InputError("This needs masks or outlines.")
    return (unit_of(data), None) if isinstance(data, pd.DataFrame) else (grid_of(data).unit, grid_of(data))


def regions_of(data: Data, per_label: bool = False, onto: Grid | None = None) -> Regions:
    """Shapely regions of (z, x) points by (frame, label). `onto` places data that is in pixels."""
    regions = _drawn(data, per_label) if isinstance(data, pd.DataFrame) else _painted(data, per_label)
    grid = onto or unit_and_grid(data)[1]
    return {key: shapely.transform(region, grid.to_world) for key, region in regions.items()} if grid else regions


def _drawn(table: pd.DataFrame, per_label: bool) -> Regions:
    parts: dict[tuple[int, str], list] = defaultdict(list)
    for shape in shapes_of(table):
        if shape.kind in ("polygon", "hole") and len(shape.vertices) >= 3:
            polygon = shapely.make_valid(shapely.Polygon(shape.vertices), method="structure", keep_collapsed=False)
            polygons = parts[shape.frame, shape.label if per_label else ""]
            polygons.append(polygons.pop() - polygon if shape.kind == "hole" and polygons else polygon)
    return {key: shapely.union_all(polygons) for key, polygons in parts.items()}


def _painted(masks: xr.DataArray, per_label: bool) -> Regions:
    if masks.ndim > 3 or masks.dtype.kind == "c":
        raise InputError("A mask is one image, or a stack of them over time.")
    regions = {}
    for frame, values in enumerate(masks.data) if masks.ndim == 3 else [(EVERY_FRAME, masks.data)]:
        values = labels_in(values)
        labels = levels_in(values)
        for label in labels[labels != 0] if per_label else [None]:
            regions[frame, "" if label is None else f"{label:g}"] = pixel_region(
                values != 0 if label is None else values == label
            )
    return regions
