"""Commands for sparse-array images, outlines and their statistics."""

from pathlib import Path
from typing import Any

import click

from ..beamforming.settings import ONLY_FOR_VOLUMES
from ..data.errors import naming
from ..data.stage import Data, Stage
from ..imaging.calibrate import Calibration
from ..io.listing import is_folder
from ..io.results.pseudonyms import key_lines
from ..io.tables.measurements import Columns
from ..metrics.image_quality import image_quality
from ..metrics.power import Power
from ..metrics.power import power as compute_power
from ..periodontal.overlap import Overlap, overlap
from ..pipeline.each_image import run_on_files
from ..pipeline.folders import overlap_of_folders, quality_of_folders
from ..pipeline.gingiva_study.study import DENSE, GingivaStudy
from ..pipeline.stages import STAGES
from ..pipeline.statistics import agreement as compute_agreement
from .options import (
    PATH,
    array_option,
    options_for,
    overwrite_option,
    print_notes,
    progress_bar,
    reporting,
    settings_from,
)
from .stage_commands import read_calibrated


def over_files(stage: Stage) -> click.Command:
    @click.argument("source", type=PATH)
    @click.option("-o", "--output", type=PATH, required=True, help="A folder; for one image, also a file name.")
    @options_for(stage.settings, Calibration, without=ONLY_FOR_VOLUMES)
    @array_option
    @overwrite_option
    def run(
        source: Path, output: Path, array: str | None, overwrite: bool, uncertainty: Path | None = None, **options: Any
    ) -> None:
        settings = settings_from(stage.settings, options)

        def opener(file: Path, array: str | None) -> Data:
            return read_calibrated(file, options, array)

        with progress_bar(stage.title) as progress:
            count, failures, pseudonyms, notes = run_on_files(
                stage,
                source,
                output,
                settings,
                progress,
                uncertainty=uncertainty,
                array=array,
                opener=opener,
                overwrite=overwrite,
            )
        click.echo(f"{output}: {count} image(s).", err=True)
        print_notes([*notes, *key_lines(pseudonyms)])
        if failures:
            raise click.ClickException("\n".join([f"{len(failures)} image(s) were left out:", *failures]))

    if stage.name == "restore":
        run = click.option("--uncertainty", type=PATH, help="A folder for maps of the expected error.")(run)
    return click.command(stage.name, help=f"{stage.summary}\n\nSOURCE is a file or a folder.")(run)


@click.command()
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@options_for(Overlap, Calibration)
@reporting
def iou(a: Path, b: Path, **options: Any) -> Any:
    """IoU, Dice, areas and boundary distances of two masks or ImageJ ROIs, or of two folders of them."""
    settings = settings_from(Overlap, options)
    with progress_bar("IoU") as progress:
        if is_folder(a):
            return overlap_of_folders(a, b, settings, progress)
        first, second = (read_calibrated(path, options) for path in (a, b))
        with naming(f"{a} and {b}"):
            return overlap(first, settings, progress, second=second)


@click.command()
@click.argument("image", type=PATH)
@click.option("--reference", type=PATH, required=True, help="The dense image, or a folder of them.")
@click.option("--baseline", type=PATH, help="A folder to test against, such as the sparse inputs.")
@reporting
def quality(image: Path, reference: Path, baseline: Path | None) -> Any:
    """SSIM, MSE and PSNR of an image; or of a folder, with plots and paired t-tests."""
    with progress_bar("Image quality") as progress:
        if is_folder(image) or baseline:
            return quality_of_folders(image, reference, baseline, progress)
        ours, theirs = (read_calibrated(path, {}) for path in (image, reference))
        with naming(image):
            return image_quality(ours, progress=progress, reference=theirs)


@click.command()
@click.argument("table", type=PATH)
@options_for(Columns)
@reporting
def agreement(table: Path, **options: Any) -> Any:
    """Bland-Altman, Pearson, paired t-test, ICC, repeatability and examiner bias from CSV or Excel."""
    return compute_agreement(table, settings_from(Columns, options))


@click.command()
@options_for(Power)
@reporting
def power(**options: Any) -> Any:
    """The power of a t-test, and its curves."""
    return compute_power(settings_from(Power, options))


@click.command()
@click.argument("folder", type=PATH)
@click.option("--reference", default=DENSE, show_default=True, help="The method that the others are compared with.")
@reporting
def study(folder: Path, reference: str) -> Any:
    """Export a gingiva study's table, overlay figures and masks into its gingiva-study folder."""
    with progress_bar("Study") as progress:
        overwrite = click.get_current_context().params["overwrite"]
        return GingivaStudy(folder).export(reference, progress, overwrite=overwrite)


COMMANDS = [
    over_files(STAGES["restore"]),
    over_files(STAGES["segment"]),
    iou,
    quality,
    agreement,
    power,
    study,
]
