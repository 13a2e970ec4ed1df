"""The RUNet widget: restore a layer or a folder, and see input, result and reference side by side."""

from collections.abc import Callable
from functools import partial
from typing import Any

from magicgui import widgets
from napari import Viewer
from napari.layers import Layer

from ...data.stage import Settings
from ...io.results.pseudonyms import key_lines
from ...pipeline.each_image import Outcome, run_on_files
from ...restoration.from_images import uncertainty_of
from ..bridge.display import family_of, show
from ..controls.base_widget import Work
from ..controls.picker import LayerPicker
from ..controls.preferred_inputs import is_picture
from ..controls.small_widgets import chosen_path, folder_edit, optional_path, rows
from ..controls.stage_widget import StageWidget


class RUNetWidget(StageWidget):
    stage_name = "restore"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.side_by_side.changed.connect(lambda on: setattr(self.viewer.canvas.grid, "enabled", on))

    def extras(self) -> list[widgets.Widget]:
        self.reference = LayerPicker(
            self.viewer, "Reference", is_picture, lambda layer: "128" in layer.name, optional=True
        )
        self.side_by_side = widgets.CheckBox(
            value=True, text="Side by side", tooltip="Input, restored, uncertainty and reference."
        )
        self.folder = folder_edit("Or a folder", "Restore every image in it instead.")
        self.output = folder_edit("Into", "The folder for the restored images.")
        return [rows(self.reference, self.folder, self.output), self.side_by_side]

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        if (folder := optional_path(self.folder)) is None:
            return super().prepare()
        work = partial(
            run_on_files, self.stage, folder, chosen_path(self.output), self.settings(), overwrite=self.overwrite
        )
        return work, self._finish_folder

    def _finish_folder(self, outcome: Outcome) -> None:
        self.report_done(f"Restored {outcome.done} images.", outcome.failures, key_lines(outcome.pseudonyms))

    def finish(self, source: Layer, settings: Settings, result: Any) -> None:
        # The restored image is outlined by itself, so it starts a family of its own.
        family = (f"{family_of(source)[0]} restored", f"{family_of(source)[1]} restored")
        restored = show(self.viewer, result, family, "")
        shown = [source, restored, show(self.viewer, uncertainty_of(result), family, "uncertainty")]
        shown += [self.reference.value] if self.reference.value not in (None, *shown) else []
        for layer in self.viewer.layers:
            layer.visible = layer in shown and (self.side_by_side.value or layer is not shown[2])
        for layer in shown:
            if layer in self.viewer.layers:
                self.viewer.layers.move(self.viewer.layers.index(layer), len(self.viewer.layers))
                layer.name_overlay.visible = True
        shown[2].colorbar.visible, shown[2].colorbar.position = True, "bottom_right"
        self.viewer.canvas.grid.enabled = self.side_by_side.value
        self.viewer.layers.selection.active, self.input.value = (
            restored,
            source if source in self.input.choices else self.input.value,
        )
        self.viewer.reset_view()
        self.say("Restored. Where the uncertainty is bright, the image is a guess.")
