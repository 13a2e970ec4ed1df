"""Outlines as Shapes layers, and back."""

from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Shapes

from ...data.metadata import Metadata
from ...data.tables.outline import EVERY_FRAME, Shape, outline_table, shapes_of
from ...data.tables.table import unit_of
from ...io.tables.napari_shapes import ellipse_in

#: napari has no hole and no lone point among its shapes, so the true kind is kept as a feature.
DRAWN_AS = {"polygon": "polygon", "hole": "polygon", "line": "line", "path": "path", "point": "path"}


def shapes_options(table: pd.DataFrame) -> tuple[list[np.ndarray], dict[str, Any]]:
    shapes = list(shapes_of(table))
    timed = bool(shapes) and all(shape.frame != EVERY_FRAME for shape in shapes) and any(s.frame for s in shapes)
    vertices = [np.repeat(s.vertices, 2, axis=0) if len(s.vertices) == 1 else s.vertices for s in shapes]
    size = float(np.ptp(np.vstack(vertices), axis=0).max()) if shapes else 1
    options = {
        "shape_type": [DRAWN_AS[shape.kind] for shape in shapes] or "polygon",
        "features": {"label": [s.label for s in shapes], "kind": [s.kind for s in shapes]},
        "ndim": 2 + timed,
        "units": ["pixel"] * timed + ["mm" if unit_of(table) == "mm" else "pixel"] * 2,
        "edge_width": max(size / 60, 1e-3),
        "edge_color": "red",
        "face_color": "transparent",
    }
    return [np.insert(v, 0, s.frame, axis=1) if timed else v for v, s in zip(vertices, shapes)], options


def outlines_of(layer: Shapes, factor: np.ndarray | float, unit: str, metadata: Metadata) -> pd.DataFrame:
    """The layer's shapes in world coordinates, times the factor."""
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    matrix = np.array([layer.data_to_world(axis) for axis in np.eye(layer.ndim)]) - origin
    features, shapes = layer.features.to_dict("records"), []
    for index, (corners, drawn_as) in enumerate(zip(layer.data, layer.shape_type)):
        known = features[index] if index < len(features) else {}
        kind = "polygon" if drawn_as in ("rectangle", "ellipse") else drawn_as
        kind = known["kind"] if DRAWN_AS.get(known.get("kind")) == drawn_as else kind  # type: ignore[arg-type]
        if drawn_as == "ellipse":
            corners = ellipse_in(corners)
        frame = round(corners[0, -3]) if layer.ndim > 2 else EVERY_FRAME
        points = (corners @ matrix + origin)[:, -2:] * factor
        shapes.append(
            Shape(
                kind,
                np.unique(points, axis=0) if kind == "point" else points,
                frame,
                str(known.get("label", index + 1)),
            )
        )
    return outline_table(shapes, unit, metadata)
