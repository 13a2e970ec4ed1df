"""MAT files of either generation as plain Python: structs are dicts, cells and struct arrays lists.

Arrays keep MATLAB's axis order, without their singleton axes.
"""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat

from ..data.errors import InputError
from .hdf5 import array_of, is_numeric


def variables(path: Path) -> dict[str, Any]:
    if not h5py.is_hdf5(path):
        return {name: v for name, v in loadmat(path, simplify_cells=True).items() if not name.startswith("__")}
    with h5py.File(path) as file:
        return {name: _convert(node) for name, node in file.items() if not name.startswith("#")}


def field(struct: Any, *names: str) -> Any:
    """The first of the named fields that a struct has and that is not empty, in any letter case."""
    fields = {key.lower(): value for key, value in struct.items()} if isinstance(struct, dict) else {}
    present = (fields[name.lower()] for name in names if name.lower() in fields)
    return next((v for v in present if v is not None and getattr(v, "size", 1) > 0), None)


def number(struct: Any, *names: str, scale: float = 1) -> float | None:
    if (value := field(struct, *names)) is None:
        return None
    values = np.unique(np.asarray(value, float))
    if values.size > 1:
        raise InputError(f"{names[0]} holds several different values, where one is expected.")
    return float(f"{values[0] * scale:.12g}")


def listed(value: Any) -> list[Any]:
    """The items of a cell or struct array, which loses its list when it has only one."""
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return list(value)
    return [] if value is None else [value]


def is_array(value: Any, dims: int) -> bool:
    """Whether the value is numeric with at least this many axes."""
    return getattr(value, "ndim", 0) >= dims and value.dtype.kind in "buifc" and value.size > 0


def _convert(node: Any) -> Any:
    if isinstance(node, h5py.Group):
        fields = {name: _convert(child) for name, child in node.items()}
        # A struct array stores each field as references, without a class of their own.
        if fields and all(_is_references(c) and "MATLAB_class" not in c.attrs for c in node.values()):
            return [dict(zip(fields, values)) for values in zip(*map(listed, fields.values()))]
        return fields
    if node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if _is_references(node):
        return [_convert(node.file[reference]) for reference in node[()].ravel()]
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        return "".join(map(chr, node[()].ravel()))
    return array_of(node).T.squeeze() if is_numeric(node) else None


def _is_references(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype) is not None
