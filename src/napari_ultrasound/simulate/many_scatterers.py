"""The echoes of whole phantoms: exactly, scatterer by scatterer, or quickly, from a grid.

Both take a list of parts, each with rows of z, x and strength, and weights (element, pattern) on transmit.
Both return spectra (pattern, angle, part, element, frequency).
"""

import numpy as np
import torch

from ..data.piecewise import split
from ..scattering.echo_model import EchoModel
from ..scattering.medium import PAIR, Medium, period_for
from .echoes import SPEED_MM_US, Scan, spectra

#: Scatterers are summed in groups, which keeps a core's cache warm.
GROUP = 512
#: The grid leaves out frequencies that are weaker than this fraction of the strongest.
FAINTEST = 0.02


def summed_spectra(scan: Scan, parts: list[np.ndarray], firing: np.ndarray) -> torch.Tensor:
    total = _silence(scan, parts, firing)
    for index, rows in enumerate(parts):
        filled = np.vstack([rows, np.tile([scan.bottom_mm, 0, 0], (-len(rows) % GROUP, 1))]).reshape(-1, GROUP, 3)
        for run in split(len(filled), torch.get_num_threads()) if len(rows) else ():
            total[:, :, index] += spectra(scan, filled[run, :, :2], filled[run, :, 2:], firing).sum(2)
    return total


def gridded_spectra(scan: Scan, parts: list[np.ndarray], firing: np.ndarray) -> torch.Tensor:
    """For a flat array and two parts. The result differs from the exact one by about −25 dB."""
    assert len(parts) == PAIR
    array, total, points = scan.transducer, _silence(scan, parts, firing), np.vstack(parts)[:, :2]
    if not len(points):
        return total
    response = array.response(scan.frequencies_mhz)
    strong = np.flatnonzero(abs(response) > FAINTEST * abs(response).max())
    frequencies = scan.frequencies_mhz[strong]
    wavenumbers = 2 * np.pi * frequencies / SPEED_MM_US
    room = 6 * SPEED_MM_US / array.frequency_mhz
    (top, left), (bottom, right) = points.min(axis=0) - room, points.max(axis=0) + room
    band = (wavenumbers[0], wavenumbers[-1])
    period = period_for(array.elements, array.pitch_mm, right - left, bottom)
    medium = Medium(array.x_mm[0], array.pitch_mm, period, band, (top, bottom), (left, right), reach=1.4)
    waits = np.exp(-2j * np.pi * frequencies[:, None, None] * (scan.delays_us.T - scan.start_us))
    sent = (response[strong, None, None] * waits)[:, None] * firing.T[:, None]
    sent = sent.reshape(len(strong), -1, array.elements)
    model = EchoModel(medium, wavenumbers, sent, np.arange(array.elements), array.fill, array.obliquity)
    echoes = model.echoes(np.stack([medium.gridded(rows[:, :2], rows[:, 2]) for rows in parts], axis=-1))
    total[..., strong] = torch.from_numpy(echoes).unflatten(1, total.shape[:2]).permute(1, 2, 4, 3, 0)
    return total


def _silence(scan: Scan, parts: list[np.ndarray], firing: np.ndarray) -> torch.Tensor:
    shape = (firing.shape[1], len(scan.angles_deg), len(parts), len(firing), len(scan.frequencies_mhz))
    return torch.zeros(shape, dtype=torch.complex64)
