"""Compounding of angles that the scanner has already beamformed."""

import numpy as np
import xarray as xr
from scipy import ndimage

from ..data.errors import InputError
from ..data.metadata import metadata_of
from ..data.piecewise import load
from .settings import Compounding

#: Images of one plane from different angles correlate at least this well.
SAME_SCENE = 0.25
#: An unnamed axis that is longer than this is more likely to be time, or the slices of a volume.
MOST_GUESSED_ANGLES = 25


def sum_angles(images: xr.DataArray, settings: Compounding) -> xr.DataArray:
    """The coherent sum of images along their `angle` axis."""
    if "angle" not in images.dims:
        raise InputError("These images are already compounded: they have no angle axis.")
    if changed := settings.model_dump(exclude_defaults=True):
        raise InputError(f"These angles are already beamformed, so {', '.join(changed)} cannot be changed.")
    if metadata_of(images).guessed_axes and not _may_be_angles(images):
        raise InputError(
            "The file does not name its axes, and its images do not look like the angles and frames of one plane. "
            "It may be a 3-D volume. Name the axes under Calibration (--axes)."
        )
    return images.sum("angle", skipna=False, keep_attrs=True)


def _may_be_angles(images: xr.DataArray) -> bool:
    return images.sizes["angle"] <= MOST_GUESSED_ANGLES and all(_show_one_scene(images, d) for d in ("angle", "time"))


def _show_one_scene(images: xr.DataArray, dim: str) -> bool:
    """Whether the first and last thirds along this axis see the same details. Distant slices of a volume do not."""
    if dim not in images.dims:
        return True
    line = images.isel({other: 0 for other in images.dims[:-2] if other != dim})
    frames = abs(load(line.data[:: len(line) // 48 + 1])).astype(float)
    third = max(len(frames) // 3, 1)
    # Layers of tissue and the gain along depth look the same in every slice, so only fine detail counts.
    first, last = (part.mean(axis=0) for part in (frames[:third], frames[-third:]))
    first, last = (image - ndimage.uniform_filter(image, 9) for image in (first, last))
    first, last = (image - image.mean(axis=1, keepdims=True) for image in (first, last))
    return bool(np.vdot(first, last) > SAME_SCENE * np.linalg.norm(first) * np.linalg.norm(last))
