"""Writes MAT files of either generation."""

import h5py
import numpy as np
from scipy.io import savemat


class Cell(list):
    """A plain list is a struct array."""


def write_mat(path, variables, version="5"):
    if version == "5":
        savemat(path, {name: _v5(value) for name, value in variables.items()})
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            _v73(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def _v5(value):
    if isinstance(value, dict):
        return {name: _v5(item) for name, item in value.items()}
    if not isinstance(value, list):
        return value
    packed = np.empty(len(value), object if isinstance(value, Cell) else [(name, object) for name in value[0]])
    for index, item in enumerate(value):
        packed[index] = item if isinstance(value, Cell) else tuple(map(_v5, item.values()))
    return packed


def _references(group, values):
    store = group.file.require_group("#refs#")
    return np.array([[_v73(store, str(len(store)), value).ref] for value in values], h5py.ref_dtype)


def _v73(group, name, value):
    kind = "double"
    if isinstance(value, Cell):
        node, kind = group.create_dataset(name, data=_references(group, value)), "cell"
    elif isinstance(value, dict | list):
        node, kind = group.create_group(name), "struct"
        for field in value if isinstance(value, dict) else value[0]:
            if isinstance(value, dict):
                _v73(node, field, value[field])
            else:
                node[field] = _references(group, [item[field] for item in value])
    elif isinstance(value, str):
        node, kind = group.create_dataset(name, data=np.array([[ord(c)] for c in value], np.uint16)), "char"
    else:
        values = np.ascontiguousarray(np.atleast_2d(value).T)
        if values.dtype.kind == "c":
            values = values.view([("real", values.real.dtype), ("imag", values.real.dtype)])
        node = group.create_dataset(name, data=values)
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node
