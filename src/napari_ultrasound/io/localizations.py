"""Localizations, tracks and outlines as plain CSV, with NAME.recipe.yaml beside it."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..data.errors import InputError
from ..data.stack import Grid
from ..data.table import positions, with_attrs
from . import napari_shapes, sheet
from .csv_writer import write_csv
from .metadata import read_recipe, write_recipe

WHOLE_NUMBERS = ("frame", "track", "block", "modes")


def recipe_beside(path: Path) -> Path:
    return path.with_suffix(".recipe.yaml")


def write(table: pd.DataFrame, path: Path) -> None:
    write_csv(table, path)
    write_recipe(table, recipe_beside(path))


def read(path: Path) -> dict[str, pd.DataFrame]:
    cells = sheet.read_sheet(path)
    if (outlines := napari_shapes.outlines_in(cells)) is not None:
        return {"outlines": outlines}
    cells.columns = cells.columns.str.lower().str.replace(" ", "_")
    unit = "px" if "z_px" in cells else "mm"
    required = ["frame", f"z_{unit}", f"x_{unit}"]
    if any(list(cells.columns).count(name) != 1 for name in required):
        raise InputError(
            f"It needs one column each for {', '.join(required)}, and has: {', '.join(cells.columns)}. "
            "For another tool's table, use Import table or the import command."
        )
    table = pd.DataFrame({name: _column(cells, name, name in required) for name in cells})
    if "outline" in table:
        table = table.astype({"outline": int, "frame": int}).assign(label=cells["label"]).reset_index(drop=True)
        return {"table": with_attrs(table, read_recipe(recipe_beside(path)) if recipe_beside(path).exists() else {})}
    table = checked(table, required)
    attrs = read_recipe(recipe_beside(path)) if recipe_beside(path).exists() else {}
    return {"table": with_attrs(table, extent_attrs(table) | attrs)}


def checked(table: pd.DataFrame, required: list[str]) -> pd.DataFrame:
    """The table with integer counters, or an error that names the first line at fault."""
    for name in [*required, *(name for name in WHOLE_NUMBERS if name in table)]:
        whole = name in WHOLE_NUMBERS
        wrong = table[name].isna() | (whole and (table[name] % 1 != 0) | (table[name] < 0))
        if wrong.any():
            raise InputError(f"Line {wrong.idxmax()}: '{name}' needs a {'whole number from 0' if whole else 'value'}.")
    return table.astype({name: int for name in WHOLE_NUMBERS if name in table}).reset_index(drop=True)


def extent_attrs(table: pd.DataFrame, pixel: np.ndarray | None = None) -> dict:
    """For a table without its stack: a grid that just holds the points."""
    points = positions(table) if len(table) else np.zeros((1, 2))
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    step = np.full(2, (span.max() / 127 or 1.0) if "z_mm" in table else 1.0) if pixel is None else pixel
    shape = np.maximum(np.ceil(span / step).astype(int) + 1, 2)
    grid = Grid(shape=tuple(shape), origin=tuple(low), step=tuple(step), unit="mm" if "z_mm" in table else "px")
    return {"grid": grid.model_dump(mode="json"), "frames": int(table["frame"].to_numpy().max(initial=0)) + 1}


def _column(cells: pd.DataFrame, name: str, required: bool) -> pd.Series:
    try:
        return sheet.numbers(cells, name)
    except InputError:
        if required or name in WHOLE_NUMBERS:
            raise
        return cells[name]
