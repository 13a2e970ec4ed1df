"""Recipes: the steps in a result's history, ready to run again."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..data.errors import InputError, naming
from ..data.metadata import metadata_of
from ..data.report import Report
from ..data.stage import Data, Progress, Settings, Stage, history_of, kind_of, part, silent
from ..io.files import read
from ..io.results.record import read_record, steps_in
from ..networks.weights_files import weights_record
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


def load_recipe(path: str | Path, *, weights: str | Path | None = None) -> list[Step]:
    """The steps in a recipe file, or in any result that this package saved.

    Parameters
    ----------
    path
        The recipe or the result.
    weights
        Your own weights file, if a step used one. A recipe names the file but not its folder, so without this
        the file must lie beside the recipe, one folder above it, or in the current folder.

    Returns
    -------
    list
        The steps, for `replay` or `UlmRecipe.from_steps`.
    """
    path = Path(path)
    with naming(path):
        is_recipe = path.suffix.lower() in (".yaml", ".yml")
        history = steps_in(read_record(path)) if is_recipe else history_of(read(path))
        steps = steps_of(history)
        if not steps:
            raise InputError("It records no steps.")
        for index, (stage, settings) in enumerate(steps):
            if named := getattr(settings, "weights", None):
                digest = (history[index].get("found") or {}).get("weights_sha256")
                located = Path(weights) if weights else _find_weights(named, digest, path.resolve().parent)
                steps[index] = stage, settings.model_copy(update={"weights": located})
    return steps


def _find_weights(named: Path, digest: str | None, folder: Path) -> Path:
    for candidate in (named, folder / named, folder.parent / named):
        if candidate.is_file() and digest in (None, weights_record(candidate)["weights_sha256"]):
            return candidate
    raise InputError(
        f"It was made with the weights {named.name}, and no file beside it holds the same ones. "
        "Copy that file beside the recipe, or give it with --weights."
    )


def replay(steps: list[Step], data: Data, progress: Progress = silent) -> Data | Report:
    """Run the steps on the data. Each takes the latest result of a kind that it accepts.

    Steps that the data has already been through are not repeated.
    """
    results: list[Any] = [data]
    steps = _still_to_do(steps, data)
    for index, (stage, settings) in enumerate(steps):
        usable = [r for r in reversed(results) if not isinstance(r, Report)]
        source = next((r for r in usable if kind_of(r) in stage.takes), data)
        images = [r for r in usable if kind_of(r) == "images"]
        tissue = next((r for r in images if metadata_of(r).clutter_filter is None), images[-1] if images else None)
        if stage.other_inputs and (stage.other_inputs != ["tissue"] or tissue is None):
            raise InputError(f"{stage.title} needs a second input, so it cannot be replayed here.")
        others = dict.fromkeys(stage.other_inputs, tissue)
        results.append(stage.run(source, settings, part(progress, index, len(steps)), **others))
    return results[-1]


def _still_to_do(steps: list[Step], data: Data) -> list[Step]:
    """A result's recipe starts with the steps that made its input."""
    remaining = list(steps)
    for stage, settings in steps_of(history_of(data)):
        names = [step[0].name for step in remaining]
        # A calibration can be repeated. One that the recipe has and this data did not need is passed over.
        first = next((index for index, name in enumerate(names) if name == stage.name or name != "calibrate"), None)
        if first is None or names[first] != stage.name:
            continue
        if same_work(settings, remaining[first][1]):
            remaining = remaining[first + 1 :]
        elif stage.name != "calibrate":
            raise InputError(
                f"It has already been through {stage.title}, with other settings than the recipe's. "
                "Replay the recipe on the file that it was made from."
            )
    if not remaining:
        raise InputError("It has already been through every step of the recipe.")
    return remaining


def same_work(first: Settings, second: Settings) -> bool:
    """Whether two settings of a stage ask for the same result, wherever it is computed."""
    unlike = {"device", "weights"}
    names = [getattr(getattr(settings, "weights", None), "name", None) for settings in (first, second)]
    return first.model_dump(exclude=unlike) == second.model_dump(exclude=unlike) and names[0] == names[1]
