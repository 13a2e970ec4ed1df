"""Localization with SRUSnet."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ...data.errors import InputError
from ...data.stage import Progress
from ...networks.device import choose_device
from ...networks.srusnet import Localizer
from ...networks.store import for_inference
from ...networks.tiles import run_tiled
from ...networks.weights_files import shipped
from .network_input import NetworkInput
from .proposals import merge

TILE = 512
STRETCH_VALUES = 2**22
#: Pixels in one call of the network: few enough for a CPU's cache, or for the memory of a laptop's GPU.
BATCH_PIXELS = {"cpu": 2**16, "cuda": 2**19, "mps": 2**19}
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
    stride, pixels = network.stride, prepare.measured.noise.size
    batch = stride * max(BATCH_PIXELS[next(network.parameters()).device.type] // pixels, 1)
    # Frames are read and prepared in long stretches, since each serves as context for its neighbours.
    stretch, tables = batch * max(STRETCH_VALUES // (batch * frames.shape[1] * frames.shape[2]), 1), []
    for first in range(run.start, run.stop, stretch):
        count = min(stretch, run.stop - first)
        wanted = np.arange(first - network.context, first + -(-count // stride) * stride + network.context)
        wanted = mirrored(wanted, len(frames))
        contrast = prepare(frames[wanted.min() : wanted.max() + 1])[wanted - wanted.min()]
        for start in range(0, count, batch):
            progress((first + start - run.start) / (run.stop - run.start))
            found = _bubbles(network, contrast[start : start + batch + 2 * network.context], prepare.fwhm)
            found = found[(found[:, 0] < count - start) & (found[:, 3] >= confidence)]
            found[:, 0], found[:, 1:3] = found[:, 0] + first + start, prepare.to_recording(found[:, 1:3])
            found[:, 4:6] *= prepare.zoom
            tables.append(found)
    table = pd.DataFrame(np.vstack(tables), columns=["frame", "z", "x", "confidence", "sigma_z", "sigma_x", "snr_db"])
    return table if stride > 1 else table.drop(columns=["sigma_z", "sigma_x"])


def _bubbles(network: Localizer, contrast: np.ndarray, fwhm: np.ndarray) -> np.ndarray:
    """Rows of the table, for frames (time, 2, z, x) that have their context on either side."""
    stride, context, shape = network.stride, network.context, np.array(contrast.shape[2:])
    windows = torch.from_numpy(contrast).unfold(0, stride + 2 * context, stride).movedim(-1, 1)
    proposals = run_tiled(network, windows, TILE, torch.tensor(fwhm, dtype=torch.float32).expand(len(windows), 2))
    found = merge(np.ascontiguousarray(proposals.flatten(0, 1).numpy()))
    found = found[(abs(found[:, 1:3] - (shape - 1) / 2) < shape / 2).all(axis=1)]
    t, z, x = found[:, :3].round().astype(int).T
    height = np.hypot(*contrast[t + context, :, z, x].T)
    # Neighbouring frames can suggest a bubble where this one is blank, but that is tracking's guess to make.
    return np.column_stack([found, 20 * np.log10(np.maximum(height, 1))])[height > 0]
