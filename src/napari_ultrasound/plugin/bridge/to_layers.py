"""From our data to layers."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...beamforming.wavefronts import first_sample_depth_mm
from ...data.frame_times import frame_rate_of, uneven_times_of
from ...data.geometry.channels import acquisition_of, is_channel_data
from ...data.geometry.grid import Grid
from ...data.metadata import Metadata, described_by, metadata_of
from ...data.quantity import MAPS, Quantity
from ...data.stack import grid_of, is_volume, quantity_of
from ...data.stage import Data, kind_of
from ...data.tables.table import known_grid, known_resolution, positions, speed_unit, unit_of
from ...imaging.bmode import decibels
from ...periodontal.overlay import COLOURS
from ...pipeline.colour_scales import colour_scale_of
from .layers import KEY, Decibels, Origin
from .shapes import shapes_options

#: Drawing more track points than this makes the viewer sluggish. The table behind the layer stays whole.
SHOWN_TRACK_ROWS = 60_000
KEPT_COORDINATES = ("pulse", "angle", "block", "transmit", "sample", "element")
LayerData = tuple[Any, dict[str, Any], str]


def to_layer(data: Data, name: str) -> LayerData:
    if isinstance(data, xr.DataArray):
        values, options, kind = _image(data)
    elif kind_of(data) == "outlines":
        (values, options), kind = shapes_options(data), "shapes"
        options["metadata"] = {KEY: Origin(metadata_of(data))}
    else:
        values, options, kind = _tracks(data) if "track" in data else _points(data)
    return values, options | {"name": name}, kind


def _axes(dims: list[str], rate: float | None, step: Any, origin: Any, unit: str) -> dict[str, Any]:
    timed = [dim == "time" and rate is not None for dim in dims[: -len(step)]]
    return {
        "axis_labels": dims,
        "scale": [_interval(rate) if t and rate else 1 for t in timed] + list(step),
        "translate": [0] * len(timed) + list(origin),
        "units": ["s" if t else "pixel" for t in timed] + ["mm" if unit == "mm" else "pixel"] * len(step),
    }


def _interval(rate: float) -> float:
    """Rounded to 42 bits, so that its multiples are exact. Otherwise napari's slider can lose the last frame."""
    mantissa, exponent = math.frexp(1 / rate)
    return math.ldexp(round(mantissa * 2**42), exponent - 42)


def _channel_grid(stack: xr.DataArray) -> Grid:
    """Samples are drawn at the depth that they echo from, so that they lie over their image."""
    facts = acquisition_of(stack)
    probe = facts.known_probe()
    if not (facts.sampling_mhz and probe):
        return Grid(shape=stack.shape[-2:])
    x = np.take(probe.x_mm, stack["element"])
    left, right = x.min(), max(x.max(), x.min() + probe.pitch_mm)
    step = (facts.speed_mm_us / 2 / facts.sampling_mhz, (right - left) / (len(x) - 1))
    return Grid(shape=stack.shape[-2:], origin=(first_sample_depth_mm(facts), left), step=step, unit="mm")


def _frame_times(stack: xr.DataArray) -> np.ndarray | None:
    times = uneven_times_of(stack)
    return None if times is None else times * (frame_rate_of(stack) or 1)


