"""From layers back to our data, at full precision and where they now lie."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from napari import Viewer
from napari.layers import Image, Labels, Layer, Points, Shapes, Tracks

from ...data.errors import InputError
from ...data.frame_times import frame_rate_of, with_frame_times
from ...data.geometry.channels import is_channel_data
from ...data.geometry.grid import Grid
from ...data.geometry.imaged_region import with_regions_moved
from ...data.metadata import Metadata, described_by, metadata_of, with_metadata
from ...data.quantity import Quantity
from ...data.stack import grid_of, is_volume, make_stack
from ...data.stage import Data, kind_of
from ...data.tables.rescale_table import retimed
from ...data.tables.table import known_grid, position_columns, positions, unit_of
from ...io.images.colour import to_grey
from .layers import KEY, Decibels, facts_of, kind_of_layer, origin_of
from .shapes import outlines_of


def from_layer(layer: Layer, viewer: Viewer | None = None) -> Data:
    """The full-precision data behind a layer, where the layer now lies."""
    origin, under = layer.metadata.get(KEY), _image_under(layer, viewer)
    if isinstance(layer, Image | Labels):
        return _stack_of(layer, under or layer)
    if isinstance(layer, Shapes):
        per_mm = millimetres(under or layer)
        metadata = facts_of(layer)
        if under is not None:
            image = _stack_of(under, under)
            metadata = metadata.changed(grid=grid_of(image), restored=metadata_of(image).restored)
        return outlines_of(layer, 1 if per_mm is None else per_mm, "px" if per_mm is None else "mm", metadata)
    if origin is None or not isinstance(layer, Points | Tracks):
        raise InputError(f"'{layer.name}' is not an image, nor localizations or tracks of this plugin.")
    if isinstance(layer, Tracks):
        return _placed(origin.tracks, layer, origin.metadata)
    table = layer.features.assign(frame=np.rint(layer.data[:, -3]).astype(int))
    table[position_columns(table)] = layer.data[:, -2:]
    return _placed(table, layer, origin.metadata)


def _image_under(layer: Layer, viewer: Viewer | None) -> Image | None:
    """A layer that napari made for drawing on may have no unit; it lies in the world of the image under it."""
    if viewer is None or not isinstance(layer, Shapes | Labels) or KEY in layer.metadata or layer.source.path:
        return None
    images = [other for other in viewer.layers if isinstance(other, Image) and kind_of_layer(other) == "images"]
    images = [image for image in images if millimetres(layer) is None or image.units[-2:] == layer.units[-2:]]
    return max(
        reversed(images),
        key=lambda image: (image.visible, facts_of(image).quantity is not Quantity.OVERLAP),
        default=None,
    )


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


def _stack_of(layer: Image | Labels, units_of: Layer) -> xr.DataArray:
    values = layer.data[0] if layer.multiscale else layer.data
    values = values.values if isinstance(values, Decibels) else values
    if not hasattr(values, "transpose"):
        import dask.array as da

        values = da.from_array(values)
    values = to_grey(values) if getattr(layer, "rgb", False) else getattr(values, "variable", values)
    values = values.data if isinstance(values, xr.Variable) else values
    origin = origin_of(layer)
    rate = _frame_rate(layer, origin.dims.index("time")) if "time" in origin.dims else None
    dims = origin.dims
    if "sample" in dims and "y" in dims:
        values, dims = values[..., 0, :, :], tuple(dim for dim in dims if dim != "y")
    stack = make_stack(values, dims, frame_rate_hz=rate, quantity=origin.metadata.quantity)
    if rate and origin.frame_times is not None and len(origin.frame_times) == stack.sizes["time"]:
        stack = with_frame_times(stack, origin.frame_times / rate)
    stack = described_by(stack, metadata_of(stack).overlaid(origin.metadata)).rename(origin.name or stack.name)
    fitting = {name: coord for name, coord in origin.coords.items() if coord.sizes.items() <= stack.sizes.items()}
    stack = stack.assign_coords(fitting)
    if is_channel_data(stack):
        if len(fitting) < len(origin.coords):
            raise InputError(f"'{layer.name}' was cropped, so its samples have lost their place. Open the file again.")
        return stack
    if not origin.metadata.source_paths and layer.source.path:
        # napari itself opened this file, and no result may take its place.
        stack = with_metadata(stack, source_paths=[str(Path(layer.source.path).resolve())])
    grid = _grid_under(layer, units_of, stack)
    return with_regions_moved(stack, origin.grid or grid, grid).assign_coords(grid.coords())


def _grid_under(layer: Layer, units_of: Layer, stack: xr.DataArray) -> Grid:
    scale, offset, unit = placement(layer, units_of)
    if is_volume(stack):
        per_mm = (1 * layer.units[-3]).m_as("mm") if unit == "mm" else 1
        scale = np.insert(scale, 1, layer.scale[-3] * per_mm)
        offset = np.insert(offset, 1, layer.translate[-3] * per_mm)
    return Grid(shape=stack.shape[-len(scale) :], origin=tuple(offset), step=tuple(scale), unit=unit)


def _frame_rate(layer: Layer, axis: int = -3) -> float | None:
    interval = layer.scale[axis] * layer.units[axis]
    return float(f"{1 / interval.m_as('s'):.12g}") if interval.check("[time]") else None


def _placed(table: pd.DataFrame, layer: Layer, metadata: Metadata) -> pd.DataFrame:
    """The table, moved and scaled as its layer has been."""
    table = described_by(table, metadata)
    scale, offset, unit = placement(layer)
    rate = _frame_rate(layer)
    same_rate = np.isclose(rate or 0, frame_rate_of(table) or 0, rtol=1e-9, atol=0)
    if np.allclose(scale, 1) and np.allclose(offset, 0) and unit == unit_of(table) and same_rate:
        return table
    if kind_of(table) == "tracks" or unit != unit_of(table) or (rate is None and not same_rate):
        raise InputError(f"'{layer.name}' was rescaled or moved. Reset its transform, and use Calibration instead.")
    table[position_columns(table)] = positions(table) * scale + offset
    if grid := known_grid(table):
        moved = {"origin": tuple(grid.origin * scale + offset), "step": tuple(grid.step * scale)}
        new = Grid(**grid.model_dump() | moved)
        table = with_metadata(with_regions_moved(table, grid, new), grid=new)
    return retimed(table, rate)
