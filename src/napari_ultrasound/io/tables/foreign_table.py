"""Other tools' localization tables, read by naming their columns."""

from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from ...data.errors import InputError, damage_explained, naming
from ...data.geometry.acquisition import Acquisition
from ...data.metadata import with_metadata
from ...data.stage import Settings
from . import sheet
from .localizations import checked


class TableImport(Settings):
    z: str = Field(title="Depth column", description="Check it: some tools call depth X.")
    x: str = Field(title="Lateral column", description="The position along the array.")
    frame: str = Field(title="Frame column", description="The frame's number.")
    block: str | None = Field(None, title="Block column", description="If frame numbers start again in each block.")
    unit: Literal["px", "wavelength", "mm", "um"] = Field("px", title="Unit", description="Of the positions.")
    count_from: int = Field(0, ge=0, le=1, title="Counts from", description="1 for MATLAB's pixels and frames.")
    pixel_z_mm: float | None = Field(None, gt=0, title="Pixel depth (mm)", description="To turn pixels into mm.")
    pixel_x_mm: float | None = Field(None, gt=0, title="Pixel width (mm)", description="To turn pixels into mm.")
    frame_rate_hz: float | None = Field(None, gt=0, title="Frame rate (Hz)", description="For speeds in mm/s.")
    frequency_mhz: float | None = Field(None, gt=0, title="Frequency (MHz)", description="Gives the wavelength.")


def import_table(path: str | Path, settings: TableImport) -> pd.DataFrame:
    """Read another tool's localizations from CSV or Excel, by naming their columns."""
    path, acquisition = Path(path), Acquisition(frequency_mhz=settings.frequency_mhz)
    sides = {"px": [settings.pixel_z_mm, settings.pixel_x_mm], "wavelength": [acquisition.wavelength_mm] * 2}
    scale = np.array((sides | {"mm": [1, 1], "um": [1e-3, 1e-3]})[settings.unit], float)
    with naming(path), damage_explained():
        if np.isnan(scale).any() and (settings.unit != "px" or not np.isnan(scale).all()):
            raise InputError("Give both pixel sides, or for positions in wavelengths, the frequency.")
        cells, unit = sheet.read_sheet(path), "px" if np.isnan(scale).all() else "mm"
        table = pd.DataFrame({"frame": sheet.numbers(cells, settings.frame) - settings.count_from})
        for axis, name, factor in zip("zx", (settings.z, settings.x), np.nan_to_num(scale, nan=1)):
            table[f"{axis}_{unit}"] = (
                sheet.numbers(cells, name) - settings.count_from * (settings.unit == "px")
            ) * factor
        if settings.block:
            table["block"] = pd.factorize(sheet.numbers(cells, settings.block), sort=True)[0]
        table = checked(table, list(table.columns))
    if settings.block and len(table):
        table["frame"] += table["block"] * (table["frame"].max() + 1)
    return with_metadata(
        table,
        pixel_mm=scale.tolist() if settings.unit == "px" and unit == "mm" else None,
        acquisition=acquisition,
        frame_rate_hz=settings.frame_rate_hz,
        inputs=[path.name],
        source_paths=[str(path.resolve())],
        imported=settings.model_dump(),
    )