def _image(stack: xr.DataArray) -> LayerData:
    # napari aligns axes from the right, so the one that compounding removes goes first.
    # A volume is shown as (z, x) slices, like every other image, with a slider for y.
    stack = stack.transpose("angle", ..., "y", "z", "x", missing_dims="ignore")
    grid = _channel_grid(stack) if is_channel_data(stack) else grid_of(stack)
    dims = list(map(str, stack.dims))
    shown = [1, 0, 2] if is_volume(stack) else [0, 1]
    step, origin = np.take(grid.step, shown), np.take(grid.origin, shown)
    metadata, quantity = metadata_of(stack), quantity_of(stack)
    if is_channel_data(stack) and (probe := metadata.acquisition.probe) and probe.kind == "matrix":
        # An axis for y keeps the sliders in line with those of the volume that this becomes.
        stack = stack.expand_dims("y", -3)
        dims.insert(-2, "y")
        step, origin = np.r_[probe.pitch_mm, step], np.r_[0, origin]
    options = _axes(dims, frame_rate_of(stack), step, origin, grid.unit)
    coords = {name: stack[name].variable for name in KEPT_COORDINATES if name in stack.coords}
    options["metadata"] = {KEY: Origin(metadata, str(stack.name), tuple(dims), coords, None, grid, _frame_times(stack))}
    if quantity is Quantity.MASK:
        return np.array(stack.data, stack.dtype if stack.dtype.kind in "iu" else np.uint8), options, "labels"
    first = stack.data[(0,) * max(stack.ndim - 3, 0)]
    sample = np.asarray(first[:: len(first) // 4 + 1] if first.ndim > 2 and not is_volume(stack) else first)
    options["rgb"] = False
    if stack.dtype.kind == "c":
        limits = (-30 if metadata.clutter_filter else -50, 0)
        peak = np.nan_to_num(decibels(sample), nan=-600, posinf=-600).max()
        return Decibels(stack.data, peak), options | {"contrast_limits": limits, "colormap": "gray"}, "image"
    scale = colour_scale_of(quantity, sample, metadata.speed_unit)
    options |= {"colormap": scale.colormap, "contrast_limits": scale.limits, "gamma": scale.gamma}
    if quantity is Quantity.OVERLAP:
        colours = {"colors": ["transparent", *COLOURS.values()], "name": "overlap"}
        return stack.data, options | {"colormap": colours, "contrast_limits": (0, 3), "opacity": 0.5}, "image"
    if quantity in MAPS:
        options["blending"] = "additive" if scale.colormap == "hot" else "translucent"
    return stack.data, options, "image"


def _marker_scale(table: pd.DataFrame) -> float:
    """A resolution cell, or for a table that does not know it, a small part of its extent."""
    return known_resolution(table) or float(np.ptp(positions(table), axis=0).max() if len(table) else 0) / 100 or 0.1


def _points(table: pd.DataFrame) -> LayerData:
    coordinates, dims = np.column_stack([table["frame"], positions(table)]), ["time", "z", "x"]
    if "mode" in table:
        modes = pd.Index(metadata_of(table).modes or table["mode"].unique())
        coordinates, dims = np.column_stack([modes.get_indexer(table["mode"]), coordinates]), ["pulse", *dims]
    options = _axes(dims, frame_rate_of(table), (1, 1), (0, 0), unit_of(table))
    options |= {"features": described_by(table, Metadata()), "metadata": {KEY: Origin(metadata_of(table))}}
    options |= {"size": 1.6 * _marker_scale(table), "face_color": "transparent", "border_color": "cyan"}
    if "outcome" in table and len(table):
        options["border_color"] = table["outcome"].map({"hit": "lime", "missed": "yellow", "false": "red"}).tolist()
    return coordinates, options | {"border_width": 0.12, "ndim": len(dims)}, "points"


def _tracks(table: pd.DataFrame) -> LayerData:
    lengths = table["track"].value_counts()
    shown = table[table["track"].isin(lengths.index[lengths.cumsum() - lengths < SHOWN_TRACK_ROWS])]
    speed = f"speed_{speed_unit(table)}"
    # napari's Tracks layer cannot be empty; one point draws nothing.
    rows = (
        np.column_stack([shown["track"], shown["frame"], positions(shown)])
        if len(shown)
        else np.r_[0, 0, grid.origin if (grid := known_grid(table)) else (0, 0)][None]
    )
    options = _axes(["time", "z", "x"], frame_rate_of(table), (1, 1), (0, 0), unit_of(table))
    options["metadata"] = {KEY: Origin(metadata_of(table), tracks=table)}
    if speed in shown and len(shown):
        options |= {"features": {speed: shown[speed].to_numpy()}, "color_by": speed}
    return rows, options, "tracks"
