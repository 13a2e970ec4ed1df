"""HDF5 datasets as arrays."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .lazy import open_array

COMPLEX_FIELDS = (("real", "imag"), ("r", "i"))


def is_numeric(dataset: h5py.Dataset) -> bool:
    return dataset.shape is not None and (dataset.dtype.kind in "buifc" or dataset.dtype.names in COMPLEX_FIELDS)


def array_of(dataset: h5py.Dataset) -> Any:
    if dataset.size < 2**16:
        return _joined(dataset[()])
    dtype = _joined(np.empty(0, dataset.dtype)).dtype
    return open_array(partial(_read, Path(dataset.file.filename).resolve(), dataset.name), dataset.shape, dtype)


def datasets(path: Path) -> dict[str, Any]:
    """Every numeric dataset of the file, by its path."""
    found = {}

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and is_numeric(node):
            found[name] = array_of(node)

    with h5py.File(path) as file:
        file.visititems(visit)
    return found


def _read(path: Path, name: str, index: tuple) -> np.ndarray:
    with h5py.File(path) as file:
        return _joined(file[name][index])


def _joined(values: Any) -> np.ndarray:
    values = np.asarray(values)
    if values.dtype.names is None:
        return values
    real, imaginary = values.dtype.names
    joined = np.empty(values.shape, np.result_type(values.dtype[0], np.complex64))
    joined.real, joined.imag = values[real], values[imaginary]
    return joined
