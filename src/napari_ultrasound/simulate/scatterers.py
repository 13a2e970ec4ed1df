"""Point scatterers that make speckle, surfaces and wires."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..data.geometry.grid import Grid

Generator = np.random.Generator
Echogenicity = Callable[[np.ndarray, np.ndarray], np.ndarray]
#: Imaged apart, the parts can be mixed with other gains and phases into new lighting.
PARTS = ("speckle", "surfaces")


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

    def speckle(self, level: Echogenicity, density: float, part: str = "speckle") -> None:
        """`density` is in scatterers a square wavelength."""
        low, high = self.bounds
        points = self.rng.uniform(low, high, (int(density * np.prod(high - low) / self.wavelength_mm**2), 2))
        strengths = level(*points.T) * self.rng.normal(size=len(points)) / density**0.5
        self.add(part, points, strengths)

    def surface(
        self,
        curve: np.ndarray,
        level: np.ndarray | float,
        roughness: float,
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
            "surfaces",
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


def add_wires(scene: Scatterers, count: int, level: float) -> None:
    rng = scene.rng
    points = rng.uniform(scene.bounds[0], scene.bounds[1], (count, 2))
    # Resolution phantoms hold rows of wires that are only just apart.
    row = points[0] + np.arange(1, rng.choice([1, 1, 5]))[:, None] * rng.uniform(-5, 5, 2) * scene.wavelength_mm
    points = np.vstack([points, row])
    scene.add("surfaces", points, level * 10 ** (rng.normal(size=len(points)) * rng.uniform(0, 0.25)))
