"""Linear and curved arrays, with their pulse."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.geometry.probe import Probe


@dataclass(frozen=True)
class Transducer:
    frequency_mhz: float
    pitch_mm: float
    elements: int = 128
    #: Of the pulse-echo response at −6 dB, over the centre frequency.
    bandwidth: float = 0.7
    #: Of the driving pulse.
    cycles: float = 1.0
    #: An element's width over the pitch.
    fill: float = 0.9
    #: The shape of the band: 2 is Gaussian, and higher is flatter.
    flatness: float = 2.0
    #: The power of cos θ in an element's directivity: 1 in a soft baffle, and 0 in a rigid one.
    obliquity: float = 1.0
    #: Echoes grow with this power of frequency: 0 from a wall, and 2 from scatterers far smaller than a wavelength.
    tilt: float = 0.0
    #: Of a convex array. None is a linear one.
    radius_mm: float | None = None

    @cached_property
    def probe(self) -> Probe:
        if self.radius_mm is None:
            return Probe.linear(self.elements, self.pitch_mm)
        return Probe.curved(self.elements, self.pitch_mm, self.radius_mm)

    @property
    def x_mm(self) -> np.ndarray:
        return self.probe.positions_mm[:, 2]

    @property
    def z_mm(self) -> np.ndarray:
        return self.probe.positions_mm[:, 0]

    @property
    def facing(self) -> np.ndarray:
        """The angle of each element's normal from the z axis, in radians."""
        return np.arcsin(self.x_mm / (self.radius_mm or np.inf))

    @property
    def centre_mm(self) -> np.ndarray:
        """(z, x) of a convex array's centre of curvature."""
        assert self.radius_mm
        return np.array([-self.radius_mm * np.cos(self.facing[0]), 0])

    def response(self, frequencies_mhz: np.ndarray) -> np.ndarray:
        """The spectrum of an echo: the driving pulse through the transducer, there and back."""
        offset = frequencies_mhz / self.frequency_mhz - 1
        band = 0.5 ** (abs(2 * offset / self.bandwidth) ** self.flatness)
        return np.sinc(self.cycles * offset) * band * (1 + offset) ** self.tilt


#: The SRUSnet paper's L11-4v, as it was driven.
L11_4V = Transducer(frequency_mhz=6.25, pitch_mm=0.3, bandwidth=0.77)
#: The RUNet paper's L35-16vX.
L35_16VX = Transducer(frequency_mhz=28, pitch_mm=0.07, bandwidth=0.65)
#: Verasonics' curved abdominal array.
C5_2V = Transducer(frequency_mhz=3.57, pitch_mm=0.508, bandwidth=0.79, fill=0.46 / 0.508, radius_mm=49.57)
