"""Restoring sparse-array images with RUNet."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage

from ..data.errors import InputError
from ..data.metadata import with_metadata
from ..data.piecewise import allocate
from ..data.stack import with_values
from ..data.stage import Progress, part, silent
from ..imaging.grey import as_shown
from ..networks.weights_files import shipped, weights_record
from .inference import network_for, outputs
from .network_view import network_view, unchanged_view

#: Grey levels above this fraction of white are compressed if the network overshoots.
KNEE = 0.8
#: An image is changed only if the gate is this sure that the change helps.
LEAST_CERTAINTY = 0.8


class Correction(NamedTuple):
    """What restoring does to one image, on the network's pixels and in fractions of white."""

    change: np.ndarray
    doubt: np.ndarray
    #: The channel count that the image looks like: 64, 16, or None if it is left as it is or only smoothed.
    channels: int | None


def restore_images(
    stack: xr.DataArray, weights: Path | None, channels: int | None, device: str, progress: Progress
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
            correction = Correction(image - levels, ndimage.gaussian_filter(error, 1), network.config["channels"])
        else:
            correction = correction_of(view.to_network(levels), device, share)
        judged.append(correction.channels)
        doubt[index][view.box] = view.from_network(correction.doubt).clip(0, 1) * view.inside
        if correction.change.any():
            changed += 1
            image = view.scale.from_unit(_below_white(levels + view.from_network(correction.change)))
            np.copyto(restored[index][view.box], image, where=view.inside)
    doubt *= view.scale.white - view.scale.black
    found: dict[str, Any] = {
        "restored_from": "image",
        "channels": max(judged, key=judged.count),
        "frames_changed": changed,
    }
    result = with_values(stack, restored).assign_coords(uncertainty=(stack.dims, doubt))
    return with_metadata(result, restored=True, found=found | weights_record(weights or shipped("gate")))


def correction_of(levels: np.ndarray, device: str, progress: Progress = silent) -> Correction:
    """The shipped restorer's correction of an image (z, x) in 0 to 1, at the networks' scale."""
    import torch

    from ..networks.device import choose_device
    from ..networks.gate import CELL, Verdict
    from .experts import judged, with_opinions

    where, image = choose_device(device), torch.from_numpy(levels)[None, None]
    verdict = judged(with_opinions(image, where, progress), where)
    if verdict.upside_down > 0:
        upright = judged(with_opinions(image.flip(2), where), where)
        if upright.upside_down < 0:
            verdict = Verdict(*(one.flip(2) if one.ndim > 1 else one for one in upright))
    result, doubt, weights = (one[0].numpy() for one in verdict[:3])
    if verdict.helps.sigmoid() < LEAST_CERTAINTY:
        return Correction(np.zeros_like(levels), ndimage.gaussian_filter(doubt[1], CELL), None)
    from_64, from_16 = (weights[2:] * levels).sum(axis=(1, 2)) / (levels.sum() or 1)
    channels = (64 if from_64 > from_16 else 16) if from_64 + from_16 > 0.5 else None
    return Correction(result[0].clip(min=0) - levels, ndimage.gaussian_filter(doubt[0], CELL), channels)


def _below_white(image: np.ndarray) -> np.ndarray:
    """Clipping would flatten the brightest echoes, which widens them and hides where their peaks lie."""
    return np.minimum(image, KNEE + (image - KNEE).clip(min=0) * (1 - KNEE) / (max(image.max(), 1) - KNEE))
