"""Which pixels of a mask image are inside, also after JPEG or smoothing has blurred its edges."""

import numpy as np

from ...data.errors import InputError

#: More values or more edges than this make an image, not a mask.
MOST_LABELS = 64
MOST_EDGES = 200_000
#: JPEG disturbs the 8 × 8 block that an edge crosses.
EDGE_PIXELS = 8
NOT_A_MASK = "This looks like an image, not a mask: it has too many grey levels or specks."


def labels_in(values: np.ndarray) -> np.ndarray:
    """One mask image (z, x) with 0 for its background, and one value for each label.

    Soft edges are cut half-way between the two levels, and a white background becomes 0. Label images stay as they are.
    """
    values = np.asarray(values)
    levels = levels_in(values)
    if not np.isfinite(levels).all():
        raise InputError(NOT_A_MASK)
    if _has_stray_levels(values, levels):
        sharp = _sharpened(values)
        # A few thin labels may be meant. Many or close ones are the blur of several labels, or speckle.
        if sharp is None and (len(levels) > 16 or (np.diff(levels) == 1).any()):
            raise InputError(NOT_A_MASK)
        values = values if sharp is None else sharp
    values = _without_white_background(values)
    if len(levels_in(values)) > MOST_LABELS or np.count_nonzero(np.diff(values != 0)) > MOST_EDGES:
        raise InputError(NOT_A_MASK)
    return values


def levels_in(values: np.ndarray) -> np.ndarray:
    # Each value in a row either starts it or differs from the one before, and in a mask few do.
    return np.unique(np.r_[values[:, 0], values[:, 1:][values[:, 1:] != values[:, :-1]]])


def _has_stray_levels(values: np.ndarray, levels: np.ndarray) -> bool:
    """Whether many levels occur mostly in specks and lines of one pixel, where labels would fill areas."""
    if len(levels) > MOST_LABELS:
        return True
    if len(levels) < 4 or ((levels % 1 == 0).all() and float(levels[-1]) - float(levels[0]) < 32):
        return False
    padded = np.pad(values, 1, mode="edge")
    thin = (values != padded[:-2, 1:-1]) & (values != padded[2:, 1:-1])
    thin |= (values != padded[1:-1, :-2]) & (values != padded[1:-1, 2:])
    index = np.searchsorted(levels, values).ravel()
    strays = np.count_nonzero(np.bincount(index, thin.ravel()) > np.bincount(index) / 2)
    return bool(2 * strays >= len(levels) - 2)


def _sharpened(values: np.ndarray) -> np.ndarray | None:
    """Two flat levels with others only along the edge between them, as those two. None for any other image."""
    from scipy.ndimage import maximum_filter, minimum_filter

    least = float(values.min())
    span = float(values.max()) - least
    scaled = np.rint((values.astype(float) - least) * (255 / span)).astype(np.uint8)
    counts = np.bincount(scaled.ravel(), minlength=256)
    low = counts[:128].argmax()
    high = 128 + counts[128:].argmax()
    # Ringing overshoots a level by less than this. The peak of a bright spot does not.
    if high - low < 150:
        return None
    inside = scaled >= (low + high) / 2
    error = abs(scaled - np.where(inside, high, low)) / (high - low)
    width = 2 * EDGE_PIXELS + 1
    away = maximum_filter(inside, width) == minimum_filter(inside, width)
    flat = all(np.mean(error[side] < 0.15) > 0.5 for side in (inside, ~inside))
    if not flat or np.count_nonzero(error[away] > 0.1) > 0.001 * inside.sum():
        return None
    top = values.max() if high > 240 else values[scaled == high][0]
    return np.where(inside, top, 0).astype(values.dtype)


def _without_white_background(values: np.ndarray) -> np.ndarray:
    """White is the paper if it fills the corners, most of the border and most of the image. Ones are never white."""
    white = values[0, 0].item()
    if white not in (255, 65535) or (values[[0, -1, -1], [-1, 0, -1]] != white).any() or values.max() > white:
        return values
    paper = values == white
    border = np.r_[paper[0], paper[-1], paper[:, 0], paper[:, -1]]
    if border.mean() < 0.7 or not 0.5 < paper.mean() < 1:
        return values
    return np.where(paper, 0, np.where(values == 0, white, values)).astype(values.dtype)
