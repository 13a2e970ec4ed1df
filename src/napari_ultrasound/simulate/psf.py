"""Point spread functions as finely sampled tables, and frames drawn with them."""

import numpy as np
from numba import njit

#: Table samples to a pixel.
FINE = 8
#: Bins of spatial frequency along each axis.
BINS = 72


def table_axes(reach: np.ndarray) -> list[np.ndarray]:
    """Offsets in pixels along z and x of a table that reaches this many whole pixels."""
    return [np.arange(-r * FINE, r * FINE + 1) / FINE for r in reach]


def plane_wave_psf(
    rng: np.random.Generator,
    pixel: np.ndarray,
    reach: np.ndarray,
    bandwidth: float,
    aperture: tuple[float, float],
    taper: float,
    steering: np.ndarray,
    aberration: float,
    ringing: float,
) -> np.ndarray:
    """The baseband image of a point under plane-wave compounding, with a peak of 1 at its centre.

    Each frequency, transmit angle and receive angle adds one plane wave to the image.

    Parameters
    ----------
    pixel
        (z, x) in wavelengths.
    aperture, steering
        The receive angles' limits and the transmit angles, in radians.
    aberration
        RMS phase error across the aperture, in radians.
    ringing
        For how many periods a resonant bubble rings on.
    """
    across = np.linspace(-1, 1, 64)
    frequency = 1 + bandwidth * np.linspace(-1.15, 1.15, 48)[:, None, None]
    sent, received = steering[:, None], np.interp(across, (-1, 1), aperture)
    error = np.cos(np.outer(across, [2, 3, 4.5, 7]) + rng.uniform(0, 7, 4)) @ rng.normal(size=4) * aberration / 1.4
    weights = 0.5 ** (abs(2 * (frequency - 1) / bandwidth) ** rng.uniform(1.8, 3.5)) * (frequency > 0.1)
    weights = weights / (1 + 2j * np.pi * ringing * (frequency - rng.uniform(0.8, 1.2)))
    weights = weights * (1 - taper + taper * np.cos(np.pi * across / 2) ** 2) * np.exp(1j * error * frequency)
    waves = frequency * (np.cos(sent) + np.cos(received)) - 2, frequency * (np.sin(sent) + np.sin(received))
    weights = np.broadcast_to(weights, waves[0].shape).ravel()
    bins = [np.linspace(k.min(), k.max() + 1e-9, BINS) for k in waves]
    z, x = (np.rint((k.ravel() - b[0]) / (b[1] - b[0])).astype(int) for k, b in zip(waves, bins))
    spectrum = np.bincount(z * BINS + x, weights.real, BINS**2) + 1j * np.bincount(z * BINS + x, weights.imag, BINS**2)

    def image(axes: list[np.ndarray]) -> np.ndarray:
        down, sideways = (np.exp(2j * np.pi * np.outer(a, b)).astype(np.complex64) for a, b in zip(axes, bins))
        return down @ spectrum.reshape(BINS, BINS).astype(np.complex64) @ sideways.T

    # Aberration and ringing move the peak, which is where anyone would say that the bubble is.
    centre = np.zeros(2)
    for span in (2.0, 0.1):
        offsets = np.linspace(-span, span, 41)
        near = abs(image([c + offsets for c in centre]))
        centre += offsets[list(np.unravel_index(near.argmax(), near.shape))]
    table = image([c + axis * size for c, axis, size in zip(centre, table_axes(reach), pixel)])
    return faded(table / abs(table).max())


def gaussian_psf(reach: np.ndarray, sigma: np.ndarray, turn: float) -> np.ndarray:
    z, x = np.meshgrid(*table_axes(reach), indexing="ij", sparse=True)
    u, v = z * np.cos(turn) + x * np.sin(turn), x * np.cos(turn) - z * np.sin(turn)
    return np.exp(-0.5 * ((u / sigma[0]) ** 2 + (v / sigma[1]) ** 2)).astype(np.complex64)


def faded(table: np.ndarray) -> np.ndarray:
    """Tapered to nothing at its rim, where it would otherwise draw a rectangle."""
    z, x = (np.clip((1 - abs(np.linspace(-1, 1, size))) * 4, 0, 1) for size in table.shape)
    return (table * np.outer(z, x)).astype(np.complex64)


@njit(nogil=True, fastmath=True, cache=True)
def draw(frames: np.ndarray, tables: np.ndarray, points: np.ndarray, kinds: np.ndarray, echoes: np.ndarray) -> None:
    """Add to frames (time, z, x) the tables[kinds] at points (time, n, 2), times the echoes (time, n)."""
    reach_z, reach_x = tables.shape[1] // (2 * FINE), tables.shape[2] // (2 * FINE)
    for t in range(len(frames)):
        for n in range(points.shape[1]):
            z, x, table, echo = points[t, n, 0], points[t, n, 1], tables[kinds[t, n]], echoes[t, n]
            top, left = int(np.ceil(z - reach_z)), int(np.ceil(x - reach_x))
            first_z, first_x = (top - z + reach_z) * FINE, (left - x + reach_x) * FINE
            down, right = np.float32(first_z % 1), np.float32(first_x % 1)
            for i in range(max(-top, 0), min(2 * reach_z, frames.shape[1] - top)):
                above, below = table[int(first_z) + i * FINE], table[int(first_z) + i * FINE + 1]
                for j in range(max(-left, 0), min(2 * reach_x, frames.shape[2] - left)):
                    k = int(first_x) + j * FINE
                    a, b = (
                        above[k] + right * (above[k + 1] - above[k]),
                        below[k] + right * (below[k + 1] - below[k]),
                    )
                    frames[t, top + i, left + j] += echo * (a + down * (b - a))
