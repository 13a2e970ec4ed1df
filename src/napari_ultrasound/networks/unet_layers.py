"""Building blocks, and the residual U-Net that RUNet, the gingiva network and the default SRUSnet share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional


class Network(nn.Module):
    """A network that can be rebuilt from its weights file."""

    architecture: ClassVar[str]
    #: The constructor's arguments.
    config: dict[str, Any]
    #: Image sides must be multiples of this.
    multiple: int
    #: An output pixel depends on input pixels at most this far away.
    reach: int


class ConvNorm(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, kernel: Any = 3, stride: Any = 1, dims: int = 2) -> None:
        conv, norm = (nn.Conv2d, nn.BatchNorm2d) if dims == 2 else (nn.Conv3d, nn.BatchNorm3d)
        super().__init__(conv(inputs, outputs, kernel, stride, kernel // 2, bias=False), norm(outputs))

    def fuse(self) -> None:
        """For inference, the normalization folds into the convolution."""
        self[0], self[1] = nn.utils.fuse_conv_bn_eval(self[0], self[1]), nn.Identity()  # type: ignore[type-var, arg-type]


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = ConvNorm(width, width), ConvNorm(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x).relu_()


class Head(nn.Conv2d):
    """The last layer stays in float32: bfloat16 would round positions and grey levels visibly."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)
        nn.init.normal_(self.weight, std=0.1 / inputs**0.5)
        nn.init.zeros_(self.bias)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
            return super().forward(x.float())


class ResidualUNet(nn.Module):
    """Residual Conv-BN-ReLU blocks, with pooling on the way down and sub-pixel upsampling on the way up."""

    def __init__(
        self, inputs: int, widths: Sequence[int], down_blocks: Sequence[int], up_blocks: Sequence[int]
    ) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(ConvNorm(before, width), nn.ReLU(inplace=True), *(Residual(width) for _ in range(blocks)))
            for before, width, blocks in zip([inputs, *widths], widths, down_blocks)
        )
        self.expand = nn.ModuleList(ConvNorm(deeper, 4 * width, 1) for width, deeper in pairwise(widths))
        self.up = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(blocks))) for width, blocks in zip(widths, up_blocks)
        )
        convolutions = [1 + 2 * down + 2 * up for down, up in zip(down_blocks, [*up_blocks, 0])]
        self.multiple = 2 ** (len(widths) - 1)
        self.reach = sum(count * 2**level for level, count in enumerate(convolutions)) + self.multiple

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level, block in enumerate(self.down):
            x = block(functional.avg_pool2d(x, 2) if level else x.contiguous(memory_format=torch.channels_last))
            skips.append(x)
        for expand, block, skip in reversed(list(zip(self.expand, self.up, skips))):
            x = block(sub_pixels(expand(x)).add(skip))
        return x


def sub_pixels(x: Tensor) -> Tensor:
    """Pixel shuffle by two that keeps the channels last in memory, as fast convolutions need."""
    count, channels, rows, columns = x.shape
    cells = x.permute(0, 2, 3, 1).reshape(count, rows, columns, 2, 2, channels // 4)
    return cells.transpose(2, 3).reshape(count, 2 * rows, 2 * columns, -1).permute(0, 3, 1, 2)
