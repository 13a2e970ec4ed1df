"""One phantom imaged by a dense array and by sparse ones, through the simulator and the beamformer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
import xarray as xr

from ..beamforming.beamformer import receiving_elements
from ..beamforming.compound import compound
from ..beamforming.settings import Compounding
from ..data.geometry.channels import acquisition_of, with_acquisition
from ..data.geometry.grid import Grid
from ..data.metadata import Metadata, described_by
from ..data.stack import with_quantity
from ..data.stage import history_step
from ..imaging.bmode import bmode
from ..imaging.grey import grey_scale
from .anatomy import Tooth, add_clutter, add_tooth, random_tooth
from .controls import add_other
from .echoes import SPEED_MM_US, Scan, to_rf
from .many_scatterers import gridded_spectra, summed_spectra
from .scatterers import Scatterers, ripple
from .transducer import L35_16VX, Transducer

SIZE = 512
CHANNELS = (128, 64, 16)
PAPER_ANGLES = tuple(np.linspace(-15, 15, 7).tolist())
PAPER_PIXEL_MM = 0.0175
#: A usual tooth lies nearly level under the paper's probe; the other teeth vary widely in pose, shape and probe.
KINDS = {"usual": 0.3, "tooth": 0.3, "cysts": 0.22, "wires": 0.03, "artery": 0.06, "muscle": 0.08, "noise": 0.01}


@dataclass(frozen=True)
class Setup:
    transducer: Transducer = L35_16VX
    angles_deg: tuple[float, ...] = PAPER_ANGLES
    grid: Grid = Grid(shape=(SIZE, SIZE), origin=(2.0, -255.5 * PAPER_PIXEL_MM), step=(PAPER_PIXEL_MM,) * 2, unit="mm")
    f_number: float = 1.0
    hann: bool = True
    #: Whether switched-off channels are silent in transmit too.
    sparse_transmit: bool = True
    transmit_taper: float = 0.0
    #: The spread of the elements' receive gains, and of their delays in periods.
    gain_spread: float = 0.0
    aberration: float = 0.0

    @property
    def wavelength_mm(self) -> float:
        return SPEED_MM_US / self.transducer.frequency_mhz


def random_setup(rng: np.random.Generator, kind: str) -> Setup:
    """Teeth lie mostly under the paper's probe. Other scenes have any pitch, depth and span of angles."""
    like_paper = rng.random() < {"usual": 1, "tooth": 0.7}.get(kind, 0.15)
    probe = replace(
        L35_16VX,
        bandwidth=rng.uniform(0.53, 0.77) if like_paper else rng.uniform(0.35, 0.85),
        cycles=rng.choice([0.01, 0.01, 1]),
        fill=rng.uniform(0.65, 0.95),
        obliquity=rng.choice([0, 1]),
        flatness=rng.choice([2, 2, 3]),
        tilt=rng.triangular(0, 1.5, 2) if like_paper else rng.uniform(0, 1),
    )
    if kind == "usual":
        # A sparse array's field repeats at pitch² / λ, 5.7 mm for 16 channels, so its images change much with depth.
        origin = (rng.uniform(0.7, 1.8), Setup().grid.origin[1] + rng.uniform(-4, -2) * probe.pitch_mm)
        grid = Setup().grid.model_copy(update={"origin": origin})
        return Setup(probe, grid=grid, f_number=rng.choice([1, rng.uniform(0.7, 1.1)]), gain_spread=rng.uniform(0, 0.1))
    angles, step = PAPER_ANGLES, PAPER_PIXEL_MM * rng.choice([1, 1, rng.uniform(0.8, 1.3)])
    top = rng.uniform(0.5, 3) if rng.random() < (0.85 if kind == "tooth" else 0.6) else rng.uniform(3, 10)
    if not like_paper:
        probe = replace(probe, pitch_mm=Setup().wavelength_mm * rng.uniform(0.95 if kind == "tooth" else 0.6, 1.55))
        angles = tuple((np.linspace(-1, 1, rng.choice([3, 5, 7, 11])) * np.exp(rng.uniform(0, 3))).tolist())
        angles = (0.0,) if rng.random() < 0.15 else angles
    columns = min(int(probe.elements * probe.pitch_mm / step) + 1, SIZE)
    # Which elements stay on differs between scanners, which shifts their pattern across the image.
    left = -step * (columns - 1) / 2 + rng.uniform(-4, 0) * probe.pitch_mm
    return Setup(
        probe,
        angles,
        Grid(shape=(SIZE, columns), origin=(top, left), step=(step, step), unit="mm"),
        f_number=rng.choice([1, 1, 1, rng.uniform(0.75, 1.6), rng.uniform(0.6, 2)]),
        hann=rng.random() < (0.9 if like_paper else 0.75),
        sparse_transmit=rng.random() < (0.8 if like_paper else 0.35),
        transmit_taper=rng.choice([0, 0, 0, rng.random()]),
        gain_spread=rng.uniform(0, 0.15),
        aberration=rng.choice([0, 0, rng.uniform(0, 0.1)]),
    )


