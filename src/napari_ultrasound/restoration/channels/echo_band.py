"""The times and frequencies that the fit uses, with the pulse spectrum and the noise that the data shows."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ...data.geometry.grid import Grid
from ...scattering.medium import Medium, period_for
from .arrays import Arrays

#: Frequencies are left out where the echoes have less than this fraction of their greatest power.
FAINTEST = 0.01
#: In wavelengths: scatterers this far beside the image still cast grating lobes into it.
MARGIN = 14


@dataclass(frozen=True)
class EchoBand:
    """Signals are held as (time, transmit, channel, …), at the slowest rate that the band allows."""

    #: How many samples of the records are used, and how many one period of the model spans.
    samples: int
    period: int
    #: The band, among the frequencies of a shifted FFT over that period.
    bins: slice
    frequencies_mhz: np.ndarray
    #: The power of the echoes at each frequency, and that of the noise in one sample of a signal.
    echo_power: np.ndarray
    noise_power: float
    medium: Medium

    @property
    def recorded(self) -> np.ndarray:
        """Which times of a signal lie within the record."""
        return np.arange(len(self.frequencies_mhz)) < self.samples / self.period * len(self.frequencies_mhz)

    def signals(self, records: np.ndarray) -> np.ndarray:
        """From records (transmit, channel, sample)."""
        spectra = fft.fftshift(fft.fft(records[..., : self.samples], self.period), -1)[..., self.bins]
        return np.ascontiguousarray(to_time(spectra.transpose(2, 0, 1)))

    def records(self, signals: np.ndarray, length: int) -> np.ndarray:
        """From signals (time, transmit, channel) back to records of this length."""
        spectra = np.zeros((*signals.shape[1:], self.period), np.complex64)
        spectra[..., self.bins] = to_frequency(signals).transpose(1, 2, 0)
        records = fft.ifft(fft.ifftshift(spectra, -1), overwrite_x=True)[..., : self.samples]
        return np.pad(records, [(0, 0), (0, 0), (0, length - self.samples)])


def to_time(spectra: np.ndarray) -> np.ndarray:
    return fft.ifft(spectra, axis=0, norm="ortho")


def to_frequency(signals: np.ndarray) -> np.ndarray:
    return fft.fft(signals, axis=0, norm="ortho")


def echo_band(arrays: Arrays, records: np.ndarray, grid: Grid) -> EchoBand:
    """For records (transmit, channel, sample) that are to be imaged on the grid."""
    beamformer = arrays.beamformer
    speed, start_us, rate = beamformer.acquisition.speed_mm_us, beamformer.acquisition.start_us, beamformer.baseband_mhz
    z, _, x = beamformer.probe.positions_mm.T
    wavelength, width = beamformer.wavelength_mm, np.ptp(x)
    bottom = grid.axis("z")[-1] - z[0]
    beside = max(x[0] - grid.axis("x")[0], grid.axis("x")[-1] - x[-1], 0)
    aperture = min(bottom / (2 * beamformer.f_number or 1e-9), width)
    firing_us = arrays.full.delays_us[arrays.full.weights != 0]
    last_us = (np.hypot(bottom, beside) + np.hypot(bottom, beside + aperture)) / speed + firing_us.max()
    samples = int(np.clip((last_us - start_us) * rate, min(64, records.shape[-1]), records.shape[-1]))
    deepest = max((start_us + samples / rate - firing_us.min()) * speed / 2, 8 * wavelength)
    # The model repeats in time, so its period must outlast the latest echo of the deepest scatterer.
    latest_us = (deepest + np.hypot(deepest, 0.8 * width)) / speed + firing_us.max()
    period = fft.next_fast_len(max(int((latest_us - start_us) * rate), samples))

    frequencies = beamformer.carrier_mhz + fft.fftshift(fft.fftfreq(period, 1 / rate))
    power = fft.fftshift((abs(fft.fft(records[..., :samples], period)) ** 2).mean(axis=(0, 1)))
    noise = _noise_power(records[..., :samples], rate / beamformer.frequency_mhz)
    power = ndimage.gaussian_filter1d(power, 0.02 * beamformer.frequency_mhz * period / rate)
    echoes = np.maximum(power - noise * samples, 0.01 * power) * (abs(frequencies / beamformer.frequency_mhz - 1) < 0.7)
    strong = np.flatnonzero(echoes >= min(max(FAINTEST * echoes.max(), 0.15 * noise * samples), 0.25 * echoes.max()))
    count = fft.prev_fast_len(strong[-1] + 1 - strong[0])
    first = (strong[0] + strong[-1] + 1 - count) // 2
    bins = slice(first, first + count)

    room = min(beside, deepest) + MARGIN * wavelength
    top = np.clip((start_us - firing_us.max()) * speed / 2 - 3 * wavelength, 2 * wavelength, deepest / 2)
    pitch = width / (len(x) - 1)
    wavenumbers = 2 * np.pi * frequencies[bins] / speed
    medium = Medium(
        first_x_mm=x[0],
        pitch_mm=pitch,
        period=period_for(len(x), pitch, width + 2 * room, min(deepest, 128 * wavelength)),
        band=(wavenumbers[0], wavenumbers[-1]),
        depths_mm=(top, deepest),
        sides_mm=(x[0] - room, x[-1] + room),
    )
    return EchoBand(samples, period, bins, frequencies[bins], echoes[bins], noise * period, medium)


def _noise_power(records: np.ndarray, samples_per_period: float) -> float:
    """In one sample: the power at the quietest times and frequencies that the receiver passes."""
    length = min(round(32 * samples_per_period), records.shape[-1])
    window = np.hanning(length).astype(np.float32)
    pieces = records[..., : records.shape[-1] // length * length].reshape(*records.shape[:2], -1, length)
    power = (abs(fft.fft(pieces * window)) ** 2).mean(axis=(0, 1)) / (window**2).sum()
    passed = abs(fft.fftfreq(length)) < min(0.5 / samples_per_period, 0.2)
    # A simulation can be free of noise, which no fit in single precision is.
    return float(max(np.quantile(power[:, passed], 0.03), 1e-6 * power.max()))
