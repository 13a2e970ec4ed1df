"""Localizers that need no training. Each takes contrast (time, z, x) and gives rows of (frame, z, x) in pixels."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from .noise_and_psf import FWHM_PER_SIGMA

#: The reference method's least normalized correlation with the PSF,
MIN_CORRELATION = 0.6
#: and the least area above it, as a share of the ellipse that the PSF's widths span.
MIN_EXTENT = 0.25


def gaussian(contrast: np.ndarray, threshold: float, fwhm: np.ndarray) -> np.ndarray:
    from .peaks import find_peaks, fit_gaussians

    peaks = find_peaks(contrast, threshold, *fwhm)
    found = np.column_stack([peaks[:, 0], fit_gaussians(contrast, peaks, *fwhm / FWHM_PER_SIGMA)])
    # Two ripples on one bubble end at the same centre.
    return np.delete(found, close_pairs(found, fwhm / 2)[:, 1], axis=0)


def radial(contrast: np.ndarray, threshold: float, fwhm: np.ndarray) -> np.ndarray:
    from .peaks import find_peaks, radial_centres

    peaks = find_peaks(contrast, threshold, *fwhm)
    found = np.column_stack([peaks[:, 0], radial_centres(contrast, peaks, *fwhm / FWHM_PER_SIGMA)])
    return np.delete(found, close_pairs(found, fwhm / 2)[:, 1], axis=0)


def correlation(contrast: np.ndarray, threshold: float, fwhm: np.ndarray) -> np.ndarray:
    """The SRUSnet paper's reference: PSF correlation, a minimum extent, and no overlapping bubbles.

    The Gaussian fit finds the top of the correlation, which the paper finds by upsampling.
    """
    found = gaussian(contrast, threshold, fwhm)
    similar = _normalized_correlation(contrast, fwhm) > MIN_CORRELATION
    in_plane = np.zeros((3, 3, 3), bool)
    in_plane[1] = True
    regions = ndimage.label(similar, in_plane)[0]
    areas = np.bincount(regions.ravel())
    areas[0] = 0
    extent = areas[regions[tuple(np.clip(found.round().astype(int), 0, np.array(contrast.shape) - 1).T)]]
    keep = extent >= max(int(MIN_EXTENT * np.pi / 4 * fwhm.prod()), 1)
    keep[close_pairs(found, 1.5 * fwhm).ravel()] = False
    return found[keep]


def close_pairs(found: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """Row numbers (earlier, later) of points (frame, z, x) in one frame within an ellipse of each other."""
    scaled = np.column_stack([2 * found[:, 0], found[:, 1:] / reach])
    return KDTree(scaled, balanced_tree=False).query_pairs(1, output_type="ndarray")


def _normalized_correlation(contrast: np.ndarray, fwhm: np.ndarray) -> np.ndarray:
    reach = np.ceil(fwhm).astype(int)
    z, x = (np.exp(-0.5 * (np.arange(-r, r + 1) * FWHM_PER_SIGMA / w) ** 2) for r, w in zip(reach, fwhm))
    template = np.outer(z, x)
    mean = ndimage.uniform_filter(contrast, template.shape, axes=(1, 2))
    variance = ndimage.uniform_filter(contrast**2, template.shape, axes=(1, 2)) - mean**2
    product = ndimage.correlate1d(ndimage.correlate1d(contrast, z, 1), x, 2) / template.size
    return (product - mean * template.mean()) / (np.sqrt(np.maximum(variance, 1e-6)) * template.std())
