"""The docked panel that leads through the steps."""

from typing import Any

from napari import Viewer
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import (
    QButtonGroup,
    QGridLayout,
    QPushButton,
    QScrollArea,
    QStackedWidget,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from . import tables, training, widgets
from .calibration import CalibrationWidget
from .controls.base_widget import BaseWidget
from .gingiva.measuring import IoUWidget, ThicknessWidget
from .gingiva.outline_widget import GingivaWidget
from .gingiva.runet import RUNetWidget
from .gingiva.study import StudyWidget
from .saving import SaveWidget
from .ulm.batch import BatchWidget
from .ulm.declutter import DeclutterWidget
from .ulm.open_array import OpenArrayWidget

#: Numbered steps are the main path; the others are there when wanted.
JOBS: dict[str, dict[str, type[BaseWidget]]] = {
    "Map": {
        "1 Calibration": CalibrationWidget,
        "2 Compounding": widgets.CompoundingWidget,
        "3 Pulses": widgets.ContrastPulsesWidget,
        "4 SVD declutter": DeclutterWidget,
        "5 Localization": widgets.LocalizationWidget,
        "6 Density map": widgets.DensityMapWidget,
        "7 Save": SaveWidget,
        "8 Figure": widgets.FigureWidget,
        "B-mode": widgets.BModeWidget,
        "Doppler, MIP": widgets.ProjectionWidget,
        "Open array": OpenArrayWidget,
        "Video": widgets.VideoWidget,
    },
    "Flow": {
        "1 Motion": widgets.MotionCorrectionWidget,
        "2 Tracking": widgets.TrackingWidget,
        "3 Flow maps": widgets.FlowMapsWidget,
        "4 Resolution": widgets.ResolutionWidget,
        "5 Batch": BatchWidget,
        "Saturation": widgets.SaturationWidget,
        "Vessel": widgets.VesselProfileWidget,
        "Region": widgets.RegionWidget,
        "Figure": widgets.FigureWidget,
        "Import table": tables.ImportTableWidget,
    },
    "Gingiva": {
        "1 Calibration": CalibrationWidget,
        "2 RUNet": RUNetWidget,
        "3 Outline": GingivaWidget,
        "4 IoU": IoUWidget,
        "5 Thickness": ThicknessWidget,
        "6 Save": SaveWidget,
        "Study": StudyWidget,
        "Calliper": widgets.CalliperWidget,
        "Statistics": tables.StatisticsWidget,
    },
    "Check, train": {
        "SSIM, PSNR": widgets.ImageQualityWidget,
        "Contrast": widgets.ContrastWidget,
        "Line profile": widgets.LineProfileWidget,
        "Evaluation": widgets.EvaluationWidget,
        "Test set": tables.FoldersWidget,
        "Power": tables.PowerAnalysisWidget,
        "Train SRUSnet": training.TrainSRUSnetWidget,
        "Train RUNet": training.TrainRUNetWidget,
        "Train gingiva": training.TrainGingivaWidget,
    },
}
#: Steps that only some recordings need.
IF_NEEDED = (widgets.CompoundingWidget, widgets.ContrastPulsesWidget)


class Steps(QWidget):
    """One job: a button for each step, over the open step's widget."""

    def __init__(self, viewer: Viewer, steps: dict[str, type[BaseWidget]]) -> None:
        super().__init__()
        self.viewer, self.kinds = viewer, list(steps.values())
        self.main_steps = sum(title[0].isdigit() for title in steps)
        self.built: dict[int, Any] = {}
        self.buttons, self.pages, grid = QButtonGroup(self), QStackedWidget(), QGridLayout()
        grid.setSpacing(2)
        for index, title in enumerate(steps):
            button = QPushButton(title)
            button.setCheckable(True)
            self.buttons.addButton(button, index)
            grid.addWidget(button, *divmod(index, 3))
            page = QScrollArea(widgetResizable=True)
            page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            self.pages.addWidget(page)
        self.buttons.idClicked.connect(self.open)
        self.next_button = QPushButton("Next step")
        self.next_button.setToolTip("Open the next numbered step that this recording needs.")
        self.next_button.clicked.connect(self.advance)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 4, 2, 2)
        layout.addLayout(grid)
        layout.addWidget(self.pages)
        layout.addWidget(self.next_button)
        self.open(0)

    @property
    def current(self) -> Any:
        return self.built[self.pages.currentIndex()]

    def widget(self, index: int) -> Any:
        if index not in self.built:
            self.built[index] = self.kinds[index](self.viewer)  # type: ignore[call-arg]
            self.pages.widget(index).setWidget(self.built[index].native)  # type: ignore[union-attr]
        return self.built[index]

    def open(self, index: int) -> Any:
        widget = self.widget(index)
        self.buttons.button(index).setChecked(True)
        self.pages.setCurrentIndex(index)
        self.next_button.setVisible(index + 1 < self.main_steps)
        return widget

    def advance(self) -> None:
        """Open the next step, passing those that the recording in hand does not need."""
        index = self.pages.currentIndex() + 1
        while self.kinds[index] in IF_NEEDED and not self.widget(index).input.suits(
            self.viewer.layers.selection.active
        ):
            index += 1
        self.open(index)


class Panel(QTabWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self.jobs = {title: Steps(napari_viewer, steps) for title, steps in JOBS.items()}
        for title, steps in self.jobs.items():
            self.addTab(steps, title)
        self.setMinimumWidth(360)

    def sizeHint(self) -> QSize:
        return QSize(380, 700)

    def open(self, kind: type[BaseWidget]) -> Any:
        """Turn to the step with this widget."""
        steps = next(steps for steps in self.jobs.values() if kind in steps.kinds)
        self.setCurrentWidget(steps)
        return steps.open(steps.kinds.index(kind))
