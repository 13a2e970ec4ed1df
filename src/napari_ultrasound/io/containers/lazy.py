"""Small arrays are read at once, large ones a few frames at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.errors import InputError, damage_explained
from ...data.stack import MAX_VALUES

EAGER_BYTES = 2**28
CHUNK_BYTES = 2**24
MAX_CHUNKS = 2**16


@dataclass
class _Stored:
    read: Callable[[tuple[slice, ...]], np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        with damage_explained():
            return self.read(index)


def open_array(read: Callable[[tuple], np.ndarray], shape: Sequence[int], dtype: Any, time_axis: int = 0) -> Any:
    """A NumPy or Dask array over `read(slices)`, which must open and close its file itself."""
    itemsize = np.dtype(dtype).itemsize
    if math.prod(shape) > MAX_VALUES:
        raise InputError(f"The shape {tuple(shape)} is past the limit of {MAX_VALUES:,} values.")
    size = math.prod(shape) * itemsize
    if size <= EAGER_BYTES:
        return read((slice(None),) * len(shape))
    chunks = list(shape)
    for axis in [time_axis, *(other for other in range(len(shape) - 2) if other != time_axis)]:
        slab = math.prod(chunks) // chunks[axis] * itemsize
        chunks[axis] = min(max(max(CHUNK_BYTES, size // MAX_CHUNKS) // slab, 1), shape[axis])
    return lazy_array(read, shape, dtype, chunks)


def lazy_array(read: Callable[[tuple], np.ndarray], shape: Sequence[int], dtype: Any, chunks: Sequence[int]) -> Any:
    """A Dask array over `read(slices)`, with one task for each chunk."""
    import dask.array as da

    stored = _Stored(read, tuple(shape), np.dtype(dtype))
    meta = np.empty((0,) * len(shape), stored.dtype)
    return da.from_array(stored, tuple(chunks), name=False, meta=meta, fancy=False)
