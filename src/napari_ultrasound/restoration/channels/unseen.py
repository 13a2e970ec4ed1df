"""The part of the image that a block of dead elements leaves without echoes."""

import numpy as np
from scipy import ndimage

from .arrays import Arrays

#: A gap between live elements is a block if it is wider than this many elements, and than twice the usual gap.
NARROWEST_BLOCK = 6
#: Between these levels, in dB against the well-seen part, a place goes from seen to unseen.
FADING_DB = (-9, -16)
#: In wavelengths: the Gaussian σ that averages speckle and a sparse array's beads away.
SMOOTHING = 3


def has_dead_block(arrays: Arrays) -> bool:
    wanted = np.flatnonzero(arrays.wanted.any(axis=0))
    gaps = np.diff([wanted[0] - 1, *arrays.live, wanted[-1] + 1])
    return bool(gaps.max() > max(NARROWEST_BLOCK, 2 * np.median(gaps)))


def unseen_share(sparse: np.ndarray, full: np.ndarray, pixels_per_wavelength: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each pixel, given the sparse and the full array's IQ images of one even medium."""
    seen, whole = (
        ndimage.gaussian_filter(abs(image) ** 2, SMOOTHING * pixels_per_wavelength, mode="nearest")
        for image in (sparse, full)
    )
    tiny = 1e-6 * whole.max()
    levels = 10 * np.log10((seen + tiny) / (whole + tiny))
    levels -= np.quantile(levels, 0.9, axis=1, keepdims=True)
    return np.interp(levels, FADING_DB[::-1], (1, 0)).astype(np.float32)
