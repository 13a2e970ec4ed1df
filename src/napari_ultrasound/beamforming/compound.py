"""Coherent compounding (Montaldo et al. 2009), for any probe and any waves."""

import math

import xarray as xr

from ..data.geometry.acquisition import Acquisition
from ..data.geometry.channels import is_channel_data
from ..data.metadata import with_metadata
from ..data.quantity import PICTURES, Quantity
from ..data.stack import check_shape
from ..data.stage import Progress, part, silent, stage
from .beamformed_angles import sum_angles
from .beamformer import Beamformer
from .region import apex_of, cells_of, region_of, sector_outline
from .settings import Compounding
from .sound_speed import estimate_sound_speed, with_sound_speed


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
    leading = [dim for dim in ("pulse", "time") if dim in data.dims]
    shape = (*(data.sizes[dim] for dim in leading), *region.grid.shape)
    check_shape(shape)
    values = beamformer.images(cells_of(region), math.prod(region.grid.shape), progress)
    coords = {name: data[name].variable for name in ("pulse", "time", "block") if name in data.coords}
    dims = [*leading, *region.grid.axes]
    images = xr.DataArray(values.reshape(shape), coords | region.grid.coords(), dims, Quantity.IQ.array_name)
    return with_metadata(
        images,
        acquisition=_without_geometry(beamformer.acquisition),
        stored_axes=dims,
        sector=sector_outline(region),
        apex=apex_of(beamformer, region),
        receive_channels=settings.channels,
        found=found,
    )


def _without_geometry(acquisition: Acquisition) -> Acquisition:
    """An image no longer needs the delay of every element, and its recipe stays short without them."""
    return acquisition.changed(probe=None, transmits=None, channel_elements=None)
