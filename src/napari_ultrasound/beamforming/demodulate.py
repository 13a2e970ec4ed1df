"""From RF samples to baseband IQ."""

import numpy as np
from scipy import fft

from ..data.errors import InputError
from ..data.piecewise import in_pieces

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
    band = _pass_band(fft.rfftfreq(length), centre, frequency_mhz / sampling_mhz)
    ramp = np.exp(-2j * np.pi * frequency_mhz * (start_us + np.arange(samples) / sampling_mhz)).astype(np.complex64)
    iq = np.empty((rf.size // samples, samples), np.complex64)

    def convert(run: slice, records: np.ndarray) -> None:
        records = records.astype(np.float32)
        # Unsigned samples ride on an offset, which would ring at both ends.
        records -= records.mean(axis=-1, keepdims=True)
        analytic = fft.ifft(fft.rfft(records, length) * band, length, overwrite_x=True)[:, :samples]
        np.multiply(analytic.conj() if mirrored else analytic, ramp, out=iq[run])

    list(in_pieces(convert, rf.reshape(-1, samples), most=2**16))
    return iq.reshape(rf.shape)


def upsample(iq: np.ndarray, factor: int) -> np.ndarray:
    """Baseband IQ (..., sample) at a whole multiple of its rate."""
    from scipy.signal import resample

    samples = iq.shape[-1]
    finer = np.empty((iq.size // samples, samples * factor), np.complex64)

    def convert(run: slice, records: np.ndarray) -> None:
        padded = np.pad(records, [(0, 0), (0, PADDING)])
        finer[run] = resample(padded, padded.shape[-1] * factor, axis=-1)[:, : samples * factor]

    list(in_pieces(convert, iq.reshape(-1, samples), most=2**16))
    return finer.reshape(*iq.shape[:-1], -1)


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
