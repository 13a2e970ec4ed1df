"""A sector's frames on a polar grid, where every bubble stands upright as it does under a linear array.

On square pixels a bubble leans away from the axis, and the phase of its IQ turns too fast from column to column.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...data.geometry.grid import Grid
from ...data.piecewise import allocate, in_pieces, load, working_type

#: The interpolation takes this many pixels on each side, and passes this fraction of the band that pixels can hold.
REACH, PASS_BAND = 3, 0.8


class PolarGrid:
    """Rows of equal range from the apex and columns of equal angle. At the middle range, pixels keep their size."""

    def __init__(self, grid: Grid, sector: np.ndarray, apex: tuple[float, float], wavelength: float | None) -> None:
        self.grid = grid
        self.apex = np.array(apex)
        rays = grid.to_world(np.argwhere(sector)) - self.apex
        ranges, angles = np.hypot(*rays.T), np.arctan2(rays[:, 1], rays[:, 0])
        self.first = np.array([ranges.min(), angles.min()])
        self.step = np.array([grid.step[0], grid.step[1] / np.median(ranges)])
        self.shape = tuple(np.maximum(np.array([np.ptp(ranges), np.ptp(angles)]) // self.step + 1, 2).astype(int))
        places = self._to_cartesian(np.indices(self.shape).reshape(2, -1).T)
        nearest = np.clip(np.rint(places).astype(int), 0, np.subtract(grid.shape, 1))
        inside = sector[*nearest.T] & (abs(places - nearest).max(axis=1) <= 0.5)
        #: Which polar pixels lie in the sector.
        self.sector = inside.reshape(self.shape)
        self._weights = _interpolation(places, inside, grid.shape)
        self._unwinding = np.ones(sector.size, np.complex64)
        if wavelength:
            self._unwinding[sector.ravel()] = np.exp(-4j * np.pi * ranges / wavelength)

    def resampled(self, frames: Any) -> np.ndarray:
        """Frames (time, z, x) as (time, range, angle). IQ loses the phase that its range gives it."""
        result = allocate((len(frames), *self.shape), working_type(frames))

        def resample(run: slice, values: np.ndarray) -> None:
            flat = load(values).reshape(len(values), -1)
            columns = np.ascontiguousarray((flat * self._unwinding if flat.dtype.kind == "c" else flat).T)
            result[run] = (self._weights @ columns.view(np.float32)).view(flat.dtype).T.reshape(-1, *self.shape)

        list(in_pieces(resample, frames, most=2**21))
        return result

    def to_cartesian(self, table: pd.DataFrame) -> pd.DataFrame:
        """Positions `z` and `x` in polar pixels, and any `sigma_z` and `sigma_x`, in the recording's pixels."""
        pixels = table[["z", "x"]].to_numpy()
        table = table.copy()
        table[["z", "x"]] = self._to_cartesian(pixels)
        if "sigma_z" in table:
            ranges, angles = (self.first + pixels * self.step).T
            along, across = table["sigma_z"] * self.step[0], table["sigma_x"] * self.step[1] * ranges
            table["sigma_z"] = np.hypot(along * np.cos(angles), across * np.sin(angles)) / self.grid.step[0]
            table["sigma_x"] = np.hypot(along * np.sin(angles), across * np.cos(angles)) / self.grid.step[1]
        return table

    def _to_cartesian(self, pixels: np.ndarray) -> np.ndarray:
        ranges, angles = (self.first + pixels * self.step).T
        return self.grid.to_pixels(self.apex + np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles)]))


def _interpolation(places: np.ndarray, wanted: np.ndarray, shape: tuple[int, ...]) -> sparse.csr_array:
    """The matrix that takes a flat image to its values at the wanted places (n, 2), and to zero at the others."""
    taps = np.floor(places[wanted])[..., None] + np.arange(1 - REACH, REACH + 1)
    distances = taps - places[wanted][..., None]
    weights = (np.sinc(PASS_BAND * distances) * np.sinc(distances / REACH)).astype(np.float32)
    # Noise must come out the same between pixels as on them, or its stripes would be taken for vessels.
    weights /= np.linalg.norm(weights, axis=-1, keepdims=True)
    rows, columns = (np.clip(taps[:, axis], 0, size - 1).astype(np.int32) for axis, size in enumerate(shape))
    values = (weights[:, 0, :, None] * weights[:, 1, None]).ravel()
    indices = (rows[:, :, None] * shape[1] + columns[:, None]).ravel()
    return sparse.csr_array(
        (values, indices, np.r_[0, (2 * REACH) ** 2 * wanted.cumsum()]), (len(places), shape[0] * shape[1])
    )
