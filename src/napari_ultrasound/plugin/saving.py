"""The Save widget."""

from collections.abc import Callable
from typing import Any

import xarray as xr
from magicgui import widgets
from magicgui.types import FileDialogMode
from napari import Viewer
from napari.layers import Labels, Shapes

from ..data.errors import OutputExists
from ..data.metadata import metadata_of
from ..io.results.saving import save
from .bridge.from_layers import from_layer
from .bridge.layers import kind_of_layer
from .controls.base_widget import BaseWidget, Work
from .controls.picker import LayerPicker
from .controls.small_widgets import chosen_path, rows


class SaveWidget(BaseWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        summary = (
            "Save a layer with its calibration and recipe: images as .ome.tif, .tif or .zarr, tables as .csv, and "
            "outlines also as .png, .roi or .zip. A name in .yaml saves the recipe alone."
        )
        super().__init__(napari_viewer, summary, "Save")
        self.input = LayerPicker(napari_viewer, "Layer", lambda layer: kind_of_layer(layer) is not None)
        self.path = widgets.FileEdit(
            mode=FileDialogMode.OPTIONAL_FILE,
            label="File",
            tooltip="Without an ending, one is chosen to suit the layer.",
        )
        self.lay_out(rows(self.input, self.path))

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        data, path = from_layer(self.input.layer, self.viewer), chosen_path(self.path)
        if not path.suffix:
            whole = isinstance(data, xr.DataArray) and (data.dtype.kind == "c" or "sample" in data.dims)
            path = path.with_name(
                path.name + (".zarr" if whole else ".ome.tif" if isinstance(data, xr.DataArray) else ".csv")
            )
        overwrite = self.overwrite
        # Nothing tells whether an outline, or a layer that came from no file, is the one that the file was saved from.
        is_drawn = isinstance(self.input.layer, Labels | Shapes)
        if path.exists() and not overwrite and (is_drawn or not metadata_of(data).source_paths):
            raise OutputExists(path, "it may hold other work than this layer's")
        return lambda progress: save(data, path, overwrite=overwrite), lambda _: self.say(f"Saved {path}.")
