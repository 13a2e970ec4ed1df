"""Running RUNet or the gingiva network on an image."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..data.errors import InputError
from ..data.stage import Progress, silent

if TYPE_CHECKING:
    from ..networks.unet_layers import Network

TILE = 768


def network_for(task: str, weights: Path, device: str) -> Network:
    from ..networks.device import choose_device
    from ..networks.store import for_inference

    network = for_inference(weights, choose_device(device))
    if network.config.get("task") != task:
        raise InputError(f"{weights} does not hold weights to {task} with.")
    return network


def outputs(network: Network, levels: np.ndarray, progress: Progress = silent) -> np.ndarray:
    """The network's two maps for an image (z, x) in 0 to 1."""
    import torch

    from ..networks.tiles import run_tiled

    return run_tiled(network, torch.from_numpy(levels.copy())[None, None], TILE, progress=progress)[0].numpy()
