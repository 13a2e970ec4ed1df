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


def with_opinions(images: Tensor, device: torch.device, progress: Progress = silent) -> Tensor:
    """Images (n, 1, z, x) in 0 to 1, and after them what each expert makes of them: (n, 3, z, x)."""
    opinions = [
        run_tiled(for_inference(shipped(name), device), images, TILE, progress=part(progress, done, len(EXPERTS)))
        for done, name in enumerate(EXPERTS)
    ]
    return torch.cat([images.cpu(), *(opinion[:, :1].clamp(min=0) for opinion in opinions)], 1)


@torch.inference_mode()
def judged(layers: Tensor, device: torch.device) -> Verdict:
    """The gate's verdict on the result of `with_opinions`, on the CPU."""
    gate, (rows, columns) = for_inference(shipped("gate"), device), layers.shape[-2:]
    padded = functional.pad(layers, (0, -columns % gate.multiple, 0, -rows % gate.multiple), "replicate")
    with mixed_precision(device):
        *maps, upside_down = gate(padded.to(device))
    image, doubt, weights = (one[..., :rows, :columns].float().cpu() for one in maps)
    return Verdict(image, doubt, weights, upside_down.cpu())
