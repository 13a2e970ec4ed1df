"""Random contrast recordings drawn straight into images, fast enough to train on as they are made.

Lengths are in wavelengths or pixels, and speeds per frame, so one scene stands for any probe frequency.
"""

from dataclasses import dataclass

import numpy as np

from ..imaging.pulse_order import BASIS
from ..imaging.pulses import MODES
from .bubbles import responses
from .psf import draw, plane_wave_psf
from .vessels import Flow, Vessel, flow, reverse, vessel_tree

Generator = np.random.Generator


@dataclass
class Scene:
    #: (time, z, x), complex or real.
    frames: np.ndarray
    #: (time, n, 2) positions in pixels, and (time, n) peak amplitudes, of all bubbles.
    points: np.ndarray
    heights: np.ndarray
    #: The RMS noise, in the unit of the heights.
    noise: float
    has_tissue: bool


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def complex_noise(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] * np.float32(0.5**0.5)


def blurred(values: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """White noise (..., z, x) with a grain of this size, and the same power."""
    down, across = (
        np.exp(-0.5 * ((np.arange(n)[:, None] - np.arange(n)) / max(s, 0.05)) ** 2)
        for n, s in zip(values.shape[-2:], sigma)
    )
    down, across = (
        (m / np.linalg.norm(m, axis=1, keepdims=True) * (m > 1e-6)).astype(values.dtype) for m in (down, across)
    )
    return down @ values @ across.T


def smooth_field(rng: Generator, size: int, grain: float) -> np.ndarray:
    return blurred(rng.standard_normal((size, size)), np.array([grain, grain * rng.uniform(0.5, 3)]))


def random_flow(rng: Generator, size: int, pixel: np.ndarray, bubbles: int, frames: int, speed: float) -> Flow:
    """Bubbles in trees and crossing vessels, in pixels. `speed` is in wavelengths a frame."""
    extent, vessels = size * pixel, list[Vessel]()
    span, slowest = float(extent.mean()), rng.uniform(0.1, 0.6)
    for _ in range(int(log_uniform(rng, 3, 30))):
        heading, forks = rng.uniform(0, 2 * np.pi), int(rng.choice([0, 0, 0, 1, 2]))
        length = span * rng.uniform(0.5, 1.2) / (1 + 0.7 * forks)
        root = rng.uniform(0, extent) - 0.45 * span * np.array([np.cos(heading), np.sin(heading)])
        radius, pace = log_uniform(rng, 0.02, 1.2), speed * log_uniform(rng, slowest, 1)
        tree = vessel_tree(rng, root, heading, length, radius, pace, forks, bend=log_uniform(rng, 0.15, 1.2))
        vessels += tree if rng.random() < 0.5 else map(reverse, tree)
    beat = 1 + rng.uniform(0, 0.4) * rng.integers(2) * np.sin(np.arange(frames) * log_uniform(rng, 0.02, 0.4))
    paths = flow(rng, vessels, bubbles, frames, beat)
    return Flow(paths.points / pixel, paths.bubble, paths.speed)


def flicker(rng: Generator, paths: Flow) -> np.ndarray:
    """Bubbles drift through the slice, and their echo varies from pulse to pulse."""
    count, frames = paths.bubble.max(initial=0) + 1, np.arange(len(paths.bubble))[:, None]
    phase, rate = rng.uniform(0, 7, count)[paths.bubble], rng.uniform(0.02, 0.3, count)[paths.bubble]
    drift_db = rng.choice([0, 0, 2, 6]) * np.sin(phase + rate * frames)
    return 10 ** ((drift_db + rng.choice([0, 0, 0.5, 2]) * rng.normal(size=phase.shape)) / 20)


def blinking(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Gains (time, n) of bubbles that show for only a few frames, as in slow or thick-sliced video."""
    spells = (rng.random(shape) < log_uniform(rng, 0.05, 0.8)).cumsum(axis=0)
    levels = 10 ** (rng.normal(0, 3, shape) / 20) * (rng.random(shape) < rng.uniform(0.4, 1))
    return np.take_along_axis(levels, spells % len(levels), axis=0) * 10 ** (rng.normal(0, 1.5, shape) / 20)


def iq_scene(rng: Generator, size: int, frames: int, bubbles: int, unruly: bool = False) -> Scene:
    """Beamformed IQ in one of the seven pulse modes. Unruly bubbles blink, jitter and change shape."""
    pixel = np.array(rng.choice([(0.5, 0.5), (0.5, 0.5), (1, 1), (1, 1), (0.5, 1), *rng.uniform(0.25, 1.05, (5, 2))]))
    bandwidth, f_number, taper = (
        rng.uniform(0.3, 0.85),
        log_uniform(rng, 0.7, 2.6),
        float(rng.choice([0, 0, 1, rng.random()])),
    )
    pixel = rng.uniform(0.2, 0.6, 2) if unruly and rng.random() < 0.6 else pixel
    fwhm = np.array([0.46 / bandwidth, 1.25 * f_number * (1 + 0.55 * taper)])
    # Wider bubbles are resampled before the network sees them.
    pixel = np.maximum(pixel, fwhm / 5.3)
    reach = np.ceil(np.array([3.2, 3.6]) * fwhm / pixel).astype(int) + 1
    half = np.arctan(0.5 / f_number)
    steering = np.linspace(-1, 1, rng.choice([1, 3, 3, 5, 7])) * np.radians(log_uniform(rng, 1, 10))
    steering -= steering.mean()
    aberration, ringing = float(rng.choice([0, 0, 0.3, 0.7])), rng.choice([0, 0, 0, 0.3, 0.8])
    # Toward the array's ends and in the depths, the aperture is cut short.
    cut = rng.choice([0, 0.3, 0.9]) * rng.random((6, 2)) * [(1, 0), (1, 0), (0.2, 0.2), (0.5, 0.5), (0, 1), (0, 1)]
    tables = [
        plane_wave_psf(
            rng,
            pixel,
            reach,
            bandwidth,
            (half * (a - 1), half * (1 - b)),
            taper,
            steering,
            aberration,
            ringing * rng.random(),
        )
        for a, b in cut
    ]
    if unruly:
        sizes = zip(
            bandwidth * rng.uniform(0.45, 1.1, 6),
            half * rng.uniform(0.6, 1.25, 6),
            rng.uniform(0, 1.1, (6, 2)),
        )
        tables = [
            plane_wave_psf(rng, pixel, reach, band, (-a, a), taper, steering, *faults) for band, a, faults in sizes
        ]
    tables.append(plane_wave_psf(rng, pixel, reach, bandwidth * 0.7, (-half / 2, half / 2), 0.5, steering, 2.0, 0.3))
    speed = log_uniform(rng, 0.25, 2) if rng.random() < (0.4 if unruly else 0.85) else log_uniform(rng, 0.02, 8)
    paths = random_flow(rng, size, pixel, bubbles, frames, speed)
    mode = MODES[str(rng.choice(list(MODES)))]
    weights = np.array([mode.get(pulse, 0) for pulse in BASIS])
    count = paths.bubble.max(initial=0) + 1
    strength = responses(rng, count, np.array(list(BASIS.values())), rng.uniform(0.5, 6.5)) @ weights
    strength *= np.exp(2j * np.pi * rng.random(count) * rng.integers(2)) / np.median(abs(strength))
    echoes = strength[paths.bubble] * flicker(rng, paths) * np.exp(-4j * np.pi * paths.points[..., 0] * pixel[0])
    where = np.clip(paths.points / size, 0, 0.999)
    kinds = 2 * (3 * where[..., 1]).astype(int) + np.where(aberration, paths.bubble % 2, where[..., 0] > 0.5).astype(
        int
    )
    if unruly:
        echoes *= blinking(rng, echoes.shape)
        kinds = (paths.bubble + (rng.random(kinds.shape) < rng.random()).cumsum(axis=0)) % 6
        paths.points[:] += rng.normal(0, rng.uniform(0, 0.4), paths.points.shape)
    images = np.zeros((frames, size, size), np.complex64)
    draw(images, np.array(tables), paths.points, kinds, echoes.astype(np.complex64))
    if rng.random() < 0.4:
        # Grating lobes: faint smears that travel with their bubbles, far to the side.
        ghosts = paths.points + np.array([rng.uniform(-6, 6), rng.choice([-1, 1]) * rng.uniform(10, 40)])
        draw(
            images,
            np.array(tables),
            ghosts,
            kinds * 0 + 6,
            (echoes * log_uniform(rng, 0.015, 0.08)).astype(np.complex64),
        )
    noise = 10 ** (-(rng.uniform(11, 30) if rng.random() < 0.8 else rng.uniform(25, 55)) / 20)
    depth = 10 ** (np.linspace(-0.5, 0.5, size)[:, None] * rng.uniform(-3, 10) / 20)
    grain = fwhm / pixel / 2.355
    hiss = blurred(complex_noise(rng, images.shape), grain * rng.uniform(0, 1.05) * rng.uniform(0.6, 1, 2))
    if rng.random() < 0.08:
        hiss = (hiss + np.roll(hiss, 1, axis=0)) / np.float32(2**0.5)
    images += hiss * (noise * depth).astype(np.float32)
    if has_tissue := rng.random() < 0.8:
        # Nonlinear modes cancel most of the tissue.
        level_db = rng.uniform(10, 38) - (20 if abs(weights @ list(BASIS.values())) < 0.5 else 0)
        images += moving_tissue(rng, images.shape, grain, pixel) * np.float32(min(10 ** (level_db / 20), 1000 * noise))
    return Scene(images, paths.points, abs(echoes), noise, has_tissue)


def moving_tissue(rng: Generator, shape: tuple[int, ...], grain: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    """Speckle of RMS 1 with bright spots, which pulses and drifts by a different amount everywhere."""
    frames, size = shape[:2]
    scatter = complex_noise(rng, (size, size)) * np.exp(rng.uniform(0, 0.9) * smooth_field(rng, size, 5))
    scatter *= 1 + rng.choice([0, 5, 15]) * (rng.random((size, size)) < 0.003)
    speckle = blurred(scatter, grain)
    speckle /= speckle.std()
    slopes = [(g / p).astype(np.complex64) for g, p in zip(np.gradient(speckle), pixel)]
    amount, clock = log_uniform(rng, 0.002, 0.12), np.arange(frames)[:, None, None]
    moves = []
    for _ in range(2):
        beat = np.sin(clock * log_uniform(rng, 0.02, 0.5) + rng.uniform(0, 7))
        moves.append(
            (amount * rng.random() * beat * (1 + rng.uniform(0, 0.5) * smooth_field(rng, size, 20))).astype(np.float32)
        )
    turn = np.float32(4 * np.pi) * moves[0]
    return (speckle.astype(np.complex64) - moves[0] * slopes[0] - moves[1] * slopes[1]) * (
        np.cos(turn) - 1j * np.sin(turn)
    )
