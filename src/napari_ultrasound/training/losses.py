"""Image losses, on (n, 1, z, x) grey levels from 0 to 1."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.errors import InputError
from ..networks.gate import STRUCTURE, blurred

VGG = "vgg16.tv_in1k"
#: A stronger SSIM loss is steepest near black, and darkens whatever the network is unsure of.
SSIM_SCALE = 0.2


def restoration_loss(image: Tensor, target: Tensor, ssim_weight: float) -> Tensor:
    """The logarithm of each image's mean squared error, as in PSNR, so that its pull does not fade; and SSIM."""
    # The losses see the image as it is shown, clipped, yet their gradient reaches what was clipped.
    overshoot = image - image.clamp(0, 1)
    shown = image - overshoot.detach()
    pixels = ((shown - target).square().mean((1, 2, 3)) + 1e-3).log().mean()
    return pixels + ssim_weight * SSIM_SCALE * (1 - ssim(shown, target)) + overshoot.square().mean()


def doubt_loss(doubt: Tensor, image: Tensor, target: Tensor) -> Tensor:
    """Speckle cannot be guessed and misleads no one, so only the error of the local mean is to be predicted."""
    return 100 * functional.mse_loss(doubt, blurred(image.detach().clamp(0, 1) - target, STRUCTURE).abs())


def ssim(image: Tensor, target: Tensor) -> Tensor:
    """Mean SSIM with the usual Gaussian window of σ = 1.5."""
    moments = torch.stack([image, target, image * image, target * target, image * target])
    a, b, aa, bb, ab = blurred(moments, 1.5)[..., 5:-5, 5:-5]
    brightness = (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)
    return (brightness * (2 * (ab - a * b) + 0.03**2) / (aa - a * a + bb - b * b + 0.03**2)).mean()


class Perceptual(nn.Module):
    """The paper's loss: the distance between features of a pretrained VGG-16, here up to relu3_3."""

    def __init__(self) -> None:
        super().__init__()
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open

        try:
            path = hf_hub_download(f"timm/{VGG}", "model.safetensors")
        except Exception as error:
            raise InputError(
                f"The perceptual loss needs timm/{VGG} from huggingface.co, which did not load."
            ) from error
        layers: list[nn.Module] = []
        with safe_open(path, "pt") as file:
            for index in (0, 2, 5, 7, 10, 12, 14):
                weights = {name: file.get_tensor(f"features.{index}.{name}") for name in ("weight", "bias")}
                convolution = nn.Conv2d(weights["weight"].shape[1], len(weights["bias"]), 3, padding=1)
                convolution.load_state_dict(weights)
                layers += [*([nn.MaxPool2d(2)] if index in (5, 10) else []), convolution, nn.ReLU()]
        self.features = nn.Sequential(*layers).requires_grad_(False)

    def forward(self, image: Tensor, target: Tensor) -> Tensor:
        ours, theirs = (self.features(((x - 0.45) / 0.225).expand(-1, 3, -1, -1)).float() for x in (image, target))
        return (ours - theirs).square().mean() / (theirs.square().mean() + 1e-6)
