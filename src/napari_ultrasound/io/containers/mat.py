"""MAT files of either generation as plain Python: structs are mappings, cells and struct arrays lists.

Arrays keep MATLAB's axis order, without their singleton axes.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat

from ...data.errors import InputError
from .hdf5 import array_of, is_numeric, read_part

Struct = Mapping[str, Any]
#: In values. A larger field of a struct array may be worth reading lazily.
SMALL_FIELD = 4096


class _Lazy(Mapping[str, Any]):
    """A v7.3 struct, or one item of a struct array. Workspaces hold thousands, so fields are read when asked for."""

    def __init__(self, nodes: Mapping[str, Any], read: Callable[[Any], Any]) -> None:
        self.nodes, self.read = nodes, read
        self.known: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.known:
            self.known[name] = self.read(self.nodes[name])
        return self.known[name]

    def __contains__(self, name: object) -> bool:
        return name in self.nodes

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.nodes if not name.startswith("#"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class StoredArray:
    """An array of a v7.3 file, of which only the parts that are indexed are read."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self.path = Path(dataset.file.filename).resolve()
        self.name = dataset.name
        self.dtype = dataset.dtype
        self.stored_shape = dataset.shape
        self.shape = tuple(size for size in dataset.shape[::-1] if size != 1)
        self.ndim = len(self.shape)
        self.size = dataset.size

    def __getitem__(self, index: tuple) -> np.ndarray:
        """Takes a slice or a number for every axis."""
        parts = reversed(index)
        return read_part(self.path, self.name, tuple(0 if size == 1 else next(parts) for size in self.stored_shape)).T


@contextmanager
def opened(path: Path) -> Iterator[Struct]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            yield _Lazy(file, _convert)
    else:
        yield {name: v for name, v in loadmat(path, simplify_cells=True).items() if not name.startswith("__")}


def field(struct: Any, *names: str) -> Any:
    """The first of the named fields that a struct has and that is not empty.

    Any letter case will do, but the exact name goes first: a script's slip leaves `bufNum` beside `bufnum`.
    """
    if not isinstance(struct, Mapping):
        return None
    for name in names:
        if name in struct and _is_filled(struct[name]):
            return struct[name]
        for key in struct:
            if key.lower() == name.lower() and _is_filled(struct[key]):
                return struct[key]
    return None


def _is_filled(value: Any) -> bool:
    return value is not None and getattr(value, "size", 1) > 0


def stored_arrays(variables: Struct, name: str) -> list[Any]:
    """The arrays in a cell, or the one array of this name. Those of a v7.3 file are not read yet."""
    if not isinstance(variables, _Lazy):
        return listed(field(variables, name))
    keys = [name] if name in variables else [key for key in variables if key.lower() == name.lower()]
    if not keys:
        return []
    node = variables.nodes[keys[0]]
    nodes = [node.file[reference] for reference in node[()].ravel()] if _is_references(node) else [node]
    return [StoredArray(each) if isinstance(each, h5py.Dataset) and is_numeric(each) else None for each in nodes]


def required(struct: Any, name: str) -> Any:
    if (value := field(struct, name)) is None:
        raise InputError(f"The field {name} is missing.")
    return value


def number(struct: Any, *names: str, scale: float = 1) -> float | None:
    if (value := field(struct, *names)) is None:
        return None
    values = np.asarray(value, float).ravel()
    values = np.unique(values) if values.size > 1 else values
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
            read = partial(_dereferenced, node.file)
            columns = {name: child[()].ravel() for name, child in node.items()}
            items = [_Lazy(dict(zip(columns, row)), read) for row in zip(*columns.values())]
            return items if len(items) != 1 else items[0]
        return _Lazy(node, _convert)
    if node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if _is_references(node):
        return [_convert(node.file[reference]) for reference in node[()].ravel()]
    if _is_text(node):
        return _text(node[()])
    return array_of(node).T.squeeze() if is_numeric(node) else None


def _dereferenced(file: h5py.File, reference: h5py.Reference) -> Any:
    """Each field of each item is a dataset of its own. h5py's low level reads small ones several times as fast."""
    node = h5py.h5r.dereference(reference, file.id)
    if not isinstance(node, h5py.h5d.DatasetID) or not (shape := node.shape) or not 0 < math.prod(shape) <= SMALL_FIELD:
        return _convert(file[reference])
    stored = node.get_type()
    if (dtype := stored.dtype).kind not in "fiu":
        return _convert(file[reference])
    if dtype.kind != "f" and h5py.h5a.exists(node, b"MATLAB_empty"):
        return np.empty(0)
    values = np.empty(shape, dtype)
    node.read(h5py.h5s.ALL, h5py.h5s.ALL, values, stored)
    return _text(values) if dtype == np.uint16 and _is_text(h5py.Dataset(node)) else values.T.squeeze()


def _is_text(node: h5py.Dataset) -> bool:
    return node.attrs.get("MATLAB_class") in (b"char", "char")


def _text(codes: np.ndarray) -> str:
    return "".join(map(chr, codes.ravel()))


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
