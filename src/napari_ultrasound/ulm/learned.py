"""Localization with SRUSnet."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..data.errors import InputError
from ..data.stage import Progress
from ..networks.device import choose_device
from ..networks.srusnet import Localizer
from ..networks.store import for_inference, shipped
from ..networks.tiles import run_tiled
from .network_input import NetworkInput
from .proposals import merge

TILE = 512
#: Pixels in one call of the network: a few frames on a CPU, whose cache they should fit, and many on a GPU.
BATCH_PIXELS = {"cpu": 2**16, "cuda": 2**21, "mps": 2**19}
PRESETS = {"default": "srusnet", "paper": "srusnet-paper"}


def localizer(preset: str, weights: Path | None, device: str) -> Localizer:
    network = for_inference(weights or shipped(PRESETS[preset]), choose_device(device))
    if not isinstance(network, Localizer) or network.architecture != PRESETS[preset]:
        raise InputError(f"{weights} holds {network.architecture} weights, not those of SRUSnet's {preset} preset.")
    return network


def mirrored(indices: np.ndarray, count: int) -> np.ndarray:
    """Beyond a recording's ends, time runs backwards."""
    period = max(2 * count - 2, 1)
    return np.minimum(indices % period, period - indices % period)


def find(
    network: Localizer, frames: Any, run: slice, prepare: NetworkInput, confidence: float, progress: Progress
) -> pd.DataFrame:
    """The bubbles of frames[run], in pixels. Frames outside the run serve as its context."""
    stride, context, pixels = network.stride, network.context, prepare.measured.noise.size
    batch = stride * max(BATCH_PIXELS[next(network.parameters()).device.type] // pixels, 1)
    fwhm, tables = torch.tensor(prepare.fwhm, dtype=torch.float32), []
    for start in range(run.start, run.stop, batch):
        progress((start - run.start) / (run.stop - run.start))
        count = min(batch, run.stop - start)
        wanted = mirrored(np.arange(start - context, start + -(-count // stride) * stride + context), len(frames))
        contrast = prepare(frames[wanted.min() : wanted.max() + 1])[wanted - wanted.min()]
        windows = torch.from_numpy(contrast).unfold(0, stride + 2 * context, stride).movedim(-1, 1)
        proposals = run_tiled(network, windows, TILE, fwhm.expand(len(windows), 2))
        found = merge(np.ascontiguousarray(proposals.flatten(0, 1)[:count].numpy()))
        inside = (abs(found[:, 1:3] - (np.array(contrast.shape[2:]) - 1) / 2) < np.array(contrast.shape[2:]) / 2).all(
            axis=1
        )
        found = found[inside & (found[:, 3] >= confidence)]
        t, z, x = np.clip(found[:, :3].round().astype(int), 0, np.array([count, *contrast.shape[2:]]) - 1).T
        height = np.hypot(*contrast[t + context, :, z, x].T)
        found[:, 0], found[:, 1:3] = found[:, 0] + start, prepare.to_recording(found[:, 1:3])
        found[:, 4:] *= prepare.zoom
        # Neighbouring frames can suggest a bubble where this one is blank, but that is tracking's guess to make.
        tables.append(np.column_stack([found, 20 * np.log10(np.maximum(height, 1))])[height > 0])
    table = pd.DataFrame(np.vstack(tables), columns=["frame", "z", "x", "confidence", "sigma_z", "sigma_x", "snr_db"])
    return table if stride > 1 else table.drop(columns=["sigma_z", "sigma_x"])
