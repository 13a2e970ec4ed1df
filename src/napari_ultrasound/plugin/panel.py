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
from .calibration import Calibration
from .controls.base_widget import Task
from .gingiva.measuring import IoU, Thickness
from .gingiva.outline_widget import Gingiva
from .gingiva.runet import RUNet
from .gingiva.study import Study
from .saving import Save
from .ulm.batch import Batch
from .ulm.declutter import Declutter
from .ulm.open_array import OpenArray

#: Numbered steps are the main path; the others are there when wanted.
JOBS: dict[str, dict[str, type[Task]]] = {
    "Map": {
        "1 Calibration": Calibration,
        "2 Compounding": widgets.Compounding,
        "3 Pulses": widgets.ContrastPulses,
        "4 SVD declutter": Declutter,
        "5 Localization": widgets.Localization,
        "6 Density map": widgets.DensityMap,
        "7 Save": Save,
        "8 Figure": widgets.Figure,
        "B-mode": widgets.BMode,
        "Doppler, MIP": widgets.Projection,
        "Open array": OpenArray,
        "Video": widgets.Video,
    },
    "Flow": {
        "1 Motion": widgets.MotionCorrection,
        "2 Tracking": widgets.Tracking,
        "3 Flow maps": widgets.FlowMaps,
        "4 Resolution": widgets.Resolution,
        "5 Batch": Batch,
        "Saturation": widgets.Saturation,
        "Vessel": widgets.VesselProfile,
        "Region": widgets.Region,
        "Figure": widgets.Figure,
        "Import table": tables.ImportTable,
    },
    "Gingiva": {
        "1 Calibration": Calibration,
        "2 RUNet": RUNet,
        "3 Outline": Gingiva,
        "4 IoU": IoU,
        "5 Thickness": Thickness,
        "6 Save": Save,
        "Study": Study,
        "Calliper": widgets.Calliper,
        "Statistics": tables.Statistics,
    },
    "Check, train": {
        "SSIM, PSNR": widgets.ImageQuality,
        "Contrast": widgets.Contrast,
        "Line profile": widgets.LineProfile,
        "Evaluation": widgets.Evaluation,
        "Test set": tables.Folders,
        "Power": tables.PowerAnalysis,
        "Train SRUSnet": training.TrainSRUSnet,
        "Train RUNet": training.TrainRUNet,
        "Train gingiva": training.TrainGingiva,
    },
}
#: Steps that only some recordings need.
IF_NEEDED = (widgets.Compounding, widgets.ContrastPulses)


class Steps(QWidget):
    """One job: a button for each step, over the open step's widget."""

    def __init__(self, viewer: Viewer, steps: dict[str, type[Task]]) -> None:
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

    def open(self, kind: type[Task]) -> Any:
        """Turn to the step with this widget."""
        steps = next(steps for steps in self.jobs.values() if kind in steps.kinds)
        self.setCurrentWidget(steps)
        return steps.open(steps.kinds.index(kind))
