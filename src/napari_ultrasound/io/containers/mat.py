"""MAT files of either generation as plain Python: structs are mappings, cells and struct arrays lists.

Arrays keep MATLAB's axis order, without their singleton axes.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat

from ...data.errors import InputError
from .hdf5 import array_of, is_numeric

Struct = Mapping[str, Any]


class _Lazy(Mapping[str, Any]):
    """A v7.3 struct, or one item of a struct array. Workspaces hold thousands, so fields are read when asked for."""

    def __init__(self, nodes: Mapping[str, Any], read: Callable[[Any], Any]) -> None:
        self.nodes, self.read = nodes, read
        self.known: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.known:
            self.known[name] = self.read(self.nodes[name])
        return self.known[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.nodes if not name.startswith("#"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


@contextmanager
def opened(path: Path) -> Iterator[Struct]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            yield _Lazy(file, _convert)
    else:
        yield {name: v for name, v in loadmat(path, simplify_cells=True).items() if not name.startswith("__")}


def field(struct: Any, *names: str) -> Any:
    """The first of the named fields that a struct has and that is not empty, in any letter case."""
    keys = {key.lower(): key for key in struct} if isinstance(struct, Mapping) else {}
    present = (struct[keys[name.lower()]] for name in names if name.lower() in keys)
    return next((v for v in present if v is not None and getattr(v, "size", 1) > 0), None)


def required(struct: Any, name: str) -> Any:
    if (value := field(struct, name)) is None:
        raise InputError(f"The field {name} is missing.")
    return value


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
        # A struct array stores each field as references, without a class of their own.
        if len(node) and all(_is_references(child) and "MATLAB_class" not in child.attrs for child in node.values()):
            file, columns = node.file, {name: child[()].ravel() for name, child in node.items()}
            items = [_Lazy(dict(zip(columns, row)), lambda ref: _convert(file[ref])) for row in zip(*columns.values())]
            return items if len(items) != 1 else items[0]
        return _Lazy(node, _convert)
    if node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if _is_references(node):
        return [_convert(node.file[reference]) for reference in node[()].ravel()]
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        return "".join(map(chr, node[()].ravel()))
    return array_of(node).T.squeeze() if is_numeric(node) else None


def _is_references(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype) is not None


def arrays_in(value: Any, name: str = "") -> dict[str, Any]:
    """Every array by its path, also inside structs and short cells."""
    if isinstance(value, Mapping):
        return {k: v for key in value for k, v in arrays_in(value[key], f"{name}.{key}".lstrip(".")).items()}
    items = listed(value)
    if len(items) == 1 and items[0] is value:
        return {name: value} if is_array(value, 2) else {}
    return {k: v for n, item in enumerate(items[:64], start=1) for k, v in arrays_in(item, f"{name}{{{n}}}").items()}
