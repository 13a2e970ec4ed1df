"""Outlines: a table with a row for each vertex of each shape.

Columns: ``outline`` (the shape's number), ``shape``, ``frame`` (−1 for every frame), ``label``, and the
position. Shapes are polygon, hole (in the polygon before it), path, line and point.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..metadata import Metadata, described_by
from .table import positions

EVERY_FRAME = -1


class Shape(NamedTuple):
    kind: str
    #: (n, 2) as (z, x).
    vertices: np.ndarray
    frame: int = EVERY_FRAME
    label: str = "1"


def outline_table(shapes: Iterable[Shape], unit: str, metadata: Metadata = Metadata()) -> pd.DataFrame:
    rows = [(index, s.kind, s.frame, s.label, z, x) for index, s in enumerate(shapes) for z, x in s.vertices]
    types = {"outline": int, "shape": str, "frame": int, "label": str, f"z_{unit}": float, f"x_{unit}": float}
    return described_by(pd.DataFrame(rows, columns=list(types)).astype(types), metadata)


def shapes_of(table: pd.DataFrame) -> Iterator[Shape]:
    points, firsts = positions(table), np.flatnonzero(np.diff(table["outline"], prepend=-1))
    for vertices, row in zip(np.split(points, firsts[1:]), table.iloc[firsts].to_dict("records")):
        yield Shape(row["shape"], vertices, int(row["frame"]), str(row["label"]))


def fill_polygon(shape: tuple[int, ...], vertices: np.ndarray) -> np.ndarray:
    """The pixels whose centres lie inside vertices (n, 2), given in pixels."""
    import shapely

    mask = np.zeros(shape, bool)
    if len(vertices) >= 3:
        low, high = np.clip([np.floor(vertices.min(axis=0)), vertices.max(axis=0) + 1], 0, shape).astype(int)
        rows, columns = np.ogrid[low[0] : high[0], low[1] : high[1]]
        mask[rows, columns] = shapely.contains_xy(shapely.Polygon(vertices), rows, columns)
    return mask


def contours(mask: np.ndarray) -> list[Shape]:
    """Polygons and holes, in pixels, half-way between the pixels inside a mask and those outside."""
    import shapely

    region = pixel_region(mask)
    shapes = []
    for polygon in sorted(shapely.get_parts(region), key=lambda part: -part.area):
        rings = [("polygon", polygon.exterior), *(("hole", ring) for ring in polygon.interiors)]
        shapes += [
            Shape(kind, shapely.get_coordinates(ring.simplify(0))[:-1]) for kind, ring in rings if not ring.is_empty
        ]
    return shapes


def pixel_region(mask: np.ndarray) -> Any:
    """The union of a mask's pixels, as squares, in pixel coordinates (z, x)."""
    import shapely

    filled = np.flatnonzero(mask.any(axis=1))
    turns = np.flatnonzero(np.diff(mask[filled] != 0, axis=1, prepend=False, append=False))
    rows, edges = filled[turns // (mask.shape[1] + 1)], turns % (mask.shape[1] + 1)
    return shapely.union_all(shapely.box(rows[::2] - 0.5, edges[::2] - 0.5, rows[::2] + 0.5, edges[1::2] - 0.5))
