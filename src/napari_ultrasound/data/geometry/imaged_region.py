"""The part of a picture that holds the image: inside a scanner's captions, or inside the insonified sector.

The captions around a scanner's image may name the patient.
"""

from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage

from ..metadata import metadata_of, with_metadata
from ..quantity import Quantity
from ..stack import grid_of, quantity_of
from ..tables.outline import fill_polygon
from .grid import Grid

#: A line of text is lower than this fraction of the screen.
TEXT_HEIGHT = 1 / 16
#: Fewer letter-sized marks than this are not a caption.
FEWEST_LETTERS = 4
#: Captions at the left and right take at most this fraction of the width each.
SIDE_BAND = 0.25
#: Captions stay still over this many frames, and bubbles do not.
FIRST_FRAMES = 8


def with_region(stack: xr.DataArray, box: tuple[slice, slice] | None) -> xr.DataArray:
    """The stack, marked with the rows and columns that hold the image."""
    if box is None:
        return stack
    spans = [range(size)[part] for part, size in zip(box, stack.shape[-2:])]
    corners = np.array([[span[0] for span in spans], [span[-1] for span in spans]])
    return with_metadata(stack, imaged_region=grid_of(stack).to_world(corners).ravel().tolist())


def with_captions_found(screen: xr.DataArray) -> xr.DataArray:
    """An 8-bit screen or cine that does not say where its image is, marked with what lies inside its captions."""
    if screen.dtype != np.uint8:
        return screen
    frames = screen.data.reshape(-1, *screen.shape[-2:])[:FIRST_FRAMES]
    return with_region(screen, _box_inside_captions(np.asarray(frames)))


def with_regions_moved[Described](data: Described, old: Grid, new: Grid) -> Described:
    """The data with its imaged region and sector where they lie when the pixels of `old` are put on `new`."""
    metadata = metadata_of(data)
    if metadata.imaged_region:
        corners = new.to_world(old.to_pixels(np.reshape(metadata.imaged_region, (2, 2))))
        data = with_metadata(data, imaged_region=corners.ravel().tolist())
    if metadata.sector:
        data = with_metadata(data, sector=new.to_world(old.to_pixels(np.array(metadata.sector))).tolist())
    if metadata.apex:
        data = with_metadata(data, apex=new.to_world(old.to_pixels(np.array(metadata.apex))).tolist())
    return data


def sector_mask(data: Any, grid: Grid) -> np.ndarray:
    """Which pixels of the grid lie in the sector of a stack or a table. Without a sector, all do."""
    if (sector := metadata_of(data).sector) is None:
        return np.ones(grid.shape, bool)
    return fill_polygon(grid.shape, grid.to_pixels(np.array(sector)))


def imaged_part(image: xr.DataArray) -> xr.DataArray:
    """One image (z, x) without its captions."""
    if metadata_of(image).imaged_region is None and quantity_of(image) is Quantity.GREY:
        image = with_captions_found(image)
    return image[..., *region_box(image)]


def region_box(stack: xr.DataArray) -> tuple[slice, ...]:
    """The rows and columns of the stack's imaged region; all of them if it is not marked with one."""
    grid = grid_of(stack)
    if region := metadata_of(stack).imaged_region:
        corners = np.rint(grid.to_pixels(np.reshape(region, (2, 2))))
        start, stop = np.clip(corners + np.array([[0], [1]]), 0, grid.shape).astype(int)
        if (stop - start > 1).all():
            return tuple(map(slice, start, stop))
    return slice(None), slice(None)


def _box_inside_captions(frames: np.ndarray) -> tuple[slice, slice] | None:
    """The box that is left of frames (time, z, x) without the captions on each side, or None if they have none."""
    still = frames.min(axis=0).astype(np.float32)
    brightest = frames.max(axis=0).astype(np.float32)
    height = max(int(TEXT_HEIGHT * len(still)), 12)
    # Speckle differs from pixel to pixel, and the ground that text stands on is flat.
    varied = ndimage.maximum_filter(brightest, 2) - ndimage.minimum_filter(brightest, 2) > 0
    textured = ndimage.uniform_filter(varied.astype(np.float32), 5) > 0.7
    echoes = ndimage.maximum_filter(ndimage.minimum_filter(textured, height, mode="constant"), height)
    letters = _letters(still, height, ~echoes)
    if len(letters) < FEWEST_LETTERS:
        return None
    rows, columns = np.nonzero(echoes)
    # Contrast frames can be black between the bubbles. Then only captions near the edges are cut off.
    core = np.array([[rows.min(), columns.min()], [rows.max(), columns.max()]]) if len(rows) else None
    core = np.outer([0.25, 0.75], still.shape) if core is None else core
    start, stop = np.zeros(2, int), np.array(still.shape)
    for axis in (0, 1):
        before = letters[:, 1, axis] <= core[0, axis]
        after = letters[:, 0, axis] > core[1, axis]
        if axis == 1:
            # A label further in may lie on a dark contrast panel beside the B-mode image.
            before &= letters[:, 1, 1] < SIDE_BAND * still.shape[1]
            after &= letters[:, 0, 1] > (1 - SIDE_BAND) * still.shape[1]
        if before.sum() >= FEWEST_LETTERS:
            start[axis] = min(letters[before, 1, axis].max() + height // 4, core[0, axis])
        if after.sum() >= FEWEST_LETTERS:
            stop[axis] = max(letters[after, 0, axis].min() - height // 4, core[1, axis] + 1)
        letters = letters[~before & ~after]
    if not start.any() and tuple(stop) == still.shape:
        return None
    return slice(int(start[0]), int(stop[0])), slice(int(start[1]), int(stop[1]))


def _letters(image: np.ndarray, height: int, allowed: np.ndarray) -> np.ndarray:
    """The boxes (n, 2, 2) of small, sharp marks that stand in a row with others, from corner to corner."""
    ground = ndimage.median_filter(image[::4, ::4], max(height // 3, 3), mode="nearest")
    contrast = abs(image - np.kron(ground, np.ones((4, 4), np.float32))[: image.shape[0], : image.shape[1]])
    marks, _ = ndimage.label((contrast > 0.25 * np.ptp(image)) & allowed, np.ones((3, 3)))
    boxes = [[[z.start, x.start], [z.stop, x.stop]] for z, x in ndimage.find_objects(marks)]
    corners = np.reshape(boxes, (-1, 2, 2)).astype(int)
    heights = corners[:, 1, 0] - corners[:, 0, 0]
    corners = corners[(heights >= 4) & (heights <= height)]
    # Letters share a baseline with a close neighbour, and echoes seldom do.
    corners = corners[np.lexsort((corners[:, 0, 1], corners[:, 1, 0]))]
    beside = (np.diff(corners[:, 1, 0]) == 0) & (corners[1:, 0, 1] - corners[:-1, 1, 1] < height)
    return corners[np.r_[beside, False][: len(corners)] | np.r_[False, beside][: len(corners)]]
