"""What is stored with a result: its recipe, and the facts that its file format has no place for."""

import hashlib
import json
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import xarray as xr
import yaml

from ...data.errors import InputError, damage_explained
from ...data.frame_times import uneven_times_of
from ...data.metadata import Metadata, described_by, metadata_of, with_metadata
from ...data.report import Report
from ...data.stack import grid_of
from ...data.stage import Data
from .migration import from_format_1

FORMAT = 2
KEY = "napari_ultrasound"
#: Full paths guard the inputs while we run, but would leak a user's folders into what they share.
PRIVATE = ("source_paths", "source_folders", "source_array", "source_digest", "pseudonyms")
#: These have their own place in the record.
RECORD_FIELDS = ("history", "inputs", "stamp", "checksum", "row_keys")
NOT_STORED = (
    *PRIVATE,
    *RECORD_FIELDS,
    "stored_axes",
    "one_of_several",
    "motion_trace",
    "found",
    "refused",
    "recipe_ignored",
)


def software() -> str:
    try:
        return f"napari-ultrasound {version('napari-ultrasound')}"
    except PackageNotFoundError:
        return "napari-ultrasound"


def record_of(data: Data | Report) -> dict[str, Any]:
    facts = {
        name: value for name, value in metadata_of(data).stated().items() if value is not None and value is not False
    }
    return {
        "format": FORMAT,
        "software": software(),
        **{name: facts[name] for name in ("stamp", "checksum", "row_keys") if facts.get(name)},
        "inputs": facts.get("inputs", []),
        "steps": list(map(_without_folders, facts.get("history", []))),
        "data": {name: value for name, value in facts.items() if name not in NOT_STORED},
    }


def _without_folders(step: dict[str, Any]) -> dict[str, Any]:
    if not (weights := step.get("settings", {}).get("weights")):
        return step
    # A Windows path understands the separators of every system.
    return step | {"settings": step["settings"] | {"weights": PureWindowsPath(weights).name}}


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def mask_checksum(mask: Any) -> str:
    return hashlib.sha256(np.packbits(np.asarray(mask) != 0).data).hexdigest()[:16]


def steps_in(record: Any) -> list[Any]:
    """The steps of a record of any released format."""
    if not isinstance(record, dict) or not isinstance(record.get("steps"), list):
        raise InputError("This is not a recipe: it has no list of steps.")
    if str(record.get("format")) not in ("1", str(FORMAT)):
        raise InputError(f"The recipe's format is {record.get('format')}; this version reads formats 1 to {FORMAT}.")
    return record["steps"]


def metadata_from(record: Any, array_name: str | None = None, elements: int | None = None) -> Metadata:
    """The metadata in a record of any released format. For a stack, give its name and any number of channels."""
    history = steps_in(record)
    with damage_explained():
        facts = {**(record.get("data") or {}), "inputs": record.get("inputs") or [], "history": history}
        return Metadata.of(from_format_1(facts, array_name, elements) if str(record["format"]) == "1" else facts)


def with_record(stack: xr.DataArray, record: Any, name: str) -> xr.DataArray:
    """A stack that has just been read, with the name and the metadata that it was saved with."""
    stored = metadata_from(record, name, stack.sizes.get("element"))
    return described_by(stack.rename(name), metadata_of(stack).overlaid(stored))


def recipe_beside(path: Path) -> Path:
    """NAME.recipe.yaml for NAME.csv. A JSON file keeps its extension, so that the two can lie side by side."""
    return path.with_suffix(".recipe.yaml" if path.suffix.lower() == ".csv" else f"{path.suffix}.recipe.yaml")


def write_recipe_beside(data: Data | Report, path: Path) -> None:
    """The recipe of a file that has no room for it, with a checksum that ties it to that file."""
    write_recipe(with_metadata(data, checksum=file_checksum(path)), recipe_beside(path))


def write_recipe(data: Data | Report, path: Path) -> None:
    path.write_text(yaml.safe_dump(record_of(data), sort_keys=False, allow_unicode=True), encoding="utf-8")


def read_record(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def note_for(stack: xr.DataArray) -> str:
    """The record as text, for image formats that have room for a comment."""
    labels = {dim: stack[dim].values.tolist() for dim in ("pulse", "angle") if dim in stack.coords}
    layout = {"name": stack.name, "dims": stack.dims, "grid": grid_of(stack).model_dump(), "labels": labels}
    # ImageJ has no place for uneven frame times.
    if (times := uneven_times_of(stack)) is not None:
        layout["frame_times_s"] = times.tolist()
    if "block" in stack.coords and "time" in stack.dims:
        layout["block_numbers"] = stack["block"].values.tolist()
    return json.dumps({KEY: record_of(stack) | layout})


def record_in(note: str) -> dict[str, Any] | None:
    return json.JSONDecoder().raw_decode(note)[0][KEY] if note.startswith(f'{{"{KEY}"') else None
