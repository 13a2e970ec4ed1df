"""The region that a sequence insonified, and the grid that covers it. Points are (z, y, x) in mm."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..data.errors import InputError
from ..data.geometry.grid import Grid
from ..data.piecewise import split
from ..data.stack import check_shape
from .beamformer import Beamformer, Cells
from .elements import element_normals, element_places
from .settings import ONLY_FOR_VOLUMES, Compounding
from .wave_fitting import WHOLE_ARRAY, WIDEST_ANGLE
from .wavefronts import first_sample_depth_mm

#: A sector's extent is found on a coarse grid with this many points along each axis: of a plane, and of a volume.
COARSE_POINTS = {2: 256, 3: 64}
#: A sector of more voxels than this gets wider ones by default.
MOST_VOXELS = 2**24
#: In radians: lines of sight that differ by less than this count as parallel.
NARROWEST_FAN = 0.3
#: The sixteen pixels that are beamformed together, in a plane and in a volume.
CELL_SHAPE = {2: (2, 8), 3: (1, 4, 4)}


class Region(NamedTuple):
    grid: Grid
    #: Which pixels were insonified. None means all of them.
    inside: np.ndarray | None


def region_of(beamformer: Beamformer, settings: Compounding) -> Region:
    """The grid that the settings ask for, which by default covers all that was insonified."""
    axes = [0, 1, 2] if beamformer.probe.kind == "matrix" else [0, 2]
    if len(axes) == 2 and any(getattr(settings, name) is not None for name in ONLY_FOR_VOLUMES):
        raise InputError("This probe images one plane, so it takes no voxel length, front or back.")
    low, high = (_rectangle(beamformer) if beamformer.is_rectangle else _sector_bounds(beamformer, axes))[:, axes]
    step = _pixel_size(beamformer, settings, high - low)[axes]
    asked = np.array(
        [
            [settings.top_mm, settings.front_mm, settings.left_mm],
            [settings.bottom_mm, settings.back_mm, settings.right_mm],
        ],
        float,
    )[:, axes]
    usual_start = low if beamformer.is_rectangle else np.floor(low / step) * step
    start, end = np.where(np.isnan(asked), [usual_start, high], asked)
    shape = np.floor((end - start) / step + 1e-6).clip(max=2**31).astype(int) + 1
    if shape.min() < 2 or start[0] >= high[0] or end[0] <= low[0]:
        raise InputError(
            f"The image region is empty. The recording spans depths {max(low[0], 0):.2f} to {high[0]:.2f} mm."
        )
    check_shape([int(shape[0]), int(np.prod(shape[1:]))])
    grid = Grid(shape=tuple(shape.tolist()), origin=tuple(start), step=tuple(step), unit="mm")
    if beamformer.is_rectangle:
        return Region(grid, None)
    inside = _insonified(beamformer, grid)
    if not inside.any():
        raise InputError("The image region lies outside the sector that was insonified.")
    return _trimmed(Region(grid, inside), np.isnan(asked))


def sector_outline(region: Region) -> list[list[float]] | None:
    """The (z, x) vertices around a plane's insonified pixels. None if there is no outside."""
    if region.inside is None or region.inside.all() or region.inside.ndim == 3:
        return None
    from skimage.measure import approximate_polygon, find_contours

    contour = max(find_contours(np.pad(region.inside, 1), 0.5), key=len) - 1
    return region.grid.to_world(approximate_polygon(contour, 1.0)).round(4).tolist()


