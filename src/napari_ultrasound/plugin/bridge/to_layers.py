"""From our data to layers."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...data.acquisition import acquisition_of
from ...data.stack import Grid, frame_rate_of, grid_of, is_channel_data, uneven_times_of, usual_interval
from ...data.stage import Data, kind_of, last_step
from ...data.tables.table import known_grid, known_resolution, positions, speed_unit, unit_of, with_attrs
from ...imaging.bmode import decibels
from ...periodontal.overlay import COLOURS
from ...pipeline.colour_scales import look_of
from .layers import KEY, Decibels, Origin
from .shapes import shapes_options

#: Drawing more track points than this makes the viewer sluggish. The table behind the layer stays whole.
SHOWN_TRACK_ROWS = 60_000
LayerData = tuple[Any, dict[str, Any], str]


def to_layer(data: Data, name: str) -> LayerData:
    if isinstance(data, xr.DataArray):
        values, options, kind = _image(data)
    elif kind_of(data) == "outlines":
        (values, options), kind = shapes_options(data), "shapes"
        options["metadata"] = {KEY: Origin(dict(data.attrs))}
    else:
        values, options, kind = _tracks(data) if "track" in data else _points(data)
    return values, options | {"name": name}, kind


def _axes(dims: list[str], rate: float | None, step: Any, origin: Any, unit: str) -> dict[str, Any]:
    timed = [dim == "time" and rate is not None for dim in dims[:-2]]
    return {
        "axis_labels": dims,
        "scale": [_interval(rate) if t and rate else 1 for t in timed] + list(step),
        "translate": [0] * len(timed) + list(origin),
        "units": ["s" if t else "pixel" for t in timed] + ["mm" if unit == "mm" else "pixel"] * 2,
    }


def _interval(rate: float) -> float:
    """Rounded to 42 bits, so that its multiples are exact. Otherwise napari's slider can lose the last frame."""
    mantissa, exponent = math.frexp(1 / rate)
    return math.ldexp(round(mantissa * 2**42), exponent - 42)


def _channel_grid(stack: xr.DataArray) -> Grid:
    """Samples are drawn at the depth that they echo from, so that they lie over their image."""
    facts = acquisition_of(stack)
    if not (facts.sampling_mhz and facts.pitch_mm):
        return Grid(shape=stack.shape[-2:])
    origin = (facts.top_mm, -facts.pitch_mm * (stack.shape[-1] - 1) / 2)
    step = (facts.speed_mm_us / 2 / facts.sampling_mhz, facts.pitch_mm)
    return Grid(shape=stack.shape[-2:], origin=origin, step=step, unit="mm")


def _frame_times(stack: xr.DataArray) -> np.ndarray | None:
    times = uneven_times_of(stack)
    return None if times is None else times / usual_interval(times)


def _image(stack: xr.DataArray) -> LayerData:
    # napari aligns axes from the right, so the one that compounding removes goes first.
    stack = stack.transpose("angle", ..., missing_dims="ignore")
    grid = _channel_grid(stack) if is_channel_data(stack) else grid_of(stack)
    dims = list(map(str, stack.dims))
    labels = {dim: stack[dim].values.tolist() for dim in ("pulse", "angle") if dim in stack.coords}
    options = _axes(dims, frame_rate_of(stack), grid.step, grid.origin, grid.unit)
    options["metadata"] = {
        KEY: Origin(dict(stack.attrs), str(stack.name), tuple(dims), labels, None, grid, _frame_times(stack))
    }
    if stack.name == "mask":
        return np.array(stack.data, stack.dtype if stack.dtype.kind in "iu" else np.uint8), options, "labels"
    first = stack.data[(0,) * max(stack.ndim - 3, 0)]
    sample = np.asarray(first[:: len(first) // 4 + 1] if first.ndim > 2 else first)
    options["rgb"] = False
    if stack.dtype.kind == "c":
        limits = (-30 if last_step(stack, "declutter") else -50, 0)
        peak = np.nan_to_num(decibels(sample), nan=-600, posinf=-600).max()
        return Decibels(stack.data, peak), options | {"contrast_limits": limits, "colormap": "gray"}, "image"
    look = look_of(str(stack.name), sample)
    options |= {"colormap": look.colormap, "contrast_limits": look.limits, "gamma": look.gamma}
    if stack.name == "overlap":
        colours = {"colors": ["transparent", *COLOURS.values()], "name": "overlap"}
        return stack.data, options | {"colormap": colours, "contrast_limits": (0, 3), "opacity": 0.5}, "image"
    if look.overlay:
        options["blending"] = "additive" if look.colormap == "hot" else "translucent"
    return stack.data, options, "image"


def _marker_scale(table: pd.DataFrame) -> float:
    """A resolution cell, or for a table that does not know it, a small part of its extent."""
    return known_resolution(table) or float(np.ptp(positions(table), axis=0).max() if len(table) else 0) / 100 or 0.1


def _points(table: pd.DataFrame) -> LayerData:
    coordinates, dims = np.column_stack([table["frame"], positions(table)]), ["time", "z", "x"]
    if "mode" in table:
        modes = pd.Index(table.attrs.get("modes") or table["mode"].unique())
        coordinates, dims = np.column_stack([modes.get_indexer(table["mode"]), coordinates]), ["pulse", *dims]
    options = _axes(dims, frame_rate_of(table), (1, 1), (0, 0), unit_of(table))
    options |= {"features": with_attrs(table, {}), "metadata": {KEY: Origin(dict(table.attrs))}}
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
    options["metadata"] = {KEY: Origin(dict(table.attrs), tracks=table)}
    if speed in shown and len(shown):
        options |= {"features": {speed: shown[speed].to_numpy()}, "color_by": speed}
    return rows, options, "tracks"
