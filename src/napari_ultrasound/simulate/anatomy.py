"""Random phantoms as point scatterers: teeth with their gingiva, and things that are not teeth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.stack import Grid

Generator = np.random.Generator
Echogenicity = Callable[[np.ndarray, np.ndarray], np.ndarray]
#: Imaged apart, the parts can be mixed with other gains and phases into new lighting and new speckle.
PARTS = ("speckle 1", "speckle 2", "speckle 3", "hard tissue", "hard surface", "soft surface", "other")
#: Points along each surface, in the tooth's own frame.
ALONG_MM = np.linspace(-16, 16, 6401)


@dataclass
class Scatterers:
    """Levels are amplitudes: speckle of level 1 and a surface of level 1 look about equally bright."""

    rng: Generator
    grid: Grid
    wavelength_mm: float
    #: For each part, rows of z, x and strength.
    parts: dict[str, np.ndarray] = field(default_factory=lambda: {part: np.zeros((0, 3)) for part in PARTS})

    @property
    def bounds(self) -> np.ndarray:
        """A little beyond the image, since what lies just outside it casts grating lobes into it."""
        corners = self.grid.to_world(np.array([(0, 0), self.grid.shape]))
        margin = np.array([[0, -14], [0, 14]]) * self.wavelength_mm
        return np.maximum(corners + margin, [5 * self.wavelength_mm, -np.inf])

    def add(self, part: str, points: np.ndarray, strengths: np.ndarray) -> None:
        low, high = self.bounds
        keep = ((points >= low) & (points <= high)).all(axis=1) & (strengths != 0)
        self.parts[part] = np.vstack([self.parts[part], np.column_stack([points, strengths])[keep]])

    def speckle(self, level: Echogenicity, density: float, parts: tuple[str, ...] = PARTS[:3]) -> None:
        """`density` is in scatterers a square wavelength."""
        low, high = self.bounds
        points = self.rng.uniform(low, high, (int(density * np.prod(high - low) / self.wavelength_mm**2), 2))
        strengths = level(*points.T) * self.rng.normal(size=len(points)) / density**0.5
        for index, part in enumerate(parts):
            self.add(part, points[index :: len(parts)], strengths[index :: len(parts)])

    def surface(
        self,
        curve: np.ndarray,
        level: np.ndarray | float,
        roughness: float,
        part: str = "soft surface",
        relief: float = 0.0,
    ) -> None:
        """A mirror along (n, 2) points, part of whose echo scatters in all directions.

        `relief` is the spread of its depth in wavelengths: from about 0.2, it is a band of speckle.
        """
        length = np.r_[0, np.hypot(*np.diff(curve, axis=0).T).cumsum()]
        at = np.arange(0, length[-1], self.wavelength_mm / 5)
        points = np.column_stack([np.interp(at, length, axis) for axis in curve.T])
        points[:, 0] += relief * self.wavelength_mm * self.rng.normal(size=len(at))
        levels = np.interp(at, length, np.broadcast_to(level, len(length)))
        self.add(
            part,
            points,
            levels * (1 + roughness * self.rng.normal(size=len(at))) / (9 * np.hypot(1, roughness / 3)),
        )


def decibel(rng: Generator, low: float, high: float) -> float:
    return float(10 ** (rng.uniform(low, high) / 20))


def ripple(rng: Generator, scale: float) -> Callable[..., np.ndarray]:
    """A smooth random function of (z, x), or of one coordinate, with unit variance."""
    waves, phases = rng.normal(size=(2, 6)) / scale, rng.uniform(0, 7, 6)
    return lambda z, x=0: (
        np.cos(np.multiply.outer(z, waves[0]) + np.multiply.outer(x, waves[1]) + phases).sum(-1) / 3**0.5
    )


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
        return self.in_gingiva(grid.axis(0)[:, None], grid.axis(1)[None])


def random_tooth(rng: Generator, grid: Grid) -> Tooth:
    u, past = ALONG_MM, np.maximum(ALONG_MM, 0)
    junction, crest = rng.uniform(0.3, 2.5), rng.uniform(2.1, 4.5) if rng.random() < 0.9 else 15
    enamel = rng.uniform(-0.012, 0.04) * u**2 / (1 + abs(u) / 12) + rng.choice([0, 0, 0.04]) * ripple(rng, 1.2)(u)
    enamel += rng.choice([0, rng.uniform(0, 0.2)]) * (np.tanh((u - junction) / 0.25) + 1) / 2
    enamel += rng.choice([0, rng.uniform(0, 0.1)]) * np.minimum(u + 1, 0) ** 2
    enamel -= np.interp(0, u, enamel)

    def rise(distance: np.ndarray, length: float) -> np.ndarray:
        """From 0 to 1: a rounded nose, or a knife edge."""
        t = np.maximum(distance, 0) / length
        return [
            np.sqrt(1 - np.exp(-t)),
            np.sqrt(1 - (1 - np.minimum(t / 2, 1)) ** 2),
            1 - np.exp(-1.5 * t),
            np.tanh(t) ** 0.6,
        ][rng.choice(4, p=[0.35, 0.35, 0.1, 0.2])]

    thickness = rng.triangular(0.4, 1.3, 2.4)
    swell = 1 + rng.uniform(0, 0.12) * ripple(rng, 1.3)(u) + rng.uniform(-0.06, 0.03) * past
    outer = enamel - thickness * rise(u, rng.uniform(0.3, 1.4)) * np.maximum(swell, 0.4)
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
    turn, side = (
        np.radians(rng.normal(0, 8) if rng.random() < 0.75 else rng.uniform(-35, 35)),
        rng.choice([-1, 1]),
    )
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn) * side, np.cos(turn) * side]])
    where = np.array([rng.uniform(0.4, 0.8), 0.5 - side * rng.uniform(-0.03, 0.35)])
    return Tooth(enamel, floor, outer, crest, junction, grid.to_world(where * grid.shape), axes)


def add_tooth(scene: Scatterers, tooth: Tooth) -> None:
    rng, u = scene.rng, ALONG_MM
    patches, patchiness = ripple(rng, rng.uniform(0.15, 0.8)), rng.choice([0, 0.15, 0.25, 0.4])
    fading, beneath = rng.choice([0, 0, rng.uniform(0, 0.7)]), decibel(rng, -18, 0) * (rng.random() < 0.8)
    cover = np.where(u > 0, tooth.floor - tooth.outer, 0)

    def gingiva(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        depth, along = tooth.from_image(z, x)
        under = depth - np.interp(along, u, tooth.outer)
        return tooth.in_gingiva(z, x) * np.exp(patchiness * patches(z, x) - fading * np.maximum(under, 0))

    def hard_tissue(z: np.ndarray, x: np.ndarray, reach: float = 0.12 * 8 ** rng.random()) -> np.ndarray:
        depth, along = tooth.from_image(z, x)
        under = depth - np.interp(along, u, tooth.floor)
        return beneath * ((under > 0) & (under < 3 * reach)) * np.exp(-np.maximum(under, 0) / reach)

    scene.speckle(gingiva, rng.uniform(1.6, 3))
    scene.speckle(hard_tissue, 0.7, ("hard tissue",))
    # A rough surface echoes in all directions, so its grating lobes can outshine the gingiva.
    rough = rng.random() < 0.8
    bright, roughness = decibel(rng, 18 if rough else 10, 31), (1.2 if rough else 0.2) * 5 ** rng.random()
    relief = rng.uniform(0, 0.15) * rough
    shaded = np.where(u > 0, decibel(rng, -12, 0), 1) * np.exp(-fading * cover + patchiness * ripple(rng, 0.7)(u) / 2)
    levels = bright * shaded * np.where(u > tooth.junction_mm, rng.choice([1, 1, 0.6]), 1)
    floor, on_bone = tooth.to_image(tooth.floor), u > tooth.crest_mm
    scene.surface(floor, levels * ~on_bone, roughness, "hard surface", relief)
    scene.surface(floor, levels * on_bone * decibel(rng, -3, 6), roughness, "other", rng.uniform(0.1, 1.2) * rough)
    if rng.random() < 0.9:
        outline = min(decibel(rng, 4, 18), bright)
        scene.surface(tooth.to_image(tooth.outer)[u >= 0], outline, roughness, relief=relief * rng.uniform(1, 3))
    if rng.random() < 0.15:
        # A second, fainter echo from inside the crown: the enamel's inner face, or a reverberation.
        scene.surface(
            tooth.to_image(tooth.enamel + rng.uniform(0.2, 1))[u < 0],
            bright * decibel(rng, -30, -12),
            roughness,
            "other",
        )
    if rng.random() < 0.12:
        add_wires(scene, int(rng.integers(1, 8)), decibel(rng, -6, 12))


def add_wires(scene: Scatterers, count: int, level: float) -> None:
    rng = scene.rng
    points = rng.uniform(scene.bounds[0], scene.bounds[1], (count, 2))
    # Resolution phantoms hold rows of wires that are only just apart.
    row = points[0] + np.arange(1, rng.choice([1, 1, 5]))[:, None] * rng.uniform(-5, 5, 2) * scene.wavelength_mm
    points = np.vstack([points, row])
    scene.add("other", points, level * 10 ** (rng.normal(size=len(points)) * rng.uniform(0, 0.25)))


def add_other(scene: Scatterers, kind: str) -> None:
    """Wires in water, a tissue phantom with cysts and wires, an artery, muscle, or nothing but noise."""
    rng, (low, high), wavelength = scene.rng, scene.bounds, scene.wavelength_mm
    if kind == "wires":
        add_wires(scene, rng.choice([1, 1, 3, 8, 15]), 1)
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
        (rng.uniform(low, high), size[1] * rng.uniform(0.03, 0.2), rng.choice([0, 0, 0.3, 2.5]))
        for _ in range(rng.integers(4))
    ]
    if kind == "artery":
        discs = [(low + size * rng.uniform([0.45, 0.3], [0.75, 0.7]), size.min() * rng.uniform(0.07, 0.22), 0.04)]
    squash, across = (
        rng.choice([1, 1, 0.8, 0.05] if kind == "artery" else [1]),
        np.linspace(low[1], high[1], 400),
    )

    def surface_depth(x: np.ndarray) -> np.ndarray:
        return skin + (tilt * x + 0.015 * size[0] * bend(x)) * (skin > low[0])

    def level(z: np.ndarray, x: np.ndarray) -> np.ndarray:
        values = (z > surface_depth(x)) * np.exp(patchiness * patches(z, x) - fading * (z - skin))
        for centre, radius, inside in discs:
            values = values * np.where(np.hypot(z - centre[0], (x - centre[1]) * squash) < radius, inside, 1)
        return values

    scene.speckle(level, min(3, 4e4 * wavelength**2 / size.prod()))
    if skin > low[0]:
        scene.surface(np.column_stack([surface_depth(across), across]), decibel(rng, 0, 20), rng.uniform(0.1, 2))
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
