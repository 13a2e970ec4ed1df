"""What an image's values are, where that decides how they must be treated."""

import numpy as np
import xarray as xr
from scipy import fft

from ..data.errors import InputError
from ..data.piecewise import load, series, transformed
from ..data.stack import is_channel_data, with_values
from ..data.stage import last_step

DECIBELS = "bmode_db"
POWER = "power_doppler"
#: The names, or beginnings of names, of results that are not echoes at all.
NOT_ECHOES = ("density", "track_density", "speed_", "axial_flow_", "direction_", "mask", "ssim", "uncertainty")
#: RF has less than this fraction of its energy below half of its mean frequency. An envelope has most of it there.
LOW_ENERGY = 0.07
#: One edge between a dark and a bright half has no low frequencies either, but it is not a carrier.
FEWEST_PERIODS = 3
#: Shorter lines cannot show a carrier.
FEWEST_SAMPLES = 24
#: Where noise fills most of an image, the carrier is looked for in this many samples around the brightest echoes.
AROUND_ECHO = 128


def as_echoes(stack: xr.DataArray) -> xr.DataArray:
    """The stack as IQ or as an envelope. Beamformed RF becomes IQ, and a dB image or a map is refused."""
    require_linear(stack)
    return rf_as_iq(stack)


def require_linear(stack: xr.DataArray) -> None:
    if stack.name == DECIBELS:
        raise InputError("This is a B-mode image in dB. Use the IQ that it was made from.")
    if str(stack.name).startswith(NOT_ECHOES):
        raise InputError("This is a map or a mask, not an image of echoes.")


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

    return with_values(stack, transformed(analytic, stack, np.complex64), "iq")


def carrier_axis(stack: xr.DataArray) -> int | None:
    """The axis along which real images oscillate as RF does: −2 for depth, or −1. None if they are not RF."""
    is_result = stack.name in (DECIBELS, POWER, "mip") or str(stack.name).startswith(NOT_ECHOES)
    # Decluttering turns RF into IQ, so its real results are envelopes, whose differences swing both ways too.
    is_result = is_result or last_step(stack, "declutter") is not None
    if stack.dtype.kind not in "iuf" or is_result or is_channel_data(stack):
        return None
    frames = next(series(stack))[1]
    frame = np.nan_to_num(np.asarray(frames[len(frames) // 2], np.float32), posinf=0, neginf=0)
    centred = frame - frame.mean()
    if not centred.any() or not 1 / 3 < centred.max() / max(-centred.min(), 1e-30) < 3:
        return None
    # Grey levels and dB lie to one side of zero. The fringes of a sparse array's image must not pass for a carrier.
    around_zero = abs(frame.mean()) < 0.1 * centred.std()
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
