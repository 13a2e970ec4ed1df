"""The `napari-ultrasound` program."""

import logging
import os
from pathlib import Path
from typing import Any

import click

from ..data.errors import explain
from ..pipeline.stages import STAGES
from . import commands, periodontal
from .stage_commands import command_for
from .training import train


class _Program(click.Group):
    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args else "--sample"
        names_file = first not in self.commands and (Path(first).exists() or bool(Path(first).suffix))
        return super().parse_args(context, ["open", *args] if names_file or first == "--sample" else args)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except click.ClickException, click.exceptions.Exit, click.Abort:
            raise
        except Exception as error:
            if os.environ.get("NAPARI_ULTRASOUND_DEBUG"):
                raise
            raise click.ClickException(explain(error)) from error


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="napari-ultrasound")
def main() -> None:
    """Super-resolution and sparse-array ultrasound. With files or no command, this opens napari."""
    # A damaged file gets our one message, without its library's log beside it.
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)


for command in [*commands.COMMANDS, *periodontal.COMMANDS, train, *map(command_for, STAGES.values())]:
    main.commands.setdefault(str(command.name), command)
