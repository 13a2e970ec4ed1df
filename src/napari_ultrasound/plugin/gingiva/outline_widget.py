"""The Gingiva widget: outline with a few clicks, and read the thickness as you go."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui import widgets
from napari import Viewer
from napari.layers import Image, Layer
from qtpy.QtCore import QTimer

from ...data.errors import InputError
from ...data.geometry.grid import Grid
from ...data.report import as_text
from ...data.stack import grid_of
from ...data.tables.outline import EVERY_FRAME, outline_table
from ...io.files import read
from ...periodontal.overlay import overlay
from ...periodontal.segment import Segmentation, proposal_note, segment
from ...periodontal.thickness import Thickness, measure_gingiva
from ..bridge.display import FAMILY, family_of, show_aside
from ..bridge.layers import kind_of_layer
from ..controls.base_widget import BaseWidget, Work
from ..controls.form import Form
from ..controls.picker import LayerPicker
from ..controls.preferred_inputs import is_picture
from ..controls.small_widgets import note, row, rows
from .outliner import TOOLS, Outliner

SHOWN = (
    "thickness_mm",
    "thickness_low_mm",
    "thickness_high_mm",
    "biotype",
    "margin_to_junction_mm",
    "margin_to_crest_mm",
    "junction_to_crest_mm",
    "note",
)


class OutliningWidget(BaseWidget):
    """The drawing tools and live measurements that the Gingiva and Study widgets share."""

    def __init__(self, viewer: Viewer, summary: str) -> None:
        super().__init__(viewer, summary, "Propose (A)")
        self.outliner: Outliner | None = None
        self.tool_buttons = {
            tool: self.button(f"{tool.capitalize()} ({key})", how, partial(self.use, tool))
            for tool, (key, how) in TOOLS.items()
        }
        actions = {
            "Undo": ("Take back the last click or stroke.", lambda: self.drawing().undo()),
            "Clear": ("Remove the outline. Undo brings it back.", self._clear),
            "Import…": ("An ImageJ ROI, a RoiSet or a mask of this image.", self._ask_import),
        }
        self.action_buttons = {name: self.button(name, *what) for name, what in actions.items()}
        self.run_button.tooltip = "Have the network draw an outline, for you to check."
        buttons = [*self.tool_buttons.values(), *self.action_buttons.values()]
        self.tools = [row(*buttons[start:end]) for start, end in ((0, 3), (3, 5), (5, 8), (8, 11))]
        self.distance = Form(Thickness, ("margin", "surface", "placed_line"))
        self.network = Form(Segmentation, ("device",))
        self.readout = note()
        self._soon = QTimer(self.native, singleShot=True, interval=30)
        self._soon.timeout.connect(lambda: self.attempt(self.measure))
        self.distance.changed.connect(self.changed_outline)

    def drawing(self) -> Outliner:
        raise NotImplementedError

    def attach(self, image: Layer) -> Outliner:
        if self.outliner is not None:
            self.outliner.release()
        self.outliner = Outliner(self.viewer, image, self.changed_outline)
        self.viewer.layers.selection.active = self.outliner.labels
        for key, action in self.shortcuts().items():
            self.outliner.labels.bind_key(key, partial(lambda action, _: self.attempt(action), action), overwrite=True)
        return self.outliner

    def shortcuts(self) -> dict[str, Callable[[], Any]]:
        return {key: partial(self.use, tool) for tool, (key, _) in TOOLS.items()} | {"A": self.run}

    def use(self, tool: str) -> None:
        self.say(TOOLS[tool][1])
        self.attempt(lambda: self.drawing().use(tool))

    def changed_outline(self) -> None:
        self._soon.start()

    def measure(self) -> None:
        if self.outliner is None or not self.outliner.intact:
            return
        self.readout.value = ""
        mask = self.outliner.mask()
        report = measure_gingiva(mask, self.outliner.landmarks(), self.distance.settings().distance_mm)
        self.readout.value = "\n".join(f"{name}: {as_text(report[name])}" for name in SHOWN if name in report.values)
        construction = report.overlays.get("construction", outline_table([], grid_of(mask).unit))
        show_aside(self.viewer, construction, family_of(self.outliner.image), "construction")

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        outliner = self.drawing()
        plane = outliner.plane

        def finish(proposal: Any) -> None:
            if outliner is not self.outliner or not outliner.intact or outliner.plane != plane:
                raise InputError("The image changed meanwhile, so the proposal was dropped.")
            if proposal.any():
                outliner.propose(proposal)
                outliner.use("brush")
            self.say(proposal_note(proposal) or "Check the proposal, and correct it.")

        return partial(segment, outliner.picture(), self.network.settings()), finish

    def import_outline(self, path: str | Path) -> None:
        import shapely

        from ...periodontal.regions import regions_of, unit_and_grid

        outliner, imported = self.drawing(), read(path)
        (unit, own), grid = unit_and_grid(imported), grid_of(outliner.mask())
        if (own and own.shape != grid.shape) or (own is None and unit == "mm" != grid.unit):
            raise InputError(f"{path} is not of this image: its size or unit differs.")
        pixels = Grid(shape=grid.shape)
        regions = regions_of(imported, onto=pixels if own else None)
        frame = outliner.plane[-1] if outliner.plane else None
        region = shapely.union_all([r for (at, _), r in regions.items() if frame is None or at in (frame, EVERY_FRAME)])
        outliner.paint(
            overlay(region, shapely.Polygon(), pixels if own or unit == "px" else grid, unit).values, "drawn"
        )

    def _clear(self) -> None:
        outliner = self.drawing()
        outliner.paint(np.zeros(outliner.labels.data.shape[-2:]))
        outliner.use(outliner.tool)

    def _ask_import(self) -> None:
        if path := widgets.show_file_dialog(
            "r", "Import an outline", None, "Outlines (*.roi *.zip *.tif *.tiff *.png *.csv)"
        ):
            self.import_outline(str(path))


class GingivaWidget(OutliningWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Pick a tool and draw on the image, or have an outline proposed.")
        self.input = LayerPicker(napari_viewer, "Image", is_picture)
        self.lay_out(rows(self.input), *self.tools, self.distance, self.network, below=(self.readout,))

    def drawing(self) -> Outliner:
        if self.input.value is None and any(kind_of_layer(layer) == "channels" for layer in self.viewer.layers):
            raise InputError("Channel data is not an image yet. Run RUNet on it first.")
        image = self.input.layer
        if self.outliner is None or self.outliner.image is not image or not self.outliner.intact:
            for layer in self.viewer.layers:
                layer.visible = layer is image or (
                    layer.metadata.get(FAMILY) == family_of(image) and not isinstance(layer, Image)
                )
            if self.viewer.canvas.grid.enabled:
                self.viewer.canvas.grid.enabled = False
                self.viewer.reset_view()
            self.attach(image)
            self.changed_outline()
        assert self.outliner
        return self.outliner
