"""The Calibration widget: what was read, and boxes to supply or correct it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from napari import Viewer
from napari.layers import Layer

from ..data.errors import InputError
from ..data.metadata import metadata_of
from ..data.stage import Data, Settings
from ..io.results.pseudonyms import PSEUDONYM, key_lines
from ..pipeline.describe import describe, summarize
from .bridge.display import family_of, put, relatives
from .bridge.from_layers import from_layer
from .bridge.layers import kind_of_layer, origin_of
from .controls.form import to_text
from .controls.stage_widget import StageWidget

CHANNEL_ONLY = ("sampling_mhz", "pitch_mm", "angles_deg")
IMAGE_ONLY = ("pixel_z_mm", "pixel_x_mm")
VOXEL = ("pixel_z_mm", "pixel_y_mm", "pixel_x_mm")


class CalibrationWidget(StageWidget):
    stage_name = "calibrate"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.run_button.text = "Apply"
        self.input.changed.connect(self._show_facts)
        self._show_facts()

    def finish(self, source: Layer, settings: Settings, result: Any) -> None:
        if source not in self.viewer.layers:
            raise InputError("The layer was removed, so there is nothing to calibrate.")
        layer = put(self.viewer, result, source.name, source)
        self.input.value = layer
        self.viewer.reset_view()
        self._show_facts()
        if len(relatives(self.viewer, family_of(layer))) > 1:
            self.say(f"{summarize(result)} Layers made earlier keep the old calibration: run their steps again.")

    def _show_facts(self) -> None:
        """What the layer has stands in grey in each empty box."""
        facts: dict[str, Any] = {}
        layer = self.input.value
        sides = VOXEL if layer is not None and {"z", "y"} <= set(origin_of(layer).dims) else IMAGE_ONLY
        with suppress(InputError):
            data = from_layer(self.input.layer)
            facts = describe(data)
            facts |= dict(zip(sides, facts["pixel_mm"] or ()))
            self.say("\n".join([summarize(data), *key_lines(_pseudonyms(data))]))
        kind = None if layer is None else kind_of_layer(layer)
        absent: tuple[str, ...] = IMAGE_ONLY if kind == "channels" else CHANNEL_ONLY
        absent += ("axes",) if kind in ("localizations", "tracks") else ()
        absent += () if sides == VOXEL else ("pixel_y_mm",)
        absent += () if facts.get("waves") in (None, "plane") else ("angles_deg",)
        for editor in self.form:
            editor.value, editor.visible = "", editor.name not in absent
            self.form.hint(editor.name, to_text(facts.get(editor.name)) or "unknown")


def _pseudonyms(data: Data) -> dict[str, str]:
    pairs = zip(metadata_of(data).inputs, metadata_of(data).source_paths)
    return {name: Path(path).name for name, path in pairs if PSEUDONYM.fullmatch(name) and name not in path}
