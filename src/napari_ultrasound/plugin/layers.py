"""The one bridge between our data and napari's layers."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from napari import Viewer
from napari.layers import Image, Labels, Layer, Points, Shapes, Tracks

from ..data.acquisition import acquisition_of
from ..data.errors import InputError
from ..data.stack import Grid, frame_rate_of, grid_of, is_channel_data, make_stack
from ..data.stage import Data, Kind, kind_of, last_step
from ..data.table import position_columns, positions, resolution_of, speed_unit, with_attrs
from ..imaging.bmode import decibels
from ..io.tiff import to_grey
from ..periodontal.overlap import COLOURS
from ..pipeline.figures import look_of
from .shapes import outlines_of, shapes_options

KEY = "ultrasound"
#: Drawing more track points than this makes the viewer sluggish. The table behind the layer stays whole.
SHOWN_TRACK_ROWS = 60_000
LayerData = tuple[Any, dict[str, Any], str]


@dataclass
class Origin:
    """What a layer cannot hold by itself. It is never changed, so copies of a layer share it."""

    attrs: dict[str, Any]
    name: str | None = None
    dims: tuple[str, ...] = ()
    labels: dict[str, list] = field(default_factory=dict)
    tracks: pd.DataFrame | None = None

    def __deepcopy__(self, memo: Any) -> "Origin":
        return self


class Decibels:
    """Complex values that napari sees as their envelope in dB, worked out a frame at a time."""

    dtype = np.dtype(np.float32)

    def __init__(self, values: Any, peak_db: float) -> None:
        self.values, self.peak_db = values, np.float32(peak_db)
        self.shape, self.ndim, self.size = values.shape, values.ndim, values.size

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.maximum(decibels(np.asarray(self.values[index])) - self.peak_db, np.float32(-120))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


def to_layer(data: Data, name: str) -> LayerData:
    if isinstance(data, xr.DataArray):
        values, options, kind = _image(data)
    elif kind_of(data) == "outlines":
        (values, options), kind = shapes_options(data), "shapes"
        options["metadata"] = {KEY: Origin(dict(data.attrs))}
    else:
        values, options, kind = _tracks(data) if "track" in data else _points(data)
    return values, options | {"name": name}, kind


def from_layer(layer: Layer, viewer: Viewer | None = None) -> Data:
    """The full-precision data behind a layer, where the layer now lies."""
    origin, under = layer.metadata.get(KEY), _image_under(layer, viewer)
    if isinstance(layer, Image | Labels):
        return _stack_of(layer, under or layer)
    if isinstance(layer, Shapes):
        per_mm, attrs = millimetres(under or layer), dict(origin.attrs) if origin else {}
        if under is not None:
            image = _stack_of(under, under)
            attrs |= {
                "grid": grid_of(image).model_dump(mode="json"),
                "restored": bool(image.attrs.get("restored")),
            }
        return outlines_of(layer, 1 if per_mm is None else per_mm, "px" if per_mm is None else "mm", attrs)
    if origin is None or not isinstance(layer, Points | Tracks):
        raise InputError(f"'{layer.name}' is not an image, nor localizations or tracks of this plugin.")
    if isinstance(layer, Tracks):
        return _placed(origin.tracks, layer, origin.attrs)
    table = layer.features.assign(frame=np.rint(layer.data[:, -3]).astype(int))
    table[position_columns(table)] = layer.data[:, -2:]
    return _placed(table, layer, origin.attrs)


def _image_under(layer: Layer, viewer: Viewer | None) -> Image | None:
    """A layer that napari made for drawing on may have no unit; it lies in the world of the image under it."""
    if viewer is None or not isinstance(layer, Shapes | Labels) or KEY in layer.metadata or layer.source.path:
        return None
    images = [other for other in viewer.layers if isinstance(other, Image) and kind_of_layer(other) == "images"]
    images = [image for image in images if millimetres(layer) is None or image.units[-2:] == layer.units[-2:]]
    return max(
        reversed(images),
        key=lambda image: (image.visible, origin_of(image).name != "overlap"),
        default=None,
    )


def kind_of_layer(layer: Layer) -> Kind | None:
    origin = layer.metadata.get(KEY)
    if isinstance(layer, Shapes):
        return "outlines"
    if isinstance(layer, Image | Labels):
        return "channels" if origin and "sample" in origin.dims else "images"
    if origin is None or not isinstance(layer, Points | Tracks):
        return None
    return "tracks" if isinstance(layer, Tracks) else "localizations"


def origin_of(layer: Layer) -> Origin:
    """For a layer that is not ours, its axes are taken to be in the usual order."""
    origin = layer.metadata.get(KEY)
    if origin is not None and (not isinstance(layer, Image | Labels) or len(origin.dims) == layer.ndim):
        return origin
    name = "mask" if isinstance(layer, Labels) else None
    return Origin({}, name, ("angle", "pulse", "time", "z", "x")[-layer.ndim :])


def made_by(layer: Layer, *stages: str) -> bool:
    return any(step["stage"] in stages for step in origin_of(layer).attrs.get("history", []))


def is_map(layer: Layer) -> bool:
    return isinstance(layer, Image) and made_by(layer, "map", "flow")


def placement(layer: Layer, units_of: Layer | None = None) -> tuple[np.ndarray, np.ndarray, str]:
    """The (z, x) scale and offset from the layer's data to the world, and the unit: mm or px."""
    zero = np.zeros(layer.ndim)
    offset = np.array(layer.data_to_world(zero))[-2:]
    matrix = np.array([layer.data_to_world(axis)[-2:] for axis in np.eye(layer.ndim)[-2:]]) - offset
    if abs(matrix[[0, 1], [1, 0]]).max() > 1e-9 * abs(matrix).max() or (np.diag(matrix) <= 0).any():
        raise InputError(f"'{layer.name}' is rotated, sheared or flipped. Reset its transform first.")
    per_mm = millimetres(units_of or layer)
    factor = 1 if per_mm is None else per_mm
    return np.diag(matrix) * factor, offset * factor, "px" if per_mm is None else "mm"


