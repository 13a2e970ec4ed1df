"""Putting results into the viewer, in place of those of an earlier run."""

import uuid
import warnings
from typing import Any

from napari import Viewer
from napari.layers import Image, Layer, Shapes

from ...data.quantity import Quantity
from ...data.stage import Data
from .caption import caption
from .layers import KEY, facts_of, is_decluttered, is_map
from .to_layers import to_layer

FAMILY, ROLE = "ultrasound_family", "ultrasound_role"
#: The anatomy under a map, so that single vessels stand out. Opacity would bleach it on a light canvas.
DIMMED = {"colors": ["black", "#595959"], "name": "dimmed gray"}


def family_of(layer: Layer) -> tuple[str, str]:
    """An identity and a name that a recording shares with all that is made from it."""
    return layer.metadata.setdefault(FAMILY, (uuid.uuid4().hex, layer.name))


def relatives(viewer: Viewer, family: tuple[str, str]) -> list[Layer]:
    return [layer for layer in viewer.layers if layer.metadata.get(FAMILY) == family]


def find(viewer: Viewer, family: tuple[str, str], role: str) -> Layer | None:
    return next((layer for layer in relatives(viewer, family) if layer.metadata.get(ROLE) == role), None)


def show(viewer: Viewer, data: Data, family: tuple[str, str], role: str) -> Layer:
    """Add the data as the family's layer of this role, or update the one that there is."""
    earlier = find(viewer, family, role)
    return put(viewer, data, f"{family[1]} {role}".strip(), earlier, {FAMILY: family, ROLE: role})


def show_aside(viewer: Viewer, data: Data, family: tuple[str, str], role: str) -> None:
    """Show an overlay without taking the selection from the layer that is being drawn on."""
    active, first = viewer.layers.selection.active, find(viewer, family, role) is None
    mode = getattr(active, "mode", None)
    layer = show(viewer, data, family, role)
    if facts_of(layer).quantity is Quantity.SSIM:
        layer.colorbar.visible = True
    if first and active is not None:
        viewer.layers.selection.active, active.mode = active, mode


def put(viewer: Viewer, data: Data, name: str, replacing: Layer | None = None, tags: dict | None = None) -> Layer:
    values, options, kind = to_layer(data, name)
    # Pickers look at a layer as soon as it is inserted.
    options["metadata"] |= tags or {}
    with warnings.catch_warnings():
        # While one layer of a family is being recalibrated, the others' units disagree with it.
        warnings.filterwarnings("ignore", "Inconsistent units")
        if (
            isinstance(replacing, Image)
            and kind == "image"
            and replacing.ndim == values.ndim
            and not replacing.rgb
            and not replacing.multiscale
        ):
            _update(replacing, values, options)
            return replacing
        if isinstance(replacing, Shapes) and kind == "shapes" and replacing.ndim == options["ndim"]:
            _redraw(replacing, values, options)
            return replacing
        layer = Layer.create(values, options, kind)
        position = len(viewer.layers)
        if replacing is not None:
            position, layer.name = viewer.layers.index(replacing), replacing.name
            layer.metadata = replacing.metadata | layer.metadata
            viewer.layers.remove(replacing)
        viewer.layers.insert(position, layer)
    return layer


def _update(layer: Image, values: Any, options: dict[str, Any]) -> None:
    layer.metadata.update(options["metadata"])
    layer.data = values
    for name in ("units", "scale", "translate", "axis_labels", "contrast_limits"):
        setattr(layer, name, options[name])
    layer.visible = True


def _redraw(layer: Shapes, values: Any, options: dict[str, Any]) -> None:
    layer.metadata.update(options["metadata"])
    layer.selected_data, layer.data, layer.units = set(), [], options["units"]
    if values:
        layer.add(
            values,
            **{name: options[name] for name in ("shape_type", "edge_width", "edge_color", "face_color")},
        )
    layer.features = options["features"]


def bring_forward(viewer: Viewer, layer: Layer) -> None:
    """Show a result with what it is read against, and hide the rest of its family."""
    family = relatives(viewer, family_of(layer))
    images = [other for other in family if isinstance(other, Image) and other is not layer and not is_map(other)]
    frames = [image for image in images if "time" in image.axis_labels and "sample" not in image.axis_labels]
    backdrop = None
    if is_map(layer):
        backdrop = next((image for image in frames if not is_decluttered(image)), None)
        layer.colorbar.visible = True
    elif not isinstance(layer, Image):
        backdrop = next(reversed(frames or images), None)
    for other in family:
        if KEY in other.metadata or isinstance(other, Image):
            other.visible = other in (layer, backdrop)
    for image in (layer, backdrop):
        if isinstance(image, Image) and image.colormap.name in ("gray", DIMMED["name"]):
            image.colormap = DIMMED if is_map(layer) else "gray"
    viewer.layers.selection.active = layer
    viewer.canvas.overlays.scale_bar.visible = True
    # Sliders that stand beyond the new layer's ends would leave the canvas blank.
    for axis, (low, high) in zip(range(-layer.ndim, -2), layer.extent.world.T):
        if isinstance(layer, Image) and not low <= viewer.dims.point[axis] <= high:
            viewer.dims.set_point(axis, low)
    caption(viewer, layer)
