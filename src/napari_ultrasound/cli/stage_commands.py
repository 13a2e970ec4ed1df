"""A command for each stage."""

from pathlib import Path
from typing import Any, cast

import click
import xarray as xr

from ..data.errors import naming
from ..data.geometry.channels import is_channel_data
from ..data.report import Report
from ..data.stage import Data, Settings, Stage, kind_of
from ..imaging.bmode import BMode, bmode
from ..imaging.calibrate import NOT_FOR_TABLES, Calibration, calibrate, in_millimetres
from ..io.files import read
from ..io.listing import TIFFS
from ..io.results.overwriting import Job, check_output
from ..io.results.saving import DATA_SUFFIXES, REPORT_SUFFIXES, require_suffix, save_as_result_of
from ..pipeline.describe import summarize
from .options import (
    PATH,
    REPORT_FORMATS,
    array_option,
    json_option,
    options_for,
    overwrite_option,
    print_report,
    progress_bar,
    settings_from,
)


def read_calibrated(path: Path, options: dict[str, Any], array: str | None = None) -> Data:
    data, calibration = read(path, array), settings_from(Calibration, options)
    with naming(path):
        if calibration == Calibration():
            return data
        return in_millimetres(data, calibration) if kind_of(data) == "outlines" else calibrate(data, calibration)


def write_result(result: Data | Report, output: Path, job: Job, overwrite: bool, options: dict[str, Any]) -> None:
    """TIFF cannot hold IQ, so it gets the B-mode image."""
    is_iq = isinstance(result, xr.DataArray) and result.dtype.kind == "c" and not is_channel_data(result)
    if is_iq and output.suffix.lower() in TIFFS:
        result = bmode(cast(xr.DataArray, result), settings_from(BMode, options))
    save_as_result_of(job, result, output, overwrite)


def command_for(stage: Stage) -> click.Command:
    def run(file: Path, output: Path | None, overwrite: bool, array: str | None = None, **options: Any) -> None:
        settings = settings_from(stage.settings, options)
        files = [file, *(options[name] for name in stage.other_inputs)]
        job = Job.on(stage.name, files, also_reads=files, array=array)
        if output:
            require_suffix(output, REPORT_SUFFIXES if stage.measures else DATA_SUFFIXES)
            check_output(output, job, overwrite)
        data = read(file, array) if stage.settings is Calibration else read_calibrated(file, options, array)
        others = {name: read_calibrated(options[name], options) for name in stage.other_inputs}
        with naming(file), progress_bar(stage.title) as progress:
            result = stage.run(data, settings, progress, **others)
        if output:
            write_result(result, output, job, overwrite, options)
        if isinstance(result, Report):
            print_report(result, options["as_json"])
        else:
            click.echo(f"{output}: {summarize(result)}", err=True)

    models: list[type[Settings]] = [stage.settings, *[BMode] * (stage.name == "compound")]
    command: Any = run
    if {"images", "channels"} & set(stage.takes) or "tissue" in stage.other_inputs:
        command = options_for(*models, Calibration)(array_option(command))
    else:
        command = options_for(*models, Calibration, without=NOT_FOR_TABLES)(command)
    for name in stage.other_inputs:
        command = click.option(f"--{name}", type=PATH, required=True, help=f"The file with the {name}.")(command)
    formats = REPORT_FORMATS if stage.measures else "Ends in .zarr, .ome.tif, .tif or .csv."
    command = click.option("-o", "--output", type=PATH, required=not stage.measures, help=formats)(
        overwrite_option(command)
    )
    command = click.argument("file", type=PATH)(json_option(command) if stage.measures else command)
    return click.command(stage.name, help=stage.summary)(command)
