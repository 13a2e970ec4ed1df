"""How unsure the network is of a proposed outline, and the interval that this gives a thickness."""

from typing import Any

import numpy as np
import xarray as xr

from ..data.geometry.grid import Grid
from ..data.metadata import OutlineDoubt, metadata_of
from ..io.results.record import mask_checksum
from ..restoration.network_view import NetworkView

#: The doubt is kept for this many strips of columns.
STRIPS = 24
BORDER_PX = 2
#: Half the 90% interval is the root sum of squares of three parts, with these weights: the network's doubt about the
#: two edges, the change in thickness within its doubt about the margin, and the pixel's depth.
#: They were fitted on 120 simulated teeth that no network has trained on.
PER_EDGE_DOUBT, PER_CHANGE, PER_PIXEL = 1.25, 1.0, 0.5
#: A thickness is withheld if half its interval is wider than this, so that it is hardly ever 0.15 mm off.
WIDEST_MM = 0.11


def doubt_of(probabilities: np.ndarray, view: NetworkView, columns: int) -> OutlineDoubt:
    """From the network's probabilities (z, x), for a mask with this many columns."""
    row, column = np.array(view.inside.shape) / view.shape
    # Across an edge whose place is Gaussian, p (1 − p) adds up to σ / √π.
    edges = np.sqrt(np.pi) * (probabilities * (1 - probabilities)).sum(axis=0) * row
    within = probabilities.max(axis=0)
    margin = np.sqrt(np.pi) * (within * (1 - within)).sum() * column
    first, stop, _ = view.box[1].indices(columns)
    places = first + (np.arange(len(edges)) + 0.5) * column
    strips = (places * STRIPS / columns).astype(int)
    means = np.bincount(strips, edges, STRIPS) / np.maximum(np.bincount(strips, minlength=STRIPS), 1)
    return OutlineDoubt(edges_px=means.round(2).tolist(), margin_px=round(float(margin), 2), columns=(first, stop))


def stored_doubt(outline: Any) -> OutlineDoubt | None:
    """The doubt about a mask, if the mask is a proposal that nobody has changed."""
    if not isinstance(outline, xr.DataArray) or not (doubts := metadata_of(outline).outline_doubts):
        return None
    frames = np.asarray(outline).reshape(-1, *outline.shape[-2:])
    return next((doubts.get(mask_checksum(frame)) for frame in frames if frame.any()), None)


def seen_part(grid: Grid, doubt: OutlineDoubt | None) -> Grid:
    """The columns of a mask's grid that held the image."""
    if doubt is None or doubt.columns in (None, (0, grid.shape[1])):
        return grid
    # A border's edge is blurred, so a proposal can stop just short of it.
    first, stop = np.add(doubt.columns, (BORDER_PX, -BORDER_PX)).tolist()
    origin = tuple(grid.to_world(np.array([0, first])).tolist())
    return grid.model_copy(update={"shape": (grid.shape[0], stop - first), "origin": origin})


def error_parts(doubt: OutlineDoubt, grid: Grid, line: np.ndarray, distance_mm: float, profile: Any) -> np.ndarray:
    """The three parts in mm, before their weights, for a thickness line and the profile along the tooth."""
    strip = (grid.to_pixels(line)[:, 1].mean() + 0.5) / grid.shape[1] * len(doubt.edges_px) - 0.5
    edges = np.interp(strip, range(len(doubt.edges_px)), doubt.edges_px) * grid.step[0]
    reach = 0.1 + doubt.margin_px * grid.step[1]
    near = profile["thickness_mm"][abs(profile["distance_mm"] - distance_mm) <= reach].to_numpy()
    change = np.nanmax(abs(near - np.linalg.norm(line[1] - line[0])), initial=0)
    return np.array([edges, change, grid.step[0]])


def half_interval(parts: np.ndarray) -> float:
    return float(np.linalg.norm(parts * [PER_EDGE_DOUBT, PER_CHANGE, PER_PIXEL]))
