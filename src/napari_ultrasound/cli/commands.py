"""Commands that are more than one stage."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from ..data.errors import naming
from ..data.report import as_text
from ..imaging.calibrate import Calibration
from ..io.files import read, read_all
from ..io.results.overwriting import Job, check_output
from ..io.results.pseudonyms import is_private, key_lines, pseudonym_of
from ..io.results.saving import DATA_SUFFIXES, REPORT_SUFFIXES, require_suffix, save_as_result_of
from ..io.tables.foreign_table import TableImport, import_table
from ..pipeline.describe import describe
from ..pipeline.recipe import load_recipe
from ..pipeline.recipe import replay as replay_steps
from ..pipeline.stages import STAGES
from ..pipeline.ulm_study.block import ULM_STAGES, UlmRecipe
from ..pipeline.ulm_study.run import run_ulm
from ..simulate.samples import SAMPLES, SPARSE_SAMPLES
from .options import (
    PATH,
    array_option,
    json_option,
    options_for,
    overwrite_option,
    print_notes,
    progress_bar,
    settings_from,
)
from .stage_commands import read_calibrated, write_result


@click.command("open")
@click.argument("files", nargs=-1, type=PATH)
@click.option("--sample", type=click.Choice(list(SAMPLES)), help="Open a simulated sample.")
def open_window(files: tuple[Path, ...], sample: str | None) -> None:
    """Start napari with the plugin docked. This is the default command."""
    if sys.platform == "win32":
        import torch  # noqa: F401  Its DLLs can fail to load once Qt's have.
    from ..plugin.launch import launch

    launch(files, sample)


@click.command()
@click.argument("file", type=PATH)
@json_option
@array_option
@options_for(Calibration)
def info(file: Path, as_json: bool, array: str | None, **options: Any) -> None:
    """Describe a file: its first image, and the names of any others."""
    found = read_all(file)
    name = array or next(iter(found))
    calibrating = any(value is not None for value in options.values())
    data = read_calibrated(file, options, name) if calibrating or name not in found else found[name]
    facts: dict[str, Any] = describe(data) | {"name": name, "others": [other for other in found if other != name]}
    if is_private(file):
        facts["pseudonym"] = pseudonym_of(file.resolve())
    if as_json:
        click.echo(json.dumps(facts))
        return
    facts["sizes"] = [f"{size} {dim}" for dim, size in facts["sizes"].items()]
    for key, value in facts.items():
        if value != []:
            click.echo(f"{key}: {'unknown' if value is None else as_text(value)}")


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The folder for tables, maps and the report.")
@click.option("--recipe", type=PATH, help="Take the settings from a recipe or a saved result; options override it.")
@click.option("--scheduler", help="Run on the Dask cluster at this address.")
@array_option
@overwrite_option
@options_for(*(STAGES[name].settings for name in ULM_STAGES))
def ulm(
    files: tuple[Path, ...],
    output: Path,
    recipe: Path | None,
    scheduler: str | None,
    array: str | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """From recordings, or a folder of blocks, to localizations, tracks, maps and a report."""
    with naming(recipe or "Options"):
        base = UlmRecipe.from_steps(load_recipe(recipe, weights=options["weights"])) if recipe else UlmRecipe()
    chosen = UlmRecipe(*(settings_from(type(one), options, one) for one in base.settings.values()))
    with progress_bar("ULM") as progress:
        study = run_ulm(
            files, output, chosen, progress, array=array, scheduler=scheduler, overwrite=overwrite, recipe_file=recipe
        )
    click.echo(f"{output}: {study.localizations:,} localizations and {study.tracks:,} tracks.", err=True)
    print_notes([*study.notes, *key_lines(study.pseudonyms)])
    if study.failures:
        raise click.ClickException("\n".join([f"{len(study.failures)} block(s) were left out:", *study.failures]))


@click.command()
@click.argument("recipe", type=PATH)
@click.argument("file", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The last step's result.")
@click.option("--weights", type=PATH, help="Your own weights, if the recipe used some and they are not beside it.")
@array_option
@overwrite_option
def replay(recipe: Path, file: Path, output: Path, weights: Path | None, array: str | None, overwrite: bool) -> None:
    """Run the steps of RECIPE (a .yaml or any saved result) on FILE."""
    steps = load_recipe(recipe, weights=weights)
    last = steps[-1][0]
    job = Job.on(last.name, [file], also_reads=[file, recipe], array=array)
    require_suffix(output, REPORT_SUFFIXES if last.measures else DATA_SUFFIXES)
    check_output(output, job, overwrite)
    data = read(file, array)
    with naming(file), progress_bar("Replay") as progress:
        result = replay_steps(steps, data, progress)
    write_result(result, output, job, overwrite, {})


@click.command()
@click.argument("name", type=click.Choice(list(SAMPLES)))
@click.option("-o", "--output", type=PATH, required=True, help="NAME.zarr; for tooth and wire-target, a folder.")
@overwrite_option
def sample(name: str, output: Path, overwrite: bool) -> None:
    """Simulate a sample and save it."""
    job = Job("sample", (), (name,))
    # These samples come at three channel counts, in rising order.
    targets = [output / str(count) / f"{name}.tif" for count in (16, 64, 128)] if name in SPARSE_SAMPLES else [output]
    for target in targets:
        require_suffix(target, DATA_SUFFIXES)
        check_output(target, job, overwrite)
    for stack, target in zip(SAMPLES[name]().values(), targets, strict=True):
        save_as_result_of(job, stack, target, overwrite)


@click.command("import")
@click.argument("table", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="Ends in .csv.")
@overwrite_option
@options_for(TableImport)
def import_localizations(table: Path, output: Path, overwrite: bool, **options: Any) -> None:
    """Convert another tool's localizations, by naming their columns."""
    job = Job.on("import", [table])
    check_output(output, job, overwrite)
    save_as_result_of(job, import_table(table, settings_from(TableImport, options)), output, overwrite)


COMMANDS = [open_window, info, ulm, replay, sample, import_localizations]
