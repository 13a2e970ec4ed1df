"""DICOM stills, cines and series. Only pixels, scale, frame rate and frequency are taken from a file."""

import hashlib
import re
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..data.acquisition import Acquisition
from ..data.errors import InputError, damage_explained, naming
from ..data.stack import check_shape, grid_of, make_stack, with_frame_rate
from .lazy import open_array
from .tiff import to_grey

IDENTIFIERS = (
    "PatientName",
    "PatientID",
    "OtherPatientIDs",
    "AccessionNumber",
    "PatientBirthDate",
    "StudyID",
)
UIDS = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
TWO_DIMENSIONAL, CENTIMETRES = 1, 3
#: Scanners often end a region a pixel or two past the image.
SLACK = 2


def is_dicom(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def read(path: Path) -> dict[str, xr.DataArray]:
    """One stack; or one for each panel, where 2-D regions lie side by side."""
    header = _header(path)
    if "Rows" not in header:
        raise InputError("This DICOM file holds no image.")
    if "Volume" in getattr(header.get("SOPClassUID"), "name", ""):
        raise InputError("This is a 3-D volume. Only planes can be opened.")
    shape = (int(header.get("NumberOfFrames") or 1), int(header.Rows), int(header.Columns))
    check_shape(shape)
    values = open_array(partial(_frames, path.resolve(), shape[0]), shape, _frames(path, shape[0], (slice(1),)).dtype)
    values, dims = (values, ["time", "z", "x"]) if shape[0] > 1 else (values[0], ["z", "x"])
    regions = list(header.get("SequenceOfUltrasoundRegions") or [])
    khz = next((r.TransducerFrequency for r in regions if r.get("TransducerFrequency", 0) >= 500), None)
    common: dict[str, Any] = {
        "frame_rate_hz": _frame_rate(header),
        "acquisition": Acquisition(frequency_mhz=khz / 1000 if khz else None),
    }
    panels = _panels(regions, shape[1:])
    if not regions and (spacing := header.get("PixelSpacing")):
        panels = [((slice(None), slice(None)), tuple(map(float, spacing)))]
    if len(panels) < 2:
        found = {"image": make_stack(values, dims, pixel_mm=panels[0][1] if panels else None, **common)}
    else:
        found = {
            f"panel {n}": make_stack(values[..., *box], dims, pixel_mm=pixel, **common)
            for n, (box, pixel) in enumerate(panels, 1)
        }
    return {name: stack.assign_attrs(inputs=[public_name(path.name, header)]) for name, stack in found.items()}


def read_series(folder: Path, paths: list[Path]) -> dict[str, xr.DataArray]:
    """Runs of stills with one size and scale become stacks, so a change of zoom starts a new one."""
    headers = {path: _header(path) for path in paths}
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
        (panel, _, path, first), *rest = run
        if rest:
            first = with_frame_rate(xr.concat([first, *(image[3] for image in rest)], "time"), None)
        found[f"{panel} {len(found) + 1}"] = first.assign_attrs(
            inputs=[public_name(folder.resolve().name, headers[path])]
        )
    if not found:
        raise InputError("The folder's DICOM files hold no image.")
    return found


def public_name(name: str, header: Any) -> str:
    """The file's name, unless it is made from the patient's name or an identifier."""
    words = [word for tag in IDENTIFIERS for word in re.split(r"[\W_]+", str(header.get(tag, ""))) if len(word) > 1]
    words += [str(header.get(tag)) for tag in UIDS if header.get(tag)]
    if not any(word.casefold() in Path(name).stem.casefold() or word == name for word in words):
        return name
    return f"dicom-{hashlib.sha256(f'{header.get(UIDS[0])}{name}'.encode()).hexdigest()[:8]}.dcm"


def _header(path: Path) -> Any:
    import pydicom

    return pydicom.dcmread(path, stop_before_pixels=True)


def _frames(path: Path, count: int, index: tuple) -> np.ndarray:
    from pydicom.pixels import apply_color_lut, iter_pixels

    header, frames = _header(path), []
    for frame in iter_pixels(path, indices=range(count)[index[0]]):
        if header.PhotometricInterpretation == "PALETTE COLOR":
            frame = apply_color_lut(frame, header)
            frame = (frame >> 8).astype(np.uint8) if frame.dtype == np.uint16 and header.BitsStored <= 8 else frame
        elif header.PhotometricInterpretation == "MONOCHROME1":
            frame = 2**header.BitsStored - 1 - frame
        frames.append((to_grey(frame) if frame.ndim == 3 else frame)[index[1:]])
    return np.stack(frames)


def _frame_rate(header: Any) -> float | None:
    steps = np.ravel(header.get("FrameTimeVector") or [0]).astype(float)[1:]
    if len(steps):
        return 1000 / steps.mean() if np.ptp(steps) < 0.25 * steps.mean() else None
    return 1000 / float(header.FrameTime) if header.get("FrameTime") else None


def _panels(regions: list[Any], shape: tuple[int, ...]) -> list[tuple[tuple[slice, slice], tuple[float, ...]]]:
    """The box and pixel size of each 2-D region, without those that lie inside another of the same scale."""
    kinds = ("RegionSpatialFormat", "PhysicalUnitsXDirection", "PhysicalUnitsYDirection")
    spatial = [r for r in regions if tuple(map(r.get, kinds)) == (TWO_DIMENSIONAL, CENTIMETRES, CENTIMETRES)]
    panels: list[tuple[np.ndarray, tuple[float, ...]]] = []
    for region in spatial:
        box = np.array(
            [
                [region.RegionLocationMinY0, region.RegionLocationMinX0],
                [region.RegionLocationMaxY1, region.RegionLocationMaxX1],
            ]
        )
        # Rows or columns may have been cut off; but too small both ways, the image was shrunk after export.
        if (box[1] >= np.array(shape) + SLACK).all():
            return []
        pixel = tuple(10 * abs(float(delta)) for delta in (region.PhysicalDeltaY, region.PhysicalDeltaX))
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
