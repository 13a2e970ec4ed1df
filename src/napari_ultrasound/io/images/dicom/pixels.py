"""The frames of a DICOM file as grey levels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, iter_pixels, pixel_array

from ....data.errors import InputError
from ..colour import to_grey
from . import jpeg  # noqa: F401  It registers its decoder.
from .header import read_header


def read_frames(path: Path, count: int, index: tuple) -> np.ndarray:
    header = read_header(path)
    frames = []
    for frame in _decoded(path, header, range(count)[index[0]]):
        if header.PhotometricInterpretation == "PALETTE COLOR":
            frame = apply_color_lut(frame, header)
            frame = (frame >> 8).astype(np.uint8) if frame.dtype == np.uint16 and header.BitsStored <= 8 else frame
        elif header.PhotometricInterpretation == "MONOCHROME1":
            frame = 2**header.BitsStored - 1 - frame
        frames.append((to_grey(frame) if frame.ndim == 3 else frame)[index[1:]])
    return np.stack(frames)


def _decoded(path: Path, header: Any, indices: range) -> Iterator[np.ndarray]:
    syntax = header.file_meta.TransferSyntaxUID
    if syntax in pydicom.uid.MPEGTransferSyntaxes:
        raise InputError(f"Its frames are a video ({syntax.name}). Export them with another compression, or as MP4.")
    if syntax.is_deflated:
        return iter_pixels(pydicom.dcmread(path), indices=indices)
    if header.PhotometricInterpretation == "YBR_FULL_422" and not syntax.is_compressed:
        # Programs that decompress a file often keep this name for colours that are no longer subsampled.
        stored: Any = pydicom.dcmread(path, defer_size=0).get_item("PixelData", keep_deferred=True)
        whole = stored.length >= 3 * header.Rows * header.Columns * int(header.get("NumberOfFrames") or 1)
        colours = "YBR_FULL" if whole else "YBR_FULL_422"
        # pydicom's iterator forgets the subsampling after the first frame.
        return (pixel_array(path, index=index, photometric_interpretation=colours) for index in indices)
    return iter_pixels(path, indices=indices)
