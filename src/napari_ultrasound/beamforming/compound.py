"""Coherent compounding (Montaldo et al. 2009), for any probe and any waves."""

import math

import numpy as np
import xarray as xr

from ..data.geometry.acquisition import Acquisition
from ..data.geometry.channels import is_channel_data
from ..data.metadata import with_metadata
from ..data.quantity import PICTURES, Quantity
from ..data.stack import check_shape
from ..data.stage import Progress, part, silent, stage
from .beamformed_angles import sum_angles
from .beamformer import Beamformer
from .region import Region, apex_of, cells_of, region_of, sector_outline
from .settings import Compounding
from .sound_speed import estimate_sound_speed, with_sound_speed

#: The axes of channel data that its images keep.
LEADING = ("pulse", "time")


@stage("compound", "Compounding", "channels", "images", quantities=PICTURES, volumes=True)
def compound(data: xr.DataArray, settings: Compounding = Compounding(), progress: Progress = silent) -> xr.DataArray:
    """Beamform channel data, or take beamformed angles, and sum the transmits coherently.

    Linear, curved, phased and matrix arrays are beamformed, with plane, diverging or focused waves.

    Parameters
    ----------
    data
        RF or baseband IQ ``([pulse], [angle], [time], sample, element)``, or images with an ``angle`` axis.
    settings
        The aperture and the grid. By default the grid covers what was insonified.

    Returns
    -------
    xarray.DataArray
        Complex images ``([pulse], [time], z, x)``, or volumes ``(…, z, y, x)`` from a matrix array. Positions are in
        the file's own coordinates. Pixels outside a sector are zero.
    """
    if not is_channel_data(data):
        return sum_angles(data, settings)
    found = {}
    if settings.estimate_sound_speed:
        found["sound_speed_m_s"] = estimate_sound_speed(data, settings, part(progress, 0, 2))
        data = with_sound_speed(data, found["sound_speed_m_s"])
        progress = part(progress, 1, 2)
    beamformer = Beamformer(data, settings)
    region = region_of(beamformer, settings)
    check_shape(image_shape(data, region))
    values = beamformer.images(cells_of(region), math.prod(region.grid.shape), progress)
    return with_metadata(as_images(values, data, beamformer, region), receive_channels=settings.channels, found=found)


def image_shape(data: xr.DataArray, region: Region) -> tuple[int, ...]:
    return (*(data.sizes[dim] for dim in LEADING if dim in data.dims), *region.grid.shape)


def as_images(values: np.ndarray, data: xr.DataArray, beamformer: Beamformer, region: Region) -> xr.DataArray:
    """Values for each pulse and frame of the channel data, as a stack on the region's grid."""
    coords = {name: data[name].variable for name in ("pulse", "time", "block") if name in data.coords}
    dims = [*(dim for dim in LEADING if dim in data.dims), *region.grid.axes]
    images = xr.DataArray(
        values.reshape(image_shape(data, region)), coords | region.grid.coords(), dims, Quantity.IQ.array_name
    )
    return with_metadata(
        images,
        acquisition=_without_geometry(beamformer.acquisition),
        stored_axes=dims,
        sector=sector_outline(region),
        apex=apex_of(beamformer, region),
    )


def _without_geometry(acquisition: Acquisition) -> Acquisition:
    """An image no longer needs the delay of every element, and its recipe stays short without them."""
    return acquisition.changed(probe=None, transmits=None, channel_elements=None)
