"""The PICMUS challenge's channel data. Time zero is when the wave crosses the array's centre."""

import h5py
import numpy as np
import xarray as xr

from ...data.geometry.acquisition import Acquisition
from ...data.geometry.probe import Probe
from ...data.geometry.transmit import Transmit, plane_wave_delays
from ...data.stack import make_stack
from ..containers.hdf5 import complex_or_real, scalar
from .contradictions import check_count


def read(file: h5py.File) -> dict[str, xr.DataArray]:
    group = file.get("US/US_DATASET0000")
    if group is None or "angles" not in group:
        return {}
    geometry, modulation = group["probe_geometry"][()], scalar(group, "modulation_frequency", 1e-6)
    values = complex_or_real(group["data"], keep_imaginary=bool(modulation))
    probe = Probe.at(*1e3 * (geometry if len(geometry) == 3 else geometry.T).astype(float))
    angles_deg = np.degrees(np.ravel(group["angles"][()]).astype(float))
    check_count("probe_geometry", probe.count, "elements", values.shape[-2])
    check_count("The list of angles", len(angles_deg), "firings", values.shape[-3] if values.ndim > 2 else 1)
    speed = scalar(group, "sound_speed") or Acquisition().sound_speed_m_s
    acquisition = Acquisition(
        frequency_mhz=modulation or None,
        demodulation_mhz=modulation or None,
        sampling_mhz=scalar(group, "sampling_frequency", 1e-6),
        sound_speed_m_s=speed,
        start_us=scalar(group, "initial_time", 1e6) or 0,
        probe=probe,
        transmits=[Transmit.of(plane_wave_delays(probe, angle, speed / 1000)) for angle in angles_deg],
    )
    dims = ["time", "angle", "element", "sample"][-values.ndim :]
    return {"channels": make_stack(values, dims, acquisition=acquisition)}
