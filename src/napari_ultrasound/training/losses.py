"""Image losses, on (n, 1, z, x) grey levels from 0 to 1."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.errors import InputError

VGG = "vgg16.tv_in1k"


def pixel_loss(image: Tensor, target: Tensor) -> Tensor:
    """The logarithm of each image's mean squared error, as in PSNR, so that its pull does not fade as it falls."""
    return ((image - target).square().mean((1, 2, 3)) + 1e-3).log().mean()


def ssim(image: Tensor, target: Tensor) -> Tensor:
    """Mean SSIM with the usual Gaussian window of σ = 1.5."""
    window = torch.exp(-0.5 * (torch.arange(-5, 6, device=image.device) / 1.5) ** 2)
    window = (window / window.sum()).expand(5, 1, 1, -1)
    moments = torch.cat([image, target, image * image, target * target, image * target], 1).contiguous()
    with torch.autocast("cuda" if image.is_cuda else "cpu", enabled=False):
        a, b, aa, bb, ab = functional.conv2d(functional.conv2d(moments, window, groups=5), window.mT, groups=5).unbind(
            1
        )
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
