"""Contrast recordings from PyMUST's simulator and beamformer, which owe nothing to this package's."""

import numpy as np
import pandas as pd
import pymust
from scipy import ndimage

import napari_ultrasound as us

ANGLES_DEG, OVERSAMPLING, REACH = (-5, 0, 5), 6, (5, 9)


def point_spread(frequency_mhz, pitch_wavelengths, bandwidth, depth_wavelengths, f_number):
    """PyMUST's complex image of one point, at a sixth of a wavelength."""
    wavelength, param = 1540e-6 / frequency_mhz, pymust.utils.Param()
    param.fc, param.pitch, param.Nelements = frequency_mhz * 1e6, pitch_wavelengths * wavelength, 96
    param.width, param.bandwidth, param.radius, param.fnumber = 0.9 * param.pitch, bandwidth, np.inf, f_number
    param.fs, depth = 4 * param.fc, depth_wavelengths * wavelength
    z, x = np.meshgrid(*(np.linspace(-r, r, 2 * r * OVERSAMPLING + 1) * wavelength for r in REACH), indexing="ij")
    image = 0
    for delays in (pymust.txdelay(param, angle) for angle in np.radians(ANGLES_DEG)):
        points = np.zeros((1, 2)), np.array([[depth, 1.5 * depth]]), np.array([[1, 1e-9]])
        iq = pymust.rf2iq(pymust.simus(*points, delays, param)[0], param)
        image = image + (pymust.dasmtx(iq, x, z + depth, delays, param) @ iq.ravel("F")).reshape(x.shape, order="F")
    return image * np.exp(-4j * np.pi * z / wavelength) / abs(image).max()


def recording(frequency_mhz, pixel_wavelengths, bubbles, psf, frames=200, size=(72, 88), seed=0):
    """Bubbles on arcs through pulsing speckle, 22 dB over the noise; and the truth."""
    rng, pixel, wavelength = np.random.default_rng(seed), np.array(pixel_wavelengths), 1.54 / frequency_mhz
    extent = pixel * size
    vessel, phase = rng.integers(18, size=bubbles), rng.uniform(0, 2 * np.pi, bubbles)
    radius = (rng.uniform(0.25, 1.0, 18) * extent.mean())[vessel] + rng.normal(0, 0.2, bubbles)
    centres, speed = (
        rng.uniform(-0.1, 1.1, (18, 2))[vessel] * extent,
        (rng.uniform(0.1, 0.8, 18) * rng.choice([-1, 1], 18))[vessel],
    )
    turn = phase + np.arange(frames)[:, None] * speed / radius
    points = (centres + radius[:, None] * np.stack([np.sin(turn), np.cos(turn)], -1)) % extent
    strength, iq = np.exp(rng.normal(0, 0.3, bubbles)), np.zeros((frames, *size), np.complex64)
    parts = [ndimage.spline_filter(part) for part in (psf.real, psf.imag)]
    for frame, bubble in np.ndindex(frames, bubbles):
        low, high = np.clip(
            [(points[frame, bubble] - REACH) // pixel + 1, (points[frame, bubble] + REACH) // pixel + 1], 0, size
        ).astype(int)
        offsets = (
            np.mgrid[low[0] : high[0], low[1] : high[1]] * pixel[:, None, None] - points[frame, bubble, :, None, None]
        )
        at = (offsets + np.reshape(REACH, (2, 1, 1))) * OVERSAMPLING
        real, imaginary = (ndimage.map_coordinates(part, at, prefilter=False) for part in parts)
        iq[frame, low[0] : high[0], low[1] : high[1]] += (
            strength[bubble] * (real + 1j * imaginary) * np.exp(4j * np.pi * offsets[0])
        )

    def hiss(shape, grain):
        values = ndimage.gaussian_filter(rng.normal(size=(*shape, 2)) @ [1, 1j], grain / pixel, axes=(-2, -1))
        return values / values.std()

    beat = 0.03 * np.sin(np.arange(frames) / 9)[:, None, None] * np.linspace(0.5, 1.5, size[0])[:, None]
    iq += 15 * hiss(size, np.array([0.35, 0.6])) * np.exp(4j * np.pi * beat) + 0.08 * hiss(
        iq.shape, np.array([0.2, 0.4])
    )
    facts = us.Acquisition(frequency_mhz=frequency_mhz)
    stack = us.make_stack(iq, ["time", "z", "x"], pixel_mm=pixel * wavelength, frame_rate_hz=500, acquisition=facts)
    z, x = (points * wavelength).reshape(-1, 2).T
    return stack, pd.DataFrame({"frame": np.repeat(np.arange(frames), bubbles), "z_mm": z, "x_mm": x})
