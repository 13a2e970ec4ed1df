"""What the shipped networks would change in one image, if anything."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..data.stage import Progress, silent
from ..networks.weights_files import shipped
from .inference import network_for, outputs

#: An image is changed only if the gate is this sure that the change helps.
LEAST_CERTAINTY = 0.9
#: In the networks' pixels: a smaller region is no gingiva.
FEWEST_PIXELS = 2500
#: If the networks' pixels are larger than this, as below 11 MHz, what looks like a gingiva is far too thick for one.
COARSEST_MM = 0.045
#: Below this skewness of its slopes in depth, an image is upside down. Simulated teeth have 0.2 to 1.
UPSIDE_DOWN = -0.15


class Correction(NamedTuple):
    """The maps are on the networks' pixels, and in fractions of white."""

    change: np.ndarray
    doubt: np.ndarray
    #: The channel count that a restored image of a tooth looks like.
    channels: int | None
    #: Whether the gate expects restoring to help.
    would_help: bool


def correction_of(
    levels: np.ndarray, pixel_mm: float | None, any_scene: bool, device: str, progress: Progress = silent
) -> Correction:
    """For an image (z, x) in 0 to 1, at the networks' scale, with pixels of this size if that is known."""
    upright = np.s_[:: -1 if _is_upside_down(levels) else 1]
    correction = _of_upright(levels[upright].copy(), pixel_mm, any_scene, device, progress)
    return correction._replace(change=correction.change[upright], doubt=correction.doubt[upright])


def _of_upright(
    levels: np.ndarray, pixel_mm: float | None, any_scene: bool, device: str, progress: Progress
) -> Correction:
    import torch

    from ..networks.device import choose_device
    from ..networks.gate import CELL
    from .experts import judged, with_opinions

    where = choose_device(device)
    layers = with_opinions(torch.from_numpy(levels)[None, None], where, progress)
    verdict = judged(layers, where)
    doubt_after, doubt_before = (ndimage.gaussian_filter(doubt, CELL) for doubt in verdict.doubt[0].numpy())
    would_help = bool(verdict.helps.sigmoid() >= LEAST_CERTAINTY)
    if would_help:
        channels, layer = (16, 2) if verdict.sixteen > 0 else (64, 1)
        opinion = layers[0, layer].numpy()
        # The gate learnt from simulation, and can be sure and wrong about real tissue. A tooth is what RUNet knows.
        if (pixel_mm or 0) <= COARSEST_MM and _shows_gingiva(opinion, device):
            return Correction(opinion - levels, doubt_after, channels, would_help)
        if any_scene:
            return Correction(verdict.image[0, 0].numpy().clip(min=0) - levels, doubt_after, None, would_help)
    return Correction(np.zeros_like(levels), doubt_before, None, would_help)


def _shows_gingiva(levels: np.ndarray, device: str) -> bool:
    logits = outputs(network_for("outline", shipped("gingiva"), device), levels.clip(0, 1))[0]
    return int(np.count_nonzero(logits > 0)) >= FEWEST_PIXELS


def _is_upside_down(levels: np.ndarray) -> bool:
    """Echoes begin abruptly at the first surface, and their grating lobes trail off slowly behind it."""
    slopes = np.diff(ndimage.gaussian_filter(levels[:, ::4], (8, 4)), axis=0).astype(float)
    return bool(np.mean(slopes**3) < UPSIDE_DOWN * np.mean(abs(slopes) ** 3))
