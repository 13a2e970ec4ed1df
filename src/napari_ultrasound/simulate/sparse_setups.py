"""The probes, sequences and phantoms that sparse arrays are simulated with."""

from dataclasses import dataclass, replace

import numpy as np

from ..beamforming.settings import Compounding
from ..data.geometry.grid import Grid
from .anatomy import Tooth, add_clutter, add_tooth, random_tooth
from .controls import add_other
from .echoes import SPEED_MM_US
from .scatterers import Scatterers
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
        cycles=float(rng.choice([0.01, 0.01, 1])),
        fill=rng.uniform(0.65, 0.95),
        obliquity=float(rng.choice([0, 1])),
        flatness=float(rng.choice([2, 2, 3])),
        tilt=rng.triangular(0, 1.5, 2) if like_paper else rng.uniform(0, 1),
    )
    if kind == "usual":
        # A sparse array's field repeats at pitch² / λ, 5.7 mm for 16 channels, so its images change much with depth.
        origin = (rng.uniform(0.7, 1.8), Setup().grid.origin[1] + rng.uniform(-4, -2) * probe.pitch_mm)
        grid = Setup().grid.model_copy(update={"origin": origin})
        return Setup(
            probe, grid=grid, f_number=float(rng.choice([1, rng.uniform(0.7, 1.1)])), gain_spread=rng.uniform(0, 0.1)
        )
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
        f_number=float(rng.choice([1, 1, 1, rng.uniform(0.75, 1.6), rng.uniform(0.6, 2)])),
        hann=rng.random() < (0.9 if like_paper else 0.75),
        sparse_transmit=rng.random() < (0.8 if like_paper else 0.35),
        transmit_taper=float(rng.choice([0, 0, 0, rng.random()])),
        gain_spread=rng.uniform(0, 0.15),
        aberration=float(rng.choice([0, 0, rng.uniform(0, 0.1)])),
    )


def phantom(rng: np.random.Generator, setup: Setup, kind: str) -> tuple[Scatterers, Tooth | None]:
    scene = Scatterers(rng, setup.grid, setup.wavelength_mm)
    tooth = random_tooth(rng, setup.grid, kind == "usual") if kind in ("usual", "tooth") else None
    add_tooth(scene, tooth) if tooth else add_other(scene, kind)
    if tooth and kind == "tooth" and rng.random() < 0.3:
        add_clutter(scene, tooth)
    return scene, tooth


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
