"""Localizations, tracks and outlines as plain CSV, with NAME.recipe.yaml beside it."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...data.errors import InputError
from ...data.metadata import Metadata, described_by, metadata_of, with_metadata
from ...data.tables.table import beyond_recording, columns_of, frame_count, known_grid, position_columns
from ..results.record import file_checksum, metadata_from, read_record, recipe_beside, write_recipe_beside
from ..results.stored_record import record_at
from . import napari_shapes, sheet
from .csv_writer import write_csv

WHOLE_NUMBERS = ("frame", "track", "block", "modes")
SAMPLED_ROWS = 48


def write(table: pd.DataFrame, path: Path) -> None:
    write_csv(table, path)
    write_recipe_beside(with_row_keys(table, sample_keys(table)), path)


def sample_keys(table: pd.DataFrame) -> list[int]:
    """Keys of a few rows, by which the table is still recognized after it has been sorted, filtered or saved again."""
    if not {"frame", *position_columns(table)} <= set(table.columns):
        return []
    return _row_keys(table.iloc[:: len(table) // SAMPLED_ROWS + 1]).tolist()


def with_row_keys(table: pd.DataFrame, keys: list[int]) -> pd.DataFrame:
    text = " ".join(f"{key:x}" for key in keys[:: len(keys) // (SAMPLED_ROWS + 1) + 1])
    return with_metadata(table, row_keys=text)


def _row_keys(table: pd.DataFrame) -> np.ndarray:
    # To a thousandth, which survives the rounding of a spreadsheet.
    values = np.nan_to_num(np.rint(1000 * columns_of(table, ["frame", *position_columns(table)]))).astype(np.int64)
    return values @ np.array([1_000_000_007, 15_485_863, 1]) % 2**44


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
    metadata = metadata_from(read_record(recipe_beside(path))) if recipe_beside(path).exists() else Metadata()
    if "outline" in table:
        table = table.astype({"outline": int, "frame": int}).assign(label=cells["label"]).reset_index(drop=True)
        return {"table": described_by(table, metadata)}
    table = described_by(checked(table, required), metadata)
    if _is_stale(table, path):
        ignored = f"{recipe_beside(path).name} describes another table, so it was not used."
        table = described_by(table, Metadata(recipe_ignored=ignored))
    return {"table": table}


def _is_stale(table: pd.DataFrame, path: Path) -> bool:
    """Whether the recipe is of another table. One whose rows were only filtered or edited keeps its recipe."""
    record = record_at(path) or {}
    if "checksum" in record and record["checksum"] == file_checksum(path):
        return False
    keys = [int(key, 16) for key in str(record.get("row_keys", "")).split()]
    if "checksum" in record and not np.isin(keys, _row_keys(table)).any():
        return True
    metadata = metadata_of(table)
    if metadata.grid is None:
        return False
    # A study of 0.2.0 recorded the motion of its first block only.
    allowance = 1 / 3 if len(metadata.inputs) > 1 else 0
    too_long = frame_count(table) > metadata.frames
    return known_grid(table) is None or too_long or beyond_recording(table, allowance)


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
