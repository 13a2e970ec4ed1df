"""Picture files, and folders of numbered frames."""

from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from natsort import natsorted, ns

from ..data.errors import InputError, damage_explained, naming
from ..data.stack import grid_of, make_stack
from . import tiff
from .lazy import open_array

TIFFS = (".tif", ".tiff")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp")


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In the order that people count, without what operating systems leave behind."""
    found = (p for p in folder.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith((".", "~$")))
    return natsorted(found, key=lambda path: path.stem, alg=ns.IGNORECASE)


def read_picture(path: Path) -> dict[str, xr.DataArray]:
    if path.suffix.lower() in TIFFS:
        return tiff.read(path)
    import imageio.v3 as iio

    values = iio.imread(path, plugin="pillow", index=0)
    return {"image": make_stack(tiff.to_grey(values) if values.ndim == 3 else values, ["z", "x"])}


def read_folder(folder: Path) -> dict[str, xr.DataArray]:
    paths = [path.resolve() for path in files_in(folder, TIFFS + PICTURES)]
    if not paths:
        raise InputError("The folder holds no TIFF, PNG, JPEG or BMP frames.")
    first = _frame(paths[0])
    grid = grid_of(first)
    values = open_array(partial(_read, paths), (len(paths), *first.shape), first.dtype)
    pixel = grid.step if grid.unit == "mm" else None
    return {"frames": make_stack(values, ["time", "z", "x"], pixel_mm=pixel, origin_mm=grid.origin)}


def is_frame_folder(folder: Path) -> bool:
    """Whether its pictures are single frames, rather than stacks."""
    first = files_in(folder, TIFFS + PICTURES)[0]
    with naming(first), damage_explained():
        return next(iter(read_picture(first).values())).ndim == 2


def _frame(path: Path) -> xr.DataArray:
    with naming(path.name), damage_explained():
        frame = next(iter(read_picture(path).values()))
        if frame.ndim != 2:
            raise InputError("It holds a stack, not one frame. Open it by itself.")
    return frame


def _read(paths: list[Path], index: tuple) -> np.ndarray:
    first, frames = _frame(paths[0]), []
    for path in paths[index[0]]:
        frame = _frame(path)
        if frame.dtype != first.dtype or not grid_of(frame).matches(grid_of(first)):
            raise InputError(f"{path.name} differs from {paths[0].name} in size, type or calibration.")
        frames.append(frame.values[index[1:]])
    return np.stack(frames)
