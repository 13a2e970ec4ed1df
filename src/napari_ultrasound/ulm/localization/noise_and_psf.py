"""What the localizers need to know about decluttered frames, measured from the frames themselves."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage

from ...data.piecewise import load, split

FWHM_PER_SIGMA = 2.3548
SAMPLE_VALUES = 2**19
#: The least noise that is assumed, as a fraction of the bright bubbles.
FLOOR, HIGH_FLOOR = 0.014, 0.02
#: A sector's noise is measured in this many patches along each axis, of at least this many pixels a side.
PATCHES, SMALLEST_PATCH = 20, 12
#: For frames in which no bubble is clear enough to measure.
USUAL_FWHM_PX = 2.0
#: Two quantiles that passing bubbles barely move, two for noise whose lower part is cut off, and the
#: values of all four for Rayleigh noise of RMS 1.
QUANTILES = np.array([0.2, 0.6, 0.8, 0.95])
RAYLEIGH = np.sqrt(-np.log1p(-QUANTILES))


@dataclass(frozen=True)
class NoiseAndPsf:
    #: (z, x) images. (envelope − offset) / noise is distributed like Rayleigh noise of RMS 1.
    offset: np.ndarray
    noise: np.ndarray
    #: The (z, x) full width at half maximum of a bubble, in pixels.
    fwhm: tuple[float, float]
    #: Whether a threshold or a display's black level has cut off the faint values.
    clipped: bool
    #: Whether the frames are a sector, whose noise does not follow its rows and columns.
    in_sector: bool = False

    def contrast(self, frames: np.ndarray) -> np.ndarray:
        """The envelope in units of the noise."""
        values = envelope(frames) - self.offset
        values /= self.noise
        if frames.dtype.kind != "c":
            values[frames == 0] = 0
        return np.maximum(values, 0, out=values)


def envelope(frames: np.ndarray) -> np.ndarray:
    """Real frames keep their sign: filtering an envelope leaves a dip where a bubble is absent."""
    return abs(frames) if frames.dtype.kind == "c" else frames


def measure_noise_and_psf(frames: Any, in_sector: bool = False) -> NoiseAndPsf:
    """Measure the noise and the bubbles' size on a sample of frames (time, z, x)."""
    count = min(len(frames), max(SAMPLE_VALUES // (frames.shape[1] * frames.shape[2]), 8))
    loaded = load(frames[np.linspace(0, len(frames) - 1, count).astype(int)])
    sample = envelope(loaded)
    offset, noise = _noise(sample, rayleigh=loaded.dtype.kind == "c", in_sector=in_sector)
    clipped = bool(np.mean(sample == sample.min()) > 0.5)
    return NoiseAndPsf(offset, noise, _bubble_size(np.maximum(sample - offset, 0) / noise), clipped, in_sector)


def _noise(sample: np.ndarray, rayleigh: bool, in_sector: bool) -> tuple[np.ndarray, np.ndarray]:
    bright = float(np.quantile(sample.max(axis=(1, 2)), 0.75)) or float(abs(sample).max()) or 1.0
    # Pixels that never change lie outside the sector, or under a label.
    live = np.ptp(sample, axis=0) > 0 if len(sample) > 1 else sample[0] != 0
    levels = _profile(sample, live)
    offset, noise = np.zeros_like(levels[1]), levels[1] / RAYLEIGH[1]
    if not rayleigh:
        # Noise that is clipped at its foot is measured higher up, unless a threshold has taken it all.
        cut_off = np.sum(sample[:, live] == sample.min()) / max(live.sum() * len(sample), 1)
        low = 2 if cut_off > 0.1 and np.mean(levels[1] > sample.min()) > 0.8 else 0
        noise = (levels[low + 1] - levels[low]) / (RAYLEIGH[low + 1] - RAYLEIGH[low])
        offset = levels[low + 1] - noise * RAYLEIGH[low + 1]
    # However low the noise, grating lobes stand 25 to 30 dB below the bright bubbles. Thresholded or
    # noise-free frames have no noise to measure, and get a higher floor still.
    measured = noise > 1e-3 * bright
    offset, noise = (
        offset[:, None],
        np.maximum(noise, bright * (FLOOR if measured.mean() > 0.5 else HIGH_FLOOR))[:, None],
    )
    across = np.ones(sample.shape[2])
    if rayleigh and measured.mean() > 0.5:
        across = np.clip(_profile((sample / noise).swapaxes(1, 2), live.T)[1] / RAYLEIGH[1], 0.5, 2)
        if in_sector:
            # The quiet flanks and the fading rim pull the profiles down, so they are only ever raised.
            across = across * np.clip(_local_level(sample / (noise * across), live), 1, 4)
            # Diverging waves leave stronger lobes, so the higher floor holds everywhere.
            across = np.maximum(across, HIGH_FLOOR * bright / noise)
    return (offset * across).astype(np.float32), np.maximum(noise * across, np.finfo(np.float32).tiny, dtype=np.float32)


def _local_level(sample: np.ndarray, live: np.ndarray) -> np.ndarray:
    """The RMS of Rayleigh noise around each pixel, from a quantile of patches that bubbles barely move."""
    bands = [split(size, max(size // PATCHES, SMALLEST_PATCH)) for size in live.shape]
    levels = np.full([len(band) for band in bands], np.nan)
    for (row, rows), (column, columns) in product(*map(enumerate, bands)):
        if live[rows, columns].mean() > 0.25:
            levels[row, column] = (
                _quantile(sample[:, rows, columns][:, live[rows, columns]], QUANTILES[1]) / RAYLEIGH[1]
            )
    if np.isnan(levels).all():
        return np.ones(live.shape)
    nearest = ndimage.distance_transform_edt(np.isnan(levels), return_distances=False, return_indices=True)
    levels = ndimage.median_filter(levels[tuple(nearest)], 3, mode="nearest")
    return ndimage.zoom(levels, np.divide(live.shape, levels.shape), order=1, mode="nearest", grid_mode=True)


def _profile(sample: np.ndarray, live: np.ndarray) -> np.ndarray:
    """The quantiles for each row, over its quieter pixels, smoothed across the rows."""
    # Pixels are ranked on some frames and measured on others, so that ranking does not bias the result.
    ranking, values = (sample[::2], sample[1::2]) if len(sample) >= 8 else (None, sample)
    rows = np.flatnonzero(live.sum(axis=1) >= min(4, live.shape[1]))
    if not len(rows):
        return np.zeros((len(QUANTILES), len(live)))
    activity = np.where(live, 0 if ranking is None else np.square(ranking, dtype=float).mean(axis=0), np.inf)
    bands = np.array_split(rows, min(len(rows), 24))
    levels = []
    for band in bands:
        quiet = activity[band] <= _quantile(activity[band][live[band]], 0.6)
        levels.append(_quantile(values[:, band][:, quiet], QUANTILES))
    smooth = ndimage.median_filter(np.array(levels), (5, 1), mode="nearest")
    smooth = ndimage.gaussian_filter1d(smooth, 1, axis=0, mode="nearest")
    return np.array([np.interp(np.arange(len(live)), [band.mean() for band in bands], q) for q in smooth.T])


def _quantile(values: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
    """As np.quantile, whose overhead on a hundred small arrays would be a third of a conventional localization."""
    return np.interp(np.multiply(shares, values.size - 1), np.arange(values.size), np.sort(values, axis=None))


def _bubble_size(contrast: np.ndarray) -> tuple[float, float]:
    time, z, x = np.nonzero(contrast[:, 1:-1, 1:-1] > 4.5)
    z, x = z + 1, x + 1
    for dz, dx in np.argwhere(np.ones((3, 3))) - 1:
        highest = contrast[time, z, x] >= contrast[time, z + dz, x + dx]
        time, z, x = time[highest], z[highest], x[highest]
    if len(time) < min(5, len(contrast)):
        return USUAL_FWHM_PX, USUAL_FWHM_PX
    # Side lobes and ripples of noise on a wide bubble are peaks too, but faint ones.
    heights = contrast[time, z, x]
    clear = heights >= max(np.median(heights), 0.25 * np.quantile(heights, 0.99))
    time, z, x = time[clear], z[clear], x[clear]
    return _width(contrast, time, z, x), _width(contrast.swapaxes(1, 2), time, x, z)


def _width(contrast: np.ndarray, time: np.ndarray, along: np.ndarray, across: np.ndarray) -> float:
    """For a Gaussian, I(+d)·I(−d) / I(0)² = exp(−d²/σ²), wherever in the pixel its centre lies."""
    distances = np.arange(1, min(contrast.shape[1] // 2, 32) + 1)[:, None]
    after, before = (np.clip(along + sign * distances, 0, contrast.shape[1] - 1) for sign in (1, -1))
    ratios = contrast[time, after, across] * contrast[time, before, across] / contrast[time, along, across] ** 2
    first = np.argmax(np.vstack([ratios[:-1] < 0.4, np.ones(len(time), bool)]), axis=0)
    ratio = ratios[first, np.arange(len(time))]
    # A threshold cuts the flanks off faint bubbles, which then look too narrow.
    whole = (ratio > 0) | ((ratio > 0).sum() < 5)
    first, ratio = first[whole], np.clip(ratio[whole], 1e-4, 0.99)
    # Overlapping bubbles only ever look wider.
    return float(np.quantile((first + 1) / np.sqrt(-np.log(ratio)), 0.4) * FWHM_PER_SIGMA)
