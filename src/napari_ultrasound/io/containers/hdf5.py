"""HDF5 datasets as arrays."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  It registers Blosc and other compression filters.
import numpy as np

from .lazy import open_array

COMPLEX_FIELDS = (("real", "imag"), ("r", "i"))


def is_numeric(dataset: h5py.Dataset) -> bool:
    return dataset.shape is not None and (dataset.dtype.kind in "buifc" or dataset.dtype.names in COMPLEX_FIELDS)


def array_of(dataset: h5py.Dataset) -> Any:
    if dataset.size < 2**16:
        return _joined(dataset[()])
    dtype = _joined(np.empty(0, dataset.dtype)).dtype
    return open_array(partial(read_part, Path(dataset.file.filename).resolve(), dataset.name), dataset.shape, dtype)


def complex_or_real(node: h5py.Group | h5py.Dataset, keep_imaginary: bool = True) -> Any:
    """A dataset, or a group of `real` and `imag`."""
    if isinstance(node, h5py.Dataset):
        return array_of(node)
    return (
        array_of(node["real"]) + np.complex64(1j) * array_of(node["imag"]) if keep_imaginary else array_of(node["real"])
    )


def scalar(group: h5py.Group, name: str, scale: float = 1) -> float | None:
    return float(f"{float(np.ravel(group[name][()])[0]) * scale:.7g}") if name in group and group[name].size else None


def datasets(file: h5py.File) -> dict[str, Any]:
    """Every numeric dataset of the file, by its path."""
    found = {}

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and is_numeric(node):
            found[name] = array_of(node)

    file.visititems(visit)
    return found


def read_part(path: Path, name: str, index: tuple) -> np.ndarray:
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
