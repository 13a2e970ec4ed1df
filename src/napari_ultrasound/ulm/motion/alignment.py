"""Aligning a block to the blocks before it by what still matches: their vessels, or their speckle."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft, ndimage

from ...data.stack import grid_of
from ...data.tables.table import positions
from ..maps.density import MapPixels, map_grid
from ..maps.flow import crossings, in_order
from .correction import TISSUE_CORRELATION

#: Vessel maps are compared on pixels of a quarter of a resolution cell, blurred by one pixel.
PIXELS_PER_CELL = 4
#: Maps of the same vessels correlate at least this well, and this many times better than at any other shift.
LEAST_CORRELATION = 0.35
UNIQUE = 1.25
#: Short blocks share few vessels. Half of that correlation is enough if it stands this far above all others.
STANDS_OUT = 2
#: Shifts closer together than this many resolution cells count as the same.
SAME_SHIFT = 1.5
#: One bubble's path can match another's by chance, but the paths of this many do not.
FEWEST_TRACKS = 8
#: Speckle that correlates this well is too changed to follow frame by frame, but still shows where the block lies.
WEAK_SPECKLE = 0.4


@dataclass(frozen=True)
class Match:
    #: How far (z, x) the vessels lie from where the reference has them, in the table's unit.
    shift: np.ndarray
    #: Whether the vessels are the same ones.
    clear: bool
    #: Whether no other shift fits nearly as well.
    unique: bool
    #: Whether a shift of zero fits nearly as well as the best one.
    at_rest: bool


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
        """Where the vessels of these tracks lie. None if there are too few tracks to tell."""
        if min(self.tracks, tracks["track"].nunique()) < FEWEST_TRACKS:
            return None
        return self._match(self.halves.sum(axis=0), self._halves_of(tracks).sum(axis=0))

    def could_match(self, tracks: pd.DataFrame) -> bool:
        """Whether both show their vessels so well that even half of their tracks match the other half."""
        enough = min(self.tracks, tracks["track"].nunique()) >= 2 * FEWEST_TRACKS
        return enough and all(self._match(*halves).clear for halves in (self.halves, self._halves_of(tracks)))

    def _halves_of(self, tracks: pd.DataFrame) -> np.ndarray:
        """How many of the even and of the odd tracks pass through each pixel."""
        tracks = in_order(tracks)
        owner = tracks["track"].to_numpy()
        counts = np.zeros((2, self.halves[0].size), np.float32)
        if len(tracks):
            pixels, rows = crossings(positions(tracks), owner, self.grid)
            np.add.at(counts, (owner[rows] % 2, pixels), 1)
        return counts.reshape(self.halves.shape)

    def _match(self, reference: np.ndarray, counts: np.ndarray) -> Match:
        lags = np.minimum(self.reach / self.grid.step, np.array(self.grid.shape) - 1).astype(int)
        size = [fft.next_fast_len(int(side), real=True) for side in self.grid.shape + lags]
        first, second = _vessels(reference), _vessels(counts)
        cross = fft.irfft2(fft.rfft2(second, size) * fft.rfft2(first, size).conj(), size)
        scores = np.roll(cross, lags, (0, 1))[: 2 * lags[0] + 1, : 2 * lags[1] + 1]
        best = np.array(np.unravel_index(scores.argmax(), scores.shape))
        distances = np.hypot(*(np.indices(scores.shape) - best[:, None, None])) / PIXELS_PER_CELL
        rival = scores[distances > SAME_SHIFT].max(initial=0)
        peak = float(scores.max())
        top = np.where(distances <= SAME_SHIFT, scores - 0.8 * peak, 0).clip(min=0)
        shift = (ndimage.center_of_mass(top) - lags) * self.grid.step if peak > 0 else np.zeros(2)
        at_rest = bool(UNIQUE * scores[*lags] >= max(peak, LEAST_CORRELATION / 2))
        clear = peak >= LEAST_CORRELATION or peak >= max(LEAST_CORRELATION / 2, STANDS_OUT * rival)
        return Match(shift, bool(clear), bool(peak >= UNIQUE * rival), at_rest)


def speckle_shift(image: np.ndarray, earlier: np.ndarray, cell_px: np.ndarray) -> np.ndarray | None:
    """How far (z, x), in pixels, tissue has moved since an earlier block. None if its speckle is no longer the same."""
    from .speckle import displacements

    (shift,), (correlation,) = displacements(image[None], earlier)
    # Unrelated IQ correlates only by chance, but unrelated envelopes share their anatomy and their outline.
    by_chance = np.sqrt(np.prod(np.maximum(cell_px, 1)) / image.size)
    least = max(WEAK_SPECKLE, 8 * by_chance) if image.dtype.kind == "c" else TISSUE_CORRELATION
    return shift if correlation >= least else None


def _vessels(counts: np.ndarray) -> np.ndarray:
    """A map of unit norm in which small vessels count too, and the broad spread of bubbles does not."""
    fine = np.sqrt(ndimage.gaussian_filter(counts, 1))
    vessels = fine - ndimage.gaussian_filter(fine, 2 * PIXELS_PER_CELL)
    return vessels / max(float(np.linalg.norm(vessels)), 1e-30)
