"""The Batch widget: the steps tried on one block, run over a folder of them."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import xarray as xr
from magicgui import widgets
from napari import Viewer

from ...data.stage import history_of
from ...io.files import read
from ...io.results.pseudonyms import key_lines
from ...pipeline.recipe import load_recipe, steps_of
from ...pipeline.ulm_study.block import UlmRecipe
from ...pipeline.ulm_study.run import Study, run_ulm
from ..bridge.display import bring_forward, family_of, relatives, show
from ..bridge.from_layers import from_layer
from ..bridge.layers import kind_of_layer
from ..controls.base_widget import BaseWidget, Work
from ..controls.picker import LayerPicker
from ..controls.small_widgets import chosen_path, folder_edit, optional_path, rows


class BatchWidget(BaseWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        summary = "Run a folder of blocks with the settings that made a layer. An interrupted run resumes."
        super().__init__(napari_viewer, summary)
        self.folder = folder_edit("Blocks", "The folder of recordings.")
        self.output = folder_edit("Results", "The folder for tables, maps and the report.")
        self.example = LayerPicker(
            napari_viewer, "Settings of", lambda layer: kind_of_layer(layer) in ("localizations", "tracks")
        )
        self.recipe = widgets.FileEdit(label="Or recipe", tooltip="A recipe file. With neither, the defaults are used.")
        self.scheduler = widgets.LineEdit(label="Scheduler", tooltip="A Dask address. Empty: on this computer.")
        self._latest: xr.DataArray | None = None
        self._family = (uuid.uuid4().hex, "study")
        self.lay_out(rows(self.folder, self.output, self.example, self.recipe, self.scheduler))

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        folder, output = chosen_path(self.folder), chosen_path(self.output)
        recipe, scheduler = self._recipe(), self.scheduler.value.strip() or None

        def keep(density: xr.DataArray) -> None:
            self._latest = density

        options: dict[str, Any] = {"overwrite": self.overwrite, "recipe_file": optional_path(self.recipe)}
        return partial(run_ulm, folder, output, recipe, scheduler=scheduler, on_map=keep, **options), self._finish

    def tick(self) -> None:
        super().tick()
        density, self._latest = self._latest, None
        if density is not None:
            self._show(density)

    def _recipe(self) -> UlmRecipe:
        if path := optional_path(self.recipe):
            return UlmRecipe.from_steps(load_recipe(path))
        if self.example.value is None:
            return UlmRecipe()
        family = [layer for layer in relatives(self.viewer, family_of(self.example.value)) if kind_of_layer(layer)]
        map_steps = [step for layer in family for step in history_of(from_layer(layer)) if step["stage"] == "map"]
        return UlmRecipe.from_steps(steps_of(history_of(from_layer(self.example.value)) + map_steps[-1:]))

    def _show(self, density: Any) -> None:
        bring_forward(self.viewer, show(self.viewer, density, self._family, "density"))

    def _finish(self, study: Study) -> None:
        self._show(read(study.folder / "density.ome.tif"))
        counts = f"{study.blocks} blocks, {study.localizations:,} localizations, {study.tracks:,} tracks."
        notes = [*study.notes, *key_lines(study.pseudonyms)]
        self.report_done(f"{counts} The report is {study.folder / 'report.html'}.", study.failures, notes)
