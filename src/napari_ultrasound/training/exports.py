"""What happens to images on their way to us: other pixel sizes, a scanner's processing, and flips.

Each function takes layers (layer, z, x) of one scene, and changes them all alike.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ..networks.gate import blurred


def chance(share: float) -> bool:
    return bool(torch.rand(()) < share)


def between(low: float, high: float) -> float:
    """Evenly in the logarithm."""
    return low * (high / low) ** float(torch.rand(()))


def coarsened(layers: Tensor) -> Tensor:
    """Saved with pixels up to four times as large, square or not, and brought back to the network's scale."""
    down = between(1, 4.2)
    across = down if chance(0.6) else between(1, 4.2)
    down = down if down == across or chance(0.5) else 1
    size = (round(layers.shape[1] / down), round(layers.shape[2] / across))
    if chance(0.5):
        small = functional.interpolate(layers[None], size, mode="nearest-exact")
    else:
        small = functional.interpolate(layers[None], size, mode="bilinear", antialias=chance(0.7))
    return functional.interpolate(small, layers.shape[1:], mode="bicubic")[0].clamp(0, 1)


def zoomed(layers: Tensor, low: float, high: float) -> Tensor:
    """Magnified or shrunk about a random place, as when the scale is misjudged. The size stays."""
    down = between(low, high)
    across = down * (1 if chance(0.7) else between(0.7, 1.4))
    shifts = (2 * torch.rand(2) - 1) * (1 - 1 / torch.tensor([across, down])).abs() * 0.6
    matrix = torch.tensor([[[1 / across, 0, shifts[0]], [0, 1 / down, shifts[1]]]])
    places = functional.affine_grid(matrix.to(layers.device), [1, *layers.shape], False)
    return functional.grid_sample(layers[None], places, "bilinear", "reflection", False)[0]


def processed(layers: Tensor) -> Tensor:
    """With less speckle and another tone curve, as scanners show their images."""
    smooth = blurred(layers, between(0.6, 3))
    return torch.lerp(layers, smooth, float(torch.rand(())) ** 0.5).clamp(0, 1) ** between(0.7, 2.5)
