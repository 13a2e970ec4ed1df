"""Maps drawn from tracks."""

from typing import Literal, get_args

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ...data.errors import InputError
from ...data.geometry.grid import Grid
from ...data.metadata import with_metadata
from ...data.piecewise import split
from ...data.quantity import Quantity
from ...data.stage import Progress, silent, stage
from ...data.tables.table import columns_of, positions, speed_unit, velocities
from .density import MapPixels, as_map, map_grid

MapName = Literal["speed", "track-density", "direction", "axial-flow"]
FLOW_MAPS = get_args(MapName)


class FlowMap(MapPixels):
    quantity: MapName = Field(
        "speed", title="Map", description="Direction is 0° away from the probe and 90° to the right."
    )


@stage("flow", "Flow maps", "tracks")
def flow_map(tracks: pd.DataFrame, settings: FlowMap = FlowMap(), progress: Progress = silent) -> xr.DataArray:
    """Map the number, mean speed, direction or axial velocity of the tracks through each pixel.

    Axial velocity is positive away from the probe. A pixel with no track has no velocity: NaN.
    """
    sums = FlowSums(map_grid(tracks, settings))
    sums.add(tracks, progress)
    return sums.map(settings.quantity, tracks)


def crossings(points: np.ndarray, owner: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Each time that a track enters a pixel: the pixel's flat index, and the point that the track came from."""
    places = np.ascontiguousarray(grid.to_pixels(points).T + 0.5)
    begins = np.diff(owner, prepend=-1) != 0
    steps = (np.roll(places, -1, axis=1) - places) * ~np.roll(begins, -1)
    pieces = np.ceil(2 * np.sqrt(np.square(steps).sum(axis=0))).astype(np.int32).clip(1, 4096)
    firsts = np.cumsum(pieces) - pieces
    along = (np.arange(pieces.sum()) - np.repeat(firsts, pieces)).astype(np.float32)
    z, x = (
        np.floor(np.repeat(start, pieces) + along * np.repeat(step, pieces))
        for start, step in zip(places.astype(np.float32), (steps / pieces).astype(np.float32))
    )
    entered = np.zeros(len(z), bool)
    entered[1:] = (z[1:] != z[:-1]) | (x[1:] != x[:-1])
    entered[firsts[begins]] = True
    at = np.flatnonzero(entered & (z >= 0) & (z < grid.shape[0]) & (x >= 0) & (x < grid.shape[1]))
    return z[at].astype(int) * grid.shape[1] + x[at].astype(int), np.repeat(np.arange(len(owner)), pieces)[at]


def in_order(tracks: pd.DataFrame) -> pd.DataFrame:
    """The rows by track and then by frame."""
    owner, frame = np.diff(columns_of(tracks, ["track", "frame"]), axis=0).T
    if ((owner > 0) | ((owner == 0) & (frame > 0))).all():
        return tracks
    if tracks.duplicated(["track", "frame"]).any():
        raise InputError(
            "A track has two rows for one frame, as when tables are joined without numbering their tracks on. "
            "In Python, make_table joins a list of tables."
        )
    return tracks.iloc[np.lexsort((tracks["frame"], tracks["track"]))]


class FlowSums:
    """Running sums, so that a study's maps grow block by block in constant memory."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.count, self.speed, self.down, self.across = np.zeros((4, grid.shape[0] * grid.shape[1]))

    def add(self, tracks: pd.DataFrame, progress: Progress = silent) -> None:
        tracks = in_order(tracks)
        owner, points, values_by_row = tracks["track"].to_numpy(), positions(tracks), velocities(tracks)
        for run in split(len(owner), 2**13):
            progress(run.start / max(len(owner), 1))
            start, stop = (np.searchsorted(owner, owner[i]) if i < len(owner) else i for i in (run.start, run.stop))
            pixels, rows = crossings(points[start:stop], owner[start:stop], self.grid)
            np.add.at(self.count, pixels, 1.0)
            for total, values in zip((self.speed, self.down, self.across), values_by_row.T):
                np.add.at(total, pixels, values[start:stop].take(rows))

    def map(self, name: str, tracks: pd.DataFrame) -> xr.DataArray:
        count = np.where(self.count > 0, self.count, np.nan)
        if name == "track-density":
            quantity, values = Quantity.TRACK_DENSITY, self.count
        elif name == "direction":
            quantity, values = Quantity.DIRECTION, np.degrees(np.arctan2(self.across / count, self.down / count))
        elif name == "speed":
            quantity, values = Quantity.SPEED, self.speed / count
        else:
            quantity, values = Quantity.AXIAL_FLOW, self.down / count
        image = as_map(values.reshape(self.grid.shape).astype(np.float32), self.grid, tracks, quantity)
        if quantity not in (Quantity.SPEED, Quantity.AXIAL_FLOW):
            return image
        unit = speed_unit(tracks)
        return with_metadata(image, speed_unit=unit).rename(f"{quantity.array_name}_{unit}")
