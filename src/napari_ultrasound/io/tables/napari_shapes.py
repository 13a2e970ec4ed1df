"""The CSV that napari saves a Shapes layer as: a row for each vertex, in pixels of the layer's data."""

import numpy as np
import pandas as pd

from ...data.errors import InputError
from ...data.tables.outline import EVERY_FRAME, Shape, outline_table
from . import sheet

COLUMNS = ("index", "shape-type", "vertex-index", "axis-0", "axis-1")
KINDS = {"polygon": "polygon", "rectangle": "polygon", "ellipse": "polygon", "line": "line", "path": "path"}


def outlines_in(cells: pd.DataFrame) -> pd.DataFrame | None:
    """The outlines in the cells of a table, or None if napari did not save it from shapes."""
    if not all(sheet.has_column(cells, name) for name in COLUMNS):
        return None
    if sheet.has_column(cells, "axis-3"):
        raise InputError("These shapes have more than one axis before the image's two, so their frame is unclear.")
    axes = [f"axis-{axis}" for axis in range(3 if sheet.has_column(cells, "axis-2") else 2)]
    table = pd.DataFrame({name: sheet.numbers(cells, name) for name in ("index", "vertex-index", *axes)})
    if (empty := table.isna().any(axis=1)).any():
        raise InputError(f"Line {empty.idxmax()} has an empty cell, where a shape needs a number.")
    table["type"] = cells[sheet.find_column(cells, "shape-type")].str.lower()
    shapes = [
        _shape(rows["type"].iloc[0], rows[axes].to_numpy(), int(rows["index"].iloc[0]) + 1)
        for _, rows in table.sort_values("vertex-index").groupby("index")
    ]
    return outline_table(shapes, "px")


def ellipse_in(corners: np.ndarray) -> np.ndarray:
    """Points along an ellipse, which napari keeps as the four corners of its box."""
    turn = np.linspace(0, 2 * np.pi, 360, endpoint=False)[:, None]
    across = (corners[1] - corners[0]) / 2
    down = (corners[3] - corners[0]) / 2
    return corners.mean(axis=0) + np.cos(turn) * across + np.sin(turn) * down


def _shape(drawn_as: str, vertices: np.ndarray, number: int) -> Shape:
    if drawn_as not in KINDS:
        raise InputError(f"Shape {number} is a '{drawn_as}', which is not one of: {', '.join(KINDS)}.")
    if drawn_as in ("rectangle", "ellipse") and len(vertices) != 4:
        raise InputError(f"Shape {number}, the {drawn_as}, has {len(vertices)} corners and needs four.")
    frames = np.unique(vertices[:, :-2].round())
    if len(frames) > 1 or (frames < 0).any():
        raise InputError(f"Shape {number} does not lie in one frame.")
    points = ellipse_in(vertices[:, -2:]) if drawn_as == "ellipse" else vertices[:, -2:]
    return Shape(KINDS[drawn_as], points, int(frames[0]) if len(frames) else EVERY_FRAME, str(number))
