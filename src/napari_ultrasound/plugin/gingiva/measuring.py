"""IoU and thickness widgets that follow the outlines while they are drawn."""

from typing import Any

from napari import Viewer
from napari.layers import Layer

from ...data.stage import Settings
from ..bridge.display import family_of, find
from ..controls.drawing import world_vertices
from ..controls.stage_widget import StageWidget

EDITS = ("data", "set_data", "paint", "labels_update", "scale", "translate")


class LiveMeasureWidget(StageWidget):
    """After the first measurement, every edit of an input measures again."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._watched: list[Any] = []
        for picker in (self.input, *self.others.values()):
            picker.changed.connect(self._stop_watching)
        self.native.destroyed.connect(self._stop_watching)

    def run(self) -> None:
        super().run()
        self._stop_watching()
        layers = [picker.value for picker in (self.input, *self.others.values()) if picker.value is not None]
        self._watched = [
            getattr(layer.events, name) for layer in layers for name in EDITS if hasattr(layer.events, name)
        ]
        for event in self._watched:
            event.connect(self.measure_soon)

    def _stop_watching(self) -> None:
        for event in self._watched:
            event.disconnect(self.measure_soon)
        self._watched = []


class IoUWidget(LiveMeasureWidget):
    stage_name = "iou"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.summary.value += " Pink is the first only, blue the second only, and green both."


class ThicknessWidget(LiveMeasureWidget):
    stage_name = "thickness"

    def settings(self) -> Settings:
        # A line placed by hand belongs to the margin and distance that it was placed for.
        settings: Any = super().settings()
        basis = (self.input.value, settings.margin, settings.surface, settings.distance_mm)
        if basis != getattr(self, "_basis", basis):
            self.form.fill(placed_line=None)
        self._basis = basis
        settings = super().settings()
        return settings.model_copy(update={"margin": settings.margin or self._marked_margin()})

    def _marked_margin(self) -> tuple[float, ...] | None:
        """The one that was clicked while outlining, so that both steps give the same thickness."""
        marks = find(self.viewer, family_of(self.input.layer), "landmarks")
        if marks is None or not len(points := marks.data[marks.features["mark"] == "margin"]):
            return None
        return tuple(world_vertices(marks, points)[0].tolist())

    def finish(self, source: Layer, settings: Settings, result: Any) -> None:
        construction = find(self.viewer, family_of(source), "construction")
        if construction is not None:
            construction.events.data.disconnect(self._dragged)
        super().finish(source, settings, result)
        find(self.viewer, family_of(source), "construction").events.data.connect(self._dragged)  # type: ignore[union-attr]
        self.say("To adjust it, drag the margin, or the line's ends in the construction layer.")

    def _dragged(self, event: Any) -> None:
        layer = event.source
        if str(event.action) == "changed" and layer in self.viewer.layers.selection and "line" in layer.shape_type:
            line = world_vertices(layer, layer.data[layer.shape_type.index("line")])
            self.form.fill(placed_line=line.ravel().tolist())
            self.measure_soon()
