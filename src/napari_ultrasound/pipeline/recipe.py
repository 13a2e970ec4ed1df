"""Recipes: the steps in a result's history, ready to run again."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..data.errors import InputError, naming
from ..data.report import Report
from ..data.stage import Data, Progress, Settings, Stage, history_of, kind_of, last_step, part, silent
from ..io.files import read
from ..io.metadata import read_recipe
from .stages import STAGES

Step = tuple[Stage, Settings]


def steps_of(history: Iterable[Any]) -> list[Step]:
    steps = []
    for step in history:
        if not isinstance(step, dict) or str(step.get("stage")) not in STAGES:
            raise InputError(f"Each step needs a `stage`, one of: {', '.join(STAGES)}.")
        if unknown := set(step) - {"stage", "settings", "found"}:
            raise InputError(f"The step {step['stage']} has '{unknown.pop()}' outside its `settings`.")
        stage = STAGES[step["stage"]]
        steps.append((stage, stage.settings.model_validate(step.get("settings") or {})))
    return steps


def load_recipe(path: str | Path) -> list[Step]:
    """The steps in a recipe file, or in any result that this package saved."""
    path = Path(path)
    with naming(path):
        is_recipe = path.suffix.lower() in (".yaml", ".yml")
        steps = steps_of(read_recipe(path)["history"] if is_recipe else history_of(read(path)))
        if not steps:
            raise InputError("It records no steps.")
    return steps


def replay(steps: list[Step], data: Data, progress: Progress = silent) -> Data | Report:
    """Run the steps on the data. Each takes the latest result of a kind that it accepts."""
    results: list[Any] = [data]
    for index, (stage, settings) in enumerate(steps):
        usable = [r for r in reversed(results) if not isinstance(r, Report)]
        source = next((r for r in usable if kind_of(r) in stage.takes), data)
        tissue = next((r for r in usable if kind_of(r) == "images" and not last_step(r, "declutter")), None)
        if stage.other_inputs and (stage.other_inputs != ["tissue"] or tissue is None):
            raise InputError(f"{stage.title} needs a second input, so it cannot be replayed here.")
        others = dict.fromkeys(stage.other_inputs, tissue)
        results.append(stage.run(source, settings, part(progress, index, len(steps)), **others))
    return results[-1]
