"""Aligning a block to the blocks before it by their vessels, where the tissue's speckle no longer matches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft, ndimage

from ..data.stack import grid_of
from ..data.table import positions
from .density import MapPixels, map_grid
from .flow import crossings, in_order

#: Vessel maps are compared on pixels of a quarter of a resolution cell, blurred by one pixel.
PIXELS_PER_CELL = 4
#: Maps of the same vessels correlate at least this well, and this many times better than at any other shift.
LEAST_CORRELATION = 0.35
UNIQUE = 1.25
#: Shifts closer together than this many resolution cells count as the same.
SAME_SHIFT = 1.5
#: One bubble's path can match another's by chance, but the paths of this many do not.
FEWEST_TRACKS = 8


@dataclass(frozen=True)
class Match:
    #: How far (z, x) the vessels lie from where the reference has them, in the table's unit.
    shift: np.ndarray
    correlation: float


class VesselReference:
    """The vessels of the blocks that have been aligned so far."""

    def __init__(self, table: pd.DataFrame) -> None:
        recording = table.head(0)
        self.grid = map_grid(recording, MapPixels(map_division=PIXELS_PER_CELL))
        self.reach = np.multiply(grid_of(recording).shape, grid_of(recording).step) / 3
        self.halves = np.zeros((2, *self.grid.shape), np.float32)
        self.tracks = 0

    def add(self, tracks: pd.DataFrame) -> None:
        self.halves += self._halves_of(tracks)
        self.tracks += tracks["track"].nunique()

    def match(self, tracks: pd.DataFrame) -> Match | None:
        """Where the vessels of these tracks lie. None if no one shift clearly fits."""
        if min(self.tracks, tracks["track"].nunique()) < FEWEST_TRACKS:
            return None
        return self._match(self.halves.sum(axis=0), self._halves_of(tracks).sum(axis=0))

    def could_match(self, tracks: pd.DataFrame) -> bool:
        """Whether both show their vessels so well that even half of their tracks match the other half."""
        enough = min(self.tracks, tracks["track"].nunique()) >= 2 * FEWEST_TRACKS
        return enough and all(self._match(*halves) for halves in (self.halves, self._halves_of(tracks)))

    def _halves_of(self, tracks: pd.DataFrame) -> np.ndarray:
        """How many of the even and of the odd tracks pass through each pixel."""
        tracks = in_order(tracks)
        owner = tracks["track"].to_numpy()
        counts = np.zeros((2, self.halves[0].size), np.float32)
        if len(tracks):
            pixels, rows = crossings(positions(tracks), owner, self.grid)
            np.add.at(counts, (owner[rows] % 2, pixels), 1)
        return counts.reshape(self.halves.shape)

    def _match(self, reference: np.ndarray, counts: np.ndarray) -> Match | None:
        lags = np.minimum(self.reach / self.grid.step, np.array(self.grid.shape) - 1).astype(int)
        size = [fft.next_fast_len(int(side), real=True) for side in self.grid.shape + lags]
        first, second = _vessels(reference), _vessels(counts)
        cross = fft.irfft2(fft.rfft2(second, size) * fft.rfft2(first, size).conj(), size)
        scores = np.roll(cross, lags, (0, 1))[: 2 * lags[0] + 1, : 2 * lags[1] + 1]
        best = np.array(np.unravel_index(scores.argmax(), scores.shape))
        distances = np.hypot(*(np.indices(scores.shape) - best[:, None, None])) / PIXELS_PER_CELL
        rival = scores[distances > SAME_SHIFT].max(initial=0)
        if scores.max() < max(LEAST_CORRELATION, UNIQUE * rival):
            return None
        top = np.where(distances <= SAME_SHIFT, scores - 0.8 * scores.max(), 0).clip(min=0)
        return Match((ndimage.center_of_mass(top) - lags) * self.grid.step, float(scores.max()))


def _vessels(counts: np.ndarray) -> np.ndarray:
    """A map of unit norm in which small vessels count too, and the broad spread of bubbles does not."""
    fine = np.sqrt(ndimage.gaussian_filter(counts, 1))
    vessels = fine - ndimage.gaussian_filter(fine, 2 * PIXELS_PER_CELL)
    return vessels / max(float(np.linalg.norm(vessels)), 1e-30)
