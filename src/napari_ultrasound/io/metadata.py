"""What is stored with a result: its recipe, and the facts that its file format has no place for."""

import json
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import xarray as xr
import yaml

from ..data.errors import InputError
from ..data.report import Report
from ..data.stack import grid_of
from ..data.stage import Data

FORMAT = 1
KEY = "napari_ultrasound"
#: Full paths guard the inputs while we run, but would leak a user's folders into what they share.
NOT_STORED = ("source_paths", "stored_axes", "history", "inputs", "bare", "motion", "refused")


def software() -> str:
    try:
        return f"napari-ultrasound {version('napari-ultrasound')}"
    except PackageNotFoundError:
        return "napari-ultrasound"


def record_of(data: Data | Report) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "software": software(),
        "inputs": data.attrs.get("inputs", []),
        "steps": data.attrs.get("history", []),
        "data": {name: value for name, value in data.attrs.items() if name not in NOT_STORED},
    }


def attrs_from(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict) or not isinstance(record.get("steps"), list):
        raise InputError("This is not a recipe: it has no list of steps.")
    if str(record.get("format")) != str(FORMAT):
        raise InputError(f"The recipe's format is {record.get('format')}; this version reads format {FORMAT}.")
    return {**record.get("data", {}), "inputs": record.get("inputs", []), "history": record["steps"]}


def write_recipe(data: Data | Report, path: Path) -> None:
    path.write_text(yaml.safe_dump(record_of(data), sort_keys=False, allow_unicode=True), encoding="utf-8")


def read_recipe(path: Path) -> dict[str, Any]:
    """The attrs of the data that the recipe made."""
    try:
        return attrs_from(yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def note_for(stack: xr.DataArray) -> str:
    """The record as text, for image formats that have room for a comment."""
    labels = {dim: stack[dim].values.tolist() for dim in ("pulse", "angle") if dim in stack.coords}
    layout = {"name": stack.name, "dims": stack.dims, "grid": grid_of(stack).model_dump(), "labels": labels}
    return json.dumps({KEY: record_of(stack) | layout})


def record_in(note: str) -> dict[str, Any] | None:
    return json.JSONDecoder().raw_decode(note)[0][KEY] if note.startswith(f'{{"{KEY}"') else None
