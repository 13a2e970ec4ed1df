"""Start napari with the panel docked."""

from collections.abc import Sequence
from pathlib import Path

import napari
from napari.layers import Layer

from .bridge.contributions import read_layers, sample

PLUGIN = "napari-ultrasound"


def open_viewer(files: Sequence[Path], sample_name: str | None = None) -> napari.Viewer:
    # Files are read first, so that a bad one gets its message without a window flashing up.
    layers = read_layers([str(file) for file in files]) + (sample(sample_name) if sample_name else [])
    viewer = napari.Viewer(title=PLUGIN)
    viewer.window.add_plugin_dock_widget(PLUGIN, "Ultrasound")
    for layer in layers:
        viewer.add_layer(Layer.create(*layer))
    viewer.canvas.overlays.scale_bar.visible = True
    return viewer


def launch(files: Sequence[Path], sample_name: str | None = None) -> None:
    open_viewer(files, sample_name)
    napari.run()
