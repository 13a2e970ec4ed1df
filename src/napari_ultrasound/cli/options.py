"""Options from settings models, and what every command does around its work."""

import functools
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ..data.drawn import drawn_shape
from ..data.metadata import metadata_of
from ..data.report import Report, as_text
from ..data.stage import Progress, Settings, choices_of
from ..io.results.overwriting import Job, check_output
from ..io.results.pseudonyms import key_lines
from ..io.results.saving import REPORT_SUFFIXES, require_suffix, save_as_result_of

PATH = click.Path(path_type=Path)
REPORT_FORMATS = "Also save it: as .html, .csv, .json, .png or .svg."
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
array_option = click.option("--array", help="Which of the file's arrays or images to read.")
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Also replace files that are not this job's earlier results on this input."
)


def options_for(*models: type[Settings], without: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """An option for each setting. Pydantic parses and checks them, and keeps the defaults."""

    def decorate(command: Any) -> Any:
        fields = {name: field for model in models for name, field in model.model_fields.items() if name not in without}
        for name, field in reversed(fields.items()):
            flag = "--" + name.replace("_", "-")
            default = "" if field.default is None or field.is_required() else f"  [default: {as_text(field.default)}]"
            details: dict[str, Any] = {"metavar": "VALUE", "required": field.is_required()}
            if choices := choices_of(field):
                details = {"type": click.Choice(choices, case_sensitive=False)}
            elif field.annotation is bool:
                flag, details = f"{flag}/--no-{flag[2:]}", {"default": None}
            elif drawn_shape(field) == "point":
                details = {"nargs": 2, "metavar": "Z X"}
            command = click.option(flag, name, help=f"{field.title}. {field.description}{default}", **details)(command)
        return command

    return decorate


def settings_from[Model: Settings](model: type[Model], options: dict[str, Any], base: Settings | None = None) -> Model:
    given = {name: options[name] for name in model.model_fields if options.get(name) is not None}
    return model(**(base.model_dump(exclude_unset=True) if base else {}) | given)


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    from rich import console, progress

    with progress.Progress(
        console=console.Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task(title, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)


def print_report(report: Report, as_json: bool) -> None:
    click.echo(json.dumps(report.values) if as_json else "\n".join(report.lines()))
    print_notes(key_lines(metadata_of(report).pseudonyms))


def print_notes(lines: list[str]) -> None:
    for line in lines:
        click.echo(line, err=True)


def reporting(measure: Callable[..., Report]) -> Callable[..., None]:
    """Make a command of a function that returns a report: it is printed, and saved if asked."""

    @functools.wraps(measure)
    def run(output: Path | None, as_json: bool, overwrite: bool, **arguments: Any) -> None:
        job = Job.on(measure.__name__, [path for path in arguments.values() if isinstance(path, Path)])
        if output:
            require_suffix(output, REPORT_SUFFIXES)
            check_output(output, job, overwrite)
        report = measure(**arguments)
        if output:
            save_as_result_of(job, report, output, overwrite)
        print_report(report, as_json)

    return json_option(click.option("-o", "--output", type=PATH, help=REPORT_FORMATS)(overwrite_option(run)))
