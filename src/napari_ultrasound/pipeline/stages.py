"""Every stage, in the order of use. Commands, widgets and recipes are all built from this list."""

from ..beamforming.compound import compound
from ..data.stage import Stage, stage_of
from ..imaging.bmode import bmode
from ..imaging.calibrate import calibrate
from ..imaging.pulses import combine_pulses
from ..imaging.video import prepare_video
from ..metrics.image_quality import contrast, image_quality, line_profile
from ..periodontal.overlap import overlap
from ..periodontal.segment import segment
from ..periodontal.snap import snap_outline
from ..periodontal.thickness import distances, thickness
from ..restoration.restore import restore
from ..ulm.clutter.filters import declutter, project
from ..ulm.localization.evaluate import evaluate
from ..ulm.localization.localize import localize
from ..ulm.maps.density import density_map
from ..ulm.maps.flow import flow_map
from ..ulm.maps.quality import resolution, saturation
from ..ulm.motion.correction import correct_motion
from ..ulm.tracking.track import track
from ..ulm.vessels import region_statistics, vessel_profile
from .figures import figure

_FUNCTIONS = (
    calibrate,
    prepare_video,
    compound,
    bmode,
    combine_pulses,
    declutter,
    project,
    localize,
    correct_motion,
    density_map,
    track,
    flow_map,
    resolution,
    saturation,
    vessel_profile,
    region_statistics,
    figure,
    evaluate,
    restore,
    segment,
    snap_outline,
    overlap,
    thickness,
    distances,
    image_quality,
    contrast,
    line_profile,
)
STAGES: dict[str, Stage] = {stage.name: stage for stage in map(stage_of, _FUNCTIONS)}
