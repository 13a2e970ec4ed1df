"""RUNet, after the sparse-array paper, for restoring images and for outlining the gingiva."""

from torch import Tensor
from torch.nn import functional

from .unet_layers import Head, Network, ResidualUNet, sub_pixels


class RUNet(Network):
    """From grey levels (n, 1, z, x) in 0 to 1, to two maps of the same size.

    A restorer gives the image and its expected error. An outliner gives the gingiva's logit first.
    With a `stride`, the network works on an image that is so many times smaller.
    """

    architecture = "runet"

    def __init__(
        self, width: int = 64, depth: int = 5, task: str = "restore", channels: int | None = None, stride: int = 1
    ) -> None:
        super().__init__()
        self.config = {"width": width, "depth": depth, "task": task, "channels": channels, "stride": stride}
        widths = [round(width * 1.26**level / 16) * 16 or width for level in range(depth)]
        self.body = ResidualUNet(4, widths, [1] * (depth - 1) + [2], [1] * (depth - 1))
        self.head = Head(widths[0], 8)
        self.multiple = 2 * stride * self.body.multiple
        self.reach = 2 * stride * self.body.reach + 2 * (stride - 1)

    def forward(self, image: Tensor) -> Tensor:
        stride = self.config["stride"]
        image = functional.avg_pool2d(image, stride) if stride > 1 else image
        # Speckle spans several pixels, so the network works on 2 × 2 cells at a quarter of the cost.
        maps = sub_pixels(self.head(self.body(functional.pixel_unshuffle(4 * image - 1, 2))))
        maps = functional.interpolate(maps, scale_factor=stride, mode="bilinear") if stride > 1 else maps
        # Logits span a wider range than features do, and grey levels a narrower one.
        return maps * 4 if self.config["task"] == "outline" else maps * 0.25 + 0.1


class PaperRUNet(Network):
    """The paper's design: a restorer that works on every pixel, with twice the features at each level."""

    architecture = "runet-paper"

    def __init__(self, width: int = 64, depth: int = 5, task: str = "restore", channels: int | None = None) -> None:
        super().__init__()
        self.config = {"width": width, "depth": depth, "task": task, "channels": channels}
        widths = [min(width * 2**level, 512) for level in range(depth)]
        self.body = ResidualUNet(1, widths, [2] * depth, [2] * (depth - 1))
        self.head = Head(width, 2)
        self.multiple, self.reach = self.body.multiple, self.body.reach

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.body(4 * image - 1)) * 0.25 + 0.1
