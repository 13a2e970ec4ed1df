"""Commands that train networks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..data.errors import naming
from ..imaging.calibrate import Calibration
from ..pipeline.ulm_study.block import UlmRecipe, open_recording, to_images
from ..training.settings import ImageTraining, Point, PreparedTraining, RUNetTraining, SRUSnetTraining
from .options import PATH, options_for, overwrite_option, print_report, progress_bar, settings_from

weights_option = click.option("-o", "--output", type=PATH, required=True, help="The weights: NAME.safetensors.")


@click.group()
def train() -> None:
    """Train or fine-tune a network. After an interruption, the same command resumes."""


def _run(trainer: Callable[..., Any], *arguments: Any, overwrite: bool) -> None:
    def show(point: Point) -> None:
        training = "" if point.training is None else f", training {point.training:.4g}"
        click.echo(f"step {point.step}: validation loss {point.validation:.4g}{training}", err=True)

    with progress_bar("Training") as progress:
        report = trainer(*arguments, progress, show, overwrite=overwrite)
    print_report(report, as_json=False)


@train.command()
@click.argument("recording", type=PATH, required=False)
@weights_option
@overwrite_option
@options_for(SRUSnetTraining, Calibration)
def srusnet(recording: Path | None, output: Path, overwrite: bool, **options: Any) -> None:
    """Adapt SRUSnet to RECORDING's PSF, noise and tissue; or with none, train it on general simulations."""
    from ..training.loop import WeightsOutput
    from ..training.srusnet import train_srusnet

    settings = settings_from(SRUSnetTraining, options)
    # Compounding the recording takes a while, so the output is checked first.
    WeightsOutput.checked(output, "train srusnet", [recording], settings, overwrite)
    recipe = UlmRecipe(settings_from(Calibration, options))
    with naming(recording or output):
        images = to_images(open_recording(recording, recipe), recipe) if recording else None
        _run(train_srusnet, images, output, settings, overwrite=overwrite)


@train.command()
@click.argument("inputs", type=PATH)
@click.argument("targets", type=PATH, required=False)
@weights_option
@overwrite_option
@options_for(RUNetTraining, without=("examples",))
def runet(inputs: Path, targets: Path | None, output: Path, overwrite: bool, **options: Any) -> None:
    """Train RUNet on folders of sparse INPUTS and dense TARGETS; or on one of dense channel data or phantoms."""
    from ..training.runet import train_runet

    _run(train_runet, inputs, targets, output, settings_from(RUNetTraining, options), overwrite=overwrite)


@train.command()
@click.argument("images", type=PATH)
@click.argument("masks", type=PATH, required=False)
@weights_option
@overwrite_option
@options_for(ImageTraining)
def gingiva(images: Path, masks: Path | None, output: Path, overwrite: bool, **options: Any) -> None:
    """Train the gingiva network on folders of IMAGES and MASKS, or on one of phantoms."""
    from ..training.gingiva import train_gingiva

    _run(train_gingiva, images, masks, output, settings_from(ImageTraining, options), overwrite=overwrite)


@train.command()
@click.argument("phantoms", type=PATH)
@weights_option
@overwrite_option
@options_for(PreparedTraining)
def gate(phantoms: Path, output: Path, overwrite: bool, **options: Any) -> None:
    """Train the network that judges how much restoring an image needs, on a folder of PHANTOMS."""
    from ..training.gate import train_gate

    _run(train_gate, phantoms, output, settings_from(PreparedTraining, options), overwrite=overwrite)


@train.command()
@click.option("-o", "--output", type=PATH, required=True, help="The folder; each phantom takes 10 MB.")
@click.option("--count", type=click.IntRange(2, 100_000), default=1000, show_default=True, help="How many.")
def phantoms(output: Path, count: int) -> None:
    """Simulate the teeth and other phantoms that the gate and the gingiva network learned from."""
    from ..training.pair_library import simulate_library

    with progress_bar("Simulating") as progress:
        simulate_library(output, count, progress=progress)
