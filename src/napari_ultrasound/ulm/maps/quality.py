"""How fine a map is, and how complete."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import fft, ndimage

from ...data.frame_times import frame_rate_of
from ...data.geometry.grid import Grid
from ...data.report import Report
from ...data.stage import Progress, silent, stage
from ...data.tables.table import frame_count, positions
from .density import MapPixels, accumulate, map_grid, pixel_index
from .flow import in_order

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The share of the final vessel area at which acquisition times are compared.
FILLED = 0.9


@stage("resolution", "Resolution (FRC)", "tracks")
def resolution(tracks: pd.DataFrame, settings: MapPixels = MapPixels(), progress: Progress = silent) -> Report:
    """Fourier ring correlation between two halves of the tracks, read at the half-bit threshold.

    Whole tracks go to one half or the other. Splitting by localization would put each track in both.
    """
    halves = Halves(map_grid(tracks, settings, to_measure=True))
    halves.add(in_order(tracks))
    return halves.report()


@stage("saturation", "Saturation", "localizations")
def saturation(table: pd.DataFrame, settings: MapPixels = MapPixels(), progress: Progress = silent) -> Report:
    """The mapped area against time, and how much time the composite of pulse modes saves."""
    filling = Filling(map_grid(table, settings, to_measure=True))
    filling.add(table)
    return filling.report(frame_count(table), frame_rate_of(table))


class Halves:
    def __init__(self, grid: Grid) -> None:
        self.grid, self.maps = grid, np.zeros((2, *grid.shape), np.float32)
        self.tracks = 0

    def add(self, tracks: pd.DataFrame) -> None:
        # By rank, since the numbers of tracks that were filtered or imported may all be even.
        ranks = np.unique(tracks["track"].to_numpy(), return_inverse=True)[1]
        points, half = positions(tracks), (self.tracks + ranks) % 2
        self.tracks += int(ranks.max(initial=-1)) + 1
        for side in (0, 1):
            self.maps[side] += accumulate(self.grid, points[half == side])

    def report(self) -> Report:
        size, unit = fft.next_fast_len(max(self.grid.shape)), self.grid.unit
        a, b = fft.rfft2(self.maps - self.maps.mean(axis=(1, 2), keepdims=True), (size, size))
        radius = np.hypot(fft.fftfreq(size)[:, None], fft.rfftfreq(size))
        rings = np.rint(radius * size).astype(int).ravel()
        cross, first, second = (
            ndimage.gaussian_filter1d(
                np.bincount(rings, v.ravel())[1 : size // 2 + 1] / _ring_sizes(rings, size), size / 200
            )
            for v in ((a * b.conj()).real, abs(a) ** 2, abs(b) ** 2)
        )
        curve = cross / np.maximum(np.sqrt(first * second), 1e-30)
        root = np.sqrt(2 * _ring_sizes(rings, size) * np.prod(self.grid.shape) / size**2).clip(1)
        half_bit = (0.2071 + 1.9102 / root) / (1.2071 + 0.9102 / root)
        frequency = np.arange(1, len(curve) + 1) / size / self.grid.step[0]
        above = curve > half_bit
        falls = np.flatnonzero(above[:-1] & ~above[1:] & (np.cumsum(above)[:-1] >= 3))
        finest = None
        if len(falls):
            at = slice(falls[0], falls[0] + 2)
            finest = 1 / np.interp(0, (half_bit - curve)[at], frequency[at])
        values = {f"resolution_{unit}": finest}
        if finest is None:
            values["note"] = "finer than two map pixels: use smaller ones" if above[-1] else "too few tracks"

        def draw(figure: Figure) -> None:
            axes = figure.subplots()
            axes.plot(frequency, curve, label="Correlation")
            axes.plot(frequency, half_bit, "--", label="Half-bit threshold")
            axes.set(xlabel=f"Spatial frequency (1/{unit})", ylabel="FRC", ylim=(-0.1, 1.05))
            axes.legend()

        table = pd.DataFrame({f"cycles_{unit}": frequency, "frc": curve, "half_bit": half_bit})
        return Report("Resolution", values, table, draw)


def _ring_sizes(rings: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(rings)[1 : size // 2 + 1]


class Filling:
    """The first frame in which each pixel was hit, by each pulse mode."""

    NEVER = np.iinfo(np.int32).max

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.first: dict[str, np.ndarray] = {}

    def add(self, table: pd.DataFrame) -> None:
        for mode, rows in table.groupby("mode", sort=False) if "mode" in table else [("all", table)]:
            first = self.first.setdefault(mode, np.full(np.prod(self.grid.shape) + 1, self.NEVER, np.int32))
            np.minimum.at(first, pixel_index(self.grid, positions(rows)), rows["frame"].to_numpy(np.int32))

    def report(self, frames: int, frame_rate_hz: float | None) -> Report:
        firsts = dict(self.first) or {"all": np.array([self.NEVER])}
        if len(firsts) > 1:
            firsts["composite"] = np.minimum.reduce(list(firsts.values()))
        unit, clock = f"{self.grid.unit}2", "time_s" if frame_rate_hz else "frames"
        ends = np.unique(np.linspace(0, frames, 1001).round())
        table = pd.DataFrame({clock: ends / (frame_rate_hz or 1)})
        for mode, first in firsts.items():
            table[mode] = np.searchsorted(np.sort(first[:-1]), ends) * np.prod(self.grid.step)
        overall, final = table.columns[-1], table.iloc[-1, 1:]

        def time_to(mode: str, area: float) -> float | None:
            return table[clock][(table[mode] >= area).idxmax()] if area > 0 else None

        values = {
            f"area_{unit}": final[overall],
            f"{clock}_to_90_percent": time_to(overall, FILLED * final[overall]),
        }
        if overall == "composite" and final[overall] > 0:
            best = final.drop(overall).idxmax()
            alone, together = (time_to(mode, FILLED * final[best]) for mode in (best, overall))
            values |= {"best_single_mode": best, "composite_saves_percent": 100 * (1 - together / alone)}  # type: ignore[operator]

        def draw(figure: Figure) -> None:
            axes = figure.subplots()
            axes.plot(table[clock], table.iloc[:, 1:], label=list(firsts) if len(firsts) > 1 else "all")
            axes.set(xlabel="Time (s)" if frame_rate_hz else "Frames", ylabel=f"Mapped area ({self.grid.unit}²)")
            if len(firsts) > 1:
                axes.legend(fontsize="small")

        return Report("Saturation", values, table, draw)
