"""Channel data from point scatterers, one frequency at a time.

The model is two-dimensional, with single scattering: a strip element sends and receives
cosⁿ θ · sinc(k·w·sin θ / 2) · exp(−i·k·r) / √r, where θ counts from its normal and n depends on its baffle.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import xarray as xr
from scipy.fft import next_fast_len

from ..data.geometry.acquisition import Acquisition
from ..data.geometry.transmit import Transmit
from ..data.metadata import with_metadata
from ..data.stack import make_stack
from .transducer import Transducer

SPEED_MM_US = Acquisition().speed_mm_us
#: Frequencies at which the echo is weaker than this are left out.
NEGLIGIBLE = 0.004
#: Directivity changes slowly with frequency, so this many frequencies share it.
SHARED_DIRECTIVITY = 12


@dataclass(frozen=True)
class Scan:
    """Plane waves from a linear array, or diverging ones from a curved array, as RF at four samples a period.

    A diverging wave comes from a source one radius behind the array's middle, and leaves there at its angle.
    The top and bottom are distances from the array.
    """

    transducer: Transducer
    angles_deg: tuple[float, ...]
    top_mm: float
    bottom_mm: float
    attenuation_db_cm_mhz: float = 0.0

    @property
    def sampling_mhz(self) -> float:
        return 4 * self.transducer.frequency_mhz

    @property
    def start_us(self) -> float:
        return max(2 * self.top_mm / SPEED_MM_US - 4 / self.transducer.frequency_mhz, 0)

    @cached_property
    def delays_us(self) -> np.ndarray:
        """(element, angle); the first element to fire does so at time zero."""
        array, angles = self.transducer, np.radians(self.angles_deg)
        if array.radius_mm is None:
            paths = np.outer(array.x_mm, np.sin(angles))
        else:
            source_z = array.centre_mm[0] + array.radius_mm * (1 - np.cos(angles))
            paths = np.hypot(array.z_mm[:, None] - source_z, array.x_mm[:, None] + array.radius_mm * np.sin(angles))
        return (paths - paths.min(axis=0)) / SPEED_MM_US

    @cached_property
    def samples(self) -> int:
        """Enough for the bottom's echo to reach the farthest element, so that nothing wraps round."""
        array = self.transducer
        # Under a curved array, the bottom is wider than the array.
        widening = 1 + self.bottom_mm / (array.radius_mm or np.inf)
        path_mm = self.bottom_mm + np.hypot(self.bottom_mm, np.ptp(array.x_mm) * np.sqrt(widening))
        end_us = path_mm / SPEED_MM_US + self.delays_us.max() + 4 / self.transducer.frequency_mhz
        return next_fast_len(int((end_us - self.start_us) * self.sampling_mhz), real=True)

    @cached_property
    def band(self) -> slice:
        response = abs(self.transducer.response(np.fft.rfftfreq(self.samples, 1 / self.sampling_mhz)))
        strong = np.flatnonzero(response[:-1] > NEGLIGIBLE)
        return slice(max(strong[0], 1), strong[-1] + 1)

    @property
    def frequencies_mhz(self) -> np.ndarray:
        return np.fft.rfftfreq(self.samples, 1 / self.sampling_mhz)[self.band]

    def covers(self, points_mm: np.ndarray) -> np.ndarray:
        """Which of the (..., 2) points at (z, x) lie in front of the array, between the top and the bottom."""
        depth, across = np.moveaxis(points_mm, -1, 0)
        array = self.transducer
        if array.radius_mm is None:
            return (depth > self.top_mm) & (depth < self.bottom_mm) & (abs(across) < array.x_mm[-1])
        depth = depth - array.centre_mm[0]
        distance = np.hypot(depth, across) - array.radius_mm
        in_front = abs(np.arctan2(across, depth)) < array.facing[-1]
        return (distance > self.top_mm) & (distance < self.bottom_mm) & in_front

    def channel_data(self, rf: np.ndarray, slow: Sequence[str], frame_rate_hz: float | None = None) -> xr.DataArray:
        """RF (*slow, element, sample) as a stack."""
        acquisition = Acquisition(
            frequency_mhz=self.transducer.frequency_mhz,
            sampling_mhz=self.sampling_mhz,
            pitch_mm=self.transducer.pitch_mm,
            start_us=self.start_us,
        )
        if self.transducer.radius_mm is None:
            acquisition = acquisition.changed(angles_deg=self.angles_deg)
        else:
            transmits = list(map(Transmit.of, self.delays_us.T))
            acquisition = acquisition.changed(probe=self.transducer.probe, transmits=transmits)
        stack = make_stack(rf, [*slow, "element", "sample"], frame_rate_hz=frame_rate_hz, acquisition=acquisition)
        return with_metadata(stack, simulated=True)


