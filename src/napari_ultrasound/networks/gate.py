"""The network that judges how much restoring an image needs, as the gate of a mixture of experts."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .unet_layers import Head, Network, ResidualUNet

#: The gate decides once for each square of this many pixels a side.
CELL = 4
#: What the restored image is mixed from, in the order of the weights.
SOURCES = ("input", "smoothed input", "64 channels", "16 channels")
#: In pixels: the Gaussian σ of the smoothed input, and that which averages speckle out of an error.
SMOOTHING, STRUCTURE = 2.0, 4.0


class Verdict(NamedTuple):
    #: (n, 1, z, x)
    image: Tensor
    #: (n, 2, z, x): the expected error of the local mean brightness, in that image and in the input.
    doubt: Tensor
    #: (n, source, z, x), which sum to 1.
    weights: Tensor
    #: Logits (n,): that the image is better than the input, that a tooth was imaged with 16 channels rather than 64,
    #: and that it is upside down. The last only guides the training.
    helps: Tensor
    sixteen: Tensor
    upside_down: Tensor


class Gate(Network):
    """From (n, 3, z, x), an image and what the two RUNets make of it, to the mixture that is nearest the dense image.

    The gate draws nothing itself. It only weights its sources and shifts their brightness, both smoothly.
    """

    architecture = "gate"

    def __init__(self, width: int = 32, depth: int = 4, task: str = "judge") -> None:
        super().__init__()
        self.config = {"width": width, "depth": depth, "task": task}
        widths = [width + 16 * level for level in range(depth)]
        self.body = ResidualUNet(3 * CELL**2, widths, [1] * depth, [1] * (depth - 1))
        self.context = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width + 3))
        self.head = Head(width, len(SOURCES) + 3)
        self.multiple, self.reach = CELL * self.body.multiple, CELL * self.body.reach

    def forward(self, layers: Tensor) -> Verdict:
        features = self.body(functional.pixel_unshuffle(4 * layers - 1, CELL))
        # How sparse an array was shows in the whole image more than in any part of it.
        context = self.context(torch.cat([features.mean((2, 3)), features.amax((2, 3)) / 4], 1)).float()
        helps, sixteen, upside_down = context[:, :3].unbind(1)
        parts = [len(SOURCES), 1, 2]
        logits, shift, doubt = self.head(features + context[:, 3:, None, None]).split(parts, 1)
        leaning = 2 * torch.tanh(sixteen / 4)[:, None] * logits.new_tensor([0, 0, -1, 1]) + logits.new_tensor(
            [0, -1, 1, 1]
        )
        weights = (2 * logits + leaning[..., None, None]).softmax(1)
        maps = torch.cat([weights, 0.05 * shift, 0.04 * functional.softplus(2 * doubt)], 1)
        weights, shift, doubt = functional.interpolate(maps, scale_factor=CELL, mode="bilinear").split(parts, 1)
        sources = torch.cat([layers[:, :1], blurred(layers[:, :1], SMOOTHING), layers[:, 1:]], 1)
        return Verdict((weights * sources).sum(1, keepdim=True) + shift, doubt, weights, helps, sixteen, upside_down)


def blurred(images: Tensor, sigma: float) -> Tensor:
    """Images (..., z, x) under a Gaussian, in float32."""
    reach = round(3.5 * sigma)
    planes = functional.pad(images.float().reshape(1, -1, *images.shape[-2:]), [reach] * 4, "replicate")
    count = planes.shape[1]
    window = torch.exp(-0.5 * (torch.arange(-reach, reach + 1, device=images.device) / sigma) ** 2)
    window = (window / window.sum()).expand(count, 1, 1, -1)
    with torch.autocast("cuda" if images.is_cuda else "cpu", enabled=False):
        across = functional.conv2d(planes.contiguous(memory_format=torch.channels_last), window, groups=count)
        return functional.conv2d(across, window.mT, groups=count).reshape(images.shape)
