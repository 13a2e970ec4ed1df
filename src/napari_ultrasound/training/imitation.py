"""Simulations of one recording: its own tissue, its noise and its bubbles' shape, with known positions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy import fft, ndimage

from ..data.errors import InputError
from ..data.piecewise import load, series
from ..data.stage import kind_of, stage_of
from ..imaging.beamformed_rf import rf_as_iq
from ..simulate.psf import draw, faded, table_axes
from ..simulate.scenes import Scene, complex_noise, flicker, log_uniform, random_flow
from ..ulm.clutter.filters import Declutter, declutter, filter_block
from ..ulm.localization import conventional
from ..ulm.localization.network_input import network_input
from ..ulm.localization.noise_and_psf import measure_noise_and_psf
from .bubble_examples import FRAMES, SIZE, VISIBLE, Example, example, random_example

MEASURED_FRAMES = 200
FEWEST_BUBBLES = 20
#: General scenes stay in the mix, so that the network does not forget what this recording does not show.
GENERAL_SHARE = 0.25


@dataclass
class Imitation:
    """All in units of the noise, on the network's pixels."""

    tissue: np.ndarray
    noise_spectrum: np.ndarray
    psfs: np.ndarray
    heights: np.ndarray
    bubbles: float
    for_paper: bool
    facts: dict[str, Any]

    def example(self, seed: int) -> Example:
        rng = np.random.default_rng(seed)
        if rng.random() < GENERAL_SHARE:
            return random_example(seed, self.for_paper)
        start = [rng.integers(whole - part + 1) for whole, part in zip(self.tissue.shape, (FRAMES, SIZE, SIZE))]
        tissue = self.tissue[tuple(slice(first, first + size) for first, size in zip(start, (FRAMES, SIZE, SIZE)))]
        frames = fft.ifft2(complex_noise(rng, tissue.shape) * self.noise_spectrum)
        count = int(np.clip(self.bubbles * log_uniform(rng, 0.7, 3), 2, 120))
        paths = random_flow(rng, SIZE, np.full(2, 0.5), count, FRAMES, log_uniform(rng, 0.1, 2))
        heights = rng.choice(self.heights, paths.bubble.max() + 1)[paths.bubble] * flicker(rng, paths)
        phases = np.exp(2j * np.pi * (rng.random(paths.bubble.max() + 1)[paths.bubble] - paths.points[..., 0]))
        draw(
            frames,
            self.psfs,
            paths.points,
            paths.bubble % len(self.psfs),
            (heights * phases).astype(np.complex64),
        )
        frames = frames + tissue if tissue.dtype.kind == "c" else abs(frames) + tissue
        scene = Scene(frames, paths.points, heights, 1.0, True)
        return example(
            scene,
            filter_block(frames, Declutter(filter="difference" if self.for_paper else "svd"))[0],
            VISIBLE,
        )


def imitate(recording: xr.DataArray, for_paper: bool) -> Imitation:
    if kind_of(recording) != "images" or "angle" in recording.dims or recording.sizes.get("time", 1) < 8:
        raise InputError("Training needs compounded images, and at least 8 frames of them.")
    stage_of(declutter).check(recording)
    recording = rf_as_iq(recording)
    raw = load(next(series(recording))[1][:MEASURED_FRAMES])
    filtered, removed = filter_block(raw, Declutter())
    measured = measure_noise_and_psf(filtered)
    prepare = network_input(filtered, measured, np.array(measured.fwhm))
    parts = prepare(filtered)
    bubbles = parts[:, 0] + 1j * parts[:, 1]
    found = conventional.gaussian(abs(bubbles), 3.8, prepare.fwhm)
    heights = abs(bubbles[tuple(found.round().astype(int).T)])
    tissue = prepare.unclipped(raw - filtered)
    tissue = np.pad(
        tissue,
        [(0, max(least - size, 0)) for least, size in zip((FRAMES, SIZE, SIZE), tissue.shape)],
        "symmetric",
    )
    psfs = _mean_bubbles(bubbles, found, heights, prepare.fwhm)
    density = len(found) / abs(bubbles).size * SIZE**2
    facts = {
        "psf_px": np.round(measured.fwhm, 2).tolist(),
        "tissue_components": removed,
        "bubbles_measured": len(found),
    }
    return Imitation(tissue, _noise_spectrum(bubbles), psfs, heights, density, for_paper, facts)


def _mean_bubbles(frames: np.ndarray, found: np.ndarray, heights: np.ndarray, fwhm: np.ndarray) -> np.ndarray:
    """Tables of the mean isolated bubble, for up to four groups of neighbours."""
    reach = np.ceil(2.5 * fwhm).astype(int)
    usable = ((found[:, 1:] > reach / 2) & (found[:, 1:] < np.array(frames.shape[1:]) - 1 - reach / 2)).all(axis=1)
    usable[conventional.close_pairs(found, reach).ravel()] = False
    if usable.sum() < FEWEST_BUBBLES:
        raise InputError(
            f"Only {usable.sum()} isolated bubbles were found; measuring their shape needs {FEWEST_BUBBLES}."
        )
    chosen = found[usable][np.argsort(-heights[usable])[: min(max(usable.sum() // 2, FEWEST_BUBBLES), 400)]]
    offsets = np.array(np.meshgrid(*table_axes(reach), indexing="ij"))
    tables = []
    for group in np.array_split(chosen[np.argsort(chosen[:, 2])], min(len(chosen) // FEWEST_BUBBLES, 4)):
        patches = np.array(
            [
                ndimage.map_coordinates(frames[int(t)], offsets + at[:, None, None])
                for t, at in zip(group[:, 0], group[:, 1:])
            ]
        )
        centres = patches[:, patches.shape[1] // 2, patches.shape[2] // 2]
        mean = np.tensordot(centres.conj(), patches, 1)
        # An envelope's mean sits on the noise's.
        mean = mean if frames.imag.any() else (mean.real - np.median(mean.real)).clip(min=0)
        tables.append(faded(mean / abs(mean).max()))
    return np.array(tables)


def _noise_spectrum(frames: np.ndarray) -> np.ndarray:
    """Amplitudes that turn white noise into noise of RMS 1 with the recording's grain."""
    quiet = np.where(abs(frames) < 2, frames, 0)[:32, :SIZE, :SIZE]
    power = (abs(fft.fft2(quiet - quiet.mean(), (SIZE, SIZE))) ** 2).mean(axis=0) + 1e-9
    return (SIZE * np.sqrt(power / power.mean())).astype(np.float32)