def apex_of(beamformer: Beamformer, region: Region) -> list[float] | None:
    """The (z, x) point that a sector's lines of sight come from. Each halves the angle between its two paths."""
    if region.inside is None or region.inside.ndim == 3:
        return None
    from .transmit_delays import packed, travel_directions

    pixels = np.flatnonzero(region.inside)
    points = points_of(region.grid, pixels[np.linspace(0, len(pixels) - 1, 34)[1:-1].astype(int)])
    sent = travel_directions(packed(beamformer.waves, beamformer.wavelength_mm, 1.0, 0.0), points)
    heard = np.array([point - beamformer.aperture_centre(point) for point in points.T])[:, [0, 2]]
    angles = (np.arctan2(*sent[::-1]) + np.arctan2(*heard.T[::-1])) / 2
    known = np.isfinite(angles) & sent.any(axis=0)
    if known.sum() < 3 or np.ptp(angles[known]) < NARROWEST_FAN:
        return None
    normals = np.column_stack([np.sin(angles), -np.cos(angles)])[known]
    apex = np.linalg.lstsq(normals, (normals * points[[0, 2]].T[known]).sum(axis=1))[0]
    # A sector that begins at the array can have its apex only behind it.
    apex[0] = min(apex[0], region.grid.origin[0] - region.grid.step[0])
    return apex.round(4).tolist()