def millimetres(layer: Layer) -> np.ndarray | None:
    """The (z, x) size of the layer's units in mm, if they are lengths."""
    units = [1 * unit for unit in layer.units[-2:]]
    return np.array([unit.m_as("mm") for unit in units]) if all(u.check("[length]") for u in units) else None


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


def _image(stack: xr.DataArray) -> LayerData:
    # napari aligns axes from the right, so the one that compounding removes goes first.
    stack = stack.transpose("angle", ..., missing_dims="ignore")
    grid = _channel_grid(stack) if is_channel_data(stack) else grid_of(stack)
    dims = list(map(str, stack.dims))
    labels = {dim: stack[dim].values.tolist() for dim in ("pulse", "angle") if dim in stack.coords}
    options = _axes(dims, frame_rate_of(stack), grid.step, grid.origin, grid.unit)
    options["metadata"] = {KEY: Origin(dict(stack.attrs), str(stack.name), tuple(dims), labels)}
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


def _stack_of(layer: Image | Labels, units_of: Layer) -> xr.DataArray:
    values = layer.data[0] if layer.multiscale else layer.data
    values = values.values if isinstance(values, Decibels) else values
    if not hasattr(values, "transpose"):
        import dask.array as da

        values = da.from_array(values)
    values = to_grey(values) if getattr(layer, "rgb", False) else getattr(values, "variable", values)
    values = values.data if isinstance(values, xr.Variable) else values
    origin = origin_of(layer)
    rate = _frame_rate(layer) if "time" in origin.dims else None
    stack = make_stack(values, origin.dims, frame_rate_hz=rate)
    stack = stack.assign_attrs(origin.attrs).rename(origin.name or stack.name)
    stack = stack.assign_coords({dim: names for dim, names in origin.labels.items() if len(names) == stack.sizes[dim]})
    if is_channel_data(stack):
        return stack
    if layer.source.path and "source_paths" not in stack.attrs:
        stack.attrs["source_paths"] = [layer.source.path]
    scale, offset, unit = placement(layer, units_of)
    return stack.assign_coords(
        Grid(shape=stack.shape[-2:], origin=tuple(offset), step=tuple(scale), unit=unit).coords()
    )


def _frame_rate(layer: Layer) -> float | None:
    interval = layer.scale[-3] * layer.units[-3]
    return float(f"{1 / interval.m_as('s'):.12g}") if interval.check("[time]") else None


def _points(table: pd.DataFrame) -> LayerData:
    coordinates, dims = np.column_stack([table["frame"], positions(table)]), ["time", "z", "x"]
    if "mode" in table:
        modes = pd.Index(table.attrs.get("modes") or table["mode"].unique())
        coordinates, dims = np.column_stack([modes.get_indexer(table["mode"]), coordinates]), ["pulse", *dims]
    options = _axes(dims, frame_rate_of(table), (1, 1), (0, 0), grid_of(table).unit)
    options |= {"features": with_attrs(table, {}), "metadata": {KEY: Origin(dict(table.attrs))}}
    options |= {"size": 1.6 * resolution_of(table), "face_color": "transparent", "border_color": "cyan"}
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
        else np.r_[0, 0, grid_of(table).origin][None]
    )
    options = _axes(["time", "z", "x"], frame_rate_of(table), (1, 1), (0, 0), grid_of(table).unit)
    options["metadata"] = {KEY: Origin(dict(table.attrs), tracks=table)}
    if speed in shown and len(shown):
        options |= {"features": {speed: shown[speed].to_numpy()}, "color_by": speed}
    return rows, options, "tracks"


def _placed(table: pd.DataFrame, layer: Layer, attrs: dict[str, Any]) -> pd.DataFrame:
    """The table, moved and scaled as its layer has been."""
    table = with_attrs(table, attrs)
    (scale, offset, unit), grid, rate = placement(layer), grid_of(table), _frame_rate(layer)
    if np.allclose(scale, 1) and np.allclose(offset, 0) and (unit, rate) == (grid.unit, frame_rate_of(table)):
        return table
    if kind_of(table) == "tracks" or unit != grid.unit:
        raise InputError(f"'{layer.name}' was rescaled or moved. Calibrate the recording and repeat the steps instead.")
    table[position_columns(table)] = positions(table) * scale + offset
    moved = {"origin": tuple(grid.origin * scale + offset), "step": tuple(grid.step * scale)}
    return with_attrs(
        table,
        attrs | {"grid": Grid(**grid.model_dump() | moved).model_dump(mode="json"), "frame_rate_hz": rate},
    )
