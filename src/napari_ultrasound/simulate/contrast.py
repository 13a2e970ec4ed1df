"""A contrast recording as channel data: bubbles flowing through tissue that moves, with noise."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
import xarray as xr

from ..data.piecewise import split
from ..imaging.pulse_order import BASIS
from .bubbles import responses
from .echoes import SPEED_MM_US, Scan, spectra, to_rf
from .vessels import Vessel, flow


@dataclass(frozen=True)
class Phantom:
    """Levels are in dB relative to a typical bubble's echo on one channel."""

    vessels: list[Vessel]
    bubbles: int
    frames: int
    frame_rate_hz: float = 200.0
    tissue_db: float | None = 35.0
    noise_db: float | None = -2.0
    #: The axial displacement of tissue and vessels, in each frame.
    motion_mm: np.ndarray | float = 0.0
    four_pulses: bool = False


def record(scan: Scan, phantom: Phantom, seed: int = 0) -> tuple[xr.DataArray, pd.DataFrame]:
    """RF channel data, and the truth: ``frame``, ``track``, ``z_mm``, ``x_mm`` and ``speed_mm_s``, at rest."""
    rng = np.random.default_rng(seed)
    amplitudes = np.array(list(BASIS.values()) if phantom.four_pulses else [1.0])
    paths = flow(rng, phantom.vessels, phantom.bubbles, phantom.frames)
    depth, across = np.moveaxis(paths.points, -1, 0)
    inside = scan.covers(paths.points)
    strengths = responses(rng, paths.bubble.max(initial=0) + 1, amplitudes)[paths.bubble] * inside[..., None]
    middle = np.array([[[scan.transducer.z_mm.max() + (scan.top_mm + scan.bottom_mm) / 2, 0.0]]])
    unit = float(abs(to_rf(scan, spectra(scan, middle, np.ones((1, 1, 1))))).max())
    tissue = _tissue(rng, scan, unit, phantom.tissue_db) * torch.tensor(amplitudes).float().view(-1, 1, 1, 1, 1)
    shift_us = 2 * np.broadcast_to(phantom.motion_mm, phantom.frames) / SPEED_MM_US
    shifts = torch.as_tensor(np.exp(-2j * np.pi * shift_us[:, None, None] * scan.frequencies_mhz)).to(torch.complex64)
    rf = np.empty((len(amplitudes), len(scan.angles_deg), phantom.frames, scan.transducer.elements, scan.samples), "f4")
    generator = torch.Generator().manual_seed(seed)
    for run in split(phantom.frames, 24):
        echoes = (spectra(scan, paths.points[run], strengths[run]) + tissue) * (shifts[run] / unit)
        rf[:, :, run] = to_rf(scan, echoes)
        if phantom.noise_db is not None:
            noise = torch.randn(rf[:, :, run].shape, generator=generator)
            rf[:, :, run] += noise.mul_(10 ** (phantom.noise_db / 20)).numpy()
    if phantom.four_pulses:
        data = scan.channel_data(rf, ["pulse", "angle", "time"], phantom.frame_rate_hz)
        data = data.assign_coords(pulse=list(BASIS))
    else:
        data = scan.channel_data(rf[0], ["angle", "time"], phantom.frame_rate_hz)
    truth = {"frame": np.nonzero(inside)[0], "track": paths.bubble[inside], "z_mm": depth[inside]}
    truth |= {"x_mm": across[inside], "speed_mm_s": paths.speed[inside] * phantom.frame_rate_hz}
    return data, pd.DataFrame(truth)


def _tissue(rng: np.random.Generator, scan: Scan, unit: float, level_db: float | None) -> torch.Tensor:
    """The spectra of speckle in slanted layers, at two scatterers a square wavelength."""
    if level_db is None:
        return torch.zeros(1)
    array = scan.transducer
    side = array.x_mm[-1] + scan.bottom_mm * np.sin(array.facing[-1])
    top, bottom = scan.top_mm * np.cos(array.facing[-1]), array.z_mm.max() + scan.bottom_mm
    low, high = np.array([[top, -side], [bottom, side]])
    count = int(2 * np.prod(high - low) * (array.frequency_mhz / SPEED_MM_US) ** 2)
    points = rng.uniform(low, high, (count, 2))
    points = points[scan.covers(points)]
    layers = 1.2 + np.sin(11 * (points[:, 0] + 0.3 * points[:, 1]) / (high - low)[0])
    echoes = spectra(scan, points[None], (rng.normal(size=len(points)) * layers)[None, :, None])
    return echoes * float(unit * 10 ** (level_db / 20) / to_rf(scan, echoes).std())
