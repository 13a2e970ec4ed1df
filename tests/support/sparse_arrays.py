"""Small recordings of sparse arrays, from the scatterer-by-scatterer simulator, which the fit does not use."""

from functools import cache

import numpy as np
import xarray as xr

import napari_ultrasound as us
from napari_ultrasound.data.geometry.channels import with_acquisition
from napari_ultrasound.simulate.echoes import Scan, spectra, to_rf
from napari_ultrasound.simulate.transducer import Transducer

ARRAY = Transducer(frequency_mhz=7, pitch_mm=0.26, elements=48, bandwidth=0.6, fill=0.75, tilt=1)
SCAN = Scan(ARRAY, (-11.0, -4.0, 1.0, 6.0, 12.0), top_mm=3, bottom_mm=15)
WIRES = np.array([(5.3, -2.9), (12.4, 3.3)])
CYST = (9.1, 1.2, 0.9)
REGION = {"top_mm": 4, "bottom_mm": 14, "step_z_mm": 0.08, "step_x_mm": 0.11}
EVERY_SECOND, EVERY_FOURTH = tuple(range(1, 48, 2)), tuple(range(0, 48, 4))


@cache
def _rf(firing):
    """A slanted band of tissue with a cyst in it, and a wire above and below."""
    rng = np.random.default_rng(3)
    points = rng.uniform([6, -4], [12, 4.5], (2500, 2))
    z, x = points.T
    points = points[(abs(z - 9 - 0.15 * x) < 1.6) & (np.hypot(z - CYST[0], x - CYST[1]) > CYST[2])]
    strengths = np.r_[rng.normal(size=len(points)), 25, 25]
    weights = np.isin(np.arange(48), firing)[:, None]
    return to_rf(SCAN, spectra(SCAN, np.vstack([points, WIRES])[None], strengths[None, :, None], weights))[0, :, 0]


def recording(live=tuple(range(48)), silent=False, stated=True):
    """With `silent`, the other elements do not fire either, which the data says only if that is `stated`."""
    rf, is_live = _rf(live if silent else tuple(range(48))), np.isin(np.arange(48), live)
    noise = np.random.default_rng(len(live)).normal(0, 0.01 * _rf(tuple(range(48))).std(), rf.shape)
    data = SCAN.channel_data(((rf + noise) * is_live[:, None]).astype(np.float32), ["angle"])
    if silent and stated:
        transmits = [us.Transmit.of(delays, is_live) for delays in SCAN.delays_us.T]
        data = with_acquisition(data, us.acquisition_of(data).changed(angles_deg=None, transmits=transmits))
    return data


def compounded(data, **settings):
    return us.bmode(us.compound(data, us.Compounding(**REGION | settings)))


def restored(data, **settings):
    return us.restore(data, us.Restoration(**REGION | settings))


def psnr(image, reference=None):
    reference = compounded(recording()) if reference is None else reference
    assert us.grid_of(image).matches(us.grid_of(reference))
    return float(10 * np.log10(50**2 / xr.DataArray((image.values - reference.values) ** 2).mean()))


def save_as_must(data, path):
    from scipy.io import savemat

    facts = us.acquisition_of(data)
    delays = np.array([wave.firing_times_us for wave in facts.known_transmits()]) / 1e6
    param = {"fs": facts.sampling_mhz * 1e6, "fc": 7e6, "pitch": 0.26e-3, "t0": facts.start_us / 1e6, "TXdelay": delays}
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {"RF": data.transpose("sample", "element", "angle").values, "param": param})
