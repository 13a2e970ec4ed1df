"""PyBF data sets: `data/rf_data/frame_N/shot_M` (element, sample). Time zero is at the array's centre."""

import h5py
import numpy as np
import xarray as xr
from natsort import natsorted

from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.stack import make_stack
from ..containers.hdf5 import array_of, scalar
from .plane_waves import from_centre


def read(file: h5py.File) -> dict[str, xr.DataArray]:
    if "data/rf_data" not in file or "trans_params" not in file:
        return {}
    data, probe = file["data"], file["trans_params"]
    mode = next(iter(data["tx_mode"]))
    if not mode.startswith("PW") or (scalar(probe, "y_num_of_elements") or 1) > 1:
        raise InputError(
            f"This is a {mode} sequence, or a 3-D one. Only plane waves from a linear array can be beamformed."
        )
    frames = [data["rf_data"][name] for name in natsorted(data["rf_data"])]
    values = np.stack([np.stack([array_of(frame[shot]) for shot in natsorted(frame)]) for frame in frames])
    timing = file["sim_params" if "sim_params" in file else "hardware_params"]
    # The simulated sets' own shift already takes in their start time.
    shift_us = scalar(data, "correction_time_shift", 1e6)
    start_us = (scalar(timing, "start_time", 1e6) or 0) - (scalar(timing, "correction_time", 1e6) or 0)
    acquisition = Acquisition(
        frequency_mhz=scalar(probe, "f_central", 1e-6),
        sampling_mhz=scalar(data, "f_sampling", 1e-6) or scalar(timing, "f_sampling_hz", 1e-6),
        pitch_mm=scalar(probe, "x_pitch", 1e3),
        start_us=start_us if shift_us is None else -shift_us,
    )
    angles = np.ravel(data["tx_mode"][mode][()])
    acquisition = from_centre(acquisition, angles, np.zeros(len(angles)), values.shape[-2])
    dims, rate = ["time", "angle", "element", "sample"], scalar(data, "fps")
    return {
        "channels": make_stack(
            values if len(frames) > 1 else values[0],
            dims[len(frames) == 1 :],
            frame_rate_hz=rate,
            acquisition=acquisition,
        )
    }
