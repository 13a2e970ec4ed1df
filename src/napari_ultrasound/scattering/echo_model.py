"""The echo spectra of a medium, for any firing times and any subset of a flat array's elements.

The model has single scattering in two dimensions, as in the wavenumber algorithm of Hunter et al. (2008).
"""

import numpy as np
from scipy import fft

from ..beamforming.compiled import CELL
from ..data.piecewise import CORES, in_threads, split
from .medium import PAIR, STEEPEST, Medium
from .wave_pairs import Waves, as_complex, as_parts, in_reverse_twice, scatter, scatter_adjoint

#: Neighbouring frequencies are worked out together, while their part of the spectrum is in the cache.
#: A run of them has about this many bins in all, so that its waves stay in the cache too.
BINS_A_RUN = 1800
#: The waves fade out from this sine up to the steepest, since a sharp cut would ring along the array.
FADING_FROM = 0.8


class EchoModel:
    """A linear map from scatterers (z, x, PAIR) to echo spectra (frequency, transmit, receiver, PAIR).

    Parameters
    ----------
    wavenumbers
        2π f / c of each frequency, within the medium's band.
    firing
        (frequency, transmit, element): the spectrum that each element sends, with its delay and the pulse.
    receivers
        The numbers of the elements that receive.
    fill
        An element's width over the pitch.
    obliquity
        The power of cos θ in an element's directivity: 1 in a soft baffle, and 0 in a rigid one.
    """

    def __init__(
        self,
        medium: Medium,
        wavenumbers: np.ndarray,
        firing: np.ndarray,
        receivers: np.ndarray,
        fill: float,
        obliquity: float = 1.0,
    ) -> None:
        self.medium = medium
        senders = np.flatnonzero(firing.any(axis=(0, 1)))
        # Elements at a wider spacing tell fewer waves apart, which makes a sparse array quick to model.
        spacing = int(np.gcd.reduce([medium.period, *(np.r_[senders, receivers] - receivers[0])]))
        bins = medium.period // spacing
        # The elements then count from the first one at that spacing, so the medium is shifted to match.
        self._shift = int(receivers[0] % spacing)
        self._receivers = receivers // spacing
        sent = np.zeros((*firing.shape[:2], bins), np.complex64)
        sent[..., senders // spacing] = firing[..., senders]
        self._sent = in_reverse_twice(fft.ifft(sent, norm="forward"))
        self._received_shape = (*sent.shape[:2], PAIR, bins)
        self._waves = _plane_waves(medium, wavenumbers, bins, fill, obliquity)
        longest = min(BINS_A_RUN // bins, len(wavenumbers) // CORES)
        self._runs = [np.arange(run.start, run.stop) for run in split(len(wavenumbers), longest)]

    def echoes(self, scatterers: np.ndarray) -> np.ndarray:
        spectrum = self.medium.spectrum(scatterers, self._shift)
        parts = np.zeros((*self._received_shape[:-1], 2, self._received_shape[-1]), np.float32)
        in_threads(lambda run: scatter(spectrum, self._waves, self._sent, run, parts), self._runs)
        received = fft.ifft(as_complex(parts), norm="forward", overwrite_x=True, workers=CORES)
        return received.swapaxes(2, 3).take(self._receivers, axis=2)

    def adjoint(self, echoes: np.ndarray) -> np.ndarray:
        received = np.zeros(self._received_shape, np.complex64)
        received[..., self._receivers] = echoes.swapaxes(2, 3)
        parts = as_parts(fft.fft(received, overwrite_x=True, workers=CORES))
        spectrum = np.zeros(self.medium.spectrum_shape, np.complex64)

        def add(diagonals: np.ndarray) -> None:
            for run in self._runs:
                scatter_adjoint(parts, self._waves, self._sent, run, diagonals, spectrum)

        in_threads(add, np.array_split(np.arange(received.shape[-1]), CORES))
        return self.medium.spectrum_adjoint(spectrum, self._shift)


def _plane_waves(medium: Medium, wavenumbers: np.ndarray, bins: int, fill: float, obliquity: float) -> Waves:
    numbers = np.arange(-medium.waves, medium.waves + 1 + CELL)
    k = wavenumbers[:, None]
    sines = np.minimum(abs(numbers) * medium.kx_step / k, STEEPEST)
    cosines = np.sqrt(1 - sines**2)
    fading = np.sin(np.pi / 2 * np.minimum((STEEPEST - sines) / (STEEPEST - FADING_FROM), 1)) ** 2
    directivity = np.sinc(fill * numbers / medium.period) * cosines ** (obliquity - 1) * fading
    directivity[:, -CELL:] = 0
    # With this scale, a wave from one element falls off as 1 / √r.
    scale = medium.kx_step / np.sqrt(2 * np.pi * k)
    factors = directivity * scale * np.exp(-1j * (k * cosines * medium.middle_mm + np.pi / 4))
    places = np.maximum(k * cosines - medium.kz_range[0] / 2, 0) / medium.kz_step
    counts = np.minimum(STEEPEST * wavenumbers / medium.kx_step, medium.waves).astype(np.int64)
    kz, real, imag = (values.astype(np.float32) for values in (places, factors.real, factors.imag))
    return Waves(kz, real, imag, counts, (numbers % bins).astype(np.int32), medium.waves, medium.widest)