def points_of(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    """(3, point) for these flat indices into the grid."""
    points = np.zeros((3, len(pixels)))
    for name, indices in zip(grid.axes, np.unravel_index(pixels, grid.shape)):
        points["zyx".index(name)] = grid.axis(name)[indices]
    return points


def _ranges(beamformer: Beamformer) -> np.ndarray:
    """The distances from the array that the first and last samples come from."""
    duration_us = (beamformer.values.shape[-1] - 1) / beamformer.sampling_mhz
    first = first_sample_depth_mm(beamformer.acquisition, beamformer.waves)
    return np.maximum([first, first + duration_us * beamformer.acquisition.speed_mm_us / 2], 0)


def _rectangle(beamformer: Beamformer) -> np.ndarray:
    """The lowest and highest point under the array, or under the part of it that both fired and received."""
    places = element_places(beamformer.probe)
    bounds = np.array([places.min(axis=0), places.max(axis=0)])
    whole = bounds[1] - bounds[0]
    for used in (np.vstack([wave.aperture for wave in beamformer.waves]), places[beamformer.recorded_elements]):
        common = np.array([np.maximum(used.min(axis=0), bounds[0]), np.minimum(used.max(axis=0), bounds[1])])
        is_part = (np.ptp(used, axis=0) < WHOLE_ARRAY * whole) & (common[1] > common[0])
        bounds[:, is_part] = common[:, is_part]
    bounds[:, 0] = places[0, 0] + _ranges(beamformer)
    return bounds


def _sector_bounds(beamformer: Beamformer, axes: list[int]) -> np.ndarray:
    grid = _coarse_grid(beamformer, axes)
    found = np.argwhere(_insonified(beamformer, grid))
    if not len(found):
        raise InputError("The recording ends before any echo can return. Check the sampling rate and the delays.")
    bounds = np.zeros((2, 3))
    bounds[:, axes] = grid.to_world(np.array([found.min(axis=0) - 1.5, found.max(axis=0) + 1.5]))
    return bounds


def _coarse_grid(beamformer: Beamformer, axes: list[int]) -> Grid:
    """A coarse grid over all that an echo can have come from."""
    places = element_places(beamformer.probe)[:, axes]
    reach = _ranges(beamformer)[1] + beamformer.wavelength_mm
    low, high = places.min(axis=0) - reach, places.max(axis=0) + reach
    low[0] += reach * (1 if beamformer.probe.is_flat else 0.5)
    count = COARSE_POINTS[len(axes)]
    return Grid(shape=(count,) * len(axes), origin=tuple(low), step=tuple((high - low) / (count - 1)), unit="mm")


def _pixel_size(beamformer: Beamformer, settings: Compounding, extent: np.ndarray) -> np.ndarray:
    # Scanners count their own pixels in the probe's wavelengths, and ours are no coarser.
    half = beamformer.acquisition.speed_mm_us / max(beamformer.frequency_mhz, beamformer.probe.frequency_mhz or 0) / 2
    # Deep in a matrix array's sector, the beam is many wavelengths wide.
    is_large = len(extent) == 3 and not beamformer.is_rectangle
    lateral = half * (np.ceil(np.sqrt(np.prod(extent / half) / MOST_VOXELS)) if is_large else 1)
    across = settings.step_x_mm or lateral
    return np.array([settings.step_z_mm or half, settings.step_y_mm or across, across])


def _insonified(beamformer: Beamformer, grid: Grid) -> np.ndarray:
    """The pixels that a beam reached, or that lie between beams, and whose echo was recorded."""
    inside = np.empty(grid.shape, bool)
    layer = inside[0].size
    for rows in split(len(inside), 2**18 // layer):
        points = points_of(grid, np.arange(rows.start * layer, rows.stop * layer))
        lit = _is_lit(beamformer, points).reshape(-1, *grid.shape[1:])
        for axis in range(1, lit.ndim):
            lit = np.logical_or.accumulate(lit, axis) & np.flip(
                np.logical_or.accumulate(np.flip(lit, axis), axis), axis
            )
        inside[rows] = lit & _is_heard(beamformer, points).reshape(lit.shape)
    return inside


def _is_lit(beamformer: Beamformer, points: np.ndarray) -> np.ndarray:
    from .transmit_delays import in_any_beam, packed

    return in_any_beam(packed(beamformer.waves, beamformer.wavelength_mm, 1.0, 0.0), points)


def _is_heard(beamformer: Beamformer, points: np.ndarray) -> np.ndarray:
    """Which points lie in front of the array, within its receive aperture and within the recorded range."""
    from .transmit_delays import first_wavelet

    places, normals = element_places(beamformer.probe), element_normals(beamformer.probe)
    order = np.argsort(places[:, 2])
    z, _, x = points
    widest = min(np.arctan2(1, 2 * beamformer.f_number), WIDEST_ANGLE)
    low, high = places.min(axis=0), places.max(axis=0)
    if beamformer.probe.is_flat:
        beside = abs(points - np.clip(points, low[:, None], high[:, None]))
        distances = np.linalg.norm(beside, axis=0)
        heard = (z >= low[0]) & (beside[1:].max(axis=0) <= beside[0] * np.tan(widest))
    else:
        distances = np.empty(len(z))
        first_wavelet(np.ascontiguousarray(places[order][:, [0, 2, 1]]), z, x, distances)
        heard = z >= np.interp(x, places[order, 2], places[order, 0], left=-np.inf, right=-np.inf)
        for end, side in ((order[0], -1), (order[-1], 1)):
            bearing = np.arctan2(x - places[end, 2], z - places[end, 0]) - np.arctan2(*normals[end, ::-1])
            heard &= (side * bearing <= widest) | (side * (x - places[end, 2]) < 0)
    nearest, farthest = _ranges(beamformer)
    return heard & (distances >= nearest) & (distances <= farthest)


def _trimmed(region: Region, automatic: np.ndarray) -> Region:
    """Without the empty margins on the sides that the user has not chosen."""
    assert region.inside is not None
    (box,) = ndimage.find_objects(region.inside.view(np.uint8))
    start = np.where(automatic[0], [part.start for part in box], 0)
    stop = np.where(automatic[1], [part.stop for part in box], region.grid.shape)
    if (stop - start < 2).any():
        return region
    placed = {"shape": tuple((stop - start).tolist()), "origin": tuple(region.grid.to_world(start).tolist())}
    return Region(region.grid.model_copy(update=placed), region.inside[tuple(map(slice, start, stop))])


def cells_of(region: Region) -> Cells:
    """The insonified pixels, in cells that follow each other from the top down."""
    shape = region.grid.shape
    size = CELL_SHAPE[len(shape)]
    index = np.arange(math.prod(shape)).reshape(shape)
    index = index if region.inside is None else np.where(region.inside, index, -1)
    index = np.pad(index, [(0, -length % side) for length, side in zip(shape, size)], constant_values=-1)
    index = index.reshape([count for length, side in zip(index.shape, size) for count in (length // side, side)])
    index = index.transpose([*range(0, index.ndim, 2), *range(1, index.ndim, 2)]).reshape(-1, math.prod(size))
    # A cell on the rim is filled up with copies of one of its pixels.
    last = index.max(axis=1, keepdims=True)
    pixels = np.where(index < 0, last, index)[last[:, 0] >= 0].ravel()
    return Cells(points_of(region.grid, pixels), pixels)
