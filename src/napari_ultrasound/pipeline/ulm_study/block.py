"""One block of a ULM study, from its file to localizations and tracks."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...data.errors import InputError, naming
from ...data.metadata import described_by, metadata_of, with_metadata
from ...data.piecewise import series, split
from ...data.stack import grid_of
from ...data.stage import Data, Progress, Settings, history_of, kind_of, part, silent
from ...imaging.beamformed_rf import rf_as_iq
from ...imaging.pulses import has_basis_pulses
from ...io.files import read
from ...io.results.atomic import atomic
from ...io.results.record import metadata_from, record_of, software
from ...ulm.clutter.filters import Declutter
from ...ulm.localization.merge_modes import count_once
from ...ulm.motion.correction import Trace, resting_image
from ..recipe import Step, same_work, steps_of
from ..stages import STAGES

ULM_STAGES = ("calibrate", "compound", "video", "pulses", "declutter", "localize", "motion", "track", "map")
TABLES = ("detections", "corrected", "localizations", "tracks")


class UlmRecipe:
    """The settings of each stage of the ULM chain; those not given have their defaults."""

    def __init__(self, *settings: Settings) -> None:
        self.settings = {name: STAGES[name].settings() for name in ULM_STAGES}
        for one in settings:
            name = next((name for name in ULM_STAGES if STAGES[name].settings is type(one)), None)
            if name is None:
                raise InputError(f"{type(one).__name__} is not a step of the ULM chain.")
            self.settings[name] = one
        network = self.settings["localize"].model_dump(include={"method", "preset"})
        if network == {"method": "srusnet", "preset": "paper"} and not self.changes("declutter"):
            self.settings["declutter"] = self.settings["declutter"].model_copy(update={"filter": "difference"})

    @classmethod
    def from_steps(cls, steps: list[Step]) -> UlmRecipe:
        chosen: dict[str, Settings] = {}
        for stage, settings in steps:
            if stage.name == "calibrate" and stage.name in chosen:
                settings = chosen[stage.name].model_copy(update=settings.model_dump(exclude_none=True))
            elif stage.name == "declutter" and stage.name in chosen:
                raise InputError("The recipe declutters twice, but a study declutters once. Use difference+svd.")
            if stage.name in ULM_STAGES:
                chosen[stage.name] = settings
        return cls(*chosen.values())

    def run(self, name: str, data: Data, progress: Progress = silent, **others: Any) -> Any:
        return STAGES[name].run(data, self.settings[name], progress, **others)

    def changes(self, name: str) -> dict[str, Any]:
        """The settings of a stage that differ from its defaults. Where it runs changes nothing in its result."""
        return self.settings[name].model_dump(exclude_defaults=True, exclude={"device"})


@dataclass
class Block:
    #: As found: in every pulse mode, and before motion correction.
    detections: pd.DataFrame
    #: The same after motion correction.
    corrected: pd.DataFrame
    #: A row a bubble.
    localizations: pd.DataFrame
    tracks: pd.DataFrame
    #: In a study with tissue: a resting frame, and how far (z, x), in pixels, it lies from the corrected positions.
    rest: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in TABLES}


def open_recording(path: Path, recipe: UlmRecipe, array: str | None = None) -> xr.DataArray:
    data = read(path, array)
    if not isinstance(data, xr.DataArray):
        raise InputError("This is a table, not a recording. Use the track and map steps on it.")
    return recipe.run("calibrate", data) if recipe.changes("calibrate") else data


def to_images(data: xr.DataArray, recipe: UlmRecipe, progress: Progress = silent) -> xr.DataArray:
    """Compound and combine the pulses, as far as the recording needs it."""
    if kind_of(data) == "channels" or "angle" in data.dims:
        data = recipe.run("compound", data, progress)
    done = [settings for stage, settings in steps_of(history_of(data)) if stage.name == "video"]
    if recipe.changes("video") and recipe.settings["video"] not in done:
        data = recipe.run("video", data)
    return recipe.run("pulses", data) if has_basis_pulses(data) else data


def process(
    data: xr.DataArray, recipe: UlmRecipe, reference: np.ndarray | None = None, progress: Progress = silent
) -> Block:
    # Each stage would turn RF into IQ again.
    images = rf_as_iq(to_images(data, recipe, part(progress, 0, 4)))
    bubbles = recipe.run("declutter", images, part(progress, 1, 4)) if _needs_filter(images, recipe) else images
    detections = recipe.run("localize", bubbles, part(progress, 2, 4))
    corrected = recipe.run("motion", detections, part(progress, 3, 4), tissue=images, reference=reference)
    localizations = count_once(corrected)
    return Block(
        detections, corrected, localizations, recipe.run("track", localizations), _rest(images, corrected, reference)
    )


def _rest(
    images: xr.DataArray, corrected: pd.DataFrame, reference: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray] | None:
    from ...ulm.motion.speckle import displacements

    if reference is None or (used := reference_used(corrected)) is None:
        return None
    image = resting_image(images)
    return image, displacements(image[None], reference)[0][0] if used == "shared" else np.zeros(2)


def reference_used(corrected: pd.DataFrame) -> str | None:
    """Whether motion was measured against the study's "shared" frame or the block's own. None without tissue."""
    return metadata_of(corrected).motion_reference


def _needs_filter(images: xr.DataArray, recipe: UlmRecipe) -> bool:
    """A result of ours may be filtered already. It is filtered again only if another filter is asked for."""
    steps = [step for step in history_of(images) if step["stage"] == "declutter"]
    applied = [Declutter(**step["settings"]) for step in steps if step["settings"].get("filter") != "none"]
    is_other = not any(same_work(settings, recipe.settings["declutter"]) for settings in applied)
    return not applied or (bool(recipe.changes("declutter")) and is_other)


def run_block(
    path: Path,
    recipe: UlmRecipe,
    cache: Path,
    array: str | None,
    reference: np.ndarray | None,
    progress: Progress = silent,
) -> Path:
    """The file in `cache` with the block's results, which are made unless the same work is there already."""
    with naming(path):
        data = open_recording(path, recipe, array)
        target = cache / f"{_fingerprint(data, recipe, reference)}.npz"
        if not target.exists():
            _store(process(data, recipe, reference, progress), target)
    return target


