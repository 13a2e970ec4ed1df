"""Scatterers that explain the measured channels, by sparse Bayesian learning (MacKay 1992).

Each scatterer has a prior variance. A round takes a few conjugate-gradient steps towards the most probable scatterers,
and then corrects the variances. A twin runs beside the data: random scatterers with these variances, whose simulated
echoes are fitted in just the same way. Where the data's fit is brighter than the twin's, the variance was too low.
The twin's truth is known, so it also shows what the channels leave unknown.
"""

import numpy as np
from scipy import ndimage

from ...scattering.echo_model import EchoModel
from ...scattering.medium import PAIR
from .arrays import Arrays, Firing
from .echo_band import EchoBand, to_frequency, to_time

#: The last axis of scatterers and signals.
DATA, TWIN = 0, 1
#: An element's width over the pitch. Files seldom give it, and the fit hardly depends on it.
FILL = 0.85
#: The fraction of the echoes' local power that the model is not expected to explain.
MISMATCH = 0.03
#: How far the preconditioner evens out bright and faint scatterers. At 1 it would be Jacobi's.
EVENING = 0.06
#: In wavelengths (z, x): the Gaussian σ over which the fit's brightness is averaged. The twin's is twice that.
NEIGHBOURHOOD = np.array([0.8, 1.3])
#: The weight of the total variation of the log variances, which keeps tissue even and its edges sharp.
FLATTENING = 1.0
#: The most that a round changes a variance by, and the least variance as a fraction of the greatest.
LARGEST_CHANGE, FLOOR = 10, 10**-5.5


