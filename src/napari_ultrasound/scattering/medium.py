"""A grid of complex scatterers under a flat array, and its spatial spectrum."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from ..data.piecewise import CORES

#: Two media are modelled side by side, because one vector instruction handles both.
PAIR = 2
#: The axial spectrum is sampled this much more finely than the grid needs, so that linear interpolation is enough.
OVERSAMPLING = 3
#: The sine of the steepest angle at which waves are followed. Elements hardly send or receive beyond it.
STEEPEST = 0.92
#: The widest lateral wavenumber of an echo, over that of a single wave. Only the faintest echoes lie between 1.5 and 2.
WIDEST_ECHO = 1.5


def period_for(elements: int, pitch_mm: float, width_mm: float, depth_mm: float) -> int:
    """In pitches: enough room beside a medium that its next copy is seen only at steep angles."""
    period = (elements + width_mm / pitch_mm) / 2 + min(max(elements, 1.3 * depth_mm / pitch_mm), 400)
    return 32 * math.ceil(period / 32)


@dataclass(frozen=True)
class Medium:
    """Scatterers (z, x, PAIR) on a grid that is just fine enough for a band of frequencies.

    The model repeats sideways after `period` pitches, so the period must leave room beside the array.
    """

    #: Of the first element.
    first_x_mm: float
    pitch_mm: float
    period: int
    #: The lowest and the highest wavenumber 2π f / c of the band, in radians per mm.
    band: tuple[float, float]
    #: What the grid must cover. Depths count from the array.
    depths_mm: tuple[float, float]
    sides_mm: tuple[float, float]
    #: The largest lateral wavenumber that is followed, over 2π / pitch. An element's first null is at 1 / fill.
    reach: float = 1.15

    @property
    def kx_step(self) -> float:
        return 2 * np.pi / (self.period * self.pitch_mm)

    @property
    def waves(self) -> int:
        """How many plane waves are followed to each side."""
        return int(min(self.reach * self.period, STEEPEST * self.band[1] / self.kx_step))

    @property
    def widest(self) -> int:
        """The largest lateral wavenumber of the spectrum, in steps."""
        return int(WIDEST_ECHO * self.waves)

    @property
    def kz_range(self) -> tuple[float, float]:
        return 2 * self.band[0] * math.sqrt(1 - STEEPEST**2), 2 * self.band[1]

    @property
    def step_mm(self) -> tuple[float, float]:
        low, high = self.kz_range
        return 2 * np.pi / (1.01 * (high - low)), self.period * self.pitch_mm / self._columns

    @cached_property
    def z_mm(self) -> np.ndarray:
        return self.depths_mm[0] + self.step_mm[0] * np.arange(math.ceil(np.ptp(self.depths_mm) / self.step_mm[0]) + 1)

    @cached_property
    def x_mm(self) -> np.ndarray:
        return self.first_x_mm + self.step_mm[1] * self._column_numbers

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.z_mm), len(self.x_mm)

    @property
    def middle_mm(self) -> float:
        """The depth from which the spectrum's phases count, which keeps it smooth."""
        return float(self.z_mm[len(self.z_mm) // 2])

    @property
    def kz_step(self) -> float:
        return 2 * np.pi / (self.spectrum_shape[1] * self.step_mm[0])

    @cached_property
    def spectrum_shape(self) -> tuple[int, int, int]:
        return self._columns, fft.next_fast_len(max(OVERSAMPLING * len(self.z_mm), 256)), PAIR

    def spectrum(self, scatterers: np.ndarray, element: int) -> np.ndarray:
        """(kx, kz, PAIR), with kx in the order of an FFT and kz from the start of `kz_range`. x is 0 at `element`."""
        wide = np.zeros((self._columns, len(self.z_mm), PAIR), np.complex64)
        wide[self._column_numbers] = (scatterers * self._emphasis).transpose(1, 0, 2)
        wide = fft.fft(wide, axis=0, overwrite_x=True, workers=CORES)
        wide *= self._phases(element)
        above = len(self.z_mm) // 2
        padded = np.zeros(self.spectrum_shape, np.complex64)
        padded[:, -above:] = wide[:, :above]
        padded[:, : len(self.z_mm) - above] = wide[:, above:]
        return fft.fft(padded, axis=1, overwrite_x=True, workers=CORES)

    def spectrum_adjoint(self, spectrum: np.ndarray, element: int) -> np.ndarray:
        padded = fft.ifft(spectrum, axis=1, norm="forward", overwrite_x=True, workers=CORES)
        above = len(self.z_mm) // 2
        wide = np.concatenate([padded[:, -above:], padded[:, : len(self.z_mm) - above]], axis=1)
        wide *= self._phases(element).conj()
        wide = fft.ifft(wide, axis=0, norm="forward", overwrite_x=True, workers=CORES)
        return wide[self._column_numbers].transpose(1, 0, 2) * self._emphasis

    def gridded(self, points_mm: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """The scatterers (z, x) that echo as these points (n, 2) at (z, x) do."""
        from scipy.signal import resample

        finer = 4
        shape = finer * np.array([fft.next_fast_len(size + 8) for size in self.shape])
        places = (points_mm - [self.z_mm[0], self.x_mm[0]]) / self.step_mm * finer
        centre = self.kz_range[0] + np.pi / self.step_mm[0]
        values = strengths * np.exp(-1j * centre * (points_mm[:, 0] - self.middle_mm))
        corners, fractions = np.divmod(places, 1)
        fine = np.zeros(shape, np.complex64)
        for corner in np.ndindex(2, 2):
            weights = np.where(corner, fractions, 1 - fractions).prod(axis=1)
            np.add.at(fine, tuple(((corners + corner).astype(int) % shape).T), (values * weights).astype(np.complex64))
        coarse = resample(resample(fine, shape[0] // finer, axis=0), shape[1] // finer, axis=1) * finer**2
        # The spectrum starts at the lowest wavenumber, not at the middle one.
        signs = (-1.0) ** (np.arange(self.shape[0]) - self.shape[0] // 2)
        return (coarse[: self.shape[0], : self.shape[1]] * signs[:, None]).astype(np.complex64)

    def _phases(self, element: int) -> np.ndarray:
        steps = fft.fftfreq(self._columns, 1 / self._columns)
        return np.exp(2j * np.pi * steps * element / self.period).astype(np.complex64)[:, None, None]

    @cached_property
    def _columns(self) -> int:
        """Of one whole period."""
        return fft.next_fast_len(2 * self.widest)

    @cached_property
    def _column_numbers(self) -> np.ndarray:
        left, right = (np.array(self.sides_mm) - self.first_x_mm) / self.step_mm[1]
        return np.arange(math.floor(left), math.ceil(right) + 1)

    @cached_property
    def _emphasis(self) -> np.ndarray:
        """Interpolating the spectrum fades the top and the bottom of the grid. This makes up for it."""
        offsets = (np.arange(len(self.z_mm)) - len(self.z_mm) // 2) / self.spectrum_shape[1]
        return (np.sinc(offsets) ** -2).astype(np.float32)[:, None, None]
