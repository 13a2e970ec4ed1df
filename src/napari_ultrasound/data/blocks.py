"""Working through a stack in pieces, in bounded memory and on every core."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from .errors import InputError

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
#: Results larger than this are kept in a temporary file.
IN_MEMORY_BYTES = 2**31

Result = TypeVar("Result")


def split(count: int, most: int) -> list[slice]:
    """The fewest near-equal runs of at most `most` that cover range(count)."""
    runs = max(math.ceil(count / max(most, 1)), 1)
    return [slice(a, b) for a, b in pairwise(count * run // runs for run in range(runs + 1))]


def allocate(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    if size > shutil.disk_usage(tempfile.gettempdir()).free:
        raise InputError(f"The result would take {size / 1e9:.0f} GB, more than the temporary folder has room for.")
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def working_type(values: Any) -> type:
    return np.complex64 if values.dtype.kind == "c" else np.float32


def load(frames: Any) -> np.ndarray:
    """Frames (..., z, x) as finite, contiguous single-precision numbers."""
    values: np.ndarray = np.ascontiguousarray(frames, working_type(frames))
    flat = values.reshape(-1).view(np.float32)
    with np.errstate(all="ignore"):
        if np.isfinite(flat @ flat):
            return values
    # Scan converters mark the outside of the sector with NaN, the same in every frame.
    blank = np.isnan(values).reshape(-1, *values.shape[-2:]).all(axis=0)
    values = np.where(blank, 0, values)
    if blank.all() or not np.isfinite(values).all():
        raise InputError("The data holds NaN or infinite values.")
    return values


def series(stack: xr.DataArray) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each (time, z, x) array of a stack, with its index along pulse and angle."""
    values = stack.data if "time" in stack.dims else stack.data[..., None, :, :]
    for index in np.ndindex(values.shape[:-3]):
        yield index, values[index]


def in_threads(work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
    """Map work that releases the GIL. Unlike numba's own threads, this is safe from several workers."""
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, items))
