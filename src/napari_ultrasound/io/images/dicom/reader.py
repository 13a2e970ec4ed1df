"""DICOM stills, cines and series. Only pixels, scale, frame rate and frequency are taken from a file."""

from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ....data.errors import InputError, damage_explained, naming
from ....data.frame_times import with_frame_rate
from ....data.geometry.acquisition import Acquisition
from ....data.geometry.imaged_region import with_captions_found, with_region
from ....data.metadata import with_metadata
from ....data.stack import check_shape, grid_of, make_stack
from ...containers.lazy import open_array
from ...timestamps import timing
from ..orientation import with_pixel_aspect
from .header import read_header

TWO_DIMENSIONAL, CENTIMETRES = 1, 3
FRAME_TIME = 0x00181063
#: Scanners often end a region a pixel or two past the image.
SLACK = 2


def read(path: Path) -> dict[str, xr.DataArray]:
    """One stack; or one for each panel, where 2-D regions lie side by side."""
    from .pixels import read_frames

    header = read_header(path)
    if "Rows" not in header:
        raise InputError("This DICOM file holds no image.")
    if "Volume" in getattr(header.get("SOPClassUID"), "name", ""):
        raise InputError("This is a 3-D volume. Only planes can be opened.")
    shape = (int(header.get("NumberOfFrames") or 1), int(header.Rows), int(header.Columns))
    check_shape(shape)
    frames = partial(read_frames, path.resolve(), shape[0])
    values = open_array(frames, shape, frames((slice(1),)).dtype)
    values, dims = (values, ["time", "z", "x"]) if shape[0] > 1 else (values[0], ["z", "x"])
    regions = list(header.get("SequenceOfUltrasoundRegions") or [])
    khz = next((r.TransducerFrequency for r in regions if (r.get("TransducerFrequency") or 0) >= 500), None)
    common: dict[str, Any] = {
        **_timing(header, shape[0]),
        "acquisition": Acquisition(frequency_mhz=khz / 1000 if khz else None),
    }
    panels = _panels(regions, shape[1:])
    if not regions and (spacing := _sides(header, "PixelSpacing")):
        panels = [((slice(None), slice(None)), spacing)]
    if len(panels) < 2:
        height, width = _sides(header, "PixelAspectRatio") or (1, 1)
        image = make_stack(values, dims, pixel_mm=panels[0][1] if panels else None, **common)
        image = with_pixel_aspect(image, width / height)
        # Some scanners give the whole screen as the region, captions and all.
        is_inset = panels and image[..., *panels[0][0]].size < 0.95 * image.size
        return {"image": with_region(image, panels[0][0]) if is_inset else with_captions_found(image)}
    return {
        f"panel {n}": make_stack(values[..., *box], dims, pixel_mm=pixel, **common)
        for n, (box, pixel) in enumerate(panels, 1)
    }


def read_series(paths: list[Path]) -> dict[str, xr.DataArray]:
    """Runs of stills with one size and scale become stacks, so a change of zoom starts a new one."""
    headers = {path: read_header(path) for path in paths}
    paths = [path for path in paths if "Rows" in headers[path]]
    paths.sort(key=lambda p: (str(headers[p].get("SeriesInstanceUID")), int(headers[p].get("InstanceNumber") or 0)))
    images = []
    for path in paths:
        with naming(path.name), damage_explained():
            images += [
                (panel, str(headers[path].get("SeriesInstanceUID")), path, stack) for panel, stack in read(path).items()
            ]
    images.sort(key=lambda image: image[0])
    found: dict[str, xr.DataArray] = {}
    for _, run in groupby(images, lambda i: (*i[:2], grid_of(i[3]), i[3].dtype, i[2] if i[3].ndim > 2 else None)):
        (panel, _, _, first), *rest = run
        if rest:
            first = with_frame_rate(xr.concat([first, *(image[3] for image in rest)], "time"), None)
        found[f"{panel} {len(found) + 1}"] = first
    if not found:
        raise InputError("The folder's DICOM files hold no image.")
    # The panels of one series are one recording. Otherwise nothing says which of the stacks a job is for.
    several = len({name.rsplit(" ", 1)[0] for name in found}) < len(found)
    return {name: with_metadata(stack, one_of_several=several) for name, stack in found.items()}


def _numbers(header: Any, tag: str) -> np.ndarray:
    """A tag's values, with 0 for a missing or empty one."""
    return np.array([float(str(value or "").strip() or 0) for value in np.ravel(np.array(header.get(tag), object))])


def _sides(header: Any, tag: str) -> tuple[float, ...] | None:
    sides = _numbers(header, tag)
    return tuple(sides.tolist()) if len(sides) == 2 and (sides > 0).all() else None


def _timing(header: Any, count: int) -> dict[str, Any]:
    """RecommendedDisplayFrameRate is left out: it is only a speed of playback."""
    steps_ms = _numbers(header, "FrameTimeVector")
    # The first step, which leads to the first frame, should be 0. Some scanners leave it out.
    steps_ms = steps_ms if len(steps_ms) == count - 1 and steps_ms[0] else steps_ms[1:]
    measured = timing(np.r_[0, steps_ms.cumsum()] / 1000)
    if len(steps_ms) != count - 1 and "frame_times_s" in measured:
        measured = {}
    frame_ms = _numbers(header, "FrameTime").max(initial=0)
    if frame_ms > 0 and (not measured or header.get("FrameIncrementPointer") == FRAME_TIME):
        return {"frame_rate_hz": 1000 / frame_ms}
    return measured or {"frame_rate_hz": _numbers(header, "CineRate").max(initial=0) or None}


def _panels(regions: list[Any], shape: tuple[int, ...]) -> list[tuple[tuple[slice, slice], tuple[float, ...]]]:
    """The box and pixel size of each 2-D region, without those that lie inside another of the same scale."""
    kinds = ("RegionSpatialFormat", "PhysicalUnitsXDirection", "PhysicalUnitsYDirection")
    spatial = [r for r in regions if tuple(map(r.get, kinds)) == (TWO_DIMENSIONAL, CENTIMETRES, CENTIMETRES)]
    panels: list[tuple[np.ndarray, tuple[float, ...]]] = []
    for region in spatial:
        corners = [region.get(f"RegionLocation{name}") for name in ("MinY0", "MinX0", "MaxY1", "MaxX1")]
        if None in corners:
            continue
        box = np.reshape(corners, (2, 2))
        # Rows or columns may have been cut off; but too small both ways, the image was shrunk after export.
        if (box[1] >= np.array(shape) + SLACK).all():
            return []
        pixel = tuple(10 * abs(float(region.get(f"PhysicalDelta{axis}") or 0)) for axis in "YX")
        if all(pixel) and (np.minimum(box[1], shape) - box[0] > 2).all():
            panels.append((box, pixel))
    outer: list[tuple[np.ndarray, tuple[float, ...]]] = []
    for box, pixel in sorted(panels, key=lambda panel: -np.prod(panel[0][1] - panel[0][0])):
        if not any(
            (box[0] >= big[0] - SLACK).all() and (box[1] <= big[1] + SLACK).all() and np.allclose(pixel, p, rtol=1e-3)
            for big, p in outer
        ):
            outer.append((box, pixel))
    outer.sort(key=lambda panel: tuple(panel[0][0][::-1]))
    return [((slice(box[0, 0], box[1, 0] + 1), slice(box[0, 1], box[1, 1] + 1)), pixel) for box, pixel in outer]
