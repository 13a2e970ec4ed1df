"""One phantom imaged by a dense array and by sparse ones, through the simulator and the beamformer."""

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
from ..data.piecewise import split
from ..data.stack import with_quantity
from ..data.stage import history_step
from ..imaging.bmode import bmode
from ..imaging.grey import grey_scale
from .anatomy import Tooth, add_tooth, random_tooth
from .controls import add_other
from .echoes import SPEED_MM_US, Scan, spectra, to_rf
from .scatterers import Scatterers
from .transducer import L35_16VX, Transducer

SIZE = 512
CHANNELS = (128, 64, 16)
PAPER_ANGLES = tuple(np.linspace(-15, 15, 7).tolist())
PAPER_PIXEL_MM = 0.0175
#: A usual tooth lies nearly level under the paper's probe; the other teeth vary widely in pose, shape and probe.
KINDS = {"usual": 0.5, "tooth": 0.3, "cysts": 0.09, "wires": 0.04, "artery": 0.03, "muscle": 0.03, "noise": 0.01}
#: Scatterers are simulated in groups, which keeps a GPU's matrix units busy and a CPU's cache warm.
GROUP = 512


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
    attenuation_db_cm_mhz: float = 0.0

    @property
    def wavelength_mm(self) -> float:
        return SPEED_MM_US / self.transducer.frequency_mhz


def random_setup(rng: np.random.Generator, kind: str) -> Setup:
    """Mostly near the paper's; otherwise another probe, with pixels up to two thirds of a wavelength."""
    like_paper = rng.random() < {"usual": 1, "tooth": 0.85, "cysts": 0.3}.get(kind, 0.55)
    probe = replace(
        L35_16VX,
        bandwidth=rng.uniform(0.53, 0.77),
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
        return Setup(probe, grid=grid, f_number=rng.choice([1, rng.uniform(0.7, 1.1)]))
    angles, step = PAPER_ANGLES, np.full(2, PAPER_PIXEL_MM * rng.choice([1, 1, 1, rng.uniform(0.75, 1.4)]))
    top, wavelength = rng.uniform(0.5, 3) if rng.random() < 0.85 else rng.uniform(3, 7), Setup().wavelength_mm
    if not like_paper:
        probe = replace(probe, pitch_mm=wavelength * rng.uniform(0.75, 1.35))
        angles = tuple((np.linspace(-1, 1, rng.choice([3, 5, 7, 7])) * np.exp(rng.uniform(0, 2.9))).tolist())
        fine = rng.uniform(0.2, 0.45 if kind == "tooth" else 0.67, 2)
        step = wavelength * (
            np.full(2, 0.5) if kind != "tooth" and rng.random() < 0.4 else rng.choice([fine, fine[[0, 0]]])
        )
    columns = SIZE if kind == "tooth" else min(int(probe.elements * probe.pitch_mm / step[1]) + 1, SIZE)
    # Which elements stay on differs between scanners, which shifts their pattern across the image.
    left = -step[1] * (columns - 1) / 2 + rng.uniform(-4, 0) * probe.pitch_mm
    return Setup(
        probe,
        angles,
        Grid(shape=(SIZE, columns), origin=(top, left), step=tuple(step), unit="mm"),
        f_number=rng.choice([1, 1, 1, rng.uniform(0.75, 1.6), rng.uniform(0.6, 2)]),
        hann=rng.random() < (0.9 if like_paper else 0.6),
        sparse_transmit=rng.random() < (0.8 if like_paper else 0.25),
        transmit_taper=rng.choice([0, 0, 0, rng.random()]),
        attenuation_db_cm_mhz=rng.choice([0, 0, rng.uniform(0, 0.25)]),
    )


def phantom(rng: np.random.Generator, setup: Setup, kind: str) -> tuple[Scatterers, Tooth | None]:
    scene = Scatterers(rng, setup.grid, setup.wavelength_mm)
    tooth = random_tooth(rng, setup.grid, kind == "usual") if kind in ("usual", "tooth") else None
    add_tooth(scene, tooth) if tooth else add_other(scene, kind)
    return scene, tooth


def image_all(
    setup: Setup, scene: Scatterers, device: str = "cpu", channels: tuple[int, ...] = CHANNELS
) -> xr.DataArray:
    """IQ (channels, part, z, x): each of the scene's parts, and last the image of unit channel noise."""
    grid, elements, (low, high) = setup.grid, setup.transducer.elements, scene.bounds
    filled = [
        np.vstack([rows, np.tile([high[0], 0, 0], (-len(rows) % GROUP or GROUP, 1))]) for rows in scene.parts.values()
    ]
    groups, owner = (
        np.vstack(filled).reshape(-1, GROUP, 3),
        np.repeat(range(len(filled)), [len(rows) // GROUP for rows in filled]),
    )
    depths = groups[..., 0][groups[..., 2] != 0] if groups[..., 2].any() else high[:1]
    # Only the depths that echo need simulating; the record is filled out with silence.
    # A sparse array sends no plane wave, so its last echoes come slantwise on the way out too.
    farthest = np.hypot(depths.max(), 0.7 * np.ptp(setup.transducer.x_mm))
    scan = Scan(setup.transducer, setup.angles_deg, depths.min(), farthest, setup.attenuation_db_cm_mhz)
    firing = np.zeros((elements, len(channels)))
    for column, count in enumerate(channels):
        firing[receiving_elements(elements, count if setup.sparse_transmit else None), column] = 1
    firing *= (1 - setup.transmit_taper * np.cos(np.linspace(0, np.pi, elements)) ** 2)[:, None]
    summed = torch.zeros(
        (len(channels), len(scan.angles_deg), len(filled), elements, len(scan.frequencies_mhz)),
        dtype=torch.complex64,
        device=device,
    )
    for run in split(len(groups), torch.get_num_threads() if device == "cpu" else 48):
        spectrum = spectra(scan, groups[run, :, :2], groups[run, :, 2:], firing, device)
        torch.view_as_real(summed).index_add_(
            2, torch.as_tensor(owner[run], device=device), torch.view_as_real(spectrum)
        )
    echoes = to_rf(scan, summed)
    whole = replace(scan, top_mm=min(grid.origin[0], low[0]) * 0.9, bottom_mm=high[0])
    lead = round((scan.start_us - whole.start_us) * scan.sampling_mhz)
    noise = scene.rng.standard_normal(
        (len(setup.angles_deg), elements, max(whole.samples, lead + scan.samples)), np.float32
    )
    if scene.rng.random() < 0.4:
        # A receiver's filter narrows the noise to about the pulse's band.
        noise = noise - np.roll(noise, 2, axis=-1)
    (top, left), (bottom, right) = grid.to_world(np.array([(0, 0), np.subtract(grid.shape, 1)]))
    region = {
        "top_mm": top,
        "left_mm": left,
        "bottom_mm": bottom,
        "right_mm": right,
        "step_z_mm": grid.step[0],
        "step_x_mm": grid.step[1],
    }
    images = []
    for count, rf in zip(channels, echoes):
        parts = np.zeros((len(rf), len(filled) + 1, *noise.shape[1:]), np.float32)
        parts[:, :-1, :, lead : lead + scan.samples], parts[:, -1] = rf, noise
        data = scan.channel_data(parts, ["angle", "time"])
        data = with_acquisition(data, acquisition_of(data).changed(start_us=scan.start_us - lead / scan.sampling_mhz))
        settings = Compounding(
            channels=count, f_number=setup.f_number, window="hann" if setup.hann else "box", **region
        )
        images.append(compound(data, settings).rename(time="part").drop_vars("part"))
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
