"""Running a network on images of any size, in bounded memory and without seams."""

from itertools import pairwise, product

import torch
from torch import Tensor
from torch.nn import functional

from ..data.piecewise import split
from ..data.stage import Progress, silent
from .device import mixed_precision
from .unet_layers import Network


@torch.inference_mode()
def run_tiled(network: Network, images: Tensor, tile: int, *facts: Tensor, progress: Progress = silent) -> Tensor:
    """The network's output for images (..., z, x), on the CPU.

    Tiles overlap by all that the network can see, so the result is that of one pass over the whole image.
    """
    device, (rows, columns) = next(network.parameters()).device, images.shape[-2:]
    planes, multiple = images.reshape(-1, 1, rows, columns), network.multiple
    planes = functional.pad(planes, (0, -columns % multiple, 0, -rows % multiple), "replicate")
    padded, halo = planes.reshape(*images.shape[:-2], *planes.shape[-2:]), network.reach + -network.reach % multiple
    spans = [_spans(size, tile, halo, multiple) for size in padded.shape[-2:]]
    result = None
    for done, ((top, bottom), (left, right)) in enumerate(product(*spans)):
        progress(done / len(spans[0]) / len(spans[1]))
        z, x = max(top - halo, 0), max(left - halo, 0)
        with mixed_precision(device):
            piece = padded[..., z : bottom + halo, x : right + halo].to(device)
            piece = network(piece, *(fact.to(device) for fact in facts)).float().cpu()
        if piece.shape[-2:] == padded.shape[-2:] == (bottom - top, right - left):
            return piece[..., :rows, :columns]
        result = piece.new_empty(*piece.shape[:-2], *padded.shape[-2:]) if result is None else result
        result[..., top:bottom, left:right] = piece[..., top - z : bottom - z, left - x : right - x]
    assert result is not None
    return result[..., :rows, :columns]


def _spans(size: int, tile: int, halo: int, multiple: int) -> list[tuple[int, int]]:
    """The tiles along one axis. The outer ones overlap on one side only, so they can be a halo longer."""
    inner = split(max(size - 2 * halo, 0) // multiple, tile // multiple)
    return list(pairwise([0, *(halo + multiple * run.start for run in inner[1:]), size]))
