"""The tooth surface under the gingiva, and perpendiculars from it. Lengths are in mm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from ..data.errors import InputError
from ..data.geometry.grid import Grid

STEP = 0.005
#: Pixel steps would lengthen the surface and tilt its normal, so both are smoothed: Gaussian σ.
POSITION_SMOOTHING, DIRECTION_SMOOTHING = 0.05, 0.14
#: A margin farther than this from the outline is a slip, such as z and x swapped.
FARTHEST_MARGIN = 0.75
LONGEST_OUTLINE = 2000
#: Within this distance of the free end, the outline may be at most so many times as wide as where it leaves the image.
TIP, BLUNTEST = 0.15, 1.2
UNCLEAR_MARGIN = "Mark the gingival margin: the outline does not show which end it is."


@dataclass(frozen=True)
class Surface:
    """Points every STEP from the margin, and the unit normals that point into the gingiva."""

    points: np.ndarray
    normals: np.ndarray


def gingiva_near(region: Any, margin: np.ndarray | None) -> Any:
    """The piece of the outline to measure, without holes: the largest, or a large one at the margin."""
    parts = [part for part in shapely.get_parts(region) if part.area > 0]
    if not parts:
        raise InputError("The outline is empty.")
    parts = [part for part in parts if part.area > 0.1 * max(p.area for p in parts)]
    part = max(parts, key=lambda p: p.area if margin is None else -p.distance(shapely.Point(margin)))
    if part.exterior.length > LONGEST_OUTLINE:
        raise InputError(f"The outline is over {LONGEST_OUTLINE} mm long. Check the calibration.")
    polygon = shapely.orient_polygons(shapely.Polygon(part.exterior))
    if margin is not None and (gap := polygon.exterior.distance(shapely.Point(margin))) > FARTHEST_MARGIN:
        raise InputError(f"The margin lies {gap:.2f} mm from the outline. It is given as z (depth), then x.")
    return polygon


def find_margin(gingiva: Any, grid: Grid | None, upside_down: bool = False) -> np.ndarray:
    """The deep corner of the outline's free end; its other end must run out of the image."""
    ring = _resampled(shapely.get_coordinates(gingiva.exterior))
    cut = at_border(ring, grid)
    along = np.linalg.svd(ring - ring.mean(axis=0), full_matrices=False)[2][0]
    position = (ring - ring.mean(axis=0)) @ along
    if not cut.any() or (position[cut].min() < 0.8 * position.min() and position[cut].max() > 0.8 * position.max()):
        raise InputError(UNCLEAR_MARGIN)
    along = -along * np.sign(position[cut].mean())
    # A blunt free end has been cut off, and it is the tip that touches the image's edge.
    tip = ring[ring @ along > (ring @ along).max() - TIP]
    if np.ptp(tip @ (along[::-1] * [1, -1])) > BLUNTEST * cut.sum() * STEP:
        raise InputError(UNCLEAR_MARGIN)
    deeper = along[::-1] * [1, -1] * np.sign(along[1]) * (-1 if upside_down else 1)
    near_end = ring[ring @ along > (ring @ along).max() - 0.3]
    return near_end[np.argmax(near_end @ (along + 0.7 * deeper))]


def at_border(points: np.ndarray, grid: Grid | None) -> np.ndarray:
    if grid is None:
        return np.zeros(len(points), bool)
    pixels = grid.to_pixels(points)
    return ((pixels < 0) | (pixels > np.array(grid.shape) - 1)).any(axis=1)


def deeper_boundary(gingiva: Any, margin: np.ndarray, grid: Grid | None, upside_down: bool = False) -> Surface:
    """From the margin along the side of the outline that has the gingiva above it, as far as that side goes."""
    ring = _resampled(shapely.get_coordinates(gingiva.exterior))[:-1]
    ring = np.roll(ring, -np.argmin(np.linalg.norm(ring - margin, axis=1)), axis=0)
    ahead = min(int(2 / STEP), len(ring) // 3)
    # The ring has the gingiva on its left, so its deep side runs towards greater x.
    rightwards = ring[ahead, 1] - ring[0, 1] + ring[-ahead, 1] - ring[0, 1] > 0
    forward = rightwards != upside_down
    path = ring if forward else np.roll(ring[::-1], 1, axis=0)
    beyond = int(np.argmax(np.linalg.norm(path - path[0], axis=1) > 0.15))
    path = path[beyond : max(int(np.argmax(path[:, 1] * (1 if rightwards else -1))), beyond) + 1]
    path = path[: np.argmax(np.r_[at_border(path, grid), True])]
    return _smoothed(np.vstack([margin, path]), left=forward)


def drawn_surface(path: np.ndarray, gingiva: Any, margin: np.ndarray, upside_down: bool = False) -> Surface:
    """A drawn tooth surface, from its point nearest to the margin towards the gingiva."""
    if not 0 < shapely.LineString(path).length < LONGEST_OUTLINE:
        raise InputError("The tooth surface has no length, or is far too long.")
    points, centre = _resampled(path), shapely.get_coordinates(gingiva.centroid)[0]
    start, towards = (int(np.argmin(np.linalg.norm(points - point, axis=1))) for point in (margin, centre))
    points = points[start:] if towards > start else points[start::-1]
    return _smoothed(points, left=(points[-1, 1] > points[0, 1]) != upside_down)


def perpendicular(surface: Surface, gingiva: Any, distance: float, grid: Grid | None) -> np.ndarray | None:
    """The line (2, 2) from the surface to the gingiva's outer edge; None where either is not in the image."""
    index = round(distance / STEP)
    if index >= len(surface.points) - 1:
        return None
    foot, normal = surface.points[index], surface.normals[index]
    ray = shapely.LineString([foot, foot + gingiva.exterior.length * normal])
    pieces = [
        np.sort((shapely.get_coordinates(p) - foot) @ normal)[[0, -1]]
        for p in shapely.get_parts(ray & gingiva)
        if p.length
    ]
    if not pieces:
        return None
    top = foot + max(pieces, key=np.ptp)[1] * normal
    return None if at_border(top[None], grid)[0] else np.array([foot, top])


def _resampled(path: np.ndarray) -> np.ndarray:
    length = np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]
    return np.column_stack([np.interp(np.arange(0, length[-1] + STEP / 2, STEP), length, axis) for axis in path.T])


def _smoothed(path: np.ndarray, left: bool) -> Surface:
    def blurred(points: np.ndarray, sigma: float, order: int = 0) -> np.ndarray:
        # Mirrored through its ends, a curve keeps their position and direction.
        room = int(4 * sigma / STEP) + 1
        padded = np.pad(points, ((room, room), (0, 0)), "reflect", reflect_type="odd")
        return ndimage.gaussian_filter1d(padded, sigma / STEP, axis=0, order=order)[room:-room]

    points = _resampled(blurred(_resampled(path), POSITION_SMOOTHING))
    tangents = blurred(points, DIRECTION_SMOOTHING, order=1)
    normals = tangents[:, ::-1] * [-1, 1] / np.maximum(np.linalg.norm(tangents, axis=1, keepdims=True), 1e-12)
    return Surface(points, normals if left else -normals)
