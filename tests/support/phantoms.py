"""Analytic data with known answers, made without the package's simulator."""

import numpy as np
import pandas as pd
from skimage.transform import resize

import napari_ultrasound as us
from napari_ultrasound.data.tables.table import found_in

SPEED = 1.54


def noise(rng, *shape):
    return ((rng.normal(size=shape) + 1j * rng.normal(size=shape)) / 2**0.5).astype(np.complex64)


def stack(values, pixel=(0.1, 0.125), rate=500, frequency=7.7):
    dims = ["pulse", "time", "z", "x"][-values.ndim :]
    facts = us.Acquisition(frequency_mhz=frequency)
    return us.make_stack(values, dims, pixel_mm=pixel, origin_mm=(5, -2), frame_rate_hz=rate, acquisition=facts)


def spots(points, shape, sigma=(0.9, 1.3)):
    """Gaussian spots of height 1 at points (time, n, 2), in pixels."""
    z = np.exp(-0.5 * ((np.arange(shape[0]) - points[..., :1]) / sigma[0]) ** 2)
    x = np.exp(-0.5 * ((np.arange(shape[1]) - points[..., 1:]) / sigma[1]) ** 2)
    return np.einsum("tnz,tnx->tzx", z, x).astype(np.float32)


def table(points_mm, **columns):
    """Points (time, n, 2) as localizations in a 6.4 × 8 mm field from (5, −2), at λ = 0.2 mm and 500 Hz."""
    frames, count = points_mm.shape[:2]
    rows = {"frame": np.repeat(np.arange(frames), count), "z_mm": points_mm[..., 0].ravel()}
    rows = pd.DataFrame(rows | {"x_mm": points_mm[..., 1].ravel()} | columns).dropna().reset_index(drop=True)
    return found_in(rows, stack(np.zeros((frames, 64, 64))))


def element_x(elements=64, pitch=0.3):
    return (np.arange(elements) - (elements - 1) / 2) * pitch


def point_echo(times_us, angle_deg, point=(14.0, 2.5), frequency=5.0, x=None):
    """The analytic echo (element, sample), with time zero when the plane wave crosses the array's centre."""
    x, angle = element_x() if x is None else x, np.radians(angle_deg)
    path = point[0] * np.cos(angle) + point[1] * np.sin(angle) + np.hypot(point[0], x - point[1])
    late = times_us - path[:, None] / SPEED
    return np.exp(-0.5 * (late * frequency / 0.9) ** 2 + 2j * np.pi * frequency * late)


def firing_delays(angle_deg, x=None):
    """Each element's delay after the first firing, and when the wave crosses the centre."""
    delays = (element_x() if x is None else x) * np.sin(np.radians(angle_deg)) / SPEED
    return delays - delays.min(), -delays.min()


def brightest(image):
    """(z, x) of the envelope's maximum."""
    envelope = abs(image.squeeze())
    z, x = np.unravel_index(np.argmax(envelope.values), envelope.shape)
    return float(envelope["z"][z]), float(envelope["x"][x])


def slab(thickness, tilt_deg=0.0, side=1, pixel=(0.02, 0.02), shape=(400, 450)):
    """A gingiva mask on a flat tooth, and its margin. The thickness is a function of the distance from that."""
    margin, turn = np.array([5.01, 4.51 - 2 * side]), np.radians(tilt_deg)
    z, x = np.arange(shape[0])[:, None] * pixel[0] - margin[0], (np.arange(shape[1]) * pixel[1] - margin[1]) * side
    along, height = x * np.cos(turn) + z * np.sin(turn), x * np.sin(turn) - z * np.cos(turn)
    mask = (along > 0) & (height > 0) & (height < thickness(np.maximum(along, 0)))
    return us.make_stack(mask.astype(np.uint8), ["z", "x"], pixel_mm=pixel, quantity="mask"), tuple(margin)


def vessel_block(rng, vessels, frames=120, shape=(48, 56), shift_px=(0, 0), speckle=None, bubbles=12, step_px=0.6):
    """IQ frames of bubbles that flow along straight vessels (n, 2, 2), in pixels, through still speckle."""
    vessels = np.asarray(vessels, float) + shift_px
    lengths = np.linalg.norm(vessels[:, 1] - vessels[:, 0], axis=1)
    points = np.empty((frames, bubbles, 2))
    for bubble in range(bubbles):
        frame = -rng.integers(30)
        while frame < frames:
            chosen = rng.integers(len(vessels))
            path = np.linspace(*vessels[chosen], int(lengths[chosen] / step_px)) + rng.normal(0, 0.1, 2)
            seen = np.arange(max(frame, 0), min(frame + len(path), frames))
            points[seen, bubble] = path[seen - frame]
            frame += len(path)
    phases = np.exp(2j * np.pi * (rng.random(bubbles) + 0.23 * np.arange(frames)[:, None]))
    echoes = sum(phases[:, n, None, None] * spots(points[:, [n]], shape) for n in range(bubbles))
    speckle = 300 * noise(rng, *shape) if speckle is None else speckle
    return stack((20 * echoes + speckle + noise(rng, frames, *shape)).astype(np.complex64))


def resized(image, shape, calibrated=True):
    """An 8-bit image on other pixels, which cover the same field."""
    grid = us.grid_of(image)
    step = np.multiply(grid.step, grid.shape) / shape
    origin = tuple(np.array(grid.origin) + (step - grid.step) / 2)
    values = resize(image.values, shape, preserve_range=True).round().astype(np.uint8)
    return us.make_stack(values, ["z", "x"], **({"pixel_mm": tuple(step), "origin_mm": origin} if calibrated else {}))
