"""The wave that one transmit's delays make. Points are (z, y, x) in mm."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.polynomial import Chebyshev

from ..data.errors import InputError
from ..data.geometry.acquisition import Acquisition
from ..data.geometry.probe import Probe
from ..data.geometry.transmit import Transmit
from .elements import element_normals, element_places

#: Scanners round delays to their clock, which is never coarser than this.
CLOCK_US = 0.012
#: In wavelengths: how far the delays may stray from those of the wave that stands for them.
MISFIT, PLANE_MISFIT = 0.2, 0.15
#: In wavelengths: a narrower aperture spreads its wave too much for it to count as plane.
NARROWEST_PLANE = 10
#: An aperture that spans this fraction of the array counts as the whole array.
WHOLE_ARRAY = 0.8
#: Elements send and receive almost nothing further than this from their normal.
WIDEST_ANGLE = np.radians(60)
#: Points along the aperture, for each element that it spans, from which wavelets set out.
WAVELETS_PER_ELEMENT = 4
DOWN = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True)
class Wave:
    """When a wave reaches each point, and where it reaches at all. Times are paths: µs × sound speed."""

    kind: Literal["plane", "diverging", "focused"]
    #: The path at which the wave passes `anchor`, which is a point of a plane wave, a virtual source or a focus.
    path_mm: float = 0.0
    anchor: np.ndarray = field(default_factory=lambda: np.zeros(3))
    #: Of a plane wave, or of a focused beam's axis.
    direction: np.ndarray = field(default_factory=DOWN.copy)
    #: Half of the angle under which the focus sees the aperture.
    half_angle: float = 0.0
    #: Rows of (z, x, path) along the aperture. If there are any, the wave is the first of their wavelets to arrive.
    wavelets: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    #: Rows of (normal, offset). Unless it is focused, the beam lies where normal · point ≥ offset for each.
    edges: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    #: The lowest and highest (z, y, x) of the elements that fire.
    aperture: np.ndarray = field(default_factory=lambda: np.zeros((2, 3)))
    whole_array: bool = False


class WaveFitter:
    """A probe in its medium, which tells what wave a set of delays makes."""

    def __init__(self, probe: Probe, acquisition: Acquisition) -> None:
        self.places = element_places(probe)
        self.normals = element_normals(probe)
        self.is_flat = probe.is_flat
        self.is_matrix = probe.kind == "matrix"
        self.pitch = probe.pitch_mm
        self.speed = acquisition.speed_mm_us
        self.wavelength = acquisition.wavelength_mm or self.pitch

    def wave(self, transmit: Transmit) -> Wave:
        fires = np.isfinite(transmit.firing_times_us)
        if not fires.any():
            raise InputError("no element fires.")
        if np.ptp(np.sign(np.array(transmit.apodization or fires, float)[fires])) > 0:
            raise InputError("its elements fire with opposite signs, as in a Hadamard-coded sequence.")
        places, paths = self.places[fires], transmit.firing_times_us[fires] * self.speed
        if np.ptp(paths) > 1.2 * np.linalg.norm(np.ptp(places, axis=0)) + self.wavelength:
            raise InputError("its delays last longer than sound takes to cross the aperture. Check their unit.")
        aperture = np.array([places.min(axis=0), places.max(axis=0)])
        spans = np.ptp(places, axis=0)[1:] >= WHOLE_ARRAY * np.ptp(self.places, axis=0)[1:]
        wave = self._plane(places, paths, bool(spans.all())) or self._focused(places, paths)
        if wave is None and not self.is_matrix:
            wave = self._from_wavelets(fires, paths)
        if wave is None and self.is_flat:
            wave = self._from_a_point(places, paths)
        if wave is None:
            raise InputError(
                "its delays make no plane, diverging or focused wave. Several beams at once, and coded delays, "
                "cannot be imaged. Also check the pitch and the sound speed."
            )
        return replace(wave, aperture=aperture, whole_array=bool(spans.all()))

    def _plane(self, places: np.ndarray, paths: np.ndarray, whole_array: bool) -> Wave | None:
        sides = np.ptp(places, axis=0)[1 if self.is_matrix else 2 :]
        if not self.is_flat or (not whole_array and sides.min() < NARROWEST_PLANE * self.wavelength):
            return None
        centre = places.mean(axis=0)
        sines = np.linalg.lstsq(places[:, 1:] - centre[1:], paths - paths.mean())[0]
        misfit = abs((places[:, 1:] - centre[1:]) @ sines + paths.mean() - paths).max()
        if misfit > max(PLANE_MISFIT * self.wavelength, CLOCK_US * self.speed) or sines @ sines >= 1:
            return None
        direction = np.r_[np.sqrt(1 - sines @ sines), sines]
        return Wave("plane", paths.mean(), centre, direction, edges=self._flat_edges(places, lambda _: direction))

    def _focused(self, places: np.ndarray, paths: np.ndarray) -> Wave | None:
        if (fit := self._fit_point(places, -paths, in_front=True)) is None:
            return None
        focus, offset = fit
        rays = _unit(focus - places)
        # The axis halves the angle between the outermost rays.
        slopes = np.arctan2(rays[:, 1:], rays[:, :1])
        middle = (slopes.min(axis=0) + slopes.max(axis=0)) / 2
        half_angle = float(np.ptp(slopes, axis=0).max() / 2)
        if abs(middle).max() >= np.pi / 2 or not 0 < half_angle < np.radians(80):
            return None
        return Wave("focused", -offset, focus, _unit(np.r_[1, np.tan(middle)]), half_angle)

    def _from_a_point(self, places: np.ndarray, paths: np.ndarray) -> Wave | None:
        centre = places.mean(axis=0)
        if np.ptp(places, axis=0).max() <= 2 * self.wavelength or len(places) == 1:
            fit: tuple[np.ndarray, float] | None = centre, float(paths.mean())
        else:
            fit = self._fit_point(places, paths, in_front=False)
        if fit is None:
            return self._plane(places, paths, whole_array=True)
        source = fit[0]
        edges = self._flat_edges(places, lambda edge: _unit(edge - source + 1e-9 * DOWN))
        return Wave("diverging", fit[1], source, edges=edges)

    def _from_wavelets(self, fires: np.ndarray, paths: np.ndarray) -> Wave | None:
        """Any smooth wave from a row of elements that does not converge."""
        z, _, x = self.places[fires].T
        facing = np.arctan2(*self.normals[fires].T[::-1])
        columns = len(np.unique(x))
        if columns == 1:
            wavelets = np.array([[z[0], x[0], paths.mean()]])
            steering = np.zeros(1)
        else:
            # Smoothing takes out the steps of the scanner's clock.
            degree = min(columns - 1, 12, max(int(2 * np.sqrt(columns)), 2))
            depth, path = (Chebyshev.fit(x, values, degree) for values in (z, paths))
            along = np.linspace(x.min(), x.max(), int(WAVELETS_PER_ELEMENT * np.ptp(x) / self.pitch) + 2)
            wavelets = np.column_stack([depth(along), along, path(along)])
            sines = path.deriv()(along) / np.hypot(1, depth.deriv()(along))
            if abs(path(x) - paths).max() > max(MISFIT * self.wavelength, CLOCK_US * self.speed):
                return None
            steering = np.arcsin(sines.clip(-1, 1))
        order = np.argsort(x)
        rays = steering + np.interp(wavelets[:, 1], x[order], facing[order])
        # The ends of a fitted curve wobble, so convergence is judged between them.
        inner = rays[len(rays) // 10 : len(rays) - len(rays) // 10]
        if (np.maximum.accumulate(inner) - inner).max() > max(0.05, self._spread(np.ptp(x))):
            return None
        ends = []
        for end, side in ((0, -1), (-1, 1)):
            tilt = np.clip(steering[end] + side * self._spread(np.ptp(x)), -WIDEST_ANGLE, WIDEST_ANGLE)
            angle = rays[end] - steering[end] + tilt
            normal = side * np.array([np.sin(angle), 0, -np.cos(angle)])
            ends.append([*normal, normal @ [wavelets[end, 0], 0, wavelets[end, 1]]])
        is_plane = columns > 2 and np.ptp(inner) < 0.02 and np.ptp(x) > NARROWEST_PLANE * self.wavelength
        direction = np.array([np.cos(rays.mean()), 0, np.sin(rays.mean())])
        return Wave("plane" if is_plane else "diverging", direction=direction, wavelets=wavelets, edges=np.array(ends))

    def _fit_point(self, places: np.ndarray, paths: np.ndarray, in_front: bool) -> tuple[np.ndarray, float] | None:
        """The point and offset for which paths = offset + distance from the point, if there are any."""
        axes = [0, 1, 2] if self.is_matrix else [0, 2]
        centre = places.mean(axis=0)
        # The aperture's own axes: those along it, and last the one that faces the body.
        frame = np.linalg.svd(places[:, axes] - centre[axes], full_matrices=False)[2]
        if len(places) < len(axes) + 2:
            return None
        frame[-1] *= np.sign(frame[-1, 0]) or 1
        local = (places - centre)[:, axes] @ frame.T
        # Squaring the equation makes it linear. It cannot tell on which side of a flat aperture the point lies.
        times = paths - paths.mean()
        known = local[:, :-1] if self.is_flat else local
        terms = np.column_stack([2 * known, -2 * times, np.ones(len(times))])
        *point, offset, constant = np.linalg.lstsq(terms, np.square(local).sum(axis=1) - times**2)[0]
        along = np.array(point[: len(axes) - 1])
        height = np.sqrt(max(offset**2 - constant - along @ along, 0)) * (1 if in_front else -1)
        guess = np.r_[along, height]
        for _ in range(8):
            rays = guess - local
            distances = np.maximum(np.linalg.norm(rays, axis=1), 1e-9)
            slopes = rays / distances[:, None]
            errors = times - distances
            guess = guess + np.linalg.lstsq(slopes - slopes.mean(axis=0), errors - errors.mean())[0]
        errors = paths - np.linalg.norm(guess - local, axis=1)
        fits = np.ptp(errors) / 2 <= max(MISFIT * self.wavelength, CLOCK_US * self.speed)
        if not (fits and guess[-1] * (1 if in_front else -1) > (local[:, -1].max() if in_front else 0)):
            return None
        # A point that is very far away only stands for a plane wave.
        if np.linalg.norm(guess) > 100 * np.ptp(local, axis=0).max():
            return None
        position = centre.copy()
        position[axes] += guess @ frame
        return position, float(errors.mean())

    def _flat_edges(self, places: np.ndarray, ray_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The planes that bound a beam from a flat aperture, whose rays leave in the direction `ray_at` a point."""
        edges = []
        for axis in (1, 2) if self.is_matrix else (2,):
            for side, bound in ((-1, places[:, axis].min()), (1, places[:, axis].max())):
                point = places.mean(axis=0)
                point[axis] = bound
                ray = ray_at(point)
                angle = np.arctan2(ray[axis], ray[0]) + side * self._spread(np.ptp(places[:, axis]))
                angle = np.clip(angle, -WIDEST_ANGLE, WIDEST_ANGLE)
                normal = np.zeros(3)
                normal[[0, axis]] = side * np.sin(angle), -side * np.cos(angle)
                edges.append([*normal, normal @ point])
        return np.array(edges)

    def _spread(self, width_mm: float) -> float:
        """The angle by which diffraction widens a beam on each side."""
        return float(np.arcsin(min(0.6 * self.wavelength / (width_mm + self.pitch), 1)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)
