"""TIFFs whose numbers are not grey levels: indices into a palette, or darkness."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..containers.lazy import open_array
from .colour import codes_labels, is_colour_map, to_grey


def needs_palette(file: tifffile.TiffFile, series: Any) -> bool:
    """Whether only the colours mean something. Labels do not need them, nor do values under ImageJ's lookup table."""
    page = series.keyframe
    if page.photometric != tifffile.PHOTOMETRIC.PALETTE or page.colormap is None or page.samplesperpixel > 1:
        return False
    palette = _palette(page, np.dtype(np.uint8))
    if file.is_imagej and is_colour_map(palette):
        return False
    some = [series.pages[index].asarray() for index in {0, len(series.pages) // 2, len(series.pages) - 1}]
    return not codes_labels(np.stack(some).astype(int), palette)


def through_palette(path: Path, series: int | None, shape: tuple[int, ...], stored: np.dtype) -> Any:
    dtype = np.dtype(np.uint16 if stored.itemsize > 1 else np.uint8)
    return open_array(partial(_read, path, series, shape, dtype), shape, dtype)


def with_black_at_zero(values: Any, file: tifffile.TiffFile, page: Any) -> Any:
    # ImageJ marks an inverting lookup table in this way, and tifffile any array of booleans. Both mean the numbers.
    as_stored = file.is_imagej or (values.dtype == bool and page.software.startswith("tifffile"))
    if page.photometric != tifffile.PHOTOMETRIC.MINISWHITE or as_stored:
        return values
    if values.dtype.kind in "bi":
        return ~values
    return (2**page.bitspersample - 1 if values.dtype.kind == "u" else 1) - values


def _palette(page: Any, dtype: np.dtype) -> np.ndarray:
    colours = page.colormap.T
    # The colours should have 16 bits, but some programs store 8.
    return (colours >> 8 if dtype == np.uint8 and colours.max() > 255 else colours).astype(dtype)


def _read(path: Path, series: int | None, shape: tuple[int, ...], dtype: np.dtype, index: tuple) -> np.ndarray:
    with tifffile.TiffFile(path) as file:
        pages: Any = [one.keyframe for one in file.series] if series is None else file.series[series].pages
        wanted = np.arange(len(pages)).reshape(shape[:-2])[index[:-2]]
        planes = []
        for number in np.ravel(wanted).tolist():
            # Each page may have a palette of its own.
            page = pages[number].aspage()
            greys = to_grey(_palette(page, dtype))
            planes.append(greys.take(page.asarray()[index[-2:]]))
    return np.reshape(planes, (*np.shape(wanted), *planes[0].shape))
