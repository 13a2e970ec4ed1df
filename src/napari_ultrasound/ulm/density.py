"""Super-resolution maps that count localizations."""

from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ..data.errors import InputError
from ..data.stack import Grid, check_shape, grid_of
from ..data.stage import Progress, Settings, silent, stage
from ..data.table import positions, resolution_of
from .composite import count_once


class MapPixels(Settings):
    map_division: float = Field(
        8,
        ge=1,
        le=64,
        title="Pixels a wavelength",
        description="Or a PSF width, if the wavelength is unknown.",
    )
    map_pixel_um: float | None = Field(
        None, ge=0.1, title="Pixel (µm)", description="A fixed size instead. Auto: by the wavelength."
    )


class Density(MapPixels):
    composite: Literal["once", "summed", "separate"] = Field(
        "once",
        title="Pulse modes",
        description="Count a bubble once, sum the modes as the paper does, or map each.",
    )


@stage("map", "Density map", "localizations")
def density_map(table: pd.DataFrame, settings: Density = Density(), progress: Progress = silent) -> xr.DataArray:
    """Count the localizations in each pixel of a fine grid over the recording."""
    grid = map_grid(table, settings)
    if settings.composite == "separate" and "mode" in table and len(table):
        modes = {mode: accumulate(grid, positions(rows)) for mode, rows in table.groupby("mode", sort=False)}
        return as_map(np.stack(list(modes.values())), grid, table, "density").assign_coords(pulse=list(modes))
    counted = count_once(table) if settings.composite == "once" else table
    return as_map(accumulate(grid, positions(counted)), grid, table, "density")


def map_grid(table: pd.DataFrame, settings: MapPixels) -> Grid:
    """Square pixels from the outer corner of the recording's first pixel to that of its last."""
    source = grid_of(table)
    if settings.map_pixel_um and source.unit != "mm":
        raise InputError("A pixel size in µm needs calibrated data.")
    pixel = settings.map_pixel_um / 1000 if settings.map_pixel_um else resolution_of(table) / settings.map_division
    shape = np.maximum(np.ceil(np.multiply(source.shape, source.step) / pixel - 1e-6), 2).astype(int).tolist()
    check_shape(shape)
    origin = source.to_world(np.full(2, -0.5)) + pixel / 2
    return Grid(shape=tuple(shape), origin=tuple(origin), step=(pixel, pixel), unit=source.unit)


def pixel_index(grid: Grid, points: np.ndarray) -> np.ndarray:
    """The flat index of the pixel under each point, or the number of pixels for a point outside."""
    z, x = np.floor(grid.to_pixels(points) + 0.5).astype(np.int64).T
    rows, columns = grid.shape
    return np.where((z >= 0) & (z < rows) & (x >= 0) & (x < columns), z * columns + x, rows * columns)


def accumulate(grid: Grid, points: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    totals = np.bincount(pixel_index(grid, points), weights, grid.shape[0] * grid.shape[1] + 1)
    return totals[:-1].reshape(grid.shape).astype(np.float32)


def as_map(values: np.ndarray, grid: Grid, table: pd.DataFrame, name: str) -> xr.DataArray:
    attrs = dict(table.attrs)
    return xr.DataArray(values, dims=("pulse", "z", "x")[-values.ndim :], coords=grid.coords(), name=name, attrs=attrs)
