"""USTB's UFF: channel data, and beamformed data on a linear scan."""

from typing import Any

import h5py
import numpy as np
import xarray as xr

from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.metadata import with_metadata
from ...data.stack import make_stack
from ..containers.hdf5 import complex_or_real, scalar
from .plane_waves import from_centre, linear_pitch


def read(file: h5py.File) -> dict[str, xr.DataArray]:
    readers = {"uff.channel_data": _channels, "uff.beamformed_data": _images}
    classes = {name: np.ravel(node.attrs.get("class", ""))[0] for name, node in file.items()}
    classes = {name: kind.decode() if isinstance(kind, bytes) else str(kind) for name, kind in classes.items()}
    if not set(classes.values()) & set(readers):
        return {}
    from pyuff_ustb import Uff

    found, refusal = {}, None
    for name in sorted((name for name in classes if classes[name] in readers), key=classes.__getitem__, reverse=True):
        try:
            found[name] = readers[classes[name]](Uff(file.filename).read(name), file[name])
        except InputError as error:
            refusal = f"{name}: {error}"
    if not found:
        raise InputError(refusal)
    return {name: with_metadata(stack, refused=refusal) for name, stack in found.items()}


def _channels(data: Any, group: h5py.Group) -> xr.DataArray:
    waves = data.sequence if isinstance(data.sequence, list) else [data.sequence]
    if any(wave.wavefront.name != "plane" and not np.isinf(wave.source.distance) for wave in waves):
        raise InputError("This is a focused or diverging sequence. Only plane waves can be beamformed.")
    if any(wave.source.elevation for wave in waves):
        raise InputError("This is a 3-D sequence. Only plane waves in one plane can be beamformed.")
    positions = 1e3 * np.column_stack([data.probe.x, data.probe.y, data.probe.z])
    modulation = scalar(group, "modulation_frequency", 1e-6) or None
    acquisition = Acquisition(
        frequency_mhz=scalar(group, "pulse/center_frequency", 1e-6) or modulation,
        demodulation_mhz=modulation,
        sampling_mhz=scalar(group, "sampling_frequency", 1e-6),
        sound_speed_m_s=scalar(group, "sound_speed") or Acquisition().sound_speed_m_s,
        start_us=scalar(group, "initial_time", 1e6) or 0,
        pitch_mm=linear_pitch(positions),
    )
    angles, delays_us = np.array([(float(wave.source.azimuth), 1e6 * float(wave.delay)) for wave in waves]).T
    acquisition = from_centre(acquisition, angles, -delays_us, len(positions))
    values = complex_or_real(group["data"], keep_imaginary=bool(modulation))
    if values.shape[-2] != len(positions):
        raise InputError(f"The data has {values.shape[-2]} channels, but the probe {len(positions)} elements.")
    values, prf = values.reshape(-1, len(waves), *values.shape[-2:]), scalar(group, "PRF")
    dims, rate = ["time", "angle", "element", "sample"], prf / len(waves) if prf else None
    return make_stack(
        values if len(values) > 1 else values[0],
        dims[len(values) == 1 :],
        frame_rate_hz=rate,
        acquisition=acquisition,
    )


def _images(data: Any, group: h5py.Group) -> xr.DataArray:
    if not hasattr(data.scan, "x_axis"):
        raise InputError("This is a sector or 3-D scan. Only linear scans can be opened.")
    z, x = (1e3 * np.ravel(axis).astype(float) for axis in (data.scan.z_axis, data.scan.x_axis))
    if not all(np.allclose(np.diff(axis), np.diff(axis).mean(), rtol=1e-2) for axis in (z, x)):
        raise InputError("The scan's pixels are not evenly spaced.")
    values = complex_or_real(group["data"])
    if values.shape[-1] != z.size * x.size:
        values = values.T
    # (frame, wave, channel, pixel), of which MATLAB leaves out the first if they are single.
    values = values.reshape(*(1,) * (4 - values.ndim), *values.shape[:-1], len(x), len(z))
    if values.shape[2] > 1:
        raise InputError("The channels of this beamformed data are not yet summed.")
    stack = make_stack(
        values[:, :, 0],
        ["time", "angle", "x", "z"],
        pixel_mm=(np.diff(z).mean(), np.diff(x).mean()),
        origin_mm=(z[0], x[0]),
        acquisition=Acquisition(frequency_mhz=scalar(group, "pulse/center_frequency", 1e-6) or None),
    )
    # UFF's own frame_rate is the speed of playback.
    return stack.squeeze([dim for dim in ("time", "angle") if stack.sizes[dim] == 1], drop=True)
