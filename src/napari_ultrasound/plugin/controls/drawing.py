"""Lines, regions and points that are drawn on an image and become settings."""

import numpy as np
from napari import Viewer
from napari.layers import Layer, Points, Shapes

from ...data.drawn import Shape
from ..bridge.display import FAMILY, ROLE, family_of, find
from ..bridge.from_layers import millimetres

HOW_TO_DRAW: dict[Shape, str] = {
    "point": "Click it on the image.",
    "line": "Drag from one end to the other.",
    "path": "Click along it, and double-click to finish.",
    "polygon": "Click its corners, and double-click to finish.",
}


def sketch_layer(viewer: Viewer, over: Layer, role: str, shape: Shape, colour: str = "yellow") -> Points | Shapes:
    """The layer of this role over an image, in world coordinates, selected and ready to draw on."""
    family = family_of(over)
    layer = find(viewer, family, role)
    if layer is None:
        size = float(np.ptp(over.extent.world[:, -2:], axis=0).max())
        options = {"name": f"{family[1]} {role}", "ndim": 2, "units": over.units[-2:], "scale": (1, 1)}
        options["metadata"] = {FAMILY: family, ROLE: role}
        if shape == "point":
            layer = viewer.add_points(size=size / 50, face_color=colour, border_width=0, **options)
        else:
            layer = viewer.add_shapes(edge_width=size / 300, edge_color=colour, face_color="transparent", **options)
    layer.visible = True
    viewer.layers.selection.active = layer
    layer.mode = {"point": "add", "line": "add_line", "path": "add_polyline", "polygon": "add_polygon"}[shape]
    return layer


def world_vertices(layer: Points | Shapes, vertices: np.ndarray) -> np.ndarray:
    """(z, x) in mm, or in pixels if the layer has no unit of length."""
    world = np.array([layer.data_to_world(vertex)[-2:] for vertex in np.atleast_2d(vertices)])
    per_mm = millimetres(layer)
    return world if per_mm is None else world * per_mm


def last_drawn(layer: Points | Shapes) -> tuple[float, ...] | None:
    """The selected item, or else the newest, as z, x, z, x, …"""
    if not len(layer.data):
        return None
    index = max((i for i in layer.selected_data if i < len(layer.data)), default=-1)
    return tuple(world_vertices(layer, layer.data[index]).ravel().tolist())
