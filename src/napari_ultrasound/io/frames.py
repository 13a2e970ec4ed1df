"""Picture files, and folders of numbered frames."""

from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from PIL import Image, PngImagePlugin

from ..data.errors import InputError, damage_explained, naming
from ..data.stack import Grid, grid_of, make_stack
from . import tiff
from .lazy import open_array
from .listing import PICTURES, TIFFS, files_in
from .metadata import KEY, attrs_from, note_for, record_in


def read_picture(path: Path) -> dict[str, xr.DataArray]:
    if path.suffix.lower() in TIFFS:
        return tiff.read(path)
    with Image.open(path) as picture:
        values = np.array(picture.convert("RGB") if picture.mode in ("P", "CMYK", "YCbCr") else picture)
        note = picture.info.get(KEY, picture.info.get("comment", b""))
    stack = make_stack(tiff.to_grey(values) if values.ndim == 3 else values, ["z", "x"])
    if record := record_in(note if isinstance(note, str) else note.decode("ascii", "ignore")):
        stack = stack.rename(record["name"]).assign_attrs(attrs_from(record))
        # A picture that was since resized or cropped has lost its calibration.
        if (grid := Grid(**record["grid"])).shape == stack.shape:
            stack = stack.assign_coords(grid.coords())
    return {"image": stack}


def write_picture(stack: xr.DataArray, path: Path) -> None:
    if stack.ndim != 2 or stack.dtype not in (bool, np.uint8, *[np.uint16] * (path.suffix.lower() == ".png")):
        raise InputError("A picture file holds one 8-bit image or mask (PNG also 16-bit). Save this as .tif.")
    values = stack.values * np.uint8(255) if stack.dtype == bool else stack.values
    info, note = PngImagePlugin.PngInfo(), note_for(stack)
    info.add_text(KEY, note)
    Image.fromarray(values).save(path, pnginfo=info, comment=note, quality=100)


def read_folder(folder: Path) -> dict[str, xr.DataArray]:
    paths = [path.resolve() for path in files_in(folder, TIFFS + PICTURES)]
    if not paths:
        raise InputError("The folder holds no TIFF, PNG, JPEG or BMP frames.")
    first = _frame(paths[0])
    grid = grid_of(first)
    values = open_array(partial(_read, paths), (len(paths), *first.shape), first.dtype)
    pixel = grid.step if grid.unit == "mm" else None
    return {"frames": make_stack(values, ["time", "z", "x"], pixel_mm=pixel, origin_mm=grid.origin)}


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
