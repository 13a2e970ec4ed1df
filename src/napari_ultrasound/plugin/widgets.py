"""The widgets that are their stage and nothing more."""

from .stage_widget import StageWidget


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
