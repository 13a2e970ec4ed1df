"""USTB's UFF: channel data, and beamformed data on a linear scan."""

from typing import Any

import h5py
import numpy as np
import xarray as xr
from pydantic import ValidationError

from ...data.errors import InputError, explain
from ...data.geometry.acquisition import Acquisition
from ...data.geometry.probe import Probe
from ...data.metadata import with_metadata
from ...data.stack import make_stack
from ..containers.hdf5 import complex_or_real, scalar
from .contradictions import check_count, check_radius, check_width
from .uff_waves import transmits_of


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
        except (InputError, ValidationError) as error:
            refusal = f"{name}: {explain(error)}"
    if not found:
        raise InputError(refusal)
    return {name: with_metadata(stack, refused=refusal) for name, stack in found.items()}


def _channels(data: Any, group: h5py.Group) -> xr.DataArray:
    modulation = scalar(group, "modulation_frequency", 1e-6) or None
    values = complex_or_real(group["data"], keep_imaginary=bool(modulation))
    speed = scalar(group, "sound_speed") or Acquisition().sound_speed_m_s
    probe = _probe(data, group["probe"], values.shape[-2])
    transmits = transmits_of(group["sequence"], probe, speed)
    pitches = [scalar(group["probe"], name, 1e3) for name in ("pitch", "pitch_x", "pitch_y")]
    acquisition = Acquisition(
        frequency_mhz=scalar(group, "pulse/center_frequency", 1e-6) or modulation,
        demodulation_mhz=modulation,
        sampling_mhz=scalar(group, "sampling_frequency", 1e-6),
        sound_speed_m_s=speed,
        start_us=scalar(group, "initial_time", 1e6) or 0,
        probe=probe,
        pitch_mm=min(filter(None, pitches if probe.y_mm else pitches[:2]), default=None),
        transmits=transmits,
    )
    check_width(scalar(group["probe"], "element_width", 1e3), acquisition)
    # (frame, wave, channel, sample), of which MATLAB leaves out the first if they are single.
    if len(transmits) > 1 or values.ndim > 3:
        check_count("The sequence", len(transmits), "waves", values.shape[-3] if values.ndim > 2 else 1)
    values, prf = values.reshape(-1, len(transmits), *values.shape[-2:]), scalar(group, "PRF")
    dims, rate = ["time", "angle", "element", "sample"], prf / len(transmits) if prf else None
    return make_stack(
        values if len(values) > 1 else values[0],
        dims[len(values) == 1 :],
        frame_rate_hz=rate,
        acquisition=acquisition,
    )


def _probe(data: Any, group: h5py.Group, channels: int) -> Probe:
    """As in USTB's beamformer, `geometry` is in the coordinates of the waves, and `origin` is not added to it."""
    probe = Probe.at(*1e3 * np.asarray(data.probe.geometry, float)[:3])
    check_count("The probe's geometry", probe.count, "elements", channels)
    grid = (scalar(group, "N_x") or 0) * (scalar(group, "N_y") or 0)
    check_count("The probe's N", scalar(group, "N") or grid or None, "elements", channels)
    check_radius(scalar(group, "radius", 1e3) or scalar(group, "radius_x", 1e3), probe)
    return probe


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
