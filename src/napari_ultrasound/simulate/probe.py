"""Linear arrays."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Probe:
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

    @property
    def x_mm(self) -> np.ndarray:
        return (np.arange(self.elements) - (self.elements - 1) / 2) * self.pitch_mm

    def response(self, frequencies_mhz: np.ndarray) -> np.ndarray:
        """The spectrum of an echo: the driving pulse through the transducer, there and back."""
        offset = frequencies_mhz / self.frequency_mhz - 1
        band = 0.5 ** (abs(2 * offset / self.bandwidth) ** self.flatness)
        return np.sinc(self.cycles * offset) * band * (1 + offset) ** self.tilt


#: The SRUSnet paper's L11-4v, as it was driven.
L11_4V = Probe(frequency_mhz=6.25, pitch_mm=0.3, bandwidth=0.77)
#: The RUNet paper's L35-16vX.
L35_16VX = Probe(frequency_mhz=28, pitch_mm=0.07, bandwidth=0.65)
