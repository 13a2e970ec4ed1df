"""Restoring sparse-array images with RUNet."""

from pathlib import Path

import numpy as np
import xarray as xr
from pydantic import Field
from scipy import ndimage

from ..data.errors import InputError
from ..data.geometry.imaged_region import sector_mask
from ..data.metadata import metadata_of, with_metadata
from ..data.piecewise import allocate
from ..data.quantity import PICTURES, Quantity
from ..data.stack import grid_of, with_values
from ..data.stage import Device, Progress, Settings, device_field, silent, stage
from ..imaging.grey import as_shown, grey_scale
from ..networks.weights_files import shipped, weights_record
from .inference import network_for, outputs

SHIPPED_CHANNELS = (64, 16)
#: Grey levels above this share of white give way if the network overshoots.
KNEE = 0.8


class Restoration(Settings):
    channels: int | None = Field(
        None,
        ge=2,
        title="Channels",
        description="64 or 16. Auto: from the history, if this plugin beamformed it.",
    )
    weights: Path | None = Field(None, title="Weights", description="Your own. Auto: the shipped ones.")
    device: Device = device_field()


@stage("restore", "RUNet", "images", quantities=PICTURES)
def restore(stack: xr.DataArray, settings: Restoration = Restoration(), progress: Progress = silent) -> xr.DataArray:
    """Estimate the 128-channel B-mode image from a 64- or 16-channel one.

    The result has the input's type and calibration, and is marked as restored. Its coordinate
    ``uncertainty`` is the expected absolute error of each pixel, in the image's own values.
    """
    if metadata_of(stack).restored:
        raise InputError("This image is already restored.")
    recorded = metadata_of(stack).receive_channels
    if recorded and settings.channels and recorded != settings.channels:
        raise InputError(f"This image was beamformed with {recorded} channels, not {settings.channels}.")
    channels = settings.channels or recorded
    if settings.weights is None and channels not in SHIPPED_CHANNELS:
        raise InputError(
            "Say whether the image has 64 or 16 channels (--channels). Other counts need their own weights."
        )
    weights = settings.weights or shipped(f"runet-{channels}")
    network = network_for("restore", weights, settings.device)
    if channels not in (None, network.config["channels"]):
        raise InputError(f"These weights are for {network.config['channels']} channels, not {channels}.")
    stack = as_shown(stack)
    scale = grey_scale(stack)
    restored, uncertainty = allocate(stack.shape, stack.dtype), allocate(stack.shape, np.float32)
    for index, (image, error) in outputs(network, stack, scale, progress):
        restored[index], uncertainty[index] = (
            scale.from_unit(_below_white(image)),
            ndimage.gaussian_filter(error, 1).clip(0, 1) * (scale.white - scale.black),
        )
    if metadata_of(stack).sector:
        outside = ~sector_mask(stack, grid_of(stack))
        restored[..., outside] = np.asarray(stack)[..., outside]
        uncertainty[..., outside] = 0
    result = with_values(stack, restored).assign_coords(uncertainty=(stack.dims, uncertainty))
    return with_metadata(
        result, restored=True, found={"channels": network.config["channels"]} | weights_record(weights)
    )


def _below_white(image: np.ndarray) -> np.ndarray:
    """Clipping would flatten the brightest echoes, which widens them and hides where their peaks lie."""
    return np.minimum(image, KNEE + (image - KNEE).clip(min=0) * (1 - KNEE) / (max(image.max(), 1) - KNEE))


def uncertainty_of(restored: xr.DataArray) -> xr.DataArray:
    """The expected error as an image of its own."""
    return with_values(restored.drop_vars("uncertainty"), restored["uncertainty"].data, Quantity.UNCERTAINTY)