class Fit:
    """The fit to the records (transmit, live channel, sample) of one frame, from a first guess of the variances."""

    def __init__(self, arrays: Arrays, band: EchoBand, records: np.ndarray, variances: np.ndarray) -> None:
        self.arrays, self.band = arrays, band
        self.variances = variances.astype(np.float32)[..., None]
        self.scatterers = np.zeros((*band.medium.shape, PAIR), np.complex64)
        self._random = np.random.default_rng(0)
        self._model = self._model_of(arrays.sparse, arrays.live)
        self._measured = band.recorded[:, None, None, None] & arrays.measured[:, arrays.live, None]
        self._signals = band.signals(records)[..., None]
        self._gains = np.ones((len(arrays.live), 1), np.float32)
        self._twin = self._white(band.medium.shape)[..., None]
        self._pulse = self._measure_pulse()

        heard = np.maximum(arrays.measured[:, arrays.live].sum(axis=0), 1)[:, None]
        power = (abs(self._signals) ** 2).sum(axis=1, keepdims=True) / heard
        power = ndimage.gaussian_filter(power, (4, 0, max(len(arrays.live) / 24, 1), 0), mode="nearest")
        self._spread = np.sqrt(band.noise_power + MISMATCH * power).astype(np.float32)
        # The mismatch has the spectrum of the echoes, and the noise is white.
        typical = MISMATCH * (power**2).sum() / power.sum()
        colour = band.noise_power + typical * (band.echo_power / band.echo_power.mean() + 0.1)
        self._whitening = ((band.noise_power + typical) / colour).astype(np.float32)[:, None, None, None]
        self._twin_noise = self._spread * self._white(self._signals.shape)
        #: What the scatterers leave unexplained: (time, transmit, live channel, PAIR).
        self.residuals = np.zeros((*self._signals.shape[:3], PAIR), np.complex64)

        probe = self._measured / self._spread * to_time(np.sqrt(self._whitening) * self._white(self.residuals.shape))
        sensitivity = (abs(self._adjoint(probe)) ** 2).mean(axis=-1)
        self._sensitivity = self._averaged(sensitivity, 4 * NEIGHBOURHOOD)[..., None]

    def improve(self, steps: int, used: np.ndarray) -> None:
        """Take conjugate-gradient steps, on the live channels that `used` marks."""
        weights = (self._measured & used[:, None]) / self._spread

        def weighted(signals: np.ndarray) -> np.ndarray:
            return weights * to_time(self._whitening * to_frequency(weights * signals))

        self.residuals = np.concatenate([self._signals, self._twin_noise], axis=-1) + self._echoes(self._differences())
        preconditioner = self.variances / (1 + EVENING * self._sensitivity * self.variances)
        direction, last_size = np.zeros_like(self.scatterers), np.ones(PAIR, np.float32)
        for _ in range(steps):
            descent = self._adjoint(weighted(self.residuals)) - self.scatterers / self.variances
            size = _inner(descent, preconditioner * descent)
            direction = preconditioner * descent + size / last_size * direction
            echoes, last_size = self._echoes(direction), size
            length = size / (_inner(echoes, weighted(echoes)) + _inner(direction, direction / self.variances))
            self.scatterers += length * direction
            self.residuals -= length * echoes

    def learn(self, used: np.ndarray) -> None:
        """Correct the variances, and the receive gains of the channels that `used` marks."""
        from skimage.restoration import denoise_tv_chambolle

        brightness = abs(self.scatterers) ** 2 / self.variances + 1e-9
        ratio = self._averaged(brightness[..., DATA], NEIGHBOURHOOD) / self._averaged(
            brightness[..., TWIN], 2 * NEIGHBOURHOOD
        )
        variances = self.variances[..., 0] * ratio.clip(1 / LARGEST_CHANGE, LARGEST_CHANGE)
        logarithms = np.log(np.maximum(variances, FLOOR * variances.max()))
        variances = np.exp(denoise_tv_chambolle(logarithms, FLATTENING, eps=0, max_num_iter=20))[..., None]
        self.scatterers *= np.sqrt(variances / self.variances)
        self.variances = variances

        weights, fitted = self._measured / self._spread**2, self._signals - self.residuals[..., :1]
        agreement = (weights * (self._signals * fitted.conj()).real).sum(axis=(0, 1))
        gains = (agreement / (weights * abs(fitted) ** 2 + 1e-12).sum(axis=(0, 1)))[used]
        self._gains[used] = (self._gains[used] * gains / np.median(gains)).clip(0.3, 3)

    def unexplained(self, channels: np.ndarray) -> float:
        """The fraction of these channels' power that the fit misses. Loud times count less than their power."""
        weights = (self._measured / self._spread)[:, :, channels]
        missed, whole = (abs(signals[:, :, channels, :1]) ** 2 * weights for signals in (self.residuals, self._signals))
        return float(missed.sum(dtype=float) / whole.sum(dtype=float))

    def fitted_signals(self) -> np.ndarray:
        """(time, transmit, live channel)"""
        return (self._signals - self.residuals)[..., DATA]

    def full_signals(self) -> np.ndarray:
        """(time, transmit, element, PAIR): what the full array would record, and the error of that for the twin."""
        live = self.arrays.live
        model = self._model_of(self.arrays.full, np.arange(self.arrays.beamformer.probe.count))
        signals = to_time(self._pulse * model.echoes(self._differences() * np.array([-1, 1], np.float32)))
        noise = np.sqrt(self.band.noise_power) * self._white(signals.shape[:3])
        noise[:, :, live] = (self._twin_noise - self.residuals)[..., TWIN]
        signals[..., TWIN] += noise
        return signals

    def even_signals(self) -> tuple[np.ndarray, np.ndarray]:
        """What the live channels and the full array would record of one even medium."""
        scatterers = self._white(self.scatterers.shape)
        full = self._model_of(self.arrays.full, np.arange(self.arrays.beamformer.probe.count))
        return self._echoes(scatterers)[..., DATA], to_time(self._pulse * full.echoes(scatterers))[..., DATA]

    def _differences(self) -> np.ndarray:
        """The scatterers whose echoes turn the measured signals, and the twin's noise, into the residuals."""
        return self._twin * np.sqrt(self.variances) * np.array([0, 1], np.float32) - self.scatterers

    def _measure_pulse(self) -> np.ndarray:
        """The magnitude that gives random scatterers the data's spectrum. The scatterers take up the pulse's phase."""
        echoes = self._model.echoes(self._white(self.scatterers.shape) * np.sqrt(self.variances))
        power = (abs(to_frequency(to_time(echoes) * self._measured)) ** 2).mean(axis=(1, 2, 3))
        power = ndimage.gaussian_filter1d(power, len(power) / 25)
        return np.sqrt(self.band.echo_power / power).astype(np.float32)[:, None, None, None]

    def _model_of(self, firing: Firing, receivers: np.ndarray) -> EchoModel:
        beamformer, frequencies = self.arrays.beamformer, self.band.frequencies_mhz
        start = np.exp(2j * np.pi * (frequencies - beamformer.carrier_mhz) * beamformer.acquisition.start_us)
        wavenumbers = 2 * np.pi * frequencies / beamformer.acquisition.speed_mm_us
        sent = firing.spectra(frequencies) * start.astype(np.complex64)[:, None, None]
        return EchoModel(self.band.medium, wavenumbers, sent, receivers, FILL)

    def _echoes(self, scatterers: np.ndarray) -> np.ndarray:
        return self._gains * to_time(self._pulse * self._model.echoes(scatterers))

    def _adjoint(self, signals: np.ndarray) -> np.ndarray:
        return self._model.adjoint(self._pulse * to_frequency(self._gains * signals))

    def _averaged(self, values: np.ndarray, wavelengths: np.ndarray) -> np.ndarray:
        sigma = wavelengths * self.arrays.beamformer.wavelength_mm / self.band.medium.step_mm
        return ndimage.gaussian_filter(values, sigma, mode="nearest", truncate=3)

    def _white(self, shape: tuple[int, ...]) -> np.ndarray:
        pairs = self._random.standard_normal((*shape, 2), np.float32) * np.float32(0.5**0.5)
        return pairs.view(np.complex64)[..., 0]


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The real inner product, for the data and for the twin."""
    products = [np.vdot(first[..., which], second[..., which]).real for which in (DATA, TWIN)]
    return np.maximum(products, 1e-30, dtype=np.float32)
