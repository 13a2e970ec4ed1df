"""Localizations, tracks and outlines as plain CSV, with NAME.recipe.yaml beside it."""

from pathlib import Path

import pandas as pd

from ..data.errors import InputError
from ..data.table import beyond_recording, known_grid, with_attrs
from . import napari_shapes, sheet
from .csv_writer import write_csv
from .metadata import file_checksum, read_recipe, recipe_beside, write_recipe_beside
from .stored_record import record_at

WHOLE_NUMBERS = ("frame", "track", "block", "modes")


def write(table: pd.DataFrame, path: Path) -> None:
    write_csv(table, path)
    write_recipe_beside(table, path)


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
    attrs = read_recipe(recipe_beside(path)) if recipe_beside(path).exists() else {}
    if "outline" in table:
        table = table.astype({"outline": int, "frame": int}).assign(label=cells["label"]).reset_index(drop=True)
        return {"table": with_attrs(table, attrs)}
    table = with_attrs(checked(table, required), _without_guessed_grid(attrs))
    if _is_stale(table, path):
        ignored = f"{recipe_beside(path).name} describes another table, so it was not used."
        table = with_attrs(table, {"recipe_ignored": ignored})
    return {"table": table}


def _without_guessed_grid(attrs: dict) -> dict:
    """Versions up to 0.2.0 stored a grid that just held the points of a table that came without one."""
    if "grid" not in attrs or ("imported" not in attrs and "acquisition" in attrs):
        return attrs
    grid = attrs["grid"]
    had_pixels = attrs.get("imported", {}).get("unit") == "px" and grid["unit"] == "mm"
    pixel = {"pixel_mm": grid["step"]} if had_pixels else {}
    return {name: value for name, value in attrs.items() if name != "grid"} | pixel


def _is_stale(table: pd.DataFrame, path: Path) -> bool:
    """Whether the recipe is of another table. One whose rows were only filtered or edited keeps its recipe."""
    if "grid" not in table.attrs:
        return False
    # A study of 0.2.0 recorded the motion of its first block only.
    allowance = 1 / 3 if len(table.attrs["inputs"]) > 1 else 0
    if known_grid(table) and not beyond_recording(table, allowance):
        return False
    return (record_at(path) or {}).get("checksum") != file_checksum(path)


def checked(table: pd.DataFrame, required: list[str]) -> pd.DataFrame:
    """The table with integer counters, or an error that names the first line at fault."""
    for name in [*required, *(name for name in WHOLE_NUMBERS if name in table)]:
        whole = name in WHOLE_NUMBERS
        wrong = table[name].isna() | (whole and (table[name] % 1 != 0) | (table[name] < 0))
        if wrong.any():
            raise InputError(f"Line {wrong.idxmax()}: '{name}' needs a {'whole number from 0' if whole else 'value'}.")
    return table.astype({name: int for name in WHOLE_NUMBERS if name in table}).reset_index(drop=True)


def _column(cells: pd.DataFrame, name: str, required: bool) -> pd.Series:
    try:
        return sheet.numbers(cells, name)
    except InputError:
        if required or name in WHOLE_NUMBERS:
            raise
        return cells[name]
