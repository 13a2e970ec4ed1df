"""The analytic echoes of one point, for any probe and wave. Points are (x, y, z) in mm, and times in µs.

At time zero, a wave is at the origin: it has as far to go to its focus, or has come as far from its source.
"""

from dataclasses import dataclass

import numpy as np
from phantoms import SPEED

import napari_ultrasound as us

FREQUENCY, SAMPLING, START = 5.0, 20.0, 6.0
WAVELENGTH = SPEED / FREQUENCY
PITCH, RADIUS = 0.3, 30.0


def row(count=64, pitch=PITCH):
    return np.outer((np.arange(count) - (count - 1) / 2) * pitch, [1, 0, 0])


def arc(top=0.0, count=64):
    """A convex array whose middle is at z = top. None puts its ends at z = 0."""
    angles = (np.arange(count) - (count - 1) / 2) * 2 * np.arcsin(PITCH / 2 / RADIUS)
    z = RADIUS * (np.cos(angles) - 1)
    return np.column_stack([RADIUS * np.sin(angles), 0 * z, z + (-z[0] if top is None else top)])


def grid(columns=16, rows=12):
    x, y = np.meshgrid(row(columns)[:, 0], row(rows)[:, 0])
    return np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)])


@dataclass
class Wave:
    kind: str
    #: A plane wave's direction, or else the source or the focus.
    vector: np.ndarray
    fires: np.ndarray

    def delays(self, elements):
        paths = elements @ self.vector if self.kind == "plane" else self._path(elements, self.kind != "focused")
        return np.where(self.fires, paths / SPEED, np.nan)

    def arrival(self, point):
        return (point @ self.vector if self.kind == "plane" else self._path(point, point[2] > self.vector[2])) / SPEED

    def _path(self, points, beyond):
        at_source = np.linalg.norm(self.vector) * (-1 if self.vector[2] < -1 else 1)
        return at_source + np.linalg.norm(points - self.vector, axis=-1) * (1 if beyond else -1)


@dataclass
class Sequence:
    elements: np.ndarray
    waves: list[Wave]
    point: np.ndarray

    @property
    def delays(self):
        """(wave, element), with NaN for a silent element."""
        return np.array([wave.delays(self.elements) for wave in self.waves])

    @property
    def first_firings(self):
        return np.nanmin(self.delays, axis=1)

    def rf(self, starts):
        """(wave, element, sample), each wave's record from its own start."""
        arrivals = np.array([wave.arrival(self.point) for wave in self.waves]) - starts
        back = np.linalg.norm(self.elements - self.point, axis=1) / SPEED
        late = np.arange(520) / SAMPLING - (arrivals[:, None] + back)[..., None]
        return (np.exp(-0.5 * (late * FREQUENCY / 0.9) ** 2) * np.cos(2 * np.pi * FREQUENCY * late)).astype("f4")


def sequence(elements, kind):
    """Three lopsided waves, and a point off the axis."""
    is_matrix, everyone = bool(np.ptp(elements[:, 1])), np.ones(len(elements), bool)
    middle = np.array([elements[:, 0].mean(), 0, elements[:, 2].max()])
    point = middle + ([0.9, -0.5, 10] if is_matrix else [2.5, 0, 14])
    sides = np.array([[-0.7, 0.5], [0.2, -0.9], [1, 0.3]]) * [1, is_matrix]
    if kind == "plane":
        waves = [Wave(kind, np.r_[sines, np.sqrt(1 - sines @ sines)], everyone) for sines in 0.1 * sides]
    elif kind == "diverging":
        waves = [Wave(kind, middle + np.r_[2 * side, -9], everyone) for side in sides]
    elif kind == "single":
        picked = (np.array([0.4, 0.55, 0.7]) * len(elements)).astype(int)
        waves = [Wave(kind, elements[n], np.arange(len(elements)) == n) for n in picked]
    else:
        foci = point + np.column_stack([0.3 * sides, np.full(3, 6 if kind == "focused" else -5)])
        waves = [Wave("focused", focus, abs(elements[:, 0] - focus[0]) < 4) for focus in foci]
    return Sequence(elements, waves, point)


def around(point, reach, step):
    """Settings for a fine grid about a point given by axis, of which the point is not the centre."""
    sides = {"z": ("top", "bottom"), "y": ("front", "back"), "x": ("left", "right")}
    settings = {f"step_{axis}_mm": step for axis in point}
    for axis, value in point.items():
        settings |= {f"{sides[axis][0]}_mm": value - reach, f"{sides[axis][1]}_mm": value + 1.1 * reach}
    return us.Compounding(**settings)


def miss(image, point, reach=np.inf):
    """How far from the point the centroid is of what lies above half of the local maximum."""
    near = abs(image.sel({axis: slice(value - reach, value + reach) for axis, value in point.items()}))
    weights = (near - near.max() / 2).clip(min=0)
    return float(np.linalg.norm([(weights * near[axis]).sum() / weights.sum() - at for axis, at in point.items()]))


def assert_in_place(data, scene):
    is_matrix = bool(np.ptp(scene.elements[:, 1]))
    point = {axis: value for axis, value in zip("xyz", scene.point) if is_matrix or axis != "y"}
    settings = around(point, 1.3, 0.07 if is_matrix else 0.03)
    image = us.compound(data, settings)
    assert miss(image, point) < WAVELENGTH / 8
    # Waves that are timed wrongly against each other can still centre on the point, so each is checked there.
    close = around(point, 0.1, 0.05)
    alone = [us.compound(data.isel(angle=[n]), close).sel(point, method="nearest").item() for n in range(3)]
    assert abs(sum(alone)) > 0.99 * sum(map(abs, alone))
    assert min(map(abs, alone)) > 0.8 * max(map(abs, alone))
