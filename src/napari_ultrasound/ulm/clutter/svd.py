"""The singular spectrum of a block of frames, and where its tissue ends (Demené et al. 2015)."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ...data.stage import Progress, silent
from .gram import gpu_for, gram_matrix

#: Past the tissue, singular values fall by less than this from one to the next.
FLAT_DB = 0.6
SLOPE_SPAN = 4
#: Single precision resolves nothing below this, relative to the first singular value.
FLOOR_DB = -75.0
#: Rayleigh noise has 79% of its energy in its mean; an envelope with tissue in it has far more.
FILTERED_MEAN_SHARE = 0.86


@dataclass(frozen=True)
class Spectrum:
    """A block (time, pixel) with its Gram matrix in tridiagonal form, from which any vectors come cheaply."""

    frames: np.ndarray
    values: np.ndarray
    _tridiagonal: tuple[np.ndarray, ...]

    @property
    def decibels(self) -> np.ndarray:
        return 20 * np.log10(np.maximum(self.values / max(self.values[0], 1e-300), 10 ** (FLOOR_DB / 20)))

    def vectors(self, start: int, stop: int) -> np.ndarray:
        """Temporal singular vectors (time, component), strongest first."""
        reflectors, diagonal, beside, tau = self._tridiagonal
        count = len(diagonal)
        if stop <= start:
            return np.zeros((count, 0), self.frames.dtype)
        wanted = (count - stop, count - start - 1)
        vectors = linalg.eigh_tridiagonal(diagonal, beside, select="i", select_range=wanted)[1]
        vectors = vectors[:, ::-1].astype(reflectors.dtype)
        rotate = linalg.get_lapack_funcs("ormqr", [reflectors])
        vectors[1:] = rotate("L", "N", reflectors[1:, :-1], tau, vectors[1:], 64 * count)[0]
        return vectors.astype(self.frames.dtype)

    def keep(self, start: int, stop: int | None = None, times: slice = slice(None)) -> np.ndarray:
        """The frames with only components start to stop in them."""
        count = len(self.values)
        stop = count if stop is None else min(stop, count)
        if stop - start < count / 2:
            kept = self.vectors(start, stop)
            return kept[times] @ (kept.conj().T @ self.frames)
        removed = np.hstack([self.vectors(0, start), self.vectors(stop, count)])
        result = removed[times] @ (removed.conj().T @ self.frames)
        return np.subtract(self.frames[times], result, out=result)


def decompose(block: np.ndarray, device: str = "cpu", progress: Progress = silent) -> Spectrum:
    """The spectrum of at least two finite single-precision frames (time, ...)."""
    frames = block.reshape(len(block), -1)
    # Squares of very large or small values would leave single precision's range.
    peak = float(abs(frames[:: max(len(frames) // 4, 1)]).max())
    scale = 1.0 if peak == 0 or 1e-8 < peak < 1e12 else peak
    gram = gram_matrix(frames, scale, gpu_for(frames, device), progress)
    reduce = linalg.get_lapack_funcs("hetrd" if gram.dtype.kind == "c" else "sytrd", [gram])
    reflectors, diagonal, beside, tau, _ = reduce(gram, lower=1, lwork=32 * len(gram), overwrite_a=1)
    energies = linalg.eigvalsh_tridiagonal(diagonal, beside, lapack_driver="sterf")[::-1]
    return Spectrum(frames, np.sqrt(np.maximum(energies, 0)) * scale, (reflectors, diagonal, beside, tau))


def tissue_components(spectrum: Spectrum) -> int:
    """How many components lie on the steep start of the curve. Filtered data has none."""
    frames, levels = spectrum.frames, spectrum.decibels
    count = min(frames.shape)
    if spectrum.values[0] == 0 or _is_filtered_envelope(spectrum):
        return 0
    span = min(SLOPE_SPAN, max(count // 4, 1))
    slopes = (levels[: count - span] - levels[span:count]) / span
    # Short recordings have steeper curves throughout.
    steep = (slopes > max(FLAT_DB, 2.5 * np.median(slopes[len(slopes) // 4 :][: count // 2 + 1])))[: count // 2 + 1]
    first_flat = int(np.argmin(np.append(steep, False)))
    last_steep = int(np.flatnonzero(steep).max(initial=-1)) + 1
    # Tissue that moves far spreads over many equal components. So do slow bubbles, but they are sparse.
    if last_steep > first_flat and _fill(spectrum, first_flat, last_steep) > 0.3:
        return min(last_steep, count - 1)
    # A few slow bubbles make a low, sparse head on the curve, which is not tissue either.
    if first_flat and levels[min(first_flat, count - 1)] > -12 and _fill(spectrum, 0, first_flat) < 0.3:
        return 0
    return min(first_flat, count - 1)


def best_cnr_components(spectrum: Spectrum) -> int:
    """The paper's rule: the cut-off whose power Doppler has the best contrast-to-noise ratio.

    Vessels are the brightest twentieth of the automatic cut-off's image, and background its darker half.
    """
    most = max(len(spectrum.values) // 2, 1)
    powers = abs(spectrum.vectors(0, most).conj().T @ spectrum.frames) ** 2
    rest = (abs(spectrum.keep(most)) ** 2).sum(axis=0)
    dopplers = rest + np.cumsum(powers[::-1], axis=0)[::-1]
    reference = dopplers[min(tissue_components(spectrum), most - 1)]
    vessels = dopplers[:, reference >= np.quantile(reference, 0.95)]
    background = dopplers[:, reference <= np.median(reference)]
    contrast = vessels.mean(axis=1) - background.mean(axis=1)
    return int(np.argmax(contrast / np.maximum(background.std(axis=1), 1e-30)))


def _is_filtered_envelope(spectrum: Spectrum) -> bool:
    frames = spectrum.frames
    if frames.dtype.kind == "c" or frames.min() < 0:
        return False
    sample = frames[:: max(len(frames) // 64, 1)].astype(float)
    mean, variance = sample.mean(axis=0), sample.var(axis=0)
    share = np.square(mean).sum() / max(np.square(mean).sum() + variance.sum(), 1e-300)
    # A strip of tissue holds little of the energy, but its pixels are far steadier than noise or bubbles.
    steady = np.mean(mean**2 > (12 + 200 / len(sample)) * variance)
    return bool(share < FILTERED_MEAN_SHARE + 0.2 / len(sample) and steady < 0.03)


def _fill(spectrum: Spectrum, start: int, stop: int) -> float:
    """How evenly these components cover a frame: 0.79 for speckle, near 0 for a few spots."""
    envelope = abs(spectrum.keep(start, stop, slice(None, None, max(len(spectrum.values) // 8, 1))))
    return float(envelope.mean() ** 2 / max(np.square(envelope).mean(), 1e-30))
