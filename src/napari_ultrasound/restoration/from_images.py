"""Restoring sparse-array images with RUNet."""

from pathlib import Path

import numpy as np
import xarray as xr
from scipy import ndimage

from ..data.errors import InputError
from ..data.metadata import with_metadata
from ..data.piecewise import allocate
from ..data.stack import with_values
from ..data.stage import Progress, part
from ..imaging.grey import as_shown
from ..networks.weights_files import shipped, weights_record
from .correction import Correction, correction_of
from .inference import network_for, outputs
from .network_view import network_view, unchanged_view

#: Grey levels above this fraction of white are compressed if the network overshoots.
KNEE = 0.8


def restore_images(
    stack: xr.DataArray, weights: Path | None, channels: int | None, any_scene: bool, device: str, progress: Progress
) -> xr.DataArray:
    """A user's weights must be for this many channels. The shipped ones judge that for themselves."""
    stack = as_shown(stack)
    network = network_for("restore", weights, device) if weights else None
    if network and channels not in (None, network.config["channels"]):
        raise InputError(f"These weights are for {network.config['channels']} channels, not {channels}.")
    view = unchanged_view(stack) if network else network_view(stack)
    restored, doubt = allocate(stack.shape, stack.dtype), allocate(stack.shape, np.float32, zeroed=True)
    indices, judged, changed = list(np.ndindex(stack.shape[:-2])), [], 0
    for done, index in enumerate(indices):
        restored[index] = stack.data[index]
        levels, share = view.levels(restored[index]), part(progress, done, len(indices))
        if network:
            image, error = outputs(network, levels, share)
            correction = Correction(image - levels, ndimage.gaussian_filter(error, 1), network.config["channels"], True)
        else:
            correction = correction_of(view.to_network(levels), view.pixel_mm, any_scene, device, share)
        judged.append((correction.channels, correction.would_help))
        doubt[index][view.box] = view.from_network(correction.doubt).clip(0, 1) * view.inside
        if correction.change.any():
            changed += 1
            image = view.scale.from_unit(_below_white(levels + view.from_network(correction.change)))
            np.copyto(restored[index][view.box], image, where=view.inside)
    doubt *= view.scale.white - view.scale.black
    usual_channels, would_help = max(judged, key=judged.count)
    found = {
        "restored_from": "image",
        "channels": usual_channels,
        "looks_sparse": would_help,
        "frames_changed": changed,
    }
    result = with_values(stack, restored).assign_coords(uncertainty=(stack.dims, doubt))
    return with_metadata(result, restored=True, found=found | weights_record(weights or shipped("gate")))


def _below_white(image: np.ndarray) -> np.ndarray:
    """Clipping would flatten the brightest echoes, which widens them and hides where their peaks lie."""
    return np.minimum(image, KNEE + (image - KNEE).clip(min=0) * (1 - KNEE) / (max(image.max(), 1) - KNEE))
