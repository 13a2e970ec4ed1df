"""A plot inside a widget, and the view of a report."""

from collections.abc import Callable
from pathlib import Path

from magicgui import widgets
from matplotlib import rc_context
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QScrollArea

from ...data.metadata import metadata_of
from ...data.report import Report
from ...io.results.pseudonyms import key_lines
from ...io.results.saving import save
from .base_widget import BaseWidget
from .small_widgets import note


class Plot(widgets.Container):
    """Black on white in either theme, as it will be exported."""

    def __init__(self, height: int = 230) -> None:
        super().__init__(labels=False, visible=False)
        self.figure = Figure(layout="constrained")
        self.canvas = FigureCanvasQTAgg(self.figure)
        self.canvas.setFixedHeight(height)
        self.margins = (0, 0, 0, 0)
        self.native.layout().addWidget(self.canvas)

    def paint(self, draw: Callable[[Figure], None] | None) -> None:
        self.figure.clear()
        if draw is not None and self.native.isHidden():
            QTimer.singleShot(50, self.native, self._scroll_into_view)
        self.visible = draw is not None
        if draw is not None:
            with rc_context({"font.size": 7, "text.parse_math": False, "lines.linewidth": 1.2}):
                draw(self.figure)
            self.canvas.draw_idle()

    def _scroll_into_view(self) -> None:
        area = self.native
        while area is not None and not isinstance(area, QScrollArea):
            area = area.parentWidget()
        if area is not None:
            area.ensureWidgetVisible(self.native, 0, 45)


class ReportView(widgets.Container):
    def __init__(self, owner: BaseWidget) -> None:
        self._owner, self.values, self.plot = owner, note(), Plot()
        self.report: Report | None = None
        self.export_button = widgets.PushButton(text="Export…", tooltip="As HTML, CSV, JSON, PNG or SVG.")
        self.export_button.clicked.connect(self._ask)
        super().__init__(widgets=[self.values, self.plot, self.export_button], labels=False, visible=False)
        self.margins = (0, 0, 0, 0)

    def present(self, report: Report | None) -> None:
        self.report, self.visible = report, report is not None
        if report is not None:
            self.values.value = "\n".join([*report.lines(), *key_lines(metadata_of(report).pseudonyms)])
            self.plot.paint(report.draw)

    def export(self, path: str | Path, overwrite: bool = False) -> None:
        if self.report is not None:
            save(self.report, path, overwrite=overwrite)
            self._owner.say(f"Saved {Path(path).name}.")

    def _ask(self) -> None:
        formats = "Page (*.html);;Table (*.csv);;Picture (*.png);;Drawing (*.svg);;Values (*.json)"
        # The dialog itself asks before it returns the name of a file that exists.
        if path := widgets.show_file_dialog("w", "Export", "report.html", formats):
            self._owner.act(lambda: self.export(str(path), Path(str(path)).exists() or self._owner.overwrite))
