"""Localizations and tracks: DataFrames whose metadata says what is known of their recording.

Every table has ``frame`` and either ``z_mm, x_mm`` or ``z_px, x_px``. docs/formats.md lists the rest.
"""

from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from ..frame_times import frame_rate_of
from ..geometry.channels import acquisition_of
from ..geometry.grid import Grid
from ..metadata import described_like, metadata_of
from ..stack import grid_of

SPEED_UNITS = ("mm_s", "mm_frame", "px_frame")


def unit_of(table: pd.DataFrame) -> Literal["mm", "px"]:
    return "mm" if "z_mm" in table else "px"


def position_columns(table: pd.DataFrame) -> list[str]:
    unit = unit_of(table)
    return [f"z_{unit}", f"x_{unit}"]


def positions(table: pd.DataFrame) -> np.ndarray:
    """(z, x) of each row, in the table's own unit."""
    return columns_of(table, position_columns(table))


def columns_of(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    # Without its attrs, which pandas would copy at each selection.
    bare = pd.DataFrame(table, copy=False)
    return np.array([bare[name].to_numpy() for name in names], float).T


def check_table(table: pd.DataFrame) -> None:
    """Refuse a table that lacks a frame or a position in any row."""
    required = ["frame", *position_columns(table)]
    if any(list(table.columns).count(name) != 1 for name in required):
        raise InputError(
            "The table needs one column each for frame, z_mm and x_mm (or z_px and x_px). "
            f"It has: {', '.join(map(str, table.columns))}."
        )
    try:
        values = columns_of(table, required + ["track"] * ("track" in table))
    except (TypeError, ValueError) as error:
        raise InputError(f"The columns {', '.join(required)} and track must hold numbers.") from error
    if not np.isfinite(values).all():
        raise InputError("Some rows of the table have no frame, no position or no track.")


def found_in(table: pd.DataFrame, stack: xr.DataArray) -> pd.DataFrame:
    """The table, with what it keeps of the stack that it was found in."""
    frames = stack.sizes.get("time", 1)
    return described_like(
        table, stack, grid=grid_of(stack), frame_rate_hz=frame_rate_of(stack), frames=frames, quantity=None
    )


def known_grid(table: pd.DataFrame) -> Grid | None:
    """The grid of the recording that the table was found in, if the table knows it."""
    grid = metadata_of(table).grid
    return grid if grid and grid.unit == unit_of(table) else None


def frame_count(table: pd.DataFrame) -> int:
    return max(metadata_of(table).frames, int(table["frame"].to_numpy().max(initial=0)) + 1)


def known_resolution(table: pd.DataFrame) -> float | None:
    """The size of a resolution cell in the table's unit: the wavelength, or failing that the PSF's width."""
    if unit_of(table) == "mm" and (wavelength := acquisition_of(table).wavelength_mm):
        return wavelength
    if (psf := metadata_of(table).psf_px) and (grid := known_grid(table)):
        return float(np.sqrt(np.multiply(psf, grid.step).prod()))
    return 1.0 if unit_of(table) == "px" else None


def resolution_of(table: pd.DataFrame, or_pixel: bool = True) -> float:
    """The size of a resolution cell, which is asked for if it is unknown.

    The recording's pixel may stand in for it when linking and drawing, but not in a figure that is reported.
    """
    if cell := known_resolution(table):
        return cell
    grid = known_grid(table)
    pixel = grid.step if grid else metadata_of(table).pixel_mm
    if or_pixel and pixel:
        return float(np.sqrt(np.prod(pixel)))
    cause = metadata_of(table).recipe_ignored or "The table does not say its recording's frequency."
    raise InputError(
        f"{cause} This step needs the wavelength, so enter the frequency: under Calibration, with --frequency-mhz, "
        "or in Python with make_table."
    )


def beyond_recording(table: pd.DataFrame, allowance: float = 0) -> bool:
    """Whether any point lies further outside its recording than smoothing and motion correction explain.

    `allowance` is a further margin, as a fraction of the recording's size.
    """
    if (grid := known_grid(table)) is None:
        return False
    motion = metadata_of(table).largest_motion_px * min(grid.step)
    margin = 2 + (2 * motion + (known_resolution(table) or 0)) / np.array(grid.step) + allowance * np.array(grid.shape)
    pixels = grid.to_pixels(positions(table))
    return bool(((pixels < -margin) | (pixels > np.array(grid.shape) - 1 + margin)).any())


def speed_unit(table: pd.DataFrame) -> str:
    """mm_s where both millimetres and seconds are known, and otherwise mm_frame or px_frame."""
    if stated := [unit for unit in SPEED_UNITS if f"speed_{unit}" in table]:
        return stated[0]
    timed = frame_rate_of(table) or "time_s" in table
    return "mm_s" if unit_of(table) == "mm" and timed else f"{unit_of(table)}_frame"


def velocities(tracks: pd.DataFrame, parts: tuple[str, ...] = ("speed", "vz", "vx")) -> np.ndarray:
    """The speed, and the velocity along z and x, of each row of the tracks."""
    columns = [f"{part}_{speed_unit(tracks)}" for part in parts]
    if missing := [name for name in columns if name not in tracks]:
        raise InputError(f"The tracks have no column {missing[0]}. Track the localizations again.")
    values = columns_of(tracks, columns)
    if not np.isfinite(values).all():
        raise InputError(f"Some rows of the tracks have no value in {', '.join(columns)}.")
    return values
