"""Settings that are drawn on an image in a widget, and typed as numbers elsewhere."""

from typing import Any, Literal

import numpy as np
from pydantic import Field
from pydantic.fields import FieldInfo

from .errors import InputError

Shape = Literal["line", "polygon", "path", "point"]
FEWEST_POINTS: dict[Shape, int] = {"point": 1, "line": 2, "path": 2, "polygon": 3}


def drawn(shape: Shape, title: str, description: str) -> Any:
    """A field for z, x, z, x, … in the image's own coordinates."""
    return Field(None, title=title, description=description, json_schema_extra={"drawn": shape})


def drawn_shape(field: FieldInfo) -> Shape | None:
    return field.json_schema_extra.get("drawn") if isinstance(field.json_schema_extra, dict) else None  # type: ignore[return-value]


def vertices(numbers: tuple[float, ...] | None, shape: Shape, name: str) -> np.ndarray:
    """(n, 2) as (z, x)."""
    count, fewest = len(numbers or ()), FEWEST_POINTS[shape]
    if count % 2 or count < 2 * fewest or (shape in ("point", "line") and count > 2 * fewest):
        more = " or more" if shape in ("path", "polygon") else ""
        raise InputError(f"Draw the {name}, or give it as {fewest}{more} (z, x) pair{'s' * (fewest > 1)}.")
    return np.array(numbers, float).reshape(-1, 2)