def _fingerprint(data: xr.DataArray, recipe: UlmRecipe, reference: np.ndarray | None) -> str:
    """Of everything that a block's results depend on: values, geometry, settings, weights and version."""
    settings = {name: one.model_dump(mode="json") for name, one in recipe.settings.items() if name != "map"}
    coords = {str(dim): coord.variable.to_dict() for dim, coord in data.coords.items()}
    facts = [software(), settings, coords, data.dims, data.shape, str(data.dtype), record_of(data)]
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    if weights := settings["localize"].get("weights"):
        digest.update(Path(weights).read_bytes())
    digest.update(b"" if reference is None else reference.tobytes())
    for _, frames in series(data):
        for run in split(len(frames), 2**24 // (frames.shape[1] * frames.shape[2])):
            digest.update(np.asarray(frames[run]).ravel("K").view(np.uint8).data)
    return digest.hexdigest()[:32]


def _store(block: Block, target: Path) -> None:
    arrays: dict[str, Any] = {}
    for name, table in block.tables.items():
        arrays[f"{name} record"] = json.dumps(record_of(table))
        arrays[name] = table.to_records(index=False, column_dtypes={"mode": "U32"}).view(np.ndarray)
    if trace := metadata_of(block.corrected).motion_trace:
        arrays["motion"] = np.column_stack([trace.frames, trace.shifts, trace.correlation])
    if block.rest:
        arrays["rest"], arrays["rest offset"] = block.rest
    with atomic(target) as scratch:
        np.savez(scratch, **arrays)


def load_block(path: Path) -> Block:
    with np.load(path, allow_pickle=False) as arrays:
        tables = {
            name: described_by(pd.DataFrame(arrays[name]), metadata_from(json.loads(str(arrays[f"{name} record"]))))
            for name in TABLES
        }
        if "motion" in arrays:
            rows = arrays["motion"]
            trace = Trace(rows[:, 0], rows[:, 1:3], rows[:, 3], grid_of(tables["corrected"]).unit)
            tables["corrected"] = with_metadata(tables["corrected"], motion_trace=trace)
        rest = (arrays["rest"], arrays["rest offset"]) if "rest" in arrays else None
    return Block(rest=rest, **tables)
