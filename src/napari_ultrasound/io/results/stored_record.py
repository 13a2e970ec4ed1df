"""The record in a saved result, read without its images or rows."""

import html
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tifffile
import yaml
from PIL import Image

from ..images.tiff_facts import imagej_facts, ome_facts
from ..listing import TIFFS
from .record import KEY, recipe_beside, record_in

Record = dict[str, Any]


def record_at(path: Path) -> Record | None:
    """The record that this package saved with the file; None for any other file, a damaged one too."""
    try:
        record = READERS[path.suffix.lower()](path)
        return record if record["software"].startswith("napari-ultrasound") else None
    except Exception:
        return None


def _in_yaml(path: Path) -> Any:
    return yaml.safe_load(path.read_bytes())


def _in_tiff(path: Path) -> Any:
    with tifffile.TiffFile(path) as file:
        return record_in((ome_facts(file, 0) if file.is_ome else imagej_facts(file)).note)


def _in_picture(path: Path) -> Any:
    with Image.open(path) as picture:
        return record_in(picture.info.get(KEY) or picture.info["comment"].decode("ascii"))


def _in_page(path: Path) -> Any:
    (recipe,) = re.findall(r"<summary>Recipe</summary><pre>(.*)</pre>", path.read_text(encoding="utf-8"), re.DOTALL)
    return yaml.safe_load(html.unescape(recipe))


def _in_weights(path: Path) -> Any:
    from safetensors import safe_open

    with safe_open(path, "np") as file:
        return json.loads(file.metadata()[KEY])["card"]


READERS: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys(TIFFS, _in_tiff),
    **dict.fromkeys((".png", ".jpg", ".jpeg"), _in_picture),
    **dict.fromkeys((".csv", ".json"), lambda path: _in_yaml(recipe_beside(path))),
    ".yaml": _in_yaml,
    ".zarr": lambda path: json.loads((path / "zarr.json").read_bytes())["attributes"][KEY],
    ".html": _in_page,
    ".safetensors": _in_weights,
}
