"""The widget that any stage gets from its definition."""

from collections.abc import Callable
from functools import partial
from typing import Any

from magicgui import widgets
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QTimer

from ...data.drawn import Shape, drawn_shape
from ...data.errors import InputError
from ...data.metadata import described_like, metadata_of
from ...data.report import Report
from ...data.stage import Data, Settings, Stage
from ...pipeline.describe import summarize
from ...pipeline.stages import STAGES
from ..bridge.display import bring_forward, family_of, show, show_aside
from ..bridge.from_layers import from_layer
from . import preferred_inputs
from .base_widget import BaseWidget, Work
from .drawing import HOW_TO_DRAW, last_drawn, sketch_layer
from .form import Form
from .picker import LayerPicker
from .plot import ReportView
from .small_widgets import row, rows

#: What a stage's layer is called. A setting in braces gives each of its values a layer.
ROLES = {
    "compound": "compounded",
    "video": "prepared",
    "bmode": "B-mode",
    "pulses": "modes",
    "declutter": "decluttered",
    "project": "{image}",
    "localize": "{method} localizations",
    "motion": "corrected",
    "map": "density {composite}",
    "track": "tracks",
    "flow": "{quantity}",
}


class StageWidget(BaseWidget):
    """Subclasses name their stage, and may fix some of its settings."""

    stage_name: str
    fixed: dict[str, Any] = {}  # noqa: RUF012
    hidden_settings: tuple[str, ...] = ()

    def __init__(self, napari_viewer: Viewer) -> None:
        self.stage: Stage = STAGES[self.stage_name]
        super().__init__(napari_viewer, self.stage.summary, "Measure" if self.stage.measures else "Run")
        self.input = self._picker("Input", self.stage.name)
        self.others = {name: self._picker(name.capitalize(), name) for name in self.stage.other_inputs}
        self.form = Form(self.stage.settings, (*self.fixed, *self.hidden_settings))
        self.view = ReportView(self)
        self.draw_buttons = {}
        for name, field in self.stage.settings.model_fields.items():
            if shape := drawn_shape(field):
                begin = partial(self._start_drawing, name, shape)
                self.draw_buttons[name] = self.button(f"Draw {str(field.title).lower()}", HOW_TO_DRAW[shape], begin)
        # Dragging sends many events, which are measured a few at a time.
        self._soon = QTimer(self.native, singleShot=True, interval=60)
        self._soon.timeout.connect(lambda: self.attempt(lambda: self.start(*self.prepare())))
        self._sketches: dict[str, Layer] = {}
        drawing = list(self.draw_buttons.values())
        buttons = [row(*drawing[first : first + 2]) for first in range(0, len(drawing), 2)]
        self.lay_out(rows(self.input, *self.others.values()), self.form, *buttons, *self.extras(), below=(self.view,))
        for picker in self.others.values():
            picker.avoid(self.input)

    def fail(self, error: BaseException) -> None:
        # Numbers of an earlier state must not stay up.
        self.view.present(None)
        super().fail(error)

    def extras(self) -> list[widgets.Widget]:
        return []

    def settings(self) -> Settings:
        drawn = {name: last_drawn(layer) for name, layer in self._sketches.items() if layer in self.viewer.layers}
        self.form.fill(**drawn)
        return self.form.settings(**self.fixed)

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        layer, settings = self.input.layer, self.settings()
        for picker in self.others.values():
            if picker.value is layer:
                raise InputError(f"'{layer.name}' would be compared with itself. Choose another as '{picker.label}'.")
        data, others = (
            from_layer(layer, self.viewer),
            {name: from_layer(picker.layer, self.viewer) for name, picker in self.others.items()},
        )
        return partial(self.stage.run, data, settings, **others), partial(self.finish, layer, settings)

    def finish(self, source: Layer, settings: Settings, result: Data | Report) -> None:
        family = family_of(source)
        if isinstance(result, Report):
            self.view.present(result)
            for role, overlay in result.overlays.items():
                show_aside(self.viewer, overlay, family, role)
            return
        role = ROLES.get(self.stage.name, self.stage.name).format(**settings.model_dump())
        bring_forward(self.viewer, show(self.viewer, result, family, role.removesuffix(" once")))
        self.say(summarize(result))
        if trace := self.stage.name == "motion" and metadata_of(result).motion_trace:
            self.view.present(described_like(Report("Motion", {}, draw=trace.draw), result))

    def measure_soon(self) -> None:
        if not self._closed and not self._soon.isActive():
            self._soon.start()

    def _picker(self, label: str, name: str) -> LayerPicker:
        return LayerPicker(
            self.viewer, label, preferred_inputs.accepts(self.stage, name), preferred_inputs.prefers(name)
        )

    def _start_drawing(self, name: str, shape: Shape) -> None:
        layer = self._sketches[name] = sketch_layer(self.viewer, self.input.layer, name.replace("_", " "), shape)
        layer.events.data.connect(self._drawn)
        self.say(HOW_TO_DRAW[shape])

    def _drawn(self, event: Any) -> None:
        if not self._closed and not str(event.action).endswith("ing"):
            self.measure_soon()