def phantom(rng: np.random.Generator, setup: Setup, kind: str) -> tuple[Scatterers, Tooth | None]:
    scene = Scatterers(rng, setup.grid, setup.wavelength_mm)
    tooth = random_tooth(rng, setup.grid, kind == "usual") if kind in ("usual", "tooth") else None
    add_tooth(scene, tooth) if tooth else add_other(scene, kind)
    if tooth and kind == "tooth" and rng.random() < 0.3:
        add_clutter(scene, tooth)
    return scene, tooth


def record_all(
    setup: Setup, scene: Scatterers, channels: tuple[int, ...] = CHANNELS, exact: bool = True
) -> Iterator[xr.DataArray]:
    """For each channel count, RF with a frame for each of the scene's parts, and a last one of unit noise.

    Every element receives. Unless `exact`, the echoes come from the wavenumber model, which is many times faster.
    """
    rng, elements, (low, high) = scene.rng, setup.transducer.elements, scene.bounds
    depths = np.concatenate([rows[:, 0] for rows in scene.parts.values()])
    depths = depths if len(depths) else high[:1]
    # Only the depths that echo need simulating; the record is filled out with silence.
    # A sparse array sends no plane wave, so its last echoes come slantwise on the way out too.
    farthest = np.hypot(depths.max(), 0.7 * np.ptp(setup.transducer.x_mm))
    scan = Scan(setup.transducer, setup.angles_deg, depths.min(), farthest)
    firing = np.zeros((elements, len(channels)))
    for column, count in enumerate(channels):
        firing[receiving_elements(elements, count if setup.sparse_transmit else None), column] = 1
    firing *= (1 - setup.transmit_taper * np.cos(np.linspace(0, np.pi, elements)) ** 2)[:, None]
    summed = (summed_spectra if exact else gridded_spectra)(scan, list(scene.parts.values()), firing)
    delays_us = setup.aberration * ripple(rng, 12)(np.arange(elements)) / setup.transducer.frequency_mhz
    gains = 1 + setup.gain_spread * rng.normal(size=(elements, 1))
    summed *= torch.from_numpy(gains * np.exp(-2j * np.pi * np.outer(delays_us, scan.frequencies_mhz))).cfloat()
    whole = replace(scan, top_mm=min(setup.grid.origin[0], low[0]) * 0.9, bottom_mm=high[0])
    lead = round((scan.start_us - whole.start_us) * scan.sampling_mhz)
    noise = rng.standard_normal((len(setup.angles_deg), elements, max(whole.samples, lead + scan.samples)), np.float32)
    if rng.random() < 0.4:
        # A receiver's filter narrows the noise to about the pulse's band.
        noise = noise - np.roll(noise, 2, axis=-1)
    for rf in to_rf(scan, summed):
        parts = np.zeros((len(rf), len(scene.parts) + 1, *noise.shape[1:]), np.float32)
        parts[:, :-1, :, lead : lead + scan.samples] = rf
        parts[:, -1] = noise
        data = scan.channel_data(parts, ["angle", "time"])
        yield with_acquisition(data, acquisition_of(data).changed(start_us=scan.start_us - lead / scan.sampling_mhz))


def compounding(setup: Setup, channels: int | None = None) -> Compounding:
    """The settings that give the setup's image."""
    grid = setup.grid
    (top, left), (bottom, right) = grid.to_world(np.array([(0, 0), np.subtract(grid.shape, 1)]))
    return Compounding(
        channels=channels,
        f_number=setup.f_number,
        window="hann" if setup.hann else "box",
        top_mm=top,
        left_mm=left,
        bottom_mm=bottom,
        right_mm=right,
        step_z_mm=grid.step[0],
        step_x_mm=grid.step[1],
    )


def image_all(
    setup: Setup, scene: Scatterers, channels: tuple[int, ...] = CHANNELS, exact: bool = True
) -> xr.DataArray:
    """IQ (channels, part, z, x): each of the scene's parts, and last the image of unit channel noise."""
    images = [
        compound(data, compounding(setup, count)).rename(time="part").drop_vars("part")
        for count, data in zip(channels, record_all(setup, scene, channels, exact))
    ]
    return xr.concat(images, "channels", combine_attrs="override").assign_coords(channels=list(channels))


def as_bmode(parts: xr.DataArray, noise_db: float = -68) -> dict[int, xr.DataArray]:
    """By channel count, 8-bit images over 50 dB, with noise this far below the dense image's peak."""
    echoes, noise = parts[:, :-1].sum("part"), parts[:, -1]
    mixed = echoes + noise * float((abs(echoes[0]).max() or 1) * 10 ** (noise_db / 20) / noise[0].std())
    images = {}
    for channels in parts["channels"].values.tolist():
        image = bmode(mixed.sel(channels=channels, drop=True))
        levels = np.round(255 * grey_scale(image).to_unit(image.values)).astype(np.uint8)
        metadata = Metadata(
            acquisition=acquisition_of(parts),
            history=[history_step("compound", Compounding(channels=channels))],
            receive_channels=channels,
            simulated=True,
        )
        images[channels] = with_quantity(described_by(image.copy(data=levels), metadata), None)
    return images
