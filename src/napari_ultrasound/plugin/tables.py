"""Widgets that work on files and folders, not on layers."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from magicgui import widgets
from napari import Viewer

from ..data.stage import Settings
from ..io.tables.foreign_table import TableImport, import_table
from ..io.tables.measurements import Columns
from ..metrics.power import Power, power
from ..pipeline.describe import summarize
from ..pipeline.folders import overlap_of_folders, quality_of_folders
from ..pipeline.statistics import agreement
from .bridge.display import bring_forward, show
from .controls.base_widget import BaseWidget, Work
from .controls.form import Form
from .controls.plot import ReportView
from .controls.small_widgets import chosen_path, folder_edit, optional_path, rows


class FileWidget(BaseWidget):
    def __init__(self, viewer: Viewer, summary: str, settings: type[Settings], *paths: widgets.FileEdit) -> None:
        super().__init__(viewer, summary)
        self.paths, self.form, self.view = paths, Form(settings), ReportView(self)
        self.lay_out(rows(*paths), self.form, below=(self.view,))

    def run(self) -> None:
        self.view.present(None)
        super().run()


class StatisticsWidget(FileWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        table = widgets.FileEdit(
            label="Table",
            filter="*.csv *.tsv *.txt *.xlsx",
            tooltip="CSV or Excel, long or wide; or a study's results.csv.",
        )
        super().__init__(napari_viewer, "Agreement of two methods, repeatability and examiner bias.", Columns, table)

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        table, settings = chosen_path(self.paths[0]), self.form.settings()
        return lambda progress: agreement(table, settings), self.view.present


class PowerAnalysisWidget(FileWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "The power of a t-test, and its curves.", Power)

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        settings = self.form.settings()
        return lambda progress: power(settings), self.view.present


class FoldersWidget(FileWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        hints = {
            "Folder": "Images or masks.",
            "Reference": "Files of the same names.",
            "Baseline": "Optional: such as the sparse inputs.",
        }
        paths = (folder_edit(label, hint) for label, hint in hints.items())
        super().__init__(napari_viewer, "Compare a test set with its references, file by file.", Settings, *paths)
        self.measure = widgets.ComboBox(choices=["image quality", "IoU"], tooltip="What to work out for each pair.")
        self.insert(1, self.measure)

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        folder, reference = map(chosen_path, self.paths[:2])
        if self.measure.value == "IoU":
            return lambda progress: overlap_of_folders(folder, reference, progress=progress), self.view.present
        return partial(quality_of_folders, folder, reference, optional_path(self.paths[2])), self.view.present


class ImportTableWidget(FileWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        table = widgets.FileEdit(label="Table", tooltip="CSV or Excel.")
        super().__init__(
            napari_viewer, "Open another tool's localizations by naming their columns.", TableImport, table
        )
        self._identity = uuid.uuid4().hex

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        path, settings = chosen_path(self.paths[0]), self.form.settings()

        def finish(table: Any) -> None:
            bring_forward(self.viewer, show(self.viewer, table, (self._identity, path.stem), "localizations"))
            self.say(summarize(table))

        return lambda progress: import_table(path, settings), finish
