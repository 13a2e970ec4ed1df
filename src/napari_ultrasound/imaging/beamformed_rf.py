"""Beamformed RF: telling it from other real images, and turning it into IQ."""

import numpy as np
import xarray as xr
from scipy import fft

from ..data.geometry.channels import is_channel_data
from ..data.piecewise import load, series, transformed
from ..data.quantity import Quantity
from ..data.stack import is_volume, stated_quantity, with_values

#: RF has less than this fraction of its energy below half of its mean frequency. An envelope has most of it there.
LOW_ENERGY = 0.07
#: One edge between a dark and a bright half has no low frequencies either, but it is not a carrier.
FEWEST_PERIODS = 3
#: Shorter lines cannot show a carrier.
FEWEST_SAMPLES = 24
#: Where noise fills most of an image, the carrier is looked for in this many samples around the brightest echoes.
AROUND_ECHO = 128


def rf_as_iq(stack: xr.DataArray) -> xr.DataArray:
    """Beamformed RF as its analytic signal, whose magnitude is the envelope. Any other stack stays as it is."""
    if (axis := carrier_axis(stack)) is None:
        return stack
    from scipy.signal import hilbert

    length = stack.shape[axis]

    def analytic(frames: np.ndarray) -> np.ndarray:
        lines = load(frames)
        # Unsigned samples ride on an offset. The padding keeps the deep end from wrapping round to the top.
        centred = lines - lines.mean(axis, keepdims=True)
        return hilbert(centred, fft.next_fast_len(length + 32), axis).take(np.arange(length), axis)

    return with_values(stack, transformed(analytic, stack, np.complex64), Quantity.IQ)


def carrier_axis(stack: xr.DataArray) -> int | None:
    """The axis along which real images oscillate as RF does: −2 for depth, or −1. None if they are not RF."""
    if stack.dtype.kind not in "iuf" or is_channel_data(stack) or is_volume(stack):
        return None
    if stated := stated_quantity(stack):
        return -2 if stated is Quantity.RF else None
    frames = next(series(stack))[1]
    frame = np.nan_to_num(np.asarray(frames[len(frames) // 2], np.float32), posinf=0, neginf=0)
    centred = frame - frame.mean()
    if not centred.any() or not 1 / 3 < centred.max() / max(-centred.min(), 1e-30) < 3:
        return None
    # Grey levels and dB lie to one side of zero. The fringes of a sparse array's image must not pass for a carrier.
    around_zero = bool(abs(frame.mean()) < 0.1 * centred.std())
    centred /= abs(centred).max()
    for axis, lines in ((-2, centred.T), (-1, centred)):
        if lines.shape[1] >= FEWEST_SAMPLES and _is_band_pass(lines[:: len(lines) // 256 + 1], around_zero):
            return axis
    return -2 if around_zero and len(centred) >= FEWEST_SAMPLES and _is_band_pass(_brightest(centred.T), True) else None


def _brightest(lines: np.ndarray) -> np.ndarray:
    """Tapered pieces of the lines around their brightest echoes."""
    length = min(AROUND_ECHO, lines.shape[1])
    heights = abs(lines).max(axis=1)
    bright = lines[np.argsort(-heights)[: min(np.sum(heights > 0.6 * heights.max()), 32)]]
    starts = np.clip(abs(bright).argmax(axis=1) - length // 2, 0, lines.shape[1] - length)
    return np.take_along_axis(bright, starts[:, None] + np.arange(length), axis=1) * np.hanning(length)


def _is_band_pass(lines: np.ndarray, allow_noise: bool) -> bool:
    spectrum = (abs(fft.rfft(lines)) ** 2).sum(axis=0)
    # White noise has a flat spectrum. What stands clearly above it must be a good part of the whole.
    energy = np.maximum(spectrum - 3 * allow_noise * np.quantile(spectrum, 0.25), 0)
    frequencies = np.arange(len(energy))
    mean_frequency = energy @ frequencies / max(energy.sum(), 1e-30)
    low = np.interp(mean_frequency / 2, frequencies + 0.5, energy.cumsum())
    is_clear = energy.sum() > 0.5 * spectrum.sum() and mean_frequency >= FEWEST_PERIODS
    return bool(is_clear and low < LOW_ENERGY * energy.sum())
