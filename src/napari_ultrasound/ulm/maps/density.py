"""Super-resolution maps that count localizations."""

from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ...data.errors import InputError
from ...data.geometry.grid import Grid
from ...data.metadata import described_like
from ...data.quantity import Quantity
from ...data.stack import check_shape, with_quantity
from ...data.stage import Progress, Settings, silent, stage
from ...data.tables.table import beyond_recording, known_grid, positions, resolution_of, unit_of
from ..localization.merge_modes import count_once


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
        return as_map(np.stack(list(modes.values())), grid, table, Quantity.DENSITY).assign_coords(pulse=list(modes))
    counted = count_once(table) if settings.composite == "once" else table
    return as_map(accumulate(grid, positions(counted)), grid, table, Quantity.DENSITY)


def map_grid(
    table: pd.DataFrame, settings: MapPixels, *, to_measure: bool = False, covering: np.ndarray | None = None
) -> Grid:
    """Square pixels from the outer corner of the recording's first pixel to that of its last.

    The grid grows to hold the points `covering`, and the table's own where its recording is unknown or too small.
    A figure that is measured on a map depends on the pixel size, so `to_measure` accepts no stand-in for that.
    """
    if settings.map_pixel_um and unit_of(table) != "mm":
        raise InputError("A pixel size in µm needs calibrated data.")
    if settings.map_pixel_um:
        pixel = settings.map_pixel_um / 1000
    else:
        pixel = resolution_of(table, or_pixel=not to_measure) / settings.map_division
    source = known_grid(table)
    corner = source.to_world(np.full(2, -0.5)) if source else np.zeros(2)
    # The first and last pixels that the grid must have, counted from the corner.
    needed: list[np.ndarray] = [np.zeros((0, 2))]
    if source:
        needed += [np.zeros(2), np.ceil(np.multiply(source.shape, source.step) / pixel - 1e-6) - 1]
    follows_points = source is None or beyond_recording(table)
    if follows_points:
        needed.append(np.floor((positions(table) - corner) / pixel))
    if covering is not None:
        needed.append(np.floor((covering - corner) / pixel))
    pixels = np.vstack(needed)
    pixels = pixels if len(pixels) else np.zeros((1, 2))
    # A point on the edge of a pixel may round to either side of it.
    rim = int(follows_points)
    shape = np.maximum(np.ptp(pixels, axis=0) + 1 + 2 * rim, 2).clip(max=2**31).astype(int).tolist()
    check_shape(shape)
    origin = corner + (pixels.min(axis=0) - rim + 0.5) * pixel
    return Grid(shape=tuple(shape), origin=tuple(origin), step=(pixel, pixel), unit=unit_of(table))


def pixel_index(grid: Grid, points: np.ndarray) -> np.ndarray:
    """The flat index of the pixel under each point, or the number of pixels for a point outside."""
    z, x = np.floor(grid.to_pixels(points) + 0.5).astype(np.int64).T
    rows, columns = grid.shape
    return np.where((z >= 0) & (z < rows) & (x >= 0) & (x < columns), z * columns + x, rows * columns)


def accumulate(grid: Grid, points: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    totals = np.bincount(pixel_index(grid, points), weights, grid.shape[0] * grid.shape[1] + 1)
    return totals[:-1].reshape(grid.shape).astype(np.float32)


def as_map(values: np.ndarray, grid: Grid, table: pd.DataFrame, quantity: Quantity) -> xr.DataArray:
    image = xr.DataArray(values, dims=("pulse", *grid.axes)[-values.ndim :], coords=grid.coords())
    return with_quantity(described_like(image, table), quantity)
