"""The shipped restorer: two RUNets that know sparse images of teeth, and a gate that decides how far to follow them."""

import torch
from torch import Tensor
from torch.nn import functional

from ..data.stage import Progress, part, silent
from ..networks.device import mixed_precision
from ..networks.gate import Verdict
from ..networks.store import for_inference
from ..networks.tiles import run_tiled
from ..networks.weights_files import shipped
from .inference import TILE

EXPERTS = ("runet-64", "runet-16")


def opinion_of(expert: str, images: Tensor, device: torch.device, progress: Progress = silent) -> Tensor:
    """What one RUNet makes of images (n, 1, z, x) in 0 to 1."""
    return run_tiled(for_inference(shipped(expert), device), images, TILE, progress=progress)[:, :1].clamp(min=0)


def with_opinions(images: Tensor, device: torch.device, progress: Progress = silent) -> Tensor:
    """The images, and after them each expert's opinion: (n, 3, z, x)."""
    opinions = [opinion_of(name, images, device, part(progress, at, len(EXPERTS))) for at, name in enumerate(EXPERTS)]
    return torch.cat([images.cpu(), *opinions], 1)


@torch.inference_mode()
def judged(layers: Tensor, device: torch.device) -> Verdict:
    """The gate's verdict on the result of `with_opinions`, on the CPU."""
    gate, (rows, columns) = for_inference(shipped("gate"), device), layers.shape[-2:]
    padded = functional.pad(layers, (0, -columns % gate.multiple, 0, -rows % gate.multiple), "replicate")
    with mixed_precision(device):
        verdict = gate(padded.to(device))
    return Verdict(*((one[..., :rows, :columns] if one.ndim > 1 else one).float().cpu() for one in verdict))
