"""Which layer each step would be run on, so that the panel can pick it."""

from collections.abc import Callable

from napari.layers import Image, Labels, Layer, Shapes

from ...data.quantity import Quantity
from ...data.stage import Stage
from ...imaging.pulses import MODES
from ..bridge.display import ROLE
from ..bridge.layers import Decibels, facts_of, is_decluttered, kind_of_layer, origin_of

#: The roles of layers that only help to measure.
AIDS = ("overlap", "construction", "surface", "line")
#: The roles of what RUNet shows of channel data while it is at work: the compounded image, and an early result.
SPARSE, UNFINISHED = "sparse", "unfinished"


def _has(layer: Layer, dim: str) -> bool:
    return dim in origin_of(layer).dims


def _frames(layer: Layer) -> bool:
    return (
        _has(layer, "time")
        and _has(layer, "z")
        and not _has(layer, "angle")
        and facts_of(layer).quantity is not Quantity.DECIBELS
    )


def _raw_frames(layer: Layer) -> bool:
    return _frames(layer) and not is_decluttered(layer)


def _filtered_frames(layer: Layer) -> bool:
    return _frames(layer) and is_decluttered(layer)


def _basis_pulses(layer: Layer) -> bool:
    return _has(layer, "pulse") and _has(layer, "z") and not MODES.keys() & origin_of(layer).pulses


def _as_opened(layer: Layer) -> bool:
    return all(step["stage"] == "calibrate" for step in facts_of(layer).history)


def _not_restored(layer: Layer) -> bool:
    return not facts_of(layer).restored


def _not_scored(layer: Layer) -> bool:
    return "outcome" not in layer.features


#: By stage, or by the name of a stage's further input. Others prefer any layer that they accept.
#: Every picker asks this of every layer at each change, so none of it touches the layer's data.
PREFERRED: dict[str, Callable[[Layer], bool]] = {
    **dict.fromkeys(("calibrate", "video"), _as_opened),
    "compound": lambda layer: _has(layer, "sample") or _has(layer, "angle"),
    "bmode": lambda layer: isinstance(layer.data, Decibels) and not is_decluttered(layer),
    "pulses": _basis_pulses,
    **dict.fromkeys(("declutter", "tissue"), _raw_frames),
    **dict.fromkeys(("project", "localize"), _filtered_frames),
    "motion": lambda layer: not facts_of(layer).motion_corrected,
    **dict.fromkeys(("restore", "reference"), _not_restored),
    **dict.fromkeys(("truth", "evaluate", "map", "track"), _not_scored),
    "figure": lambda layer: layer.ndim == 2,
    **dict.fromkeys(("iou", "second", "thickness"), lambda layer: not isinstance(layer, Image)),
}


def is_picture(layer: Layer) -> bool:
    """An ultrasound image, and not a mask or an overlay."""
    overlay = facts_of(layer).quantity in (Quantity.OVERLAP, Quantity.UNCERTAINTY, Quantity.SSIM)
    is_image = isinstance(layer, Image) and kind_of_layer(layer) == "images"
    return is_image and not overlay and layer.metadata.get(ROLE) != UNFINISHED


def accepts(stage: Stage, name: str) -> Callable[[Layer], bool]:
    if "outlines" in stage.takes:
        return lambda layer: isinstance(layer, Labels | Shapes | Image) and layer.metadata.get(ROLE) not in AIDS
    if name == "restore":
        # The compounded image of a recording is no input, because the recording itself restores far better.
        return lambda layer: (
            kind_of_layer(layer) == "channels" or (is_picture(layer) and layer.metadata.get(ROLE) != SPARSE)
        )
    kinds = ("images",) if name == "tissue" else stage.takes
    return lambda layer: (
        kind_of_layer(layer) in kinds and (kind_of_layer(layer) != "images" or is_picture(layer) or name == "figure")
    )


def prefers(name: str) -> Callable[[Layer], bool]:
    return PREFERRED.get(name, lambda layer: True)
