"""The PICMUS challenge's channel data. Time zero is when the wave crosses the array's centre."""

import h5py
import numpy as np
import xarray as xr

from ...data.geometry.acquisition import Acquisition
from ...data.stack import make_stack
from ..containers.hdf5 import complex_or_real, scalar
from .plane_waves import from_centre, linear_pitch


def read(file: h5py.File) -> dict[str, xr.DataArray]:
    group = file.get("US/US_DATASET0000")
    if group is None or "angles" not in group:
        return {}
    geometry, modulation = group["probe_geometry"][()], scalar(group, "modulation_frequency", 1e-6)
    values = complex_or_real(group["data"], keep_imaginary=bool(modulation))
    acquisition = Acquisition(
        frequency_mhz=modulation or None,
        demodulation_mhz=modulation or None,
        sampling_mhz=scalar(group, "sampling_frequency", 1e-6),
        sound_speed_m_s=scalar(group, "sound_speed") or Acquisition().sound_speed_m_s,
        start_us=scalar(group, "initial_time", 1e6) or 0,
        pitch_mm=linear_pitch(1e3 * (geometry.T if len(geometry) == 3 else geometry)),
    )
    angles = np.ravel(group["angles"][()]).astype(float)
    acquisition = from_centre(acquisition, angles, np.zeros(len(angles)), values.shape[-2])
    dims = ["time", "angle", "element", "sample"][-values.ndim :]
    return {"channels": make_stack(values, dims, acquisition=acquisition)}
