"""Arrays that come with no description: they open uncalibrated."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...data.errors import InputError
from ...data.metadata import with_metadata
from ...data.stack import make_stack
from ..containers.lazy import open_array
from ..containers.mat import is_array


def read_npy(path: Path) -> dict[str, xr.DataArray]:
    header = np.load(path, mmap_mode="r", allow_pickle=False)
    time_axis = header.ndim - 1 if header.flags.f_contiguous and header.ndim > 2 else 0
    values = open_array(partial(_read_npy, path.resolve()), header.shape, header.dtype, time_axis)
    return stacks({"array": values}, time_last=False)


def stacks(arrays: dict[str, Any], time_last: bool) -> dict[str, xr.DataArray]:
    """The arrays with three to five axes, largest first, or failing those the images."""
    usable = {name: a for name, a in arrays.items() if is_array(a, 2) and a.ndim <= 5 and np.sort(a.shape)[-2] > 1}
    usable = {name: a.squeeze() for name, a in usable.items()}
    usable = {name: a for name, a in usable.items() if a.ndim > 2} or usable
    if not usable:
        raise InputError("It holds no numeric array with two to five axes.")
    names = sorted(usable, key=lambda name: -usable[name].size)
    return {name: _stack(usable[name], time_last) for name in names}


def _stack(values: Any, time_last: bool) -> xr.DataArray:
    stack = make_stack(values, _axes(values, time_last))
    # A fourth axis may as well be a volume's y.
    return with_metadata(stack, one_of_several=True, guessed_axes="angle" in stack.dims)


def _read_npy(path: Path, index: tuple) -> np.ndarray:
    return np.array(np.load(path, mmap_mode="r", allow_pickle=False)[index])


def _axes(values: Any, time_last: bool) -> list[str]:
    """MATLAB users put time last and Python users first, unless the data clearly says otherwise."""
    if values.ndim == 3 and isinstance(values, np.ndarray) and min(values.shape) >= 8:
        usual, other = (_persistence(values, axis) for axis in ((2, 0) if time_last else (0, 2)))
        time_last ^= bool(other > 0.1 and other > 3 * usual)
    slow = ["pulse", "angle", "time"][5 - values.ndim :]
    return ["z", "x", *reversed(slow)] if time_last else [*slow, "z", "x"]


def _persistence(values: np.ndarray, axis: int) -> float:
    """How alike distant slices are: speckle and vessels persist along time alone."""
    count = values.shape[axis]
    picked = values.take(np.linspace(0, count - 1, min(count, 32)).astype(int), axis)
    slices = np.nan_to_num(abs(np.moveaxis(picked, axis, 0)).astype(float), posinf=0)
    early, late = (half.mean(axis=0) for half in np.array_split(slices, 2))
    # Rows and columns that are bright as a whole, such as a depth profile, persist along space too.
    early, late = (a - a.mean(0) - a.mean(1, keepdims=True) + a.mean() for a in (early, late))
    return float((early * late).sum() / max(np.linalg.norm(early) * np.linalg.norm(late), 1e-300))
