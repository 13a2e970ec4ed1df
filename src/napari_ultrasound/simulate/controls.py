"""Phantoms that are not teeth, so that a network does not learn to draw one in every image."""

from typing import Any

import numpy as np

from .scatterers import Scatterers, add_wires, decibel, ripple


def add_other(scene: Scatterers, kind: str) -> None:
    """Wires in water, a tissue phantom with cysts and wires, an artery, muscle, or nothing but noise."""
    rng, (low, high), wavelength = scene.rng, scene.bounds, scene.wavelength_mm
    if kind == "wires":
        add_wires(scene, int(rng.choice([1, 1, 3, 8, 15])), 1)
    if kind in ("wires", "noise"):
        return
    size = high - low
    skin = low[0] + size[0] * (rng.choice([0, 0, 0.3]) if kind == "cysts" else rng.uniform(0, 0.45)) * rng.random()
    tilt, bend, patches = (
        rng.normal(0, 0.12),
        ripple(rng, size[1] / 4),
        ripple(rng, size[1] / rng.uniform(5, 25)),
    )
    patchiness, fading = rng.uniform(0, 0.15 if kind == "cysts" else 0.6), rng.uniform(-0.5, 3) / size[0]
    discs: list[tuple[Any, float, float]] = [
        (rng.uniform(low, high), size[1] * 0.015 * 13 ** rng.random(), float(rng.choice([0, 0, 0.3, 0.5, 1.6, 2.5])))
        for _ in range(rng.integers(5))
    ]
    if kind == "artery":
        discs = [(low + size * rng.uniform([0.45, 0.3], [0.75, 0.7]), size.min() * rng.uniform(0.07, 0.22), 0.04)]
    squash, across = (
        rng.choice([1, 1, 0.8, 0.05] if kind == "artery" else [1]),
        np.linspace(low[1], high[1], 400),
    )

    shadow_x, shadow_width = rng.uniform(low[1], high[1]), size[1] * rng.uniform(0.03, 0.3)
    shadow_top, in_shadow = rng.uniform(skin, high[0]), rng.choice([1, 1, decibel(rng, -30, 5)])

    def surface_depth(x: np.ndarray) -> np.ndarray:
        return skin + (tilt * x + 0.015 * size[0] * bend(x)) * (skin > low[0])

    def level(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        values = (z > surface_depth(x)) * np.exp(patchiness * patches(z, x) - fading * (z - skin))
        for centre, radius, inside in discs:
            values = values * np.where(np.hypot(z - centre[0], (x - centre[1]) * squash) < radius, inside, 1)
        return values * np.where((z > shadow_top) & (abs(x - shadow_x) < shadow_width), in_shadow, 1)

    scene.speckle(level, min(3, 6e4 * wavelength**2 / size.prod()))
    if skin > low[0]:
        scene.surface(np.column_stack([surface_depth(across), across]), decibel(rng, 0, 20), rng.uniform(0.1, 2))
    if rng.random() < 0.3:
        _add_reverberation(scene, skin + size[0] * rng.uniform(0.01, 0.1), across)
    if kind == "cysts" and rng.random() < 0.85:
        add_wires(scene, int(rng.integers(2, 20)), decibel(rng, 14, 40))
    if kind == "artery":
        (z, x), radius, turn = discs[0][0], discs[0][1], np.linspace(0, 2 * np.pi, 400)
        scene.surface(
            np.column_stack([z + radius * np.cos(turn), x + radius / squash * np.sin(turn)]),
            decibel(rng, 4, 20),
            rng.uniform(0.3, 2),
        )
    for _ in range(rng.integers(8, 40) if kind == "muscle" else 0):
        centre, slope = rng.uniform([skin, low[1]], high), tilt * 2 + rng.normal(0, 0.06)
        x = centre[1] + np.linspace(-1, 1, 60) * size[1] * rng.uniform(0.05, 0.5)
        z = centre[0] + slope * (x - centre[1]) + 0.01 * size[0] * bend(x)
        scene.surface(np.column_stack([z, x]), decibel(rng, 2, 16) * level(z, x), rng.uniform(0.5, 2))


def _add_reverberation(scene: Scatterers, depth_mm: float, across: np.ndarray) -> None:
    """A level layer near the probe, and its echoes that repeat at equal steps and fade."""
    rng = scene.rng
    level, fading = decibel(rng, 5, 28), decibel(rng, -12, -3)
    step = rng.uniform(3, 25) * scene.wavelength_mm
    for bounce in range(rng.integers(2, 7)):
        line = np.column_stack([np.full(len(across), depth_mm + bounce * step), across])
        scene.surface(line, level * fading**bounce, rng.uniform(0, 0.5))
