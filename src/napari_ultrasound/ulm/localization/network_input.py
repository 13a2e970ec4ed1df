"""Decluttered frames as SRUSnet takes them, in training and in use alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.piecewise import load
from ..motion.speckle import carrier
from .noise_and_psf import NoiseAndPsf, measure_noise_and_psf

#: The network has learnt bubbles up to this wide, in pixels. Wider ones are shrunk to the second width.
WIDEST, RESAMPLED = 5.0, 3.5


@dataclass(frozen=True)
class NetworkInput:
    measured: NoiseAndPsf
    #: (z, x) bubble widths in the network's pixels, and the size of those in the recording's.
    fwhm: np.ndarray
    zoom: np.ndarray
    #: Takes the carrier off IQ, so that phase steps mean the same in every recording.
    ramp: np.ndarray | None
    resamplers: tuple[np.ndarray, np.ndarray] | None

    def __call__(self, frames: Any) -> np.ndarray:
        """(time, 2, z, x): real and imaginary parts, in units of the noise."""
        frames = _resampled(load(frames), self.ramp, self.resamplers)
        parts = np.zeros((len(frames), 2, *frames.shape[1:]), np.float32)
        if frames.dtype.kind == "c":
            parts[:, 0], parts[:, 1] = frames.real / self.measured.noise, frames.imag / self.measured.noise
        else:
            parts[:, 0] = self.measured.contrast(frames)
        return np.clip(parts, -1e4, 1e4, out=parts)

    def unclipped(self, frames: np.ndarray) -> np.ndarray:
        """Frames on the network's pixels in units of the noise, with no offset taken off."""
        return _resampled(frames, self.ramp, self.resamplers) / self.measured.noise

    def to_recording(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels + 0.5) * self.zoom - 0.5


def network_input(frames: Any, measured: NoiseAndPsf, fwhm: np.ndarray, resample: bool = True) -> NetworkInput:
    shape = np.array(frames.shape[1:])
    sample = load(frames[np.unique(np.linspace(0, len(frames) - 1, 24).astype(int))])
    ramp = None
    if sample.dtype.kind == "c":
        # Bubbles, not noise, set the carrier.
        steps = carrier(sample / measured.noise * (measured.contrast(sample) > 1.5))
        ramp = np.exp(-1j * np.add.outer(*(step * np.arange(size) for step, size in zip(steps, shape))))
        ramp = ramp.astype(np.complex64)
    if not resample or (fwhm <= WIDEST).all():
        return NetworkInput(measured, fwhm, np.ones(2), ramp, None)
    smaller = np.where(fwhm > WIDEST, np.maximum(np.round(shape * RESAMPLED / fwhm), 2), shape).astype(int)
    resamplers = _resampler(shape[0], smaller[0]), _resampler(shape[1], smaller[1])
    zoom = shape / smaller
    return NetworkInput(
        measure_noise_and_psf(_resampled(sample, ramp, resamplers), measured.in_sector),
        fwhm / zoom,
        zoom,
        ramp,
        resamplers,
    )


def _resampler(size: int, smaller: int) -> np.ndarray:
    """A Lanczos matrix, which averages noise without widening the bubbles."""
    distance = (np.arange(size) + 0.5) * smaller / size - (np.arange(smaller)[:, None] + 0.5)
    weights = np.sinc(distance) * np.sinc(distance / 2) * (abs(distance) < 2)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _resampled(frames: np.ndarray, ramp: np.ndarray | None, resamplers: tuple[np.ndarray, ...] | None) -> np.ndarray:
    frames = frames if ramp is None else frames * ramp
    return frames if resamplers is None else resamplers[0] @ frames @ resamplers[1].T
