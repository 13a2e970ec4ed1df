"""An outline from a few clicks, which follows the edges between them."""

import numpy as np
import xarray as xr
from scipy import ndimage

from ..data.drawn import drawn, vertices
from ..data.metadata import with_metadata
from ..data.piecewise import load
from ..data.quantity import PICTURES, Quantity
from ..data.stack import grid_of, with_values
from ..data.stage import Numbers, Progress, Settings, silent, stage
from ..data.tables.outline import fill_polygon
from ..imaging.grey import as_shown, grey_scale

#: In pixels of a 512-pixel image, whose speckle is a few pixels wide.
STEP, INSIDE, SWAY = 4, 5.0, 3.0
#: The cost of changing direction, and the worth of a bright line beside that of a step in brightness.
STIFFNESS, LINE_WEIGHT = 0.012, 2.0
SLOPES = np.arange(-5, 6)


class Snapping(Settings):
    clicks: Numbers | None = drawn(
        "polygon", "Clicks", "Points on the gingiva's edge, in order round it: z, x, z, x, …"
    )


@stage("snap", "Snap outline", "images", quantities=PICTURES, axes=())
def snap_outline(image: xr.DataArray, settings: Snapping = Snapping(), progress: Progress = silent) -> xr.DataArray:
    """A mask whose outline runs through a few points and follows the edges between them."""
    image = image.squeeze()
    image, grid = as_shown(image), grid_of(image)
    clicks = grid.to_pixels(vertices(settings.clicks, "polygon", "clicks"))
    outline = snapped(grey_scale(image).to_unit(load(image.data)), clicks)
    mask = fill_polygon(grid.shape, outline).astype(np.uint8) * 255
    return with_metadata(with_values(image.reset_coords(drop=True), mask, Quantity.MASK), outline="drawn")


def snapped(image: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    """The closed outline (n, 2) through clicks, in pixels."""
    zoom, last = max(max(image.shape) / 512, 0.5), np.array(image.shape) - 1
    # A click beside the image's edge means the edge itself.
    clicks = np.where(clicks < 4 * zoom, -1, np.where(clicks > last - 4 * zoom, last + 1, clicks))
    following = np.roll(clicks, -1, axis=0)
    if np.sum(clicks[:, 0] * following[:, 1] - clicks[:, 1] * following[:, 0]) < 0:
        return snapped(image, clicks[::-1])
    return np.vstack([_edge(image, start, end, zoom) for start, end in zip(clicks, following)])


def _edge(image: np.ndarray, start: np.ndarray, end: np.ndarray, zoom: float) -> np.ndarray:
    """The best smooth path across a strip between two clicks, by dynamic programming over offset and slope."""
    length = np.linalg.norm(end - start) / zoom
    if length < 3 * STEP or ((start == end) & ((start < 0) | (start >= image.shape))).any():
        return start[None]
    inward = (end - start)[::-1] * [-1, 1] / length
    reach = int(np.clip(0.3 * length, 8, 45))
    offsets, along = np.arange(-reach - 12, reach + 13), np.linspace(0, 1, int(length / STEP) * STEP + 1)
    points = start + along[:, None, None] * (end - start) + offsets[:, None] * inward
    strip = ndimage.map_coordinates(image, np.moveaxis(points, -1, 0), order=1, mode="nearest")
    fine, coarse = ndimage.gaussian_filter(strip, (2.5, 1)), ndimage.gaussian_filter(strip, (4, INSIDE))
    # A line is brighter than both of its sides; the bright side of a step is not.
    line = fine - np.maximum(np.roll(coarse, 6, axis=1), np.roll(coarse, -6, axis=1))
    score = (LINE_WEIGHT * line.clip(min=0) + 2.5 * INSIDE * np.gradient(coarse, axis=1))[::STEP, 12:-12]
    near_click = -0.5 * (offsets[12:-12] / SWAY) ** 2
    total = np.repeat((near_click + score[0])[:, None], len(SLOPES), axis=1) - 0.002 * SLOPES**2
    turning, choices = STIFFNESS * (SLOPES[:, None] - SLOPES) ** 2 + 0.002 * SLOPES**2, []
    came_from = np.arange(2 * reach + 1)[:, None] - SLOPES
    possible, came_from = (came_from >= 0) & (came_from <= 2 * reach), came_from.clip(0, 2 * reach)
    for row in score[1:]:
        options = total[came_from] - turning.T
        choices.append(options.argmax(axis=2))
        total = np.where(possible, options.max(axis=2) + row[:, None], -np.inf)
    offset, slope = np.unravel_index(np.argmax(total + near_click[:, None]), total.shape)
    path = [offset]
    for choice in reversed(choices):
        offset, slope = came_from[offset, slope], choice[offset, slope]
        path.append(offset)
    smooth = ndimage.gaussian_filter1d(np.array(path[::-1], float) - reach, 1, mode="nearest")
    return start + along[::STEP, None] * (end - start) + smooth[:, None] * inward
