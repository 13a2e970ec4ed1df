"""TIFF, calibrated in ImageJ's way or in OME's."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import xarray as xr

from ...data.errors import InputError
from ...data.frame_times import frame_rate_of, uneven_times_of, with_blocks, with_frame_times
from ...data.geometry.channels import is_channel_data
from ...data.geometry.grid import Grid
from ...data.metadata import with_metadata
from ...data.stack import grid_of, is_volume, make_stack
from ..containers.lazy import open_array
from ..results.record import note_for, record_in, with_record
from . import tiff_shades
from .colour import to_grey
from .orientation import Orientation, tagged_orientation
from .tiff_facts import imagej_facts, ome_facts

LETTERS = {"time": "T", "angle": "Z", "pulse": "C", "z": "Y", "x": "X"}
VOLUME_LETTERS = {"time": "T", "z": "Z", "pulse": "C", "y": "Y", "x": "X"}


def read(path: Path) -> dict[str, xr.DataArray]:
    with tifffile.TiffFile(path) as file:
        if not file.series:
            raise InputError("The TIFF holds no image.")
        # tifffile makes the best of a broken chain of pages, and would give the first few as the whole.
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
            raise InputError("The TIFF is cut short.")
        pages = [series for series in file.series if series.shape == file.series[0].shape]
        if len(file.series) > 1 and len(pages) == len(file.series) and not file.is_ome and _is_plane(pages[0]):
            # Frames that were appended one by one each count as a series.
            return {"image 1": _stack(file, path, None)}
        return {f"image {index + 1}": _stack(file, path, index) for index in range(len(file.series))}


def write(stack: xr.DataArray, path: Path) -> None:
    """OME-TIFF if the name says so or ImageJ's format cannot hold the values, otherwise ImageJ's."""
    if is_channel_data(stack) or stack.dtype.kind == "c":
        raise InputError("TIFF cannot hold channel data or complex IQ. Save it as .zarr, or save its B-mode image.")
    grid, rate = grid_of(stack), frame_rate_of(stack)
    times = uneven_times_of(stack)
    note = note_for(stack)
    letters = VOLUME_LETTERS if is_volume(stack) else LETTERS
    if not set(stack.dims) <= set(letters):
        raise InputError("TIFF cannot hold the angles of a volume. Save it as .zarr.")
    steps = {letters[axis]: step for axis, step in zip(grid.axes, grid.step)}
    stack = stack.transpose(*(dim for dim in letters if dim in stack.dims))
    stack = stack.astype(np.uint8) if stack.dtype == bool else stack
    metadata: dict[str, Any] = {"axes": "".join(letters[str(dim)] for dim in stack.dims)}
    ome = ".ome." in path.name.lower() or stack.dtype.char not in "BHhf"
    resolution = None
    if ome:
        metadata |= {"Description": note} | ({"TimeIncrement": 1 / rate, "TimeIncrementUnit": "s"} if rate else {})
        if times is not None:
            metadata["Plane"] = {"DeltaT": np.repeat(times, np.prod(stack.shape[1:-2], dtype=int)).tolist()}
        for letter, step in steps.items() if grid.unit == "mm" else ():
            metadata |= {f"PhysicalSize{letter}": step * 1000, f"PhysicalSize{letter}Unit": "µm"}
    else:
        metadata |= {"Info": note} | ({"finterval": 1 / rate} if rate else {})
        metadata |= {f"{letter.lower()}origin": -o / s + 0.0 for (letter, s), o in zip(steps.items(), grid.origin)}
        if grid.unit == "mm":
            metadata["unit"], resolution = "mm", (1 / steps["X"], 1 / steps["Y"])
            metadata |= {"spacing": steps["Z"]} if "Z" in steps else {}
    tifffile.imwrite(
        path,
        (np.asarray(stack.data[index]) for index in np.ndindex(stack.shape[:-2])),
        shape=stack.shape,
        dtype=stack.dtype,
        ome=ome,
        imagej=not ome,
        bigtiff=ome and stack.nbytes > 2**31,
        photometric="minisblack",
        resolution=resolution,
        metadata=metadata,
    )


def _is_plane(series: Any) -> bool:
    return series.axes in ("YX", "YXS")


def _stack(file: tifffile.TiffFile, path: Path, index: int | None) -> xr.DataArray:
    series = file.series[index or 0]
    shape, axes = series.shape, series.axes
    if index is None:
        shape, axes = (len(file.series), *shape), "T" + axes
    pixel, origin, timing, note = ome_facts(file, index or 0) if file.is_ome else imagej_facts(file)
    record = record_in(note)
    letters = VOLUME_LETTERS if record and "y" in record["dims"] and "Z" in axes else LETTERS
    named = {letter: dim for dim, letter in letters.items()}
    ours = record and all(named.get(letter) in record["dims"] for letter in axes.replace("S", ""))
    if "T" in axes and "Z" in axes and not ours:
        raise InputError("This is a 3-D volume: it has both slices and frames. Only planes can be opened.")
    if tiff_shades.needs_palette(file, series):
        values = tiff_shades.through_palette(path.resolve(), index, shape, series.dtype)
    else:
        values = open_array(partial(_read, path.resolve(), index, shape), shape, series.dtype)
    # tifffile itself stores a stack of three or four frames as planes of colour.
    if axes.endswith("S") or (axes == "SYX" and not file.is_shaped):
        values = to_grey(np.moveaxis(values, axes.index("S"), -1))
        axes = axes.replace("S", "")
    values = tiff_shades.with_black_at_zero(values, file, series.keyframe)
    origin = record["grid"]["origin"] if record and file.is_ome else origin
    if (orientation := tagged_orientation(series.keyframe.tags.valueof("Orientation"))) != Orientation():
        values = orientation.applied(values).copy()
        pixel = None if pixel is None else orientation.sides(pixel)
    # ImageJ calls the frames of a plain stack slices.
    axes = axes if ours else axes.replace("Z", "T")
    labelled = ours or (len(axes) > 3 and set(axes) <= set(named) and "T" in axes)
    dims = [named[letter] for letter in axes] if labelled else [*["pulse", "angle", "time"][5 - len(axes) :], "z", "x"]
    if record and "y" in dims:
        pixel = record["grid"]["step"] if record["grid"]["unit"] == "mm" else None
        origin = record["grid"]["origin"]
    elif record and "y" in record["dims"]:
        # Another program has cut one slice out of our volume, so the record no longer describes it.
        ours, origin = False, None
    stack = make_stack(values, dims, pixel_mm=pixel, origin_mm=origin, **timing)
    if "angle" in dims and not labelled:
        stack = with_metadata(stack, guessed_axes=True)
    if record and ours:
        stack = _with_saved_times(with_record(stack, record, record["name"]), record)
        if pixel is None and (saved := Grid(**record["grid"])).unit == "px" and saved.shape == stack.shape[-2:]:
            stack = stack.assign_coords(saved.coords())
        labels = record["labels"].items()
        stack = stack.assign_coords({dim: names for dim, names in labels if len(names) == stack.sizes.get(dim)})
    return stack


def _with_saved_times(stack: xr.DataArray, record: dict[str, Any]) -> xr.DataArray:
    if len(blocks := record.get("block_numbers", [])) == stack.sizes.get("time"):
        stack = with_blocks(stack, blocks)
    # Format 1 kept the times among the other facts.
    times = record.get("frame_times_s") or record["data"].get("frame_times_s", [])
    if len(times) != stack.sizes.get("time") or (rate := frame_rate_of(stack)) is None:
        return stack
    timed = with_frame_times(stack, times)
    # Another program may have changed the frame interval since.
    return timed if np.isclose(frame_rate_of(timed) or 0, rate, rtol=1e-2) else stack


def _read(path: Path, series: int | None, shape: tuple[int, ...], index: tuple) -> np.ndarray:
    with tifffile.TiffFile(path) as file:
        if series is None:
            return np.stack([page.asarray() for page in file.series[index[0]]])[:, *index[1:]]
        stored = file.series[series]
        if file.is_imagej and (file.imagej_metadata or {}).get("images", 1) > np.prod(shape[:-2]):
            raise InputError("The TIFF is cut short: it holds fewer images than its header lists.")
        if all(part == slice(None) for part in index):
            return stored.asarray()
        if stored.dataoffset is not None:
            dtype = stored.dtype.newbyteorder(file.byteorder)
            return np.memmap(path, dtype, "r", stored.dataoffset, shape)[index].astype(stored.dtype)
        slow = len(shape) - len(stored.keyframe.shape)
        pages = np.arange(len(stored.pages)).reshape(shape[:slow])[index[:slow]]
        planes = file.asarray(key=pages.ravel().tolist(), series=series)
        return planes.reshape(*pages.shape, *shape[slow:])[..., *index[slow:]]
