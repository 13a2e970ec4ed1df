"""Envelope-only recordings of Gaussian bubbles, like those that the SRUSnet paper trained on."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .psf import draw, gaussian_psf
from .scenes import Generator, Scene, blurred, flicker, log_uniform, moving_tissue, random_flow
from .vessels import Flow, flow, straight_vessel


@dataclass(frozen=True)
class GaussianStyle:
    """The defaults are the SRUSnet paper's simulation: λ/2 pixels at 6.25 MHz and 200 Hz, and 2.5 to 7.4 cm/s."""

    sigma: tuple[float, float] = (1.1, 1.5)
    #: How much the bubbles' widths vary, and how far they are turned, in radians.
    variety: float = 0.2
    tilt: float = 0.3
    faintest: float = 0.5
    #: The RMS of the tissue strip. It hides what is fainter, or else adds to it.
    tissue: float = 0.25
    hides: bool = True
    #: Scales the paper's 2% of white noise and 5% of coloured noise, whose grain is in pixels.
    loudness: float = 1.0
    grain: float = 1.2


def paper_scene(rng: Generator, frames: int, tissue: float) -> Scene:
    """128 × 128 envelopes as the SRUSnet paper drew them, with about 12 bubbles a frame."""
    paths = _straight_flow(rng, 128, 14, frames, 1)
    return _gaussian_frames(rng, 128, paths, GaussianStyle(tissue=tissue), 1)


def gaussian_scene(rng: Generator, size: int, frames: int, bubbles: int) -> Scene:
    """Envelopes of Gaussian bubbles, a strip of tissue and noise, in a random style."""
    style = GaussianStyle(
        sigma=tuple(np.sort(rng.uniform(0.6, 2.2, 2))[:: rng.choice([1, 1, 1, -1])]),
        variety=rng.uniform(0, 0.3),
        tilt=float(rng.choice([0, 0.3, 1.5])),
        faintest=rng.uniform(0.2, 0.8),
        tissue=log_uniform(rng, 0.04, 0.5) * (rng.random() < 0.75),
        hides=rng.random() < 0.75,
        loudness=1 if rng.random() < 0.5 else log_uniform(rng, 0.1, 2),
        grain=rng.uniform(0.5, 2.5),
    )
    if rng.random() < 0.65:
        paths = _straight_flow(rng, size, bubbles, frames, 1 if rng.random() < 0.6 else log_uniform(rng, 0.05, 2))
    else:
        paths = random_flow(rng, size, np.full(2, 0.5), bubbles, frames, log_uniform(rng, 0.05, 3))
    scene = _gaussian_frames(rng, size, paths, style, flicker(rng, paths))
    scene.frames = (scene.frames, scene.frames.clip(min=0), abs(scene.frames), scene.frames.clip(0, 1))[rng.integers(4)]
    return scene


def _straight_flow(rng: Generator, size: int, bubbles: int, frames: int, pace: float) -> Flow:
    vessels = []
    for middle, heading in zip(rng.uniform(0, size, (150, 2)), rng.uniform(0, 2 * np.pi, 150)):
        half = np.array([np.cos(heading), np.sin(heading)]) * size * rng.uniform(0.15, 0.4)
        vessels.append(straight_vessel(middle - half, middle + half, pace * rng.uniform(1.02, 3.0)))
    return flow(rng, vessels, bubbles, frames, laminar=False)


def _gaussian_frames(rng: Generator, size: int, paths: Flow, style: GaussianStyle, gains: np.ndarray | float) -> Scene:
    sigma = np.array(style.sigma)
    reach = np.full(2, int(np.ceil(3.6 * sigma.max() * (1 + style.variety))))
    shapes = rng.uniform(-1, 1, (12, 3))
    tables = np.array([gaussian_psf(reach, sigma * (1 + style.variety * s[:2]), style.tilt * s[2]) for s in shapes])
    heights = rng.uniform(style.faintest, 1, paths.bubble.max(initial=0) + 1)[paths.bubble] * gains
    images = np.zeros((len(heights), size, size), np.complex64)
    draw(images, tables, paths.points, paths.bubble % len(tables), heights.astype(np.complex64))
    z, x = np.indices((size, size)) - rng.uniform(0.3, 0.7, (2, 1, 1)) * size
    turn = rng.uniform(0, np.pi)
    strip = 1.0 * (abs(z * np.cos(turn) + x * np.sin(turn)) < size * rng.uniform(0.08, 0.2))
    tissue = abs(moving_tissue(rng, images.shape, sigma, np.full(2, 0.5))) * style.tissue
    tissue *= ndimage.gaussian_filter(strip, rng.uniform(0, 2))
    envelope = np.maximum(images.real, tissue.clip(max=1)) if style.hides else images.real + tissue
    white, coloured = rng.standard_normal((2, *images.shape), np.float32)
    envelope += style.loudness * (0.02 * white + 0.05 * blurred(coloured, np.full(2, style.grain)))
    return Scene(envelope.astype(np.float32), paths.points, heights, 0.054 * style.loudness, style.tissue > 0)
