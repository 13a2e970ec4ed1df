"""Displacements of tissue speckle between frames, by cross-correlation."""

import numpy as np
from scipy import fft
from scipy.signal.windows import tukey

from ...data.piecewise import CORES

#: Around the best whole pixel, the correlation is interpolated at these offsets.
FINE = np.linspace(-1, 1, 17)


def carrier(frames: np.ndarray) -> np.ndarray:
    """The mean phase step, in radians, from one pixel of IQ (..., z, x) to the next along z and along x."""
    down = np.vdot(frames[..., :-1, :], frames[..., 1:, :])
    return np.angle([down, np.vdot(frames[..., :-1], frames[..., 1:])])


def displacements(frames: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each frame (time, z, x) has moved from the reference, in pixels, and their correlation there."""
    shape = reference.shape
    tapers = [tukey(size + 2, 0.4)[1:-1] for size in shape]
    window = np.outer(*tapers).astype(np.float32)
    if reference.dtype.kind == "c":
        # Interpolation is right only once the spectrum is centred.
        steps = carrier(reference)
        ramp = np.exp(-1j * np.add.outer(steps[0] * np.arange(shape[0]), steps[1] * np.arange(shape[1])))
        frames, reference = (_evened(a, reference) * (window * ramp).astype(np.complex64) for a in (frames, reference))
    else:
        frames, reference = ((a - a.mean(axis=(-2, -1), keepdims=True)) * window for a in (frames, reference))
    norms = np.linalg.norm(frames.reshape(len(frames), -1), axis=1) * np.linalg.norm(reference)
    cross = fft.fft2(frames, workers=CORES) * fft.fft2(reference).conj()
    lags = [fft.fftfreq(size, 1 / size) for size in shape]
    coarse = abs(fft.ifft2(cross, workers=CORES)) * np.outer(*(abs(lag) <= len(lag) / 3 for lag in lags))
    best = np.unravel_index(coarse.reshape(len(frames), -1).argmax(axis=1), shape)
    at = [lag[index][:, None] + FINE for lag, index in zip(lags, best)]
    down, across = (np.exp(2j * np.pi * a[..., None] * lag / len(lag)).astype(np.complex64) for a, lag in zip(at, lags))
    # The windows overlap less the further the frame has moved, which would pull the peak towards zero.
    overlaps = [
        np.interp(abs(a), np.arange(len(t)), np.correlate(t, t, "full")[len(t) - 1 :] / (t @ t))
        for a, t in zip(at, tapers)
    ]
    fine = abs(down @ cross @ across.swapaxes(1, 2)) / (overlaps[0][:, :, None] * overlaps[1][:, None, :])
    frame = np.arange(len(frames))
    z, x = np.unravel_index(fine[:, 1:-1, 1:-1].reshape(len(frames), -1).argmax(axis=1), (len(FINE) - 2,) * 2)
    z, x, peak = z + 1, x + 1, fine[frame, z + 1, x + 1]
    shift_z = at[0][frame, z] + _vertex(fine[frame, z - 1, x], peak, fine[frame, z + 1, x])
    shift_x = at[1][frame, x] + _vertex(fine[frame, z, x - 1], peak, fine[frame, z, x + 1])
    return np.column_stack([shift_z, shift_x]), np.minimum(peak / window.size / np.maximum(norms, 1e-30), 1)


def _evened(frames: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Scaled to about 1, so that products stay within single precision."""
    return frames / np.float32(abs(reference).max() or 1)


def _vertex(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    curvature = np.minimum(before - 2 * peak + after, -1e-30)
    return np.clip((before - after) / (2 * curvature), -1, 1) * (FINE[1] - FINE[0])


def resting_frame(frames: np.ndarray) -> int:
    """The frame that is most like the others: between breaths, tissue lingers."""
    envelopes = abs(frames).reshape(len(frames), -1).astype(float)
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    envelopes /= np.maximum(np.linalg.norm(envelopes, axis=1, keepdims=True), 1e-300)
    return int(np.argmax(((envelopes @ envelopes.T) ** 8).sum(axis=1)))
