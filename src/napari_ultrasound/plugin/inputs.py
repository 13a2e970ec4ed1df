"""Which layer each step would be run on, so that the panel can pick it."""

from collections.abc import Callable
from typing import Any

from napari.layers import Image, Labels, Layer, Shapes

from ..data.stage import Stage, last_step
from ..imaging.bmode import DECIBELS
from ..imaging.pulses import has_basis_pulses
from .display import ROLE
from .layers import KEY, from_layer, kind_of_layer

#: The roles of layers that only help to measure.
AIDS = ("overlap", "construction", "surface", "line")


def _frames(data: Any) -> bool:
    return "time" in data.dims and "z" in data.dims and "angle" not in data.dims and data.name != DECIBELS


def _raw_frames(data: Any) -> bool:
    return _frames(data) and not last_step(data, "declutter")


def _as_opened(data: Any) -> bool:
    return all(step["stage"] == "calibrate" for step in data.attrs.get("history", []))


#: By stage, or by the name of a stage's further input. Others prefer any layer that they accept.
PREFERRED: dict[str, Callable[[Any], bool]] = {
    "calibrate": _as_opened,
    "video": _as_opened,
    "compound": lambda data: "sample" in data.dims or "angle" in data.dims,
    "bmode": lambda data: data.dtype.kind == "c" and not last_step(data, "declutter"),
    "pulses": lambda data: has_basis_pulses(data) and "z" in data.dims,
    "declutter": _raw_frames,
    "project": lambda data: _frames(data) and not _raw_frames(data),
    "localize": lambda data: _frames(data) and not _raw_frames(data),
    "motion": lambda data: not last_step(data, "motion"),
    "tissue": _raw_frames,
    "restore": lambda data: not data.attrs.get("restored"),
    "reference": lambda data: not data.attrs.get("restored"),
    "truth": lambda data: "outcome" not in data,
    "evaluate": lambda data: "outcome" not in data,
    "map": lambda data: "outcome" not in data,
    "track": lambda data: "outcome" not in data,
    "figure": lambda data: data.ndim == 2,
}


def is_picture(layer: Layer) -> bool:
    """An ultrasound image, and not a mask or an overlay."""
    overlay = getattr(layer.metadata.get(KEY), "name", None) in ("overlap", "uncertainty", "ssim")
    return isinstance(layer, Image) and kind_of_layer(layer) == "images" and not overlay


def accepts(stage: Stage, name: str) -> Callable[[Layer], bool]:
    if "outlines" in stage.takes:
        return lambda layer: isinstance(layer, Labels | Shapes | Image) and layer.metadata.get(ROLE) not in AIDS
    kinds = ("images",) if name == "tissue" else stage.takes
    return lambda layer: (
        kind_of_layer(layer) in kinds and (kind_of_layer(layer) != "images" or is_picture(layer) or name == "figure")
    )


def prefers(name: str) -> Callable[[Layer], bool]:
    if name in ("iou", "second", "thickness"):
        return lambda layer: not isinstance(layer, Image)
    return lambda layer: name not in PREFERRED or PREFERRED[name](from_layer(layer))
