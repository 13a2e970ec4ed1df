"""Echoes from level layers, such as the lens, the skin and their reverberations.

Random scatterers explain them badly. But they change so slowly along the array that they can be interpolated.
"""

import numpy as np
from scipy import fft, ndimage

from .arrays import Arrays

#: Between these correlations of neighbouring channels, interpolation takes over from the fit.
CORRELATIONS = (0.45, 0.75)
#: In wavelengths. If the array fires sparsely, only the elements' own ringing is the same as for the full array.
RINGING_DEPTH = 12


def layer_echoes(arrays: Arrays, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the live channels' records: the share of layers at each sample, and records interpolated to all elements."""
    from scipy.interpolate import make_interp_spline

    beamformer, samples = arrays.beamformer, records.shape[-1]
    rate, delays = beamformer.baseband_mhz, arrays.full.delays_us
    delays = delays - delays.mean(axis=1, keepdims=True)
    length = fft.next_fast_len(samples + int(np.ptp(delays) * rate) + 1)
    frequencies = beamformer.carrier_mhz + fft.fftfreq(length, 1 / rate)
    elements = np.arange(beamformer.probe.count).clip(arrays.live[0], arrays.live[-1])
    interpolated = np.empty((len(records), len(elements), samples), np.complex64)
    together, power = np.zeros((2, samples))
    for wave, channels in enumerate(records):
        # A layer's echo reaches each element as late as that element fired.
        advance = np.exp(2j * np.pi * frequencies * delays[wave, :, None]).astype(np.complex64)
        aligned = fft.fft(channels, length) * advance[arrays.live]
        spread = make_interp_spline(arrays.live, aligned, k=1)(elements).astype(np.complex64)
        interpolated[wave] = fft.ifft(spread * advance.conj())[:, :samples]
        aligned = fft.ifft(aligned)[:, :samples]
        together += (aligned[1:] * aligned[:-1].conj()).real.mean(axis=0)
        power += (abs(aligned) ** 2).mean(axis=0)
    together, power = ndimage.gaussian_filter1d([together, power], 2 * rate / beamformer.frequency_mhz)
    share = np.interp(together / (power + 1e-30), CORRELATIONS, (0, 1))
    if arrays.fires_sparsely:
        times_us = beamformer.acquisition.start_us + np.arange(samples) / rate - arrays.full.delays_us.mean()
        share *= times_us * beamformer.frequency_mhz < 2 * RINGING_DEPTH
    return share.astype(np.float32), interpolated
