from .beamforming.compound import compound
from .beamforming.settings import Compounding
from .data.errors import InputError
from .data.frame_times import frame_rate_of
from .data.geometry.acquisition import Acquisition
from .data.geometry.channels import acquisition_of
from .data.geometry.grid import Grid
from .data.geometry.probe import Probe
from .data.geometry.transmit import Transmit
from .data.quantity import Quantity
from .data.report import Report
from .data.stack import grid_of, make_stack, quantity_of
from .data.stage import history_of
from .data.tables.plain_table import make_table
from .imaging.bmode import BMode, bmode
from .imaging.calibrate import Calibration, calibrate
from .imaging.pulses import Pulses, combine_pulses
from .imaging.video import Video, prepare_video
from .io.files import read, read_all
from .io.results.saving import save
from .io.tables.foreign_table import TableImport, import_table
from .io.tables.measurements import Columns
from .metrics.image_quality import Contrast, Profile, contrast, image_quality, line_profile
from .metrics.power import Power, power
from .periodontal.overlap import Overlap, overlap
from .periodontal.segment import Segmentation, segment
from .periodontal.snap import Snapping, snap_outline
from .periodontal.thickness import Distances, Thickness, distances, thickness
from .pipeline.describe import describe
from .pipeline.figures import FigureStyle, figure
from .pipeline.folders import overlap_of_folders, quality_of_folders
from .pipeline.gingiva_study.study import GingivaStudy
from .pipeline.recipe import load_recipe, replay
from .pipeline.statistics import agreement
from .pipeline.ulm_study.block import UlmRecipe
from .pipeline.ulm_study.run import run_ulm
from .restoration.restore import Restoration, restore, uncertainty_of
from .simulate.samples import SAMPLES
from .training.gate import train_gate
from .training.gingiva import train_gingiva
from .training.runet import train_runet
from .training.settings import ImageTraining, PreparedTraining, RUNetTraining, SRUSnetTraining
from .training.srusnet import train_srusnet
from .ulm.clutter.filters import Declutter, Projection, declutter, project
from .ulm.localization.evaluate import Evaluation, evaluate
from .ulm.localization.localize import Localization, localize
from .ulm.maps.density import Density, MapPixels, density_map
from .ulm.maps.flow import FlowMap, flow_map
from .ulm.maps.quality import resolution, saturation
from .ulm.motion.correction import Motion, correct_motion
from .ulm.tracking.track import Tracking, track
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
    "PreparedTraining",
    "Probe",
    "Profile",
    "Projection",
    "Pulses",
    "Quantity",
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
    "Transmit",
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
    "quantity_of",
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
    "train_gate",
    "train_gingiva",
    "train_runet",
    "train_srusnet",
    "uncertainty_of",
    "vessel_profile",
]
