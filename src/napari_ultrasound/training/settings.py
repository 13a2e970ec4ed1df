"""What every training run is told. This module loads no torch, so that forms and help stay quick."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from ..data.stage import Device, Settings, device_field


class Point(NamedTuple):
    """A point on the learning curves."""

    step: int
    training: float | None
    validation: float


OnPoint = Callable[[Point], None]


class Schedule(Settings):
    minutes: float = Field(10, gt=0, le=1e5, title="Minutes", description="How long to train.")
    steps: int | None = Field(None, ge=1, title="Steps", description="A number of steps instead. Auto: by the clock.")
    from_scratch: bool = Field(False, title="From scratch", description="Start anew, not from trained weights.")
    start_weights: Path | None = Field(None, title="Start from", description="Auto: the shipped weights.")
    learning_rate: float | None = Field(
        None,
        gt=0,
        le=1,
        title="Learning rate",
        description="Its peak. Auto: low for fine-tuning, high from scratch.",
    )
    batch: int | None = Field(None, ge=2, le=1024, title="Batch", description="Examples a step. Auto: by the device.")
    seed: int = Field(0, ge=0, le=10**6, title="Seed", description="Of the simulations and of the split.")
    device: Device = device_field()
    compiled: bool = Field(False, title="Compile", description="Faster for long GPU runs; needs a compiler.")


class SRUSnetTraining(Schedule):
    preset: Literal["default", "paper"] = Field("default", title="Preset", description="Which network to train.")
    workers: int | None = Field(
        None,
        ge=0,
        le=256,
        title="Simulators",
        description="Processes that simulate. Auto: the spare cores of a GPU machine.",
    )


class PreparedTraining(Schedule):
    examples: int = Field(
        400,
        ge=4,
        le=10**5,
        title="Examples",
        description="For the gate and the gingiva, from phantoms: how many images to prepare. Each takes 1 MB.",
    )


class ImageTraining(PreparedTraining):
    width: int | None = Field(
        None, ge=16, le=256, title="Width", description="From scratch: the first level's features."
    )
    depth: int = Field(5, ge=2, le=7, title="Depth", description="From scratch: levels of the U-Net.")
    fixed_levels: int = Field(
        0,
        ge=0,
        le=6,
        title="Fixed levels",
        description="When fine-tuning: the finest levels to leave as they are. 1 nearly halves a step's time.",
    )
    specimen_pattern: str = Field(
        r"^(.*?\d+|[^_]+)",
        max_length=200,
        title="Specimen in name",
        description="A regular expression for the part of a file name that names its specimen, unless subfolders do.",
    )


class RUNetTraining(ImageTraining):
    preset: Literal["default", "paper"] = Field(
        "default",
        title="Preset",
        description="From scratch: the paper's design works on every pixel, and is far slower.",
    )
    channels: int = Field(64, ge=2, title="Channels", description="Of the sparse array.")
    ssim_weight: float = Field(1, ge=0, le=100, title="SSIM loss", description="Its weight beside the pixel loss.")
    perceptual_weight: float = Field(
        0,
        ge=0,
        le=100,
        title="Perceptual loss",
        description="Above 0, VGG-16 is downloaded from Hugging Face.",
    )
