from .data.acquisition import Acquisition, acquisition_of
from .data.errors import InputError
from .data.plain_table import make_table
from .data.report import Report
from .data.stack import Grid, frame_rate_of, grid_of, make_stack
from .data.stage import history_of
from .imaging.bmode import BMode, bmode
from .imaging.calibrate import Calibration, calibrate
from .imaging.compound import Compounding, compound
from .imaging.pulses import Pulses, combine_pulses
from .imaging.video import Video, prepare_video
from .io.files import read, read_all
from .io.foreign_table import TableImport, import_table
from .io.measurements import Columns
from .io.saving import save
from .metrics.image_quality import Contrast, Profile, contrast, image_quality, line_profile
from .metrics.power import Power, power
from .periodontal.overlap import Overlap, overlap
from .periodontal.restore import Restoration, restore, uncertainty_of
from .periodontal.segment import Segmentation, segment
from .periodontal.snap import Snapping, snap_outline
from .periodontal.thickness import Distances, Thickness, distances, thickness
from .pipeline.block import UlmRecipe
from .pipeline.describe import describe
from .pipeline.figures import FigureStyle, figure
from .pipeline.folders import overlap_of_folders, quality_of_folders
from .pipeline.gingiva_study import GingivaStudy
from .pipeline.recipe import load_recipe, replay
from .pipeline.statistics import agreement
from .pipeline.study import run_ulm
from .simulate.samples import SAMPLES
from .training.runet import train_gingiva, train_runet
from .training.settings import ImageTraining, RUNetTraining, SRUSnetTraining
from .training.srusnet import train_srusnet
from .ulm.clutter import Declutter, Projection, declutter, project
from .ulm.density import Density, MapPixels, density_map
from .ulm.evaluate import Evaluation, evaluate
from .ulm.flow import FlowMap, flow_map
from .ulm.localize import Localization, localize
from .ulm.motion import Motion, correct_motion
from .ulm.quality import resolution, saturation
from .ulm.track import Tracking, track
from .ulm.vessels import Region, VesselProfile, region_statistics, vessel_profile

__all__ = [
    "SAMPLES",
    "Acquisition",
    "BMode",
    "Calibration",
    "Columns",
    "Compounding",
    "Contrast",
    "Declutter",
    "Density",
    "Distances",
    "Evaluation",
    "FigureStyle",
    "FlowMap",
    "GingivaStudy",
    "Grid",
    "ImageTraining",
    "InputError",
    "Localization",
    "MapPixels",
    "Motion",
    "Overlap",
    "Power",
    "Profile",
    "Projection",
    "Pulses",
    "RUNetTraining",
    "Region",
    "Report",
    "Restoration",
    "SRUSnetTraining",
    "Segmentation",
    "Snapping",
    "TableImport",
    "Thickness",
    "Tracking",
    "UlmRecipe",
    "VesselProfile",
    "Video",
    "acquisition_of",
    "agreement",
    "bmode",
    "calibrate",
    "combine_pulses",
    "compound",
    "contrast",
    "correct_motion",
    "declutter",
    "density_map",
    "describe",
    "distances",
    "evaluate",
    "figure",
    "flow_map",
    "frame_rate_of",
    "grid_of",
    "history_of",
    "image_quality",
    "import_table",
    "line_profile",
    "load_recipe",
    "localize",
    "make_stack",
    "make_table",
    "overlap",
    "overlap_of_folders",
    "power",
    "prepare_video",
    "project",
    "quality_of_folders",
    "read",
    "read_all",
    "region_statistics",
    "replay",
    "resolution",
    "restore",
    "run_ulm",
    "saturation",
    "save",
    "segment",
    "snap_outline",
    "thickness",
    "track",
    "train_gingiva",
    "train_runet",
    "train_srusnet",
    "uncertainty_of",
    "vessel_profile",
]
