"""TIFF, calibrated in ImageJ's way or in OME's."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import xarray as xr

from ..data.errors import InputError
from ..data.stack import Grid, frame_rate_of, grid_of, is_channel_data, make_stack
from .lazy import open_array
from .metadata import attrs_from, note_for, record_in

#: Inches are left out: they come from a printer's resolution, never from a scanner.
MM = {"nm": 1e-6, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "\\u00b5m": 1e-3, "micron": 1e-3, "microns": 1e-3}
MM |= {"mm": 1.0, "millimeter": 1.0, "millimetre": 1.0, "cm": 10.0, "m": 1e3, "meter": 1e3}
SECONDS = {
    "s": 1.0,
    "sec": 1.0,
    "second": 1.0,
    "seconds": 1.0,
    "ms": 1e-3,
    "msec": 1e-3,
    "µs": 1e-6,
    "min": 60.0,
}
PRINT_DPI = (72, 96, 150, 200, 300, 600)
LETTERS = {"time": "T", "angle": "Z", "pulse": "C", "z": "Y", "x": "X"}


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
        raise InputError("TIFF cannot hold channel data or complex IQ. Save it as .zarr.")
    grid, rate = grid_of(stack), frame_rate_of(stack)
    note = note_for(stack)
    stack = stack.transpose(*(dim for dim in LETTERS if dim in stack.dims))
    stack = stack.astype(np.uint8) if stack.dtype == bool else stack
    metadata: dict[str, Any] = {"axes": "".join(LETTERS[str(dim)] for dim in stack.dims)}
    ome = ".ome." in path.name.lower() or stack.dtype.char not in "BHhf"
    resolution = None
    if ome:
        metadata |= {"Description": note} | ({"TimeIncrement": 1 / rate, "TimeIncrementUnit": "s"} if rate else {})
        for letter, step in zip("YX", grid.step if grid.unit == "mm" else ()):
            metadata |= {f"PhysicalSize{letter}": step * 1000, f"PhysicalSize{letter}Unit": "µm"}
    else:
        metadata |= {"Info": note} | ({"finterval": 1 / rate} if rate else {})
        metadata |= {f"{letter}origin": -o / s + 0.0 for letter, o, s in zip("yx", grid.origin, grid.step)}
        if grid.unit == "mm":
            metadata["unit"], resolution = "mm", (1 / grid.step[1], 1 / grid.step[0])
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


def to_grey(values: Any) -> Any:
    """(..., RGB[A]) as luminance of the same type; grey that was saved as RGB comes back exactly."""
    if values.shape[-1] < 3:
        return values[..., 0]
    grey = values[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)
    return (grey if values.dtype.kind == "f" else grey.round()).astype(values.dtype)


def _is_plane(series: Any) -> bool:
    return series.axes in ("YX", "YXS")


def _stack(file: tifffile.TiffFile, path: Path, index: int | None) -> xr.DataArray:
    series = file.series[index or 0]
    shape, axes = series.shape, series.axes
    if index is None:
        shape, axes = (len(file.series), *shape), "T" + axes
    values = open_array(partial(_read, path.resolve(), index, shape), shape, series.dtype)
    pixel, origin, rate, note = _ome_facts(file, index or 0) if file.is_ome else _imagej_facts(file)
    record = record_in(note)
    # tifffile itself stores a stack of three or four frames as planes of colour.
    if axes.endswith("S") or (axes == "SYX" and not file.is_shaped):
        values, axes = to_grey(np.moveaxis(values, axes.index("S"), -1)), axes.replace("S", "")
    named = {letter: dim for dim, letter in LETTERS.items()}
    ours = record and all(named.get(letter) in record["dims"] for letter in axes)
    if ours or (len(axes) > 3 and set(axes) <= set(named) and "T" in axes):
        dims = [named[letter] for letter in axes]
    else:
        dims = [*["pulse", "angle", "time"][5 - len(axes) :], "z", "x"]
    origin = record["grid"]["origin"] if record and file.is_ome else origin
    stack = make_stack(values, dims, pixel_mm=pixel, origin_mm=origin, frame_rate_hz=rate)
    if record and ours:
        stack = stack.rename(record["name"]).assign_attrs(attrs_from(record))
        if pixel is None and (saved := Grid(**record["grid"])).unit == "px" and saved.shape == stack.shape[-2:]:
            stack = stack.assign_coords(saved.coords())
        labels = record["labels"].items()
        stack = stack.assign_coords({dim: names for dim, names in labels if len(names) == stack.sizes.get(dim)})
    return stack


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


def _imagej_facts(file: tifffile.TiffFile) -> tuple[Any, Any, float | None, str]:
    facts, page = file.imagej_metadata or {}, file.pages.first
    units = [MM.get(str(facts.get(key, facts.get("unit"))).lower()) for key in ("yunit", "unit")]
    ratios = [page.tags.valueof(f"{letter}Resolution") for letter in "YX"]
    per_unit = np.array([r[0] / r[1] if r and r[1] else 0 for r in ratios])
    printed = np.isclose(per_unit[0] * 2.54, PRINT_DPI, rtol=2e-3).any()
    if not facts and page.tags.valueof("ResolutionUnit") == tifffile.RESUNIT.CENTIMETER and not printed:
        units = [MM["cm"]] * 2
    pixel = np.array(units) / per_unit if all(units) and per_unit.all() else None
    origin = (0, 0) if pixel is None else -pixel * [facts.get("yorigin", 0), facts.get("xorigin", 0)] + 0.0
    # `fps` is only the speed of playback.
    interval = facts.get("finterval", 0) * SECONDS.get(facts.get("tunit", "sec"), 0)
    return pixel, origin, 1 / interval if interval else None, str(facts.get("Info", ""))


def _ome_facts(file: tifffile.TiffFile, index: int) -> tuple[Any, Any, float | None, str]:
    images = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]
    image = images[index] if isinstance(images, list) else images
    facts = image["Pixels"]
    pixel = [
        facts.get(f"PhysicalSize{letter}", 0) * MM.get(facts.get(f"PhysicalSize{letter}Unit", "µm"), 0)
        for letter in "YX"
    ]
    interval = facts.get("TimeIncrement", 0) * SECONDS.get(facts.get("TimeIncrementUnit", "s"), 0)
    return (
        pixel if all(pixel) else None,
        (0, 0),
        1 / interval if interval else None,
        str(image.get("Description")),
    )
