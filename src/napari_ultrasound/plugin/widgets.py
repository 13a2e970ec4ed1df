"""The widgets that are little more than their stage."""

from napari import Viewer

from .controls.stage_widget import StageWidget


class Compounding(StageWidget):
    stage_name = "compound"


class BMode(StageWidget):
    stage_name = "bmode"


class ContrastPulses(StageWidget):
    stage_name = "pulses"


class Projection(StageWidget):
    stage_name = "project"


class Localization(StageWidget):
    stage_name = "localize"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.form.show_only_for("method", ["srusnet"], "preset", "weights", "min_confidence", "along_tracks", "device")
        self.form.show_only_for("method", ["gaussian", "radial", "correlation"], "threshold_db")


class MotionCorrection(StageWidget):
    stage_name = "motion"


class DensityMap(StageWidget):
    stage_name = "map"


class Tracking(StageWidget):
    stage_name = "track"


class FlowMaps(StageWidget):
    stage_name = "flow"


class Resolution(StageWidget):
    stage_name = "resolution"


class Saturation(StageWidget):
    stage_name = "saturation"


class VesselProfile(StageWidget):
    stage_name = "vessel"


class Region(StageWidget):
    stage_name = "region"


class Figure(StageWidget):
    stage_name = "figure"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.run_button.text = "Draw"


class Evaluation(StageWidget):
    stage_name = "evaluate"


class ImageQuality(StageWidget):
    stage_name = "quality"


class Contrast(StageWidget):
    stage_name = "contrast"


class LineProfile(StageWidget):
    stage_name = "profile"


class Calliper(StageWidget):
    stage_name = "distances"


class SRUSnet(StageWidget):
    stage_name = "localize"
    fixed = {"method": "srusnet"}  # noqa: RUF012
    hidden_settings = ("threshold_db",)


class Video(StageWidget):
    stage_name = "video"
