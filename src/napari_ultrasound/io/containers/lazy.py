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


def open_array(
    read: Callable[[tuple], np.ndarray],
    shape: Sequence[int],
    dtype: Any,
    time_axis: int = 0,
    eager_bytes: int | None = None,
) -> Any:
    """A NumPy or Dask array over `read(slices)`, which must open and close its file itself."""
    stored = _Stored(read, tuple(shape), np.dtype(dtype))
    if math.prod(shape) > MAX_VALUES:
        raise InputError(f"The shape {tuple(shape)} is past the limit of {MAX_VALUES:,} values.")
    size = math.prod(shape) * stored.dtype.itemsize
    if size <= (EAGER_BYTES if eager_bytes is None else eager_bytes):
        return read((slice(None),) * len(shape))
    import dask.array as da

    chunks = list(shape)
    for axis in [time_axis, *(other for other in range(len(shape) - 2) if other != time_axis)]:
        slab = math.prod(chunks) // chunks[axis] * stored.dtype.itemsize
        chunks[axis] = min(max(max(CHUNK_BYTES, size // MAX_CHUNKS) // slab, 1), shape[axis])
    meta = np.empty((0,) * len(shape), stored.dtype)
    return da.from_array(stored, tuple(chunks), name=False, meta=meta, fancy=False)
