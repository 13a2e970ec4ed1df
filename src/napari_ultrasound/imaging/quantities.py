"""What an image's values are, where that decides how they must be treated."""

import numpy as np
import xarray as xr
from scipy import fft

from ..data.blocks import load, series, transformed
from ..data.errors import InputError
from ..data.stack import is_channel_data, with_values

DECIBELS = "bmode_db"
POWER = "power_doppler"
#: The names, or beginnings of names, of results that are not echoes at all.
NOT_ECHOES = ("density", "track_density", "speed_", "axial_flow_", "direction_", "mask", "ssim", "uncertainty")
#: RF has less than this fraction of its energy below a third of its mean frequency. An envelope has most of it there.
LOW_ENERGY = 0.05
#: Shorter lines cannot show a carrier.
FEWEST_SAMPLES = 24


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
    if stack.dtype.kind not in "iuf" or is_result or is_channel_data(stack):
        return None
    frames = next(series(stack))[1]
    frame = np.nan_to_num(np.asarray(frames[len(frames) // 2], np.float32), posinf=0, neginf=0)
    frame = frame - frame.mean()
    if not frame.any() or not 0.5 < frame.max() / max(-frame.min(), 1e-30) < 2:
        return None
    frame /= abs(frame).max()
    return next((axis for axis in (-2, -1) if _is_band_pass(np.moveaxis(frame, axis, -1))), None)


def _is_band_pass(lines: np.ndarray) -> bool:
    if lines.shape[1] < FEWEST_SAMPLES:
        return False
    energy = (abs(fft.rfft(lines[:: max(len(lines) // 256, 1)])) ** 2).sum(axis=0)
    frequencies = np.arange(len(energy))
    mean_frequency = energy @ frequencies / max(energy.sum(), 1e-30)
    return bool(energy[frequencies <= mean_frequency / 3].sum() < LOW_ENERGY * energy.sum())
