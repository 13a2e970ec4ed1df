"""The sample recordings, simulated on demand and the same every time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from ..beamforming.compound import compound
from ..beamforming.settings import Compounding
from ..data.metadata import with_metadata
from .transducer import C5_2V, L11_4V
from .vessels import Vessel, reverse, vessel_tree

PAPER_ANGLES = (-4.0, -2.0, 0.0, 2.0, 4.0)
WIRES_MM = np.array([[10.0, 0.0], [15.0, -4.0], [15.0, 4.0], [20.0, 0.0], [24.0, -1.0], [24.0, 1.0]])


def _artery_and_vein() -> list[Vessel]:
    rng = np.random.default_rng(3)
    artery = vessel_tree(rng, np.array([8.0, -4.5]), 0.75, 3.4, radius=0.1, speed=0.2, forks=3, bend=0.3)
    vein = vessel_tree(rng, np.array([18.0, 4.5]), 3.9, 3.4, radius=0.12, speed=0.15, forks=3, bend=0.3)
    return artery + [reverse(vessel) for vessel in vein]


def bubble_channels(
    frames: int, bubbles: int, four_pulses: bool, angles: tuple[float, ...] = PAPER_ANGLES
) -> tuple[xr.DataArray, pd.DataFrame]:
    """Channel data of an artery and a vein in pulsing tissue, and the truth."""
    from .contrast import Phantom, record
    from .echoes import Scan

    scan = Scan(replace(L11_4V, elements=48), angles, top_mm=8, bottom_mm=18)
    heartbeat = 0.004 * np.sin(2 * np.pi * 5 * np.arange(frames) / 200)
    noise_db = -16 if four_pulses else -8
    phantom = Phantom(
        _artery_and_vein(), bubbles, frames, noise_db=noise_db, motion_mm=heartbeat, four_pulses=four_pulses
    )
    return record(scan, phantom)


def bubbles(frames: int = 600) -> xr.DataArray:
    """Microbubbles in vessels (beamformed IQ)"""
    channels = bubble_channels(frames, 20, four_pulses=False, angles=(-4.0, 0.0, 4.0))[0]
    images = compound(channels, Compounding(top_mm=8, bottom_mm=18, left_mm=-6, right_mm=6))
    return with_metadata(images, history=[])


def four_pulses(frames: int = 100) -> xr.DataArray:
    """Four pulses, five angles (channel data)"""
    return bubble_channels(frames, 14, four_pulses=True)[0]


def curved_channels(frames: int) -> tuple[xr.DataArray, pd.DataFrame]:
    """Channel data of an artery and a vein that reach out beside a curved array, and the truth."""
    from .contrast import Phantom, record
    from .echoes import Scan

    rng = np.random.default_rng(3)
    artery = vessel_tree(rng, np.array([21.0, -2.0]), -0.9, 10, radius=0.2, speed=0.35, forks=3, bend=0.2)
    vein = vessel_tree(rng, np.array([23.0, 2.0]), 1.1, 10, radius=0.25, speed=0.25, forks=3, bend=0.2)
    scan = Scan(replace(C5_2V, elements=64), (-6.0, 0.0, 6.0), top_mm=15, bottom_mm=42)
    heartbeat = 0.004 * np.sin(2 * np.pi * 5 * np.arange(frames) / 200)
    vessels = artery + [reverse(vessel) for vessel in vein]
    return record(scan, Phantom(vessels, 24, frames, noise_db=-16, motion_mm=heartbeat, four_pulses=True))


def curved(frames: int = 100) -> xr.DataArray:
    """Four pulses from a curved array (channel data)"""
    return curved_channels(frames)[0]


def wires() -> xr.DataArray:
    """Wire targets (channel data)"""
    from .echoes import Scan, still_scene

    return still_scene(Scan(L11_4V, PAPER_ANGLES, top_mm=6, bottom_mm=27), WIRES_MM, np.ones(len(WIRES_MM)))


def sparse_images(name: str, top_mm: float, seed: int) -> dict[str, xr.DataArray]:
    """8-bit B-mode images of a tooth or a wire from the RUNet paper's probe, at 16, 64 and 128 channels."""
    from .scatterers import Scatterers
    from .sparse import as_bmode, image_all
    from .sparse_setups import Setup, phantom

    grid, rng = Setup().grid, np.random.default_rng(seed)
    setup = Setup(grid=grid.model_copy(update={"origin": (top_mm, grid.origin[1])}))
    if name == "wire":
        scene = Scatterers(rng, setup.grid, setup.wavelength_mm)
        scene.add("surfaces", np.array([[10.0, 0.0]]), np.ones(1))
    else:
        scene = phantom(rng, setup, "usual")[0]
    images = as_bmode(image_all(setup, scene))
    return {f"{name} {channels}": images[channels] for channels in sorted(images)}


def tooth_channels() -> dict[str, xr.DataArray]:
    """A tooth's channel data from 16 of the RUNet paper's 128 elements."""
    from .sparse import as_recordings
    from .sparse_setups import Setup, phantom

    grid = Setup().grid
    setup = Setup(grid=grid.model_copy(update={"origin": (1.0, grid.origin[1])}))
    recordings = as_recordings(setup, phantom(np.random.default_rng(7), setup, "usual")[0], (16,), noise_db=-45)
    # The record ends where echoes from 10 mm return.
    return {"tooth 16": recordings[16].isel(sample=slice(1400))}


SPARSE_SAMPLES = ("tooth", "wire-target")
#: Each gives its stacks by name.
SAMPLES: dict[str, Callable[[], dict[str, xr.DataArray]]] = {
    "bubbles": lambda: {"bubbles": bubbles()},
    "four-pulses": lambda: {"four pulses": four_pulses()},
    "curved": lambda: {"curved": curved()},
    "wires": lambda: {"wires": wires()},
    "tooth": partial(sparse_images, "tooth", 1.0, 7),
    "wire-target": partial(sparse_images, "wire", 5.5, 0),
    "tooth-channels": tooth_channels,
}