def spectra(
    scan: Scan,
    points_mm: np.ndarray,
    strengths: np.ndarray,
    firing: np.ndarray | None = None,
    device: str = "cpu",
) -> torch.Tensor:
    """Echo spectra (pulse, angle, frame, element, frequency).

    Parameters
    ----------
    points_mm
        (frame, scatterer, 2) positions as (z, x).
    strengths
        (frame, scatterer, pulse), real or complex.
    firing
        (element, pulse) weights on transmit. By default all elements fire.
    """
    array, frequencies = scan.transducer, scan.frequencies_mhz
    ahead, across = _seen_from_elements(array, torch.as_tensor(points_mm, dtype=torch.float64, device=device))
    distance = torch.hypot(ahead, across).clamp(min=1e-3)
    nepers = scan.attenuation_db_cm_mhz / 86.86
    per_mhz = torch.complex(-nepers * distance, -2 * np.pi / SPEED_MM_US * distance)
    advance = torch.exp(per_mhz * (frequencies[1] - frequencies[0])).to(torch.complex64)
    # An element neither sends nor receives behind itself.
    spread = (ahead.clamp(min=0) / distance) ** array.obliquity * (ahead >= 0) / distance**0.5
    wave = (torch.exp(per_mhz * frequencies[0]) * spread).to(torch.complex64)
    slant = (across / distance * array.fill * array.pitch_mm / SPEED_MM_US).float()
    sent = np.exp(-2j * np.pi * frequencies[:, None, None] * scan.delays_us)[:, :, None]
    sent = sent * (1 if firing is None else firing[:, :, None])
    transmit = torch.as_tensor(sent, dtype=torch.complex64, device=device)
    scattered = torch.as_tensor(strengths, device=device).to(torch.complex64)[..., None]
    received, leap = [], _power(advance, SHARED_DIRECTIVITY)
    for first in range(0, len(frequencies), SHARED_DIRECTIVITY):
        shared = frequencies[first : first + SHARED_DIRECTIVITY]
        field = wave * torch.sinc(slant * shared.mean())
        for weights in transmit[first : first + SHARED_DIRECTIVITY]:
            incident = (field @ weights.flatten(1)).unflatten(-1, weights.shape[1:])
            echoes = incident * scattered
            received.append((field.mT @ echoes.flatten(2)).unflatten(-1, echoes.shape[2:]))
            field *= advance
        wave *= leap
    response = array.response(frequencies) * np.exp(2j * np.pi * frequencies * scan.start_us)
    result = torch.stack(received, -1).permute(2, 3, 0, 1, 4)
    return result * torch.as_tensor(response, dtype=torch.complex64, device=device)


def _seen_from_elements(array: Transducer, points_mm: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """(..., element): how far each point lies along each element's normal, and across it."""
    z, x = points_mm[..., None].unbind(-2)
    x = x - points_mm.new_tensor(array.x_mm)
    if array.radius_mm is None:
        return z, x
    z, facing = z - points_mm.new_tensor(array.z_mm), points_mm.new_tensor(array.facing)
    return z * facing.cos() + x * facing.sin(), x * facing.cos() - z * facing.sin()


def _power(base: torch.Tensor, exponent: int) -> torch.Tensor:
    """By squaring: torch's complex power goes through a logarithm, which is far slower."""
    if exponent == 1:
        return base
    half = _power(base * base, exponent // 2)
    return half * base if exponent % 2 else half


def to_rf(scan: Scan, spectrum: torch.Tensor) -> np.ndarray:
    """(..., frequency) spectra as (..., sample) RF."""
    return torch.fft.irfft(torch.nn.functional.pad(spectrum, (scan.band.start, 0)), scan.samples).cpu().numpy()


def still_scene(scan: Scan, points_mm: np.ndarray, strengths: np.ndarray) -> xr.DataArray:
    """One frame of channel data from scatterers (n, 2) at (z, x)."""
    rf = to_rf(scan, spectra(scan, points_mm[None], strengths[None, :, None]))
    return scan.channel_data(rf[0, :, 0], ["angle"])
