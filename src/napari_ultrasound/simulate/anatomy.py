"""Random teeth with their gingiva and bone, as point scatterers."""

from dataclasses import dataclass

import numpy as np

from ..data.geometry.grid import Grid
from .scatterers import Generator, Scatterers, add_wires, decibel, ripple

#: Points along each surface, in the tooth's own frame.
ALONG_MM = np.linspace(-16, 16, 6401)


@dataclass(frozen=True)
class Tooth:
    """Depths over ALONG_MM, which runs from the crown past the gingival margin (0) towards the root."""

    enamel: np.ndarray
    #: The hard surface under the gingiva: tooth, then bone.
    floor: np.ndarray
    outer: np.ndarray
    crest_mm: float
    junction_mm: float
    margin: np.ndarray
    #: Its columns are the image directions (z, x) of depth and of ALONG_MM.
    axes: np.ndarray

    def to_image(self, depth: np.ndarray) -> np.ndarray:
        return self.margin + np.column_stack([depth, ALONG_MM]) @ self.axes.T

    def from_image(self, z: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z, x = z - self.margin[0], x - self.margin[1]
        return z * self.axes[0, 0] + x * self.axes[1, 0], z * self.axes[0, 1] + x * self.axes[1, 1]

    def in_gingiva(self, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        depth, along = self.from_image(z, x)
        return (
            (along > 0)
            & (depth > np.interp(along, ALONG_MM, self.outer))
            & (depth < np.interp(along, ALONG_MM, self.floor))
        )

    def mask(self, grid: Grid) -> np.ndarray:
        return self.in_gingiva(grid.axis("z")[:, None], grid.axis("x")[None])


def random_tooth(rng: Generator, grid: Grid, usual: bool = False) -> Tooth:
    """A usual tooth is convex and nearly level, near the image's middle, with a rounded margin."""
    u, past = ALONG_MM, np.maximum(ALONG_MM, 0)
    junction, crest = rng.uniform(0.3, 2.5), rng.uniform(2.1, 4.5) if rng.random() < 0.9 else 15
    enamel = rng.uniform(0.01 if usual else -0.012, 0.045) * u**2 / (1 + abs(u) / 12) + rng.choice(
        [0, 0, 0.04]
    ) * ripple(rng, 1.2)(u)
    enamel += rng.choice([0, rng.uniform(0, 0.1 if usual else 0.2)]) * (np.tanh((u - junction) / 0.25) + 1) / 2
    enamel += rng.choice([0, rng.uniform(0, 0.03 if usual else 0.1)]) * np.minimum(u + 1, 0) ** 2
    enamel -= np.interp(0, u, enamel)

    def rise(distance: np.ndarray, length: float) -> np.ndarray:
        """From 0 to 1: a rounded nose, or a knife edge."""
        t = np.maximum(distance, 0) / length
        return [
            np.sqrt(1 - np.exp(-t)),
            np.sqrt(1 - (1 - np.minimum(t / 2, 1)) ** 2),
            1 - np.exp(-1.5 * t),
            np.tanh(t) ** 0.6,
        ][rng.choice(4, p=[0.45, 0.35, 0, 0.2] if usual else [0.35, 0.35, 0.1, 0.2])]

    thickness = rng.triangular(0.7, 1.4, 2.1) if usual else rng.triangular(0.4, 1.3, 2.4)
    swell = 1 + rng.uniform(0, 0.12) * ripple(rng, 1.3)(u) + rng.uniform(-0.06, 0.03) * past
    outer = enamel - thickness * rise(u, rng.uniform(0.5 if usual else 0.3, 1.4)) * np.maximum(swell, 0.4)
    bone = min(rng.uniform(0.15, 0.8), 0.6 * thickness) * rise(u - crest, rng.uniform(0.1, 0.6))
    floor = enamel - bone * (1 + rng.choice([0, 0.15]) * ripple(rng, 0.8)(u))
    outer = np.where(
        u > crest,
        np.minimum(
            outer - bone * rng.choice([0, 0, rng.random()]) * (1 - np.exp(-np.maximum(u - crest, 0))),
            floor - 0.1,
        ),
        outer,
    )
    # The probe is held level over the gingiva, so a usual crown falls away from it.
    tilt = rng.normal(-6, 7) if usual else rng.normal(0, 8) if rng.random() < 0.75 else rng.uniform(-35, 35)
    turn, side = np.radians(tilt), rng.choice([-1, 1])
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn) * side, np.cos(turn) * side]])
    down, across = ((0.47, 0.76), (0.08, 0.32)) if usual else ((0.4, 0.8), (-0.03, 0.35))
    where = np.array([rng.uniform(*down), 0.5 - side * rng.uniform(*across)])
    return Tooth(enamel, floor, outer, crest, junction, grid.to_world(where * grid.shape), axes)


