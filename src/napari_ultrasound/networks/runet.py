"""RUNet, after the sparse-array paper, for restoring images and for outlining the gingiva."""

from torch import Tensor
from torch.nn import functional

from .unet_layers import Head, Network, ResidualUNet, sub_pixels


class RUNet(Network):
    """From grey levels (n, 1, z, x) in 0 to 1, to two maps of the same size.

    A restorer gives the image and its expected absolute error. An outliner gives the gingiva's logit first.
    """

    architecture = "runet"

    def __init__(self, width: int = 64, depth: int = 5, task: str = "restore", channels: int | None = None) -> None:
        super().__init__()
        self.config = {"width": width, "depth": depth, "task": task, "channels": channels}
        widths = [round(width * 1.26**level / 16) * 16 or width for level in range(depth)]
        self.body = ResidualUNet(4, widths, [1] * (depth - 1) + [2], [1] * (depth - 1))
        self.head = Head(widths[0], 8)
        self.multiple, self.reach = 2 * self.body.multiple, 2 * self.body.reach

    def forward(self, image: Tensor) -> Tensor:
        # Speckle spans several pixels, so the network works on 2 × 2 cells at a quarter of the cost.
        maps = sub_pixels(self.head(self.body(functional.pixel_unshuffle(4 * image - 1, 2))))
        # Logits span a wider range than features do, and grey levels a narrower one.
        return maps * 4 if self.config["task"] == "outline" else maps * 0.25 + 0.1
