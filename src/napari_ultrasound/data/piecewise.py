"""Working through a stack in pieces, in bounded memory and on every core."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from .errors import InputError
from .frame_times import block_runs
from .stack import frame_axes
from .stage import Progress, part, silent

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
#: Results larger than this are kept in a temporary file.
IN_MEMORY_BYTES = 2**31
#: Values that are read from a file at a time, and values that stay in a core's cache.
READ_VALUES, CACHED_VALUES = 2**23, 2**18

#: A block of fewer frames than this cannot be filtered by itself, so it joins its neighbour.
SHORTEST_BLOCK = 8


def split(count: int, most: int) -> list[slice]:
    """The fewest near-equal runs of at most `most` that cover range(count)."""
    runs = max(math.ceil(count / max(most, 1)), 1)
    return [slice(a, b) for a, b in pairwise(count * run // runs for run in range(runs + 1))]


def runs_within_blocks(stack: xr.DataArray, most: int) -> list[slice]:
    """Near-equal runs of at most `most` frames. None crosses from one of the recording's blocks to the next."""
    return [
        slice(block.start + run.start, block.start + run.stop)
        for block in block_runs(stack, SHORTEST_BLOCK)
        for run in split(block.stop - block.start, most)
    ]


def allocate(shape: tuple[int, ...], dtype: Any, zeroed: bool = False) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY_BYTES:
        return np.zeros(shape, dtype) if zeroed else np.empty(shape, dtype)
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
    """The frames (time, z, x) or (time, z, y, x) of a stack, for each index along pulse and angle."""
    for index in np.ndindex(_outer_shape(stack)):
        yield index, stack.data[index] if "time" in stack.dims else stack.data[index][None]


def _outer_shape(stack: xr.DataArray) -> tuple[int, ...]:
    return stack.shape[: -len(frame_axes(stack.dims)) - ("time" in stack.dims)]


def series_with_progress(stack: xr.DataArray, progress: Progress) -> Iterator[tuple[tuple[int, ...], Any, Progress]]:
    for done, (index, frames) in enumerate(series(stack)):
        yield index, frames, part(progress, done, math.prod(_outer_shape(stack)))


def in_threads[Result](work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
    """Map work that releases the GIL. Unlike numba's own threads, this is safe from several workers."""
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, items))


def in_pieces[Result](
    work: Callable[[slice, np.ndarray], Result], frames: Any, progress: Progress = silent, most: int = CACHED_VALUES
) -> Iterator[Result]:
    """work(run, frames[run]) for short runs in order, on every core.

    Lazy frames are read in long runs, since each slice of them decodes whole chunks.
    """
    size = math.prod(frames.shape[1:])
    for read in split(len(frames), READ_VALUES // size):
        progress(read.start / len(frames))
        held = np.asarray(frames[read])
        runs = split(len(held), most // size)
        pieces = [(slice(read.start + run.start, read.start + run.stop), held[run]) for run in runs]
        yield from in_threads(lambda piece: work(*piece), pieces)


def transformed(
    work: Callable[[np.ndarray], np.ndarray], stack: xr.DataArray, dtype: Any, progress: Progress = silent
) -> np.ndarray:
    """The values of a stack after `work`, which takes and gives a few frames (time, z, x)."""
    result = allocate(stack.shape, dtype)

    def store(target: np.ndarray, run: slice, frames: np.ndarray) -> None:
        target[run] = work(frames)

    for index, frames, share in series_with_progress(stack, progress):
        list(in_pieces(partial(store, result[index].reshape(frames.shape)), frames, share))
    return result
