"""Values along a line, and the width of their peak."""

import numpy as np
from scipy import ndimage

from ..data.errors import InputError
from ..data.geometry.grid import Grid


def sample_line(image: np.ndarray, grid: Grid, line: np.ndarray, width: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Distances along the line (2, 2), four to a pixel, and the image there, averaged across `width`."""
    length, step = float(np.linalg.norm(line[1] - line[0])), min(grid.step)
    ends = grid.to_pixels(line)
    if length < step or (ends < -0.51).any() or (ends > np.array(grid.shape) - 0.49).any():
        raise InputError("The line must lie within the image and be longer than a pixel.")
    along = (line[1] - line[0]) / length
    distances = np.linspace(0, length, int(4 * length / step) + 1)
    offsets = np.linspace(-width / 2, width / 2, min(int(width / step), 1000) + 1)
    forward, sideways = (along / grid.step)[:, None, None], (along[::-1] * [1, -1] / grid.step)[:, None, None]
    pixels = (ends[0, :, None, None] + forward * distances) + sideways * offsets[:, None]
    return distances, ndimage.map_coordinates(image, pixels, float, order=1, mode="nearest").mean(axis=0)


def crossings_around_peak(distances: np.ndarray, values: np.ndarray, level: float) -> tuple[float, float] | None:
    """Where the highest peak falls to the level on either side; None if the line ends first."""
    peak = int(np.argmax(values))
    before, after = np.flatnonzero(values[:peak] < level), peak + np.flatnonzero(values[peak:] < level)
    if not len(before) or not len(after):
        return None
    rising, falling = [before[-1], before[-1] + 1], [after[0], after[0] - 1]
    start, end = (float(np.interp(level, values[pair], distances[pair])) for pair in (rising, falling))
    return start, end
