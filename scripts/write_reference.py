"""Writes docs/reference.md from the stages and commands themselves."""

import inspect
from pathlib import Path

import napari_ultrasound as us
from napari_ultrasound.cli.main import main
from napari_ultrasound.data.report import as_text
from napari_ultrasound.data.stage import choices_of
from napari_ultrasound.pipeline.stages import STAGES

lines = [
    "# Reference",
    "",
    "Written by `scripts/write_reference.py`. A setting `min_length` is the option `--min-length`. Commands that",
    "read a recording or a table also take the calibration's options, and those that write take `--overwrite`.",
    "With `--json`, only JSON goes to standard output. Bad",
    "input exits non-zero with one message; `NAPARI_ULTRASOUND_DEBUG=1` adds the traceback.",
    "",
    "## Commands that are not one stage",
    "",
    "| Command | Does |",
    "|---|---|",
]
commands = {name: command for name, command in main.commands.items() if name not in STAGES}
commands |= {f"train {name}": command for name, command in commands.pop("train").commands.items()}
lines += [f"| `{name}` | {command.help.splitlines()[0]} |" for name, command in commands.items()]
lines += ["", "## Functions that are not one stage", "", "| Function | Does |", "|---|---|"]
for name in us.__all__:
    if inspect.isfunction(function := getattr(us, name)) and not hasattr(function, "stage") and function.__doc__:
        lines.append(f"| `us.{name}` | {function.__doc__.splitlines()[0]} |")
lines += ["", "## Stages"]
for stage in STAGES.values():
    arguments = ["data", f"us.{stage.settings.__name__}(…)"][: 1 + bool(stage.settings.model_fields)]
    call = ", ".join(arguments + [f"{name}=…" for name in stage.other_inputs])
    lines += ["", f"### {stage.title}", "", f"`napari-ultrasound {stage.name}`, `us.{stage.run.__name__}({call})`"]
    lines += ["", stage.summary]
    lines += ["", "| Setting | Default | Meaning |", "|---|---|---|"] * bool(stage.settings.model_fields)
    for name, field in stage.settings.model_fields.items():
        choices = f" One of {', '.join(choices_of(field))}." if choices_of(field) else ""
        default = "" if field.default is None else as_text(field.default)
        lines.append(f"| `{name}` | {default} | {field.title}. {field.description}{choices} |")
(Path(__file__).parents[1] / "docs/reference.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
