"""One frame of sparse channel data, from the first guess through the fit to the full array's image."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from ...beamforming.beamformer import Beamformer
from ...beamforming.region import Region, cells_of
from ...beamforming.settings import Compounding
from ...data.geometry.grid import Grid
from ...data.stack import make_stack
from ...data.stage import Progress
from .arrays import Arrays
from .echo_band import EchoBand, echo_band
from .fit import DATA, TWIN, Fit
from .layer_echoes import layer_echoes
from .unseen import has_dead_block, unseen_share

#: The most rounds with some channels left out, and the steps of each.
MOST_ROUNDS, STEPS = 8, 3
#: The steps of the rounds that follow, with all channels.
LAST_STEPS = (4, 6)
#: The steps of a short fit that only compares two models.
TRIAL_STEPS = 3
#: One in so many channels is left out.
LEFT_OUT = 12
#: The fit stops when a round predicts less than this further fraction of the left-out channels' power.
LEAST_GAIN = 0.005
#: A fit that predicts less than this fraction of the left-out channels is not used.
LEAST_PREDICTED = 0.03
#: In wavelengths (z, x): the Gaussian σ of local means in the image.
SPECKLE = np.array([0.8, 1.3])
#: A correction with this fraction of the image's local power is as likely to stem from the model's own errors.
DOUBTFUL_CORRECTION = 0.03


class Estimate(NamedTuple):
    """The full array's image."""

    amplitudes: np.ndarray
    #: The fraction of each pixel's power that the channels leave unknown.
    unknown: np.ndarray
    #: The fraction of the left-out channels' power that the fit predicted.
    predicted: float
    #: From 0 to 1: where the live elements would have had no echo, whatever lay there.
    unseen: np.ndarray | float = 0


