"""Picture files, and folders of numbered frames."""

from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from PIL import ExifTags, Image, PngImagePlugin

from ...data.errors import InputError, damage_explained, naming
from ...data.geometry.grid import Grid
from ...data.stack import check_shape, grid_of, make_stack
from ..containers.lazy import open_array
from ..listing import PICTURES, TIFFS, files_in
from ..results.record import KEY, note_for, record_in, with_record
from . import tiff
from .colour import codes_labels, on_black, to_grey
from .orientation import tagged_orientation

#: GIF is read, but never written.
SUFFIXES = (*TIFFS, *PICTURES, ".gif")


def read_picture(path: Path) -> dict[str, xr.DataArray]:
    if path.suffix.lower() in TIFFS:
        return tiff.read(path)
    with Image.open(path) as picture:
        note = picture.info.get(KEY, picture.info.get("comment", b""))
        values = _grey_frames(picture, path)
        values = tagged_orientation(picture.getexif().get(ExifTags.Base.Orientation)).applied(values).copy()
    # The delays of an animation are a speed of playback, so they give no frame rate.
    stack = make_stack(values, ["time", "z", "x"]) if len(values) > 1 else make_stack(values[0], ["z", "x"])
    if record := record_in(note if isinstance(note, str) else note.decode("ascii", "ignore")):
        stack = with_record(stack, record, record["name"])
        # A picture that was since resized or cropped has lost its calibration.
        if (grid := Grid(**record["grid"])).shape == stack.shape:
            stack = stack.assign_coords(grid.coords())
    return {"image": stack}


def _grey_frames(picture: Image.Image, path: Path) -> np.ndarray:
    count = getattr(picture, "n_frames", 1)
    size = picture.size
    check_shape((count, size[1], size[0]))
    if count == 1:
        return _grey_still(picture, path)[None]
    frames = []
    # An animated PNG may start with a cover for programs that cannot play it.
    for index in range(bool(picture.info.get("default_image")), count):
        picture.seek(index)
        # A camera's JPEG may hold smaller previews too.
        if picture.size == size:
            frames.append(_grey(picture))
    picture.seek(0)
    return np.stack(frames)


def _grey_still(picture: Image.Image, path: Path) -> np.ndarray:
    if picture.format == "PNG" and picture.mode in ("RGB", "RGBA") and ";16" in str(getattr(picture, "tile", "")):
        from imagecodecs import png_decode

        # Pillow would keep 8 of the 16 bits.
        values = png_decode(path.read_bytes())
        return to_grey(values) if values.shape[-1] == 3 else on_black(values)
    if picture.mode == "P" and codes_labels(np.array(picture), np.reshape(picture.getpalette() or [0] * 3, (-1, 3))):
        return np.array(picture)
    return _grey(picture)


def _grey(picture: Image.Image) -> np.ndarray:
    if picture.mode in ("L", "F") or picture.mode.startswith("I"):
        return np.array(picture)
    return on_black(np.array(picture.convert("RGBA")))


def write_picture(stack: xr.DataArray, path: Path) -> None:
    if stack.ndim != 2 or stack.dtype not in (bool, np.uint8, *[np.uint16] * (path.suffix.lower() == ".png")):
        raise InputError("A picture file holds one 8-bit image or mask (PNG also 16-bit). Save this as .tif.")
    values = stack.values * np.uint8(255) if stack.dtype == bool else stack.values
    info, note = PngImagePlugin.PngInfo(), note_for(stack)
    info.add_text(KEY, note)
    Image.fromarray(values).save(path, pnginfo=info, comment=note, quality=100)


def read_folder(folder: Path) -> dict[str, xr.DataArray]:
    paths = [path.resolve() for path in files_in(folder, TIFFS + PICTURES) or files_in(folder, SUFFIXES)]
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
