"""Measurements of one vessel, or of the vessels in a region."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import ndimage

from ..data.drawn import drawn, vertices
from ..data.errors import InputError
from ..data.geometry.imaged_region import sector_mask
from ..data.report import Report
from ..data.stage import Numbers, Progress, Settings, silent, stage
from ..data.tables.table import (
    beyond_recording,
    known_grid,
    known_resolution,
    positions,
    resolution_of,
    speed_unit,
    unit_of,
    velocities,
)
from ..metrics.profile import crossings_around_peak
from .maps.density import MapPixels, map_grid
from .maps.flow import crossings, in_order

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class VesselProfile(Settings):
    line: Numbers | None = drawn("line", "Line", "Square across the vessel: z, x, z, x.")
    smoothing: float = Field(
        1 / 32,
        gt=0,
        le=1,
        title="Smoothing (λ)",
        description="The Gaussian σ that each crossing is spread by.",
    )


class Region(MapPixels):
    region: Numbers | None = drawn("polygon", "Region", "Its corners: z, x, z, x, … Auto: the whole image.")


@stage("vessel", "Vessel profile", "tracks")
def vessel_profile(
    tracks: pd.DataFrame, settings: VesselProfile = VesselProfile(), progress: Progress = silent
) -> Report:
    """The diameter and velocity of a vessel, from where and how fast tracks cross a line.

    The diameter is the full width at half maximum of the highest peak of crossings.
    """
    line, tracks = vertices(settings.line, "line", "line"), in_order(tracks)
    length, unit, per = float(np.linalg.norm(line[1] - line[0])), unit_of(tracks), speed_unit(tracks)
    sigma = settings.smoothing * resolution_of(tracks, or_pixel=False)
    if not sigma < length < 1e5 * sigma:
        raise InputError("The line is too short or too long for this smoothing.")
    along = (line[1] - line[0]) / length
    position, side = ((positions(tracks) - line[0]) @ np.array([along, along[::-1] * [1, -1]]).T).T
    rows = np.flatnonzero((np.diff(tracks["track"]) == 0) & ((side[:-1] < 0) != (side[1:] < 0)))
    at = position[rows] + (position[rows + 1] - position[rows]) * side[rows] / (side[rows] - side[rows + 1])
    velocity = velocities(tracks, ("speed",))[rows, 0] * np.sign(side[rows + 1] - side[rows])
    edges = np.linspace(0, length, int(4 * length / sigma) + 1)
    distances = (edges[1:] + edges[:-1]) / 2
    count, flux = (
        ndimage.gaussian_filter1d(np.histogram(at, edges, weights=weights)[0], sigma / edges[1], mode="constant")
        for weights in (np.ones(len(at)), velocity)
    )
    mean_velocity = flux / np.where(count > 0.05 * count.max(), count, np.nan)
    walls = crossings_around_peak(distances, count, count.max() / 2)
    within = abs(velocity[(at >= walls[0]) & (at <= walls[1])]) if walls else np.zeros(0)
    values = {
        "crossings": int(((at >= 0) & (at <= length)).sum()),
        f"diameter_{unit}": walls[1] - walls[0] if walls else None,
        f"mean_speed_{per}": within.mean() if len(within) else None,
        f"peak_speed_{per}": np.quantile(within, 0.95) if len(within) else None,
    }
    density = count / edges[1]

    def draw(figure: Figure) -> None:
        above, below = figure.subplots(2, sharex=True)
        above.plot(distances, density)
        if walls:
            above.plot(walls, [density.max() / 2] * 2)
        above.set_ylabel(f"Tracks/{unit}")
        below.plot(distances, mean_velocity)
        below.set(xlabel=f"Along the line ({unit})", ylabel=per.replace("_", "/"))

    table = pd.DataFrame(
        {f"distance_{unit}": distances, f"tracks_per_{unit}": density, f"velocity_{per}": mean_velocity}
    )
    return Report("Vessel profile", values, table, draw)


@stage("region", "Vessels in a region", "tracks")
def region_statistics(tracks: pd.DataFrame, settings: Region = Region(), progress: Progress = silent) -> Report:
    """Vessel density, mean speed and tortuosity inside a region.

    Density is the share of map pixels that a track passes through. Tortuosity is path length over chord,
    averaged over the stretches of track inside the region that are at least two wavelengths long.
    """
    from skimage.draw import polygon2mask
    from skimage.measure import points_in_poly

    tracks = in_order(tracks)
    corners = vertices(settings.region, "polygon", "region") if settings.region else None
    field_known = known_grid(tracks) is not None and not beyond_recording(tracks)
    grid = map_grid(tracks, settings, to_measure=True, covering=None if field_known else corners)
    points, covered, inside = positions(tracks), np.ones(grid.shape, bool), np.ones(len(tracks), bool)
    if corners is not None:
        covered, inside = polygon2mask(grid.shape, grid.to_pixels(corners)), points_in_poly(points, corners)
    covered &= sector_mask(tracks, grid)
    if not covered.any():
        raise InputError("The region lies outside the image.")
    perfused = np.zeros(covered.size, bool)
    perfused[crossings(points, tracks["track"].to_numpy(), grid)[0]] = True
    rows = np.flatnonzero(inside)
    points, owner = points[rows], tracks["track"].to_numpy()[rows]
    begins = (np.diff(rows, prepend=-2) > 1) | (np.diff(owner, prepend=-1) != 0)
    steps = np.where(begins, 0, np.hypot(*(points - np.roll(points, 1, axis=0)).T))
    paths = np.bincount(np.cumsum(begins) - 1, steps)
    chords = np.hypot(*(points[np.roll(begins, -1)] - points[begins]).T)
    long = (paths >= 2 * (known_resolution(tracks) or np.inf)) & (chords > 0)
    speed = f"speed_{speed_unit(tracks)}"
    values = {
        f"area_{grid.unit}2": covered.sum() * np.prod(grid.step),
        "tracks": len(np.unique(owner)),
        "vessel_density_percent": 100 * perfused[covered.ravel()].mean(),
        f"mean_{speed}": velocities(tracks, ("speed",))[rows].mean() if len(rows) else None,
        "tortuosity": np.mean(paths[long] / chords[long]) if long.any() else None,
        f"map_pixel_{grid.unit}": grid.step[0],
    }
    notes = [] if known_resolution(tracks) else ["Tortuosity needs the frequency."]
    if corners is None and not field_known:
        values |= {f"area_{grid.unit}2": None, "vessel_density_percent": None}
        notes.append("The table does not say how large the image was, so area and density need a region.")
    if notes:
        values["note"] = " ".join(notes)
    return Report("Vessels in a region", values)
