"""The default SRUSnet: twelve frames in, and where the bubbles of the middle four are, out.

Each pixel proposes a bubble: how likely it is, where exactly, and how sure that is. Together the proposals
are the intensity of a Poisson process, so overlapping bubbles and bubbles on a pixel's edge need no rule.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .unet_layers import Head, Network, ResidualUNet

#: In pixels: the farthest that a proposal lies from its pixel, and the least uncertainty that it claims.
MAX_OFFSET, MIN_SIGMA = 1.5, 0.015


class Localizer(Network):
    """Takes contrast (n, frame, 2, z, x), real and imaginary, and the PSF's widths (n, 2).

    Gives (n, frame, 5, z, x): probability, the offsets along z and x, and their standard deviations.
    """

    #: Frames that are needed on either side of those that are localized, and how many those are.
    context: int
    stride: int

    def loss(self, proposals: Tensor, truth: Tensor) -> Tensor:
        """`truth` is (n, frame, bubble, 2) in pixels, padded with NaN."""
        raise NotImplementedError


def compress(envelope: Tensor) -> Tensor:
    """asinh(envelope / 3), which is linear in the noise and logarithmic in the bubbles. torch's own is slower."""
    return ((envelope + (envelope.square() + 9).sqrt()) / 3).log()


class SRUSnet(Localizer):
    architecture, context = "srusnet", 4

    def __init__(self, width: int = 64, stride: int = 4) -> None:
        super().__init__()
        self.config, self.stride = {"width": width, "stride": stride}, stride
        self.body = ResidualUNet(
            5 * self.stride + 2 * self.context + 4, [width, width * 3 // 2, width * 2], [1, 1, 1], [1, 1]
        )
        self.head = Head(width, 5 * self.stride)
        self.multiple, self.reach = self.body.multiple, self.body.reach + 1

    def forward(self, frames: Tensor, fwhm: Tensor) -> Tensor:
        envelope = torch.hypot(*frames.unbind(2))
        level = compress(envelope)
        middle = slice(self.context, -self.context)
        re, im = (frames[:, middle] * (level.sqrt() / (envelope + 1e-6))[:, middle, None]).unbind(2)
        has_phase = (frames[:, :, 1].abs().amax((1, 2, 3)) > 0).float()[:, None]
        features = [level - 0.3]
        # Phase steps between neighbours show where two bubbles interfere, whatever their own phases.
        for axis, edge in ((2, (0, 0, 0, 1)), (3, (0, 1, 0, 0))):
            next_re, next_im = (functional.pad(part.narrow(axis, 1, part.shape[axis] - 1), edge) for part in (re, im))
            features += [
                (re * next_re + im * next_im) * has_phase[..., None, None],
                re * next_im - im * next_re,
            ]
        facts = torch.cat([fwhm.log() - 0.8, has_phase, torch.ones_like(has_phase)], 1)
        features.append(facts[..., None, None].expand(-1, -1, *level.shape[2:]))
        raw = self.head(self.body(torch.cat(features, 1))).unflatten(1, (self.stride, 5))
        probability, offset = (
            torch.sigmoid(raw[:, :, :1] - 5),
            MAX_OFFSET * torch.tanh(raw[:, :, 1:3] / MAX_OFFSET),
        )
        return torch.cat([probability, offset, MIN_SIGMA + 2 * torch.sigmoid(raw[:, :, 3:] - 1.5)], 2)

    def loss(self, proposals: Tensor, truth: Tensor) -> Tensor:
        """The Poisson process's negative log-likelihood, a frame."""
        proposals, truth = functional.pad(proposals.flatten(0, 1), (1, 1, 1, 1)), truth.flatten(0, 1)
        present, points = truth[..., 0].isfinite(), truth.nan_to_num(0) + 1
        steps = torch.arange(-1, 2, device=truth.device)
        pixels = points.round().long()[:, :, None] + torch.cartesian_prod(steps, steps)
        index = (pixels[..., 0] * proposals.shape[-1] + pixels[..., 1]).flatten(1)
        near = proposals.flatten(2).gather(2, index[:, None].expand(-1, 5, -1)).mT.unflatten(1, (-1, 9))
        sigma = near[..., 3:].clamp(min=MIN_SIGMA)
        error = (pixels + near[..., 1:3] - points[:, :, None]) / sigma
        density = (near[..., 0] + 1e-12).log() - (0.5 * error.square() + sigma.log()).sum(-1) - math.log(2 * math.pi)
        likelihood = functional.pad(density, (0, 1), value=-16).logsumexp(-1)
        return (proposals[:, 0].sum() - (likelihood * present).sum()) / len(truth)
