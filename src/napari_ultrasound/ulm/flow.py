"""Maps drawn from tracks."""

from typing import Literal, get_args

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ..data.blocks import split
from ..data.errors import InputError
from ..data.stack import Grid
from ..data.stage import Progress, silent, stage
from ..data.table import positions, speed_unit
from .density import MapPixels, as_map, map_grid, pixel_index

Quantity = Literal["speed", "track-density", "direction", "axial-flow"]
QUANTITIES = get_args(Quantity)


class FlowMap(MapPixels):
    quantity: Quantity = Field(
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


def crossings(tracks: pd.DataFrame, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Each time that a track enters a pixel: the pixel's flat index, and the row of the table it came from."""
    points, owner = positions(tracks), tracks["track"].to_numpy()
    continues = np.r_[owner[1:] == owner[:-1], False][: len(owner)]
    steps = (np.roll(points, -1, axis=0) - points) * continues[:, None]
    pieces = np.ceil(2 * np.hypot(*(steps / grid.step).T)).astype(int).clip(1, 4096)
    rows = np.repeat(np.arange(len(points)), pieces)
    along = (np.arange(len(rows)) - (np.cumsum(pieces) - pieces)[rows]) / pieces[rows]
    pixels = pixel_index(grid, points[rows] + along[:, None] * steps[rows])
    entered = (np.diff(pixels, prepend=-1) != 0) | (np.diff(owner[rows], prepend=-1) != 0)
    entered &= pixels < grid.shape[0] * grid.shape[1]
    return pixels[entered], rows[entered]


def in_order(tracks: pd.DataFrame) -> pd.DataFrame:
    return tracks.iloc[np.lexsort((tracks["frame"], tracks["track"]))]


class FlowSums:
    """Running sums, so that a study's maps grow block by block in constant memory."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.count, self.speed, self.down, self.across = np.zeros((4, grid.shape[0] * grid.shape[1]))

    def add(self, tracks: pd.DataFrame, progress: Progress = silent) -> None:
        unit, tracks = speed_unit(tracks), in_order(tracks)
        columns = [f"speed_{unit}", f"vz_{unit}", f"vx_{unit}"]
        if missing := [name for name in columns if name not in tracks]:
            raise InputError(f"The tracks have no column {missing[0]}. Track the localizations again.")
        owner = tracks["track"].to_numpy()
        for run in split(len(tracks), 2**18):
            progress(run.start / max(len(tracks), 1))
            start, stop = (np.searchsorted(owner, owner[i]) if i < len(owner) else i for i in (run.start, run.stop))
            pixels, rows = crossings(tracks.iloc[start:stop], self.grid)
            self.count += np.bincount(pixels, minlength=len(self.count))
            for total, values in zip(
                (self.speed, self.down, self.across), tracks.iloc[start:stop][columns].to_numpy(float).T
            ):
                total += np.bincount(pixels, values[rows], len(total))

    def map(self, quantity: str, tracks: pd.DataFrame) -> xr.DataArray:
        count, unit = np.where(self.count > 0, self.count, np.nan), speed_unit(tracks)
        if quantity == "track-density":
            name, values = "track_density", self.count
        elif quantity == "direction":
            name, values = "direction_deg", np.degrees(np.arctan2(self.across / count, self.down))
        elif quantity == "speed":
            name, values = f"speed_{unit}", self.speed / count
        else:
            name, values = f"axial_flow_{unit}", self.down / count
        return as_map(values.reshape(self.grid.shape).astype(np.float32), self.grid, tracks, name)
