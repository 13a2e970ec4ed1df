"""Colours, palettes and transparency as grey levels."""

from typing import Any

import numpy as np

from .masks import MOST_LABELS


def to_grey(values: Any) -> Any:
    """(..., RGB[A]) as luminance of the same type; grey that was saved as RGB comes back exactly."""
    if values.shape[-1] < 3:
        return values[..., 0]
    grey = values[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)
    return (grey if values.dtype.kind == "f" else grey.round()).astype(values.dtype)


def on_black(values: np.ndarray) -> np.ndarray:
    """Whole numbers (..., grey or RGB, then alpha) as they look on black."""
    grey = to_grey(values)
    alpha = values[..., -1]
    # Some programs leave the alpha of an opaque picture at zero.
    if alpha.min() == alpha.max():
        return grey
    shown = (grey * (alpha / np.iinfo(values.dtype).max)).round().astype(values.dtype)
    # What is drawn in black on nothing is in the alpha alone.
    return shown if shown.any() else alpha


def codes_labels(indices: np.ndarray, palette: np.ndarray) -> bool:
    """Whether indices (..., z, x) into a palette (n, RGB) are labels: a few flat areas of colour, with 0 around."""
    counts = np.bincount(indices.ravel())
    used = palette[np.flatnonzero(counts).clip(max=len(palette) - 1)]
    greys = np.count_nonzero(np.ptp(used, axis=1) == 0)
    coloured = greys < len(used) or (len(used) == 1 and np.ptp(palette, axis=1).any())
    flat = np.mean(indices[..., 1:] != indices[..., :-1]) < 0.2
    zero_is_background = not palette[0].any() or counts.argmax() == 0
    return bool(coloured and flat and zero_is_background and greys <= 3 and len(used) <= MOST_LABELS)


def is_colour_map(palette: np.ndarray) -> bool:
    """Whether 8-bit colours (n, RGB) change gradually, as those do that only display measured values."""
    steps = abs(np.diff(palette.astype(int), axis=0)).max(axis=1)
    return bool(np.mean(steps > 16) < 0.1)