def add_tooth(scene: Scatterers, tooth: Tooth) -> None:
    rng, u = scene.rng, ALONG_MM
    patches, patchiness = ripple(rng, rng.uniform(0.15, 0.8)), rng.choice([0, 0.15, 0.25, 0.4])
    fading, beneath = rng.choice([0, 0, rng.uniform(0, 0.7)]), decibel(rng, -8, 8) * (rng.random() < 0.85)
    cover = np.where(u > 0, tooth.floor - tooth.outer, 0)

    def gingiva(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        depth, along = tooth.from_image(z, x)
        under = depth - np.interp(along, u, tooth.outer)
        return tooth.in_gingiva(z, x) * np.exp(patchiness * patches(z, x) - fading * np.maximum(under, 0))

    def hard_tissue(z: np.ndarray, x: np.ndarray, reach: float = 0.12 * 5 ** rng.random()) -> np.ndarray:
        depth, along = tooth.from_image(z, x)
        under = depth - np.interp(along, u, tooth.floor)
        return beneath * ((under > 0) & (under < 3 * reach)) * np.exp(-np.maximum(under, 0) / reach)

    scene.speckle(gingiva, rng.uniform(1.6, 3))
    scene.speckle(hard_tissue, 0.7, "surfaces")
    # A rough surface echoes in all directions, so its grating lobes can outshine the gingiva.
    rough = rng.random() < 0.85
    bright, roughness = decibel(rng, 18 if rough else 10, 29), (1.2 if rough else 0.2) * 5 ** rng.random()
    relief = rng.uniform(0, 0.15) * rough
    shaded = np.where(u > 0, decibel(rng, -14, -2), 1) * np.exp(-fading * cover + patchiness * ripple(rng, 0.7)(u) / 2)
    levels = bright * shaded * np.where(u > tooth.junction_mm, rng.choice([1, 1, 0.6]), 1)
    floor, on_bone = tooth.to_image(tooth.floor), u > tooth.crest_mm
    scene.surface(floor, levels * ~on_bone, roughness, relief)
    scene.surface(floor, levels * on_bone * decibel(rng, -2, 7), roughness, rng.uniform(0.1, 1.2) * rough)
    if rng.random() < 0.9:
        outline = min(decibel(rng, 4, 15), bright)
        scene.surface(tooth.to_image(tooth.outer)[u >= 0], outline, roughness, relief=relief * rng.uniform(1, 3))
    if rng.random() < 0.15:
        # A second, fainter echo from inside the crown: the enamel's inner face, or a reverberation.
        scene.surface(
            tooth.to_image(tooth.enamel + rng.uniform(0.2, 1))[u < 0],
            bright * decibel(rng, -30, -12),
            roughness,
        )
    if rng.random() < 0.12:
        add_wires(scene, int(rng.integers(1, 8)), decibel(rng, -6, 12))


def add_clutter(scene: Scatterers, tooth: Tooth) -> None:
    """What a mouth adds to a tooth: specks in the gel, and the tooth's echo after one more bounce off the probe."""
    rng = scene.rng
    haze, patches = decibel(rng, -32, -16), ripple(rng, rng.uniform(0.5, 3))
    scene.speckle(lambda z, x: haze * np.exp(0.5 * patches(z, x)), 0.6)
    scene.surface(tooth.to_image(tooth.floor) * [2, 1], decibel(rng, -10, 8), 0.5)