class Frame:
    """The records (transmit, live channel, sample) of one frame, and the region to image."""

    def __init__(self, arrays: Arrays, records: np.ndarray, settings: Compounding, region: Region) -> None:
        self.arrays, self.settings, self.region = arrays, settings, region
        self._unit = float(abs(records).max()) or 1.0
        self._records = records / np.float32(self._unit)

    def band(self) -> EchoBand:
        return echo_band(self.arrays, self._records, self.region.grid)

    def unrestored(self, predicted: float = 0) -> Estimate:
        """The measured channels alone, at the brightness of the full array."""
        (image,) = self._images(self.region, self._measured(self._records))
        return Estimate(self._unit * abs(image), np.ones(image.shape, np.float32), predicted)

    def restored(self, progress: Progress, preview: Callable[[Estimate], None] | None = None) -> Estimate:
        if not self._records.any():
            return self.unrestored()
        fit, left_out = self._new_fit(), self._left_out()
        rounds, missed = MOST_ROUNDS + len(LAST_STEPS) + 1, [1.0]
        for done in range(MOST_ROUNDS):
            progress(done / rounds)
            fit.improve(STEPS, ~left_out)
            missed.append(fit.unexplained(left_out))
            if preview and done == 2:
                preview(self._estimate(fit, 1 - missed[-1]))
            fit.learn(~left_out)
            if done > 1 and missed[-1] > missed[-2] - LEAST_GAIN:
                break
        predicted = 1 - missed[-1]
        if not predicted > LEAST_PREDICTED:
            return self.unrestored(max(np.nan_to_num(predicted), 0))
        everything = np.ones_like(left_out)
        for done, steps in enumerate(LAST_STEPS):
            progress((MOST_ROUNDS + done) / rounds)
            if done:
                fit.learn(everything)
            fit.improve(steps, everything)
        progress((rounds - 1) / rounds)
        return self._estimate(fit, predicted)._replace(unseen=self._unseen(fit) if has_dead_block(self.arrays) else 0)

    def trial(self) -> float:
        """The fraction of the left-out channels' power that a short fit misses."""
        if not self._records.any():
            return 1
        fit, left_out = self._new_fit(), self._left_out()
        fit.improve(TRIAL_STEPS, ~left_out)
        return fit.unexplained(left_out)

    def _new_fit(self) -> Fit:
        band = self.band()
        return Fit(self.arrays, band, self._records, self._first_variances(band))

    def _left_out(self) -> np.ndarray:
        channels = len(self.arrays.live)
        count = max(channels // LEFT_OUT, 2 if channels >= 12 else 1)
        return np.isin(np.arange(channels), ((np.arange(count) + 0.5) * channels / count).astype(int))

    def _unseen(self, fit: Fit) -> np.ndarray:
        sparse, full = (fit.band.records(signals, self._records.shape[-1]) for signals in fit.even_signals())
        sparse, full = self._images(self.region, self._measured(sparse), full)
        return unseen_share(sparse, full, self.arrays.beamformer.wavelength_mm / np.array(self.region.grid.step))

    def _first_variances(self, band: EchoBand) -> np.ndarray:
        """The sparse image's local power, with less contrast, so that no scatterer is ruled out from the start."""
        medium, beamformer = band.medium, self.arrays.beamformer
        z, _, x = beamformer.probe.positions_mm.T
        origin = (medium.z_mm[0] + z[0], medium.x_mm[0])
        grid = Grid(shape=medium.shape, origin=origin, step=medium.step_mm, unit="mm")
        (image,) = self._images(Region(grid, None), self._measured(self._records))
        # Beside the array the image fades, though the tissue goes on.
        seen = (min(x[0], self.region.grid.origin[1]), max(x[-1], self.region.grid.axis("x")[-1]))
        image = image[:, np.arange(image.shape[1]).clip(*np.searchsorted(medium.x_mm, seen))]
        power = ndimage.gaussian_filter(abs(image) ** 2, SPECKLE * beamformer.wavelength_mm / medium.step_mm)
        return np.maximum(power / (power.max() or 1), 1e-5) ** 0.8

    def _estimate(self, fit: Fit, predicted: float) -> Estimate:
        """Each pixel's expected level in dB: what the fit knows, with random speckle of the power that it does not."""
        arrays, length = self.arrays, self._records.shape[-1]
        signals = fit.full_signals()
        full, error = (fit.band.records(signals[..., which], length) for which in (DATA, TWIN))
        # What the fit leaves unexplained was still measured, so it stays in the image.
        residuals = self._records - fit.band.records(fit.fitted_signals(), length)
        if arrays.fires_sparsely:
            full[:, arrays.live] += residuals * arrays.measured[:, arrays.live, None]
        else:
            full += self._measured(residuals)
        share, layers = layer_echoes(arrays, self._records)
        full += share * (layers - full)
        image, error, sparse = self._images(self.region, full, error * (1 - share), self._measured(self._records))

        def local(values: np.ndarray, wider: float = 1) -> np.ndarray:
            sigma = wider * SPECKLE * arrays.beamformer.wavelength_mm / self.region.grid.step
            return ndimage.gaussian_filter(values, sigma, mode="nearest")

        tiny = np.float32(1e-12) * abs(image).max() ** 2 + np.float32(1e-30)
        # A mean of logarithms does not smear a bright surface's error over the tissue beside it.
        unknown = np.exp(local(np.log(abs(error) ** 2 + tiny)) + np.float32(np.euler_gamma))
        if not arrays.fires_sparsely:
            correction = local(abs(image - sparse) ** 2, 2) + tiny
            trust = correction / (correction + DOUBTFUL_CORRECTION * local(abs(image) ** 2, 2))
            image = sparse + trust * (image - sparse)
            unknown *= trust
        known = abs(image) ** 2 + tiny
        expected = np.exp(np.log(known) + special.exp1(known / unknown))
        inside = True if self.region.inside is None else self.region.inside
        return Estimate(self._unit * np.sqrt(expected) * inside, unknown / (unknown + local(known)), predicted)

    def _measured(self, records: np.ndarray) -> np.ndarray:
        """The live channels' records on all elements. Each also stands in for the dead ones nearest to it."""
        arrays = self.arrays
        placed = np.zeros((len(records), arrays.wanted.shape[1], records.shape[-1]), np.complex64)
        placed[:, arrays.live] = records
        for wave, measured, wanted in zip(placed, arrays.measured, arrays.wanted):
            if measured.any():
                gaps = np.diff(np.flatnonzero(measured))
                usual = wanted.sum() / measured.sum()
                sides = np.r_[gaps[:1], gaps, gaps[-1:]] if len(gaps) else np.ones(2)
                wave[measured] *= np.minimum((sides[:-1] + sides[1:]) / 2, 2 * usual).astype(np.float32)[:, None]
        return placed

    def _images(self, region: Region, *records: np.ndarray) -> np.ndarray:
        """The full array's image of each set of records (transmit, element, sample)."""
        beamformer = self.arrays.beamformer
        acquisition = self.arrays.full_acquisition.changed(
            sampling_mhz=beamformer.baseband_mhz, demodulation_mhz=beamformer.carrier_mhz
        )
        stack = make_stack(np.stack(records, axis=1), ["angle", "time", "element", "sample"], acquisition=acquisition)
        images = Beamformer(stack, self.settings).images(cells_of(region), math.prod(region.grid.shape))
        return images.reshape(len(records), *region.grid.shape)
