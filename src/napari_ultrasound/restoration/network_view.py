"""An image as the shipped networks learnt to see it: at their pixel size, and from black to white."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import ndimage

from ..data.geometry.imaged_region import region_box, sector_mask
from ..data.metadata import metadata_of
from ..data.piecewise import load
from ..data.stack import grid_of
from ..imaging.grey import GreyScale, grey_scale

#: The networks' pixel: in mm for the RUNet paper's probe, and in wavelengths for any probe.
PIXEL_MM, PIXEL_WAVELENGTHS = 0.0175, 0.318
#: The size of the speckle in such pixels, as `speckle_size` measures it.
SPECKLE_PX = 1.9
#: An image stays on its pixels if they are within this factor of the networks'. Speckle tells the size only roughly.
KNOWN_TOLERANCE, SPECKLE_TOLERANCE = 1.1, 1.4
#: A calibrated image is taken to come from a probe like the paper's unless its speckle is this many times as coarse.
COARSEST_SPECKLE = 3
MOST_PIXELS, SHORTEST_SIDE = 2**22, 16
#: The columns of a blank border vary by less than this fraction of the image's range of values.
BLANK = 0.04


@dataclass(frozen=True)
class NetworkView:
    #: The rows and columns of a frame that hold the image, and which of their pixels were insonified.
    box: tuple[slice, ...]
    inside: np.ndarray
    #: Of the image that a network gets.
    shape: tuple[int, int]
    scale: GreyScale
    #: The depth of one of the network's pixels, if that is known.
    pixel_mm: float | None = None

    def levels(self, frame: np.ndarray) -> np.ndarray:
        """The image's own pixels, from 0 to 1."""
        return self.scale.to_unit(load(frame[self.box])).clip(0, 1) * self.inside

    def to_network(self, levels: np.ndarray) -> np.ndarray:
        return _resized(levels, self.shape).clip(0, 1)

    def from_network(self, values: np.ndarray) -> np.ndarray:
        return _resized(values, self.inside.shape)


def unchanged_view(stack: xr.DataArray) -> NetworkView:
    """For a user's own weights, which have learnt that user's pixels and grey levels."""
    grid = grid_of(stack)
    return NetworkView(np.s_[:, :], sector_mask(stack, grid), (grid.shape[0], grid.shape[1]), grey_scale(stack))


def network_view(stack: xr.DataArray, by_anatomy: bool = False) -> NetworkView:
    """For the shipped weights. With `by_anatomy`, a calibrated image's new pixels do not depend on its probe."""
    middle = load(stack.data[tuple(size // 2 for size in stack.shape[:-2])])
    box, nominal = _without_side_borders(middle, region_box(stack)), grey_scale(stack)
    middle, inside = middle[box], sector_mask(stack, grid_of(stack))[box]
    white = float(stack[(..., *box)].max())
    black = _black_level(middle[inside], white) if inside.any() else nominal.black
    scale = GreyScale(black, white, stack.dtype) if white > black else nominal
    sides = np.array(inside.shape) * _zoom(stack, scale.to_unit(middle) * inside, by_anatomy)
    sides *= min(np.sqrt(MOST_PIXELS / sides.prod()), 1)
    rows, columns = np.maximum(sides.round(), SHORTEST_SIDE).astype(int).tolist()
    grid = grid_of(stack)
    pixel_mm = grid.step[0] * len(inside) / rows if grid.unit == "mm" else None
    return NetworkView(box, inside, (rows, columns), scale, pixel_mm)


def speckle_size(levels: np.ndarray) -> np.ndarray:
    """In pixels along z and x: the distance over which bright tissue's grey levels lose most of their likeness."""
    mean = ndimage.gaussian_filter(levels, 4)
    bright, detail = mean >= np.quantile(mean, 0.8), levels - ndimage.gaussian_filter(levels, 8)
    return np.array([_speckle_depth(detail, bright), _speckle_depth(detail.T, bright.T)])


def _speckle_depth(lines: np.ndarray, bright: np.ndarray) -> float:
    lags = range(1, min(13, len(lines) // 2))
    changes = [np.median(abs(lines[lag:] - lines[:-lag])[bright[lag:]]) if bright[lag:].any() else 0 for lag in lags]
    if len(changes) < 3 or not max(changes) > 0:
        return SPECKLE_PX
    # Speckle changes the level at once, and structure goes on changing it.
    plateau = min(max(changes), 3 * max(changes[:3]))
    return float(np.interp(0.7 * plateau, np.maximum.accumulate([0, *changes]), range(len(changes) + 1)))


def _without_side_borders(image: np.ndarray, box: tuple[slice, ...]) -> tuple[slice, ...]:
    """Where a blank border cuts the gingiva off, the cut would pass for the gingival margin."""
    values = image[box].astype(np.float32)
    # A border can have another shade than the blank rows above and below the image.
    steps = abs(np.diff(values, axis=0)) > BLANK * np.ptp(values)
    columns = np.arange(image.shape[1])[box[1]][steps.sum(axis=0) > 2]
    return (box[0], slice(int(columns[0]), int(columns[-1]) + 1)) if len(columns) >= SHORTEST_SIDE else box


def _black_level(values: np.ndarray, white: float) -> float:
    """The level at which many dark pixels were cut off; or else the lowest. Captions and JPEG can lie below it."""
    lowest, low, higher = np.quantile(values, [0, 0.01, 0.03])
    return float(low if higher - low < 0.005 * (white - lowest) else lowest)


def _zoom(stack: xr.DataArray, levels: np.ndarray, by_anatomy: bool) -> np.ndarray:
    """How many of the network's pixels make one of the image's, along z and x."""
    grid, metadata = grid_of(stack), metadata_of(stack)
    step = np.array(grid.step if grid.unit == "mm" else (1, metadata.pixel_aspect or 1))
    wavelength = metadata.acquisition.wavelength_mm
    if grid.unit == "mm" and (by_anatomy or wavelength):
        return _unless_near_one(step / (PIXEL_MM if by_anatomy or not wavelength else PIXEL_WAVELENGTHS * wavelength))
    speckle = np.sqrt(np.prod(speckle_size(levels) * step))
    if grid.unit == "mm" and speckle / SPECKLE_PX < COARSEST_SPECKLE * PIXEL_MM:
        return _unless_near_one(step / PIXEL_MM)
    return _unless_near_one(step * SPECKLE_PX / speckle, SPECKLE_TOLERANCE)


def _unless_near_one(zoom: np.ndarray, tolerance: float = KNOWN_TOLERANCE) -> np.ndarray:
    return np.ones(2) if abs(np.log(zoom)).max() < np.log(tolerance) else zoom


def _resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Cubic, and averaged where it shrinks. The outer edges of the pixels stay where they are."""
    from PIL import Image

    return np.array(Image.fromarray(image.astype(np.float32)).resize((shape[1], shape[0]), Image.Resampling.BICUBIC))
