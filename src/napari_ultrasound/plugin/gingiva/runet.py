"""The RUNet widget: restore a layer or a folder, and see input, result and reference side by side."""

from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

import xarray as xr
from magicgui import widgets
from napari import Viewer
from napari.layers import Layer

from ...beamforming.settings import ONLY_FOR_VOLUMES
from ...data.stage import Settings
from ...io.results.pseudonyms import key_lines
from ...pipeline.each_image import Outcome, run_on_files
from ...restoration.restore import FOR_CHANNEL_DATA, Restoration, restoration_note, restore, uncertainty_of
from ..bridge.display import family_of, find, relatives, show
from ..bridge.from_layers import from_layer
from ..bridge.layers import facts_of, kind_of_layer
from ..controls.base_widget import Work
from ..controls.picker import LayerPicker
from ..controls.preferred_inputs import SPARSE, UNFINISHED, is_picture
from ..controls.small_widgets import chosen_path, folder_edit, optional_path, row, rows
from ..controls.stage_widget import StageWidget


class RUNetWidget(StageWidget):
    stage_name = "restore"

    def __init__(self, napari_viewer: Viewer) -> None:
        #: Early pictures from the worker, each with the layer that is being restored and the role to show it in.
        self._previews: SimpleQueue[tuple[Layer, str, xr.DataArray]] = SimpleQueue()
        self._unfinished: Layer | None = None
        super().__init__(napari_viewer)
        self.side_by_side.changed.connect(lambda on: setattr(self.viewer.canvas.grid, "enabled", on))
        self.input.changed.connect(lambda: self.form.fill(channels=None))
        for chooser in (self.input, self.folder, self.more):
            chooser.changed.connect(self._show_settings)
        self._show_settings()

    def extras(self) -> list[widgets.Widget]:
        self.reference = LayerPicker(
            self.viewer, "Reference", is_picture, lambda layer: "128" in layer.name, optional=True
        )
        self.side_by_side = widgets.CheckBox(
            value=True, text="Side by side", tooltip="Input, restored, uncertainty and reference."
        )
        self.folder = folder_edit("Or a folder", "Restore every image and recording in it instead.")
        self.output = folder_edit("Into", "The folder for the restored images.")
        self.more = widgets.CheckBox(text="Grid and beamforming", tooltip="Show the settings for channel data.")
        return [rows(self.reference, self.folder, self.output), row(self.side_by_side, self.more)]

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        if folder := optional_path(self.folder):
            each = partial(
                run_on_files, self.stage, folder, chosen_path(self.output), self.settings(), overwrite=self.overwrite
            )
            return each, self._finish_folder
        source = self.input.layer
        recording, settings = self._with_channel_data(source, self.form.settings())
        previews = self._previews = SimpleQueue()
        roles = iter([SPARSE])

        def preview(image: xr.DataArray) -> None:
            previews.put((source, next(roles, UNFINISHED), image))

        work = partial(restore, from_layer(recording, self.viewer), settings, preview=preview)
        return work, partial(self.finish, source, settings)

    def tick(self) -> None:
        super().tick()
        while self.busy and not self._previews.empty():
            source, role, image = self._previews.get()
            if role == UNFINISHED or kind_of_layer(source) == "channels":
                layer = show(self.viewer, image, family_of(source), role)
                self._unfinished = layer if role == UNFINISHED else self._unfinished
                self._show_only([layer])

    def cancel(self) -> None:
        super().cancel()
        self._drop_unfinished()

    def fail(self, error: BaseException) -> None:
        self._drop_unfinished()
        super().fail(error)

    def finish(self, source: Layer, settings: Settings, result: Any) -> None:
        self._drop_unfinished()
        # The restored image is outlined by itself, so it starts a family of its own.
        family = (f"{family_of(source)[0]} restored", f"{family_of(source)[1]} restored")
        restored = show(self.viewer, result, family, "")
        uncertainty = show(self.viewer, uncertainty_of(result), family, "uncertainty")
        before = find(self.viewer, family_of(source), SPARSE) if kind_of_layer(source) == "channels" else source
        shown = [before, restored, uncertainty if self.side_by_side.value else None, self.reference.value]
        self._show_only([layer for layer in dict.fromkeys(shown) if layer is not None])
        uncertainty.colorbar.visible, uncertainty.colorbar.position = True, "bottom_right"
        self.viewer.layers.selection.active = restored
        if source in self.input.choices:
            self.input.value = source
        self.say(f"{restoration_note(result)} Where the uncertainty is bright, the structure is in doubt.")

    def _finish_folder(self, outcome: Outcome) -> None:
        notes = [*outcome.notes, *key_lines(outcome.pseudonyms)]
        self.report_done(f"Restored {outcome.done} images.", outcome.failures, notes)

    def _with_channel_data(self, layer: Layer, settings: Restoration) -> tuple[Layer, Restoration]:
        """An image that was only compounded from an open recording is restored from that, on the same grid."""
        history = facts_of(layer).history
        for other in relatives(self.viewer, family_of(layer)) if not settings.weights else ():
            earlier = facts_of(other).history
            steps = history[len(earlier) :]
            is_its_recording = kind_of_layer(other) == "channels" and history[: len(earlier)] == earlier
            if is_its_recording and [step["stage"] for step in steps] in (["compound"], ["compound", "bmode"]):
                recorded = {name: value for step in steps for name, value in step["settings"].items()}
                recorded["channels"] = recorded["channels"] or settings.channels
                return other, Restoration(**settings.model_dump() | recorded)
        return layer, settings

    def _show_settings(self) -> None:
        layer = self.input.value
        may_be_channels = optional_path(self.folder) or (layer is not None and kind_of_layer(layer) == "channels")
        self.more.visible = bool(may_be_channels)
        for name in FOR_CHANNEL_DATA:
            self.form[name].visible = bool(may_be_channels) and self.more.value and name not in ONLY_FOR_VOLUMES

    def _show_only(self, shown: list[Layer]) -> None:
        layers = self.viewer.layers
        for layer in layers:
            layer.visible = layer in shown
        for layer in shown:
            if layer in layers:
                layers.move(layers.index(layer), len(layers))
                layer.name_overlay.visible = True
        self.viewer.canvas.grid.enabled = self.side_by_side.value and len(shown) > 1
        self.viewer.reset_view()

    def _drop_unfinished(self) -> None:
        if not self._closed and self._unfinished in self.viewer.layers:
            self.viewer.layers.remove(self._unfinished)
        self._unfinished = None
