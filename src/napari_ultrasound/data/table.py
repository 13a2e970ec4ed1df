"""Localizations and tracks: DataFrames whose attrs carry the geometry of their stack.

Every table has ``frame`` and either ``z_mm, x_mm`` or ``z_px, x_px``. docs/formats.md lists the rest.
"""

from typing import Any

import numpy as np
import pandas as pd

from .stack import frame_rate_of, grid_of, wavelength_of


def position_columns(table: pd.DataFrame) -> list[str]:
    unit = "mm" if "z_mm" in table else "px"
    return [f"z_{unit}", f"x_{unit}"]


def positions(table: pd.DataFrame) -> np.ndarray:
    """(z, x) of each row, in the table's own unit."""
    return columns_of(table, position_columns(table))


def columns_of(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    # Without its attrs, which pandas would copy at each selection.
    bare = pd.DataFrame(table, copy=False)
    return np.array([bare[name].to_numpy() for name in names], float).T


def table_attrs(stack: Any) -> dict[str, Any]:
    """What a table keeps of the stack that it was found in."""
    return {
        **stack.attrs,
        "grid": grid_of(stack).model_dump(mode="json"),
        "frame_rate_hz": frame_rate_of(stack),
        "frames": stack.sizes.get("time", 1),
    }


def with_attrs(table: pd.DataFrame, attrs: dict[str, Any]) -> pd.DataFrame:
    table = table.copy(deep=False)
    table.attrs = dict(attrs)
    return table


def resolution_of(table: pd.DataFrame) -> float:
    """The size of a resolution cell in the table's unit: the wavelength, or failing that the PSF's width."""
    psf = np.multiply(table.attrs.get("psf_px", (1, 1)), grid_of(table).step)
    return wavelength_of(table) or float(np.sqrt(psf.prod()))


def speed_unit(table: pd.DataFrame) -> str:
    """mm_s where both pixel size and frame rate are known, and otherwise mm_frame or px_frame."""
    unit = grid_of(table).unit
    return "mm_s" if unit == "mm" and frame_rate_of(table) else f"{unit}_frame"
