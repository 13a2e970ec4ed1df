"""The widgets that are little more than their stage."""

from typing import Any

from napari import Viewer
from napari.layers import Layer

from ..beamforming.settings import ONLY_FOR_VOLUMES
from ..data.stage import Settings
from .bridge.layers import facts_of
from .controls.stage_widget import StageWidget


class CompoundingWidget(StageWidget):
    stage_name = "compound"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.input.changed.connect(self._suit_the_probe)
        self._suit_the_probe()

    def finish(self, source: Layer, settings: Settings, result: Any) -> None:
        super().finish(source, settings, result)
        # A sector is far wider than the channel data that the view was fitted to.
        self.viewer.reset_view()

    def _suit_the_probe(self) -> None:
        probe = None if self.input.value is None else facts_of(self.input.value).acquisition.probe
        for name in ONLY_FOR_VOLUMES:
            self.form[name].visible = is_matrix = probe is not None and probe.kind == "matrix"
            if not is_matrix:
                self.form[name].value = ""


class BModeWidget(StageWidget):
    stage_name = "bmode"


class ContrastPulsesWidget(StageWidget):
    stage_name = "pulses"


class ProjectionWidget(StageWidget):
    stage_name = "project"


class LocalizationWidget(StageWidget):
    stage_name = "localize"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.form.show_only_for("method", ["srusnet"], "preset", "weights", "min_confidence", "along_tracks", "device")
        self.form.show_only_for("method", ["gaussian", "radial", "correlation"], "threshold_db")


class MotionCorrectionWidget(StageWidget):
    stage_name = "motion"


class DensityMapWidget(StageWidget):
    stage_name = "map"


class TrackingWidget(StageWidget):
    stage_name = "track"


class FlowMapsWidget(StageWidget):
    stage_name = "flow"


class ResolutionWidget(StageWidget):
    stage_name = "resolution"


class SaturationWidget(StageWidget):
    stage_name = "saturation"


class VesselProfileWidget(StageWidget):
    stage_name = "vessel"


class RegionWidget(StageWidget):
    stage_name = "region"


class FigureWidget(StageWidget):
    stage_name = "figure"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.run_button.text = "Draw"


class EvaluationWidget(StageWidget):
    stage_name = "evaluate"


class ImageQualityWidget(StageWidget):
    stage_name = "quality"


class ContrastWidget(StageWidget):
    stage_name = "contrast"


class LineProfileWidget(StageWidget):
    stage_name = "profile"


class CalliperWidget(StageWidget):
    stage_name = "distances"


class SRUSnetWidget(StageWidget):
    stage_name = "localize"
    fixed = {"method": "srusnet"}  # noqa: RUF012
    hidden_settings = ("threshold_db",)


class VideoWidget(StageWidget):
    stage_name = "video"
