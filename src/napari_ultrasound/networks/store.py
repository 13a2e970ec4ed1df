"""Weights files: safetensors in float16, which also say how to rebuild their network. Nothing is unpickled."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from ..data.errors import InputError, damage_explained, naming
from .gate import Gate
from .runet import PaperRUNet, RUNet
from .srusnet import SRUSnet
from .srusnet_paper import PaperSRUSnet
from .unet_layers import ConvNorm, Network

FORMAT = 1
ARCHITECTURES: dict[str, type[Network]] = {
    kind.architecture: kind for kind in (RUNet, PaperRUNet, Gate, SRUSnet, PaperSRUSnet)
}
LIMITS = {"width": 256, "depth": 7, "stride": 16}


def write_weights(network: Network, path: Path, card: dict[str, Any]) -> None:
    tensors = {}
    for name, tensor in network.state_dict().items():
        # Variances can lie outside float16's range, and are few.
        tensors[name] = (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
    header = {"format": FORMAT, "architecture": network.architecture, "config": network.config, "card": card}
    # save_file would make a file that only its owner can read.
    path.write_bytes(save(tensors, {"napari_ultrasound": json.dumps(header)}))


def read_weights(path: Path) -> Network:
    with naming(path), damage_explained():
        if not path.is_file():
            raise InputError("There is no such weights file.")
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("napari_ultrasound", "{}"))
        if header.get("format") != FORMAT or header["architecture"] not in ARCHITECTURES:
            raise InputError("These are not weights that this version of the plugin trained.")
        if any(header["config"].get(name, 0) > limit for name, limit in LIMITS.items()):
            raise InputError(f"The network is past the limits: {LIMITS}.")
        # Building a network draws random numbers, which must not shift those of a seeded training.
        with torch.random.fork_rng(devices=[]):
            network = ARCHITECTURES[header["architecture"]](**header["config"])
        network.load_state_dict(load_file(path))
    return network


def for_inference(path: Path, device: torch.device) -> Network:
    return _prepared(path, path.stat().st_mtime_ns if path.is_file() else 0, device)


@lru_cache(maxsize=6)
def _prepared(path: Path, modified: int, device: torch.device) -> Network:
    return frozen(read_weights(path), device)


def frozen(network: Network, device: torch.device) -> Network:
    network.eval().requires_grad_(False)
    for module in list(network.modules()):
        if isinstance(module, ConvNorm):
            module.fuse()
    return on_device(network, device)


def on_device(network: Network, device: torch.device) -> Network:
    """With the channels last in memory, which convolutions are fastest in."""
    for parameter in network.to(device).parameters():
        if parameter.ndim > 3:
            layout = torch.channels_last if parameter.ndim == 4 else torch.channels_last_3d
            parameter.data = parameter.data.contiguous(memory_format=layout)
    return network
