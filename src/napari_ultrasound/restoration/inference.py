"""Running RUNet or the gingiva network over each image of a stack."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ..data.errors import InputError
from ..data.piecewise import load
from ..data.stage import Progress, part
from ..imaging.grey import GreyScale

if TYPE_CHECKING:
    from ..networks.unet_layers import Network

TILE = 768


def network_for(task: str, weights: Path, device: str) -> "Network":
    from ..networks.device import choose_device
    from ..networks.store import for_inference

    network = for_inference(weights, choose_device(device))
    if network.config.get("task") != task:
        raise InputError(f"{weights} does not hold weights to {task} with.")
    return network


def outputs(
    network: "Network", stack: xr.DataArray, scale: GreyScale, progress: Progress
) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Each image's index, and the network's two maps for it."""
    import torch

    from ..networks.tiles import run_tiled

    indices = list(np.ndindex(stack.shape[:-2]))
    for done, index in enumerate(indices):
        image = torch.from_numpy(scale.to_unit(load(stack.data[index])))[None, None]
        yield index, run_tiled(network, image, TILE, progress=part(progress, done, len(indices)))[0].numpy()
