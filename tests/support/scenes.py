"""Channel data of points, as a sum of one wavelet from each element. It shares nothing with the beamformer."""

import numpy as np

import napari_ultrasound as us

SPEED = 1.54


def echoes(probe, delays_us, points, frequency, depth_mm, speed=SPEED, strengths=None):
    """Analytic RF (transmit, element, sample) from time zero, at four samples a period. Points are (z, y, x)."""
    samples = int(2.3 * depth_mm / speed * 4 * frequency)
    frequencies = np.fft.fftfreq(samples, 1 / (4 * frequency))
    band = np.flatnonzero(abs(frequencies / frequency - 1) < 0.7)
    rays = np.reshape(points, (-1, 1, 3)) - probe.positions_mm
    distances = np.linalg.norm(rays, axis=-1)
    cosines = np.maximum((rays * normals(probe)).sum(axis=-1) / distances, 0)
    # Each element is nearly as wide as the pitch, which makes it directional.
    gains = cosines * np.sinc(0.9 * probe.pitch_mm * frequency / speed * np.sqrt(1 - cosines**2 + 1e-12))
    travel = gains / np.sqrt(distances) * np.exp(-2j * np.pi * frequencies[band[0]] * distances / speed)
    advance = np.exp(-2j * np.pi * frequencies[1] * distances / speed)
    strengths = np.ones(len(distances)) if strengths is None else strengths
    spectra = np.zeros((len(delays_us), probe.count, samples), complex)
    for index in band:
        f = frequencies[index]
        sent = np.nan_to_num(np.exp(-2j * np.pi * f * np.array(delays_us)))
        spectra[..., index] = (sent @ travel.T * strengths) @ travel * np.exp(-((f / frequency - 1) ** 2) / 0.08)
        travel *= advance
    return np.fft.ifft(spectra)


def normals(probe):
    if probe.is_flat:
        return np.array([1, 0, 0])
    along = np.gradient(probe.positions_mm, axis=0)
    return along[:, ::-1] * [1, 0, -1] / np.linalg.norm(along, axis=1, keepdims=True)


def channel_data(probe, delays_us, points, frequency=3.0, depth_mm=50, speed=SPEED, strengths=None, receiving=None):
    rf = echoes(probe, delays_us, points, frequency, depth_mm, speed, strengths).real.astype(np.float32)
    transmits = [us.Transmit.of(d, receiving=r) for d, r in zip(delays_us, receiving or [None] * len(delays_us))]
    facts = us.Acquisition(frequency_mhz=frequency, sampling_mhz=4 * frequency, probe=probe, transmits=transmits)
    return us.make_stack(rf, ["angle", "element", "sample"], acquisition=facts)


def from_zero(delays):
    return delays - np.nanmin(delays)


def plane(probe, along_deg, across_deg=0):
    sines = np.sin(np.radians([across_deg, along_deg]))
    return from_zero(probe.positions_mm @ np.r_[np.sqrt(1 - sines @ sines), sines] / SPEED)


def diverging(probe, source):
    return from_zero(np.linalg.norm(probe.positions_mm - source, axis=1) / SPEED)


def focused(probe, focus, elements=slice(None)):
    delays = np.full(probe.count, np.nan)
    delays[elements] = -np.linalg.norm(probe.positions_mm[elements] - focus, axis=1) / SPEED
    return from_zero(delays)


def matrix(columns=18, rows=16, pitch=0.3):
    x, y = np.meshgrid((np.arange(columns) - columns / 2 + 0.5) * pitch, (np.arange(rows) - rows / 2 + 0.5) * pitch)
    return us.Probe.at(x, y)


def peak_near(image, point, reach):
    """The centre of what stands above half of the envelope's maximum near a point (z, y, x), in the image's axes."""
    place = {axis: value for axis, value in zip("zyx", point) if axis in image.dims}
    envelope = abs(image.sel({axis: slice(value - reach, value + reach) for axis, value in place.items()}))
    top = np.maximum(envelope - envelope.max() / 2, 0)
    return np.array([float((top * top[axis]).sum() / top.sum()) if axis in place else 0 for axis in "zyx"])
