"""The Open array widget: pick an array in any MAT or HDF5 file, and name its axes."""

import uuid
from collections.abc import Callable
from typing import Any

from magicgui import widgets
from napari import Viewer

from ...data.errors import InputError
from ...data.metadata import metadata_of
from ...imaging.calibrate import Calibration, calibrate
from ...io.files import read_all
from ...io.listing import is_zarr
from ...pipeline.describe import summarize
from ..bridge.display import bring_forward, show
from ..controls.base_widget import BaseWidget, Work
from ..controls.small_widgets import optional_path, rows


class OpenArrayWidget(BaseWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(
            napari_viewer, "Choose a file, pick one of its arrays, and name its axes in stored order.", "Open"
        )
        self.found: dict[str, Any] = {}
        self.path = widgets.FileEdit(label="File", tooltip="A MAT, HDF5, NPY or Zarr file.")
        self.array = widgets.ComboBox(label="Array", choices=self._choices, tooltip="Its shape is in stored order.")
        self.axes = widgets.LineEdit(
            label="Axes", tooltip="z and x (or sample and element), and any of time, angle and pulse."
        )
        self.path.changed.connect(self._read)
        self.array.changed.connect(self._suggest)
        self.lay_out(rows(self.path, self.array, self.axes))

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        if self.array.value is None:
            raise InputError("Choose a file with arrays in it.")
        name, settings = self.array.value, Calibration(axes=self.axes.value)
        data = self.found[name]

        def finish(stack: Any) -> None:
            bring_forward(self.viewer, show(self.viewer, stack, (f"{self._identity} {name}", name), ""))
            self.viewer.reset_view()
            self.say(summarize(stack))

        return lambda progress: calibrate(data, settings), finish

    def _choices(self, _: object = None) -> list[tuple[str, str]]:
        return [
            (f"{name} ({' × '.join(str(data.sizes[dim]) for dim in self._stored(name))})", name)
            for name, data in self.found.items()
        ]

    def _stored(self, name: str) -> list[str]:
        stored, dims = metadata_of(self.found[name]).stored_axes, self.found[name].dims
        return stored if set(stored) == set(dims) else list(dims)

    def _read(self) -> None:
        path = optional_path(self.path)
        if path and (path.is_file() or (is_zarr(path) and path.is_dir())):
            self.start(lambda progress: read_all(path), self._listed)

    def _listed(self, found: dict[str, Any]) -> None:
        self.found, self._identity = (
            {name: data for name, data in found.items() if hasattr(data, "dims")},
            uuid.uuid4().hex,
        )
        self.array.reset_choices()
        self._suggest()

    def _suggest(self) -> None:
        self.axes.value = ", ".join(self._stored(self.array.value)) if self.array.value in self.found else ""
