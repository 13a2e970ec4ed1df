"""SRUSnet as published: a MobileNetV3-style U-Net with a 3-D encoder, a 2-D decoder and two heads."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .srusnet import Localizer, compress
from .unet_layers import ConvNorm

#: The paper's Table 1: bottlenecks and feature maps of each layer.
ENCODER = ((2, 16), (6, 32), (8, 64))
DECODER = ((8, 128), (6, 128), (2, 64))
#: The tables leave this open; three give the paper's 3.2 million parameters.
CONVOLUTIONS_A_BOTTLENECK = 3
FOCUSING = 2
#: Detections closer than this many pixels are suppressed.
SUPPRESSION = 5
#: The weight of a bubble's pixel against an empty one's in the focal loss.
POSITIVE_WEIGHT = 3.0


def _unit(inputs: int, outputs: int, kernel: int, dims: int, stride: tuple[int, ...] | int = 1) -> list[nn.Module]:
    return [ConvNorm(inputs, outputs, kernel, stride, dims), nn.Hardswish()]


class Bottleneck(nn.Sequential):
    def __init__(self, width: int, dims: int) -> None:
        narrow = width // 2
        middle = [layer for _ in range(CONVOLUTIONS_A_BOTTLENECK) for layer in _unit(narrow, narrow, 3, dims)]
        expand = ConvNorm(narrow, width, 1, dims=dims)
        # Each block starts as the identity, which lets a network this deep learn at the paper's high rate.
        nn.init.zeros_(expand[1].weight)  # type: ignore[arg-type]
        super().__init__(*_unit(width, narrow, 1, dims), *middle, expand)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class PaperHead(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(inputs, 8, 3, padding=1), nn.Conv2d(8, 8, 3, padding=1)
        self.last = nn.Sequential(nn.Dropout(0.2), nn.Conv2d(16, outputs, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        return self.last(
            torch.cat([functional.hardswish(self.second(x)), functional.max_pool2d(x, 3, 1, 1)], 1)
        ).float()


class PaperSRUSnet(Localizer):
    architecture, context, stride = "srusnet-paper", 3, 1
    multiple, reach = 8, 416

    def __init__(self) -> None:
        super().__init__()
        self.config = {}
        self.tail = nn.Sequential(*_unit(1, 16, 3, 3))
        self.encoders = nn.ModuleList(nn.Sequential(*(Bottleneck(w, 3) for _ in range(m))) for m, w in ENCODER)
        self.shrink = nn.ModuleList(nn.Sequential(*_unit(w, 2 * w, 3, 3, (1, 2, 2))) for _, w in ENCODER)
        self.decoders = nn.ModuleList(nn.Sequential(*(Bottleneck(w, 2) for _ in range(m))) for m, w in DECODER)
        widths = [w for _, w in DECODER] + [32]
        self.grow = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in pairwise(widths))
        # A 1 × 1 × 3 kernel turns three frames into one plane, which is a 1 × 1 kernel over stacked frames.
        self.cross = nn.ModuleList(ConvNorm(3 * a, b, 1) for a, b in zip((128, 64, 32, 16), widths))
        self.detect, self.locate = PaperHead(32, 1), PaperHead(32, 2)

    def forward(self, frames: Tensor, fwhm: Tensor) -> Tensor:
        envelope = frames[:, :: self.context].square().sum(2).sqrt()
        x, skips = self.tail(compress(envelope)[:, None]).contiguous(memory_format=torch.channels_last_3d), []
        for encoder, shrink in zip(self.encoders, self.shrink):
            skips.append(encoder(x))
            x = shrink(skips[-1])
        planes = [
            cross(volume.flatten(1, 2).contiguous(memory_format=torch.channels_last))
            for cross, volume in zip(self.cross, [x, *reversed(skips)])
        ]
        x = planes[0]
        for decoder, grow, plane in zip(self.decoders, self.grow, planes[1:]):
            x = grow(decoder(x)) + plane
        probability, offset = torch.sigmoid(self.detect(x) - 4), self.locate(x)
        if not self.training:
            highest = functional.max_pool2d(probability, 2 * SUPPRESSION - 1, 1, SUPPRESSION - 1)
            probability = probability * (probability == highest)
        return torch.cat([probability, offset, torch.zeros_like(offset)], 1)[:, None]

    def loss(self, proposals: Tensor, truth: Tensor) -> Tensor:
        """Focal loss on the pixels plus L1 loss on the offsets, a frame."""
        proposals, truth = proposals[:, 0], truth[:, 0]
        present, points = truth[..., 0].isfinite().float(), truth.nan_to_num(0)
        columns, probability = proposals.shape[-1], proposals[:, 0].flatten(1).clamp(1e-4, 1 - 1e-4)
        pixels = points.round().long()
        index = pixels[..., 0] * columns + pixels[..., 1]
        target = torch.zeros_like(probability).scatter_add(1, index, present).clamp(max=1)
        right = torch.where(target > 0, probability, 1 - probability)
        focal = -(1 + (POSITIVE_WEIGHT - 1) * target) * (1 - right) ** FOCUSING * right.log()
        # The detection may land on either pixel beside a bubble, so both learn its offset.
        distance = probability.new_zeros(())
        for corner in ((0, 0), (0, 1), (1, 0), (1, 1)):
            z, x = (
                (points[..., axis].floor() + corner[axis]).clamp(0, proposals.shape[2 + axis] - 1) for axis in (0, 1)
            )
            offsets = proposals[:, 1:3].flatten(2).gather(2, (z * columns + x).long()[:, None].expand(-1, 2, -1)).mT
            wanted = points - torch.stack([z, x], -1)
            distance = distance + ((offsets - wanted).abs().sum(-1) * (1 - wanted.abs()).prod(-1) * present).sum()
        return (focal.sum() + distance) / len(truth)
