"""From RF samples to baseband IQ."""

import numpy as np
from scipy import fft

from ..data.blocks import CORES
from ..data.errors import InputError

#: Zeros after the record, so that its end does not wrap round to its start.
PADDING = 32


def demodulate(rf: np.ndarray, frequency_mhz: float, sampling_mhz: float, start_us: float = 0) -> np.ndarray:
    """Baseband IQ of RF (..., sample), at the same rate, such that RF = Re(IQ·exp(2πi·f·t)).

    Band-pass sampling works too: the pulse is taken from the Nyquist zone that holds its frequency.
    """
    alias = frequency_mhz / sampling_mhz % 1
    mirrored = alias > 0.5
    centre = 1 - alias if mirrored else alias
    if min(centre, 0.5 - centre) * sampling_mhz < 0.04 * frequency_mhz:
        raise InputError(
            f"Sampling at {sampling_mhz:g} MHz folds a {frequency_mhz:g} MHz pulse onto itself. "
            "Check the frequency and the sampling rate."
        )
    samples = rf.shape[-1]
    length = fft.next_fast_len(samples + PADDING, real=True)
    # Unsigned samples ride on an offset, which would ring at both ends.
    spectrum = fft.rfft(rf - rf.mean(axis=-1, keepdims=True), length, workers=CORES)
    spectrum *= _pass_band(fft.rfftfreq(length), centre, frequency_mhz / sampling_mhz)
    analytic = fft.ifft(spectrum, length, workers=CORES)[..., :samples]
    if mirrored:
        np.conjugate(analytic, out=analytic)
    time_us = start_us + np.arange(samples) / sampling_mhz
    return analytic * np.exp(-2j * np.pi * frequency_mhz * time_us).astype(np.complex64)


def upsample(iq: np.ndarray, factor: int) -> np.ndarray:
    """Baseband IQ (..., sample) at a whole multiple of its rate."""
    from scipy.signal import resample

    padded = np.pad(iq, [*[(0, 0)] * (iq.ndim - 1), (0, PADDING)])
    return resample(padded, padded.shape[-1] * factor, axis=-1)[..., : iq.shape[-1] * factor]


def _pass_band(frequencies: np.ndarray, centre: float, carrier: float) -> np.ndarray:
    """Flat to half the carrier on each side, then falling to nothing, also at the zone's edges."""
    band = np.clip((0.9 - abs(frequencies - centre) / carrier) / 0.4, 0, 1)
    edges = np.clip(np.minimum(frequencies, 0.5 - frequencies) / 0.03, 0, 1)
    return (2 * (np.sin(band * np.pi / 2) * np.sin(edges * np.pi / 2)) ** 2).astype(np.float32)


def strongest_frequency(rf: np.ndarray, sampling_mhz: float) -> float:
    """The power-weighted mean frequency of RF (..., sample), in MHz, taken to be below Nyquist."""
    power = abs(fft.rfft(rf - rf.mean(axis=-1, keepdims=True))) ** 2
    power = power.reshape(-1, power.shape[-1]).sum(axis=0)
    return float(power @ fft.rfftfreq(rf.shape[-1], 1 / sampling_mhz) / max(power.sum(), 1e-30))
