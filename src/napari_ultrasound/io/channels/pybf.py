"""PyBF data sets: `data/rf_data/frame_N/shot_M` (element, sample).

Time zero is the first firing in a measured set, and the wave crossing the array's centre in a simulated one.
"""

import h5py
import numpy as np
import xarray as xr
from natsort import natsorted

from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.geometry.probe import Probe
from ...data.geometry.transmit import Transmit, plane_wave_delays
from ...data.metadata import with_metadata
from ...data.stack import make_stack
from ..containers.hdf5 import array_of, scalar
from .contradictions import check_count, check_width


def read(file: h5py.File) -> dict[str, xr.DataArray]:
    if "data/rf_data" not in file or "trans_params" not in file:
        return {}
    data, transducer, is_simulated = file["data"], file["trans_params"], "sim_params" in file
    frames = [data["rf_data"][name] for name in natsorted(data["rf_data"])]
    values = np.stack([np.stack([array_of(frame[shot]) for shot in natsorted(frame)]) for frame in frames])
    timing = file["sim_params" if is_simulated else "hardware_params"]
    # The simulated sets' own shift already takes in their start time.
    shift_us = scalar(data, "correction_time_shift", 1e6) if is_simulated else None
    start_us = (scalar(timing, "start_time", 1e6) or 0) - (scalar(timing, "correction_time", 1e6) or 0)
    probe = _probe(transducer, values.shape[-2])
    acquisition = Acquisition(
        frequency_mhz=scalar(transducer, "f_central", 1e-6),
        sampling_mhz=scalar(data, "f_sampling", 1e-6) or scalar(timing, "f_sampling_hz", 1e-6),
        start_us=start_us if shift_us is None else -shift_us,
        probe=probe,
        # A probe's pitch is the distance to the nearest element, which may be in the next row.
        pitch_mm=None if probe.y_mm else scalar(transducer, "x_pitch", 1e3),
    )
    check_width(scalar(transducer, "x_width", 1e3), acquisition)
    mode, refused = next(iter(data["tx_mode"])), None
    if mode.startswith("PW"):
        angles_deg = np.degrees(np.ravel(data["tx_mode"][mode][()]).astype(float))
        check_count(f"tx_mode/{mode}", len(angles_deg), "shots", values.shape[1])
        acquisition = _with_plane_waves(acquisition, angles_deg, is_simulated)
    else:
        refused = f"tx_mode/{mode}: PyBF defines the timing of plane waves only, so these transmits are unknown."
    dims, rate = ["time", "angle", "element", "sample"], scalar(data, "fps")
    stack = make_stack(
        values if len(frames) > 1 else values[0], dims[len(frames) == 1 :], frame_rate_hz=rate, acquisition=acquisition
    )
    return {"channels": with_metadata(stack, refused=refused)}


def _probe(transducer: h5py.Group, channels: int) -> Probe:
    """A centred grid, numbered along x first."""
    rows = int(scalar(transducer, "y_num_of_elements") or 1)
    columns = int(scalar(transducer, "x_num_of_elements") or channels // rows)
    check_count("trans_params", rows * columns, "elements", channels)
    x_pitch, y_pitch = (scalar(transducer, name, 1e3) or 0 for name in ("x_pitch", "y_pitch"))
    if not x_pitch or (rows > 1 and not y_pitch):
        raise InputError("trans_params does not give the pitch of the elements.")
    x = (np.arange(columns) - (columns - 1) / 2) * x_pitch
    y = (np.arange(rows) - (rows - 1) / 2) * y_pitch
    return Probe.at(*np.meshgrid(x, y))


def _with_plane_waves(acquisition: Acquisition, angles_deg: np.ndarray, from_centre: bool) -> Acquisition:
    if not from_centre:
        return acquisition.changed(angles_deg=angles_deg.tolist())
    assert acquisition.probe
    waves = [plane_wave_delays(acquisition.probe, angle, acquisition.speed_mm_us) for angle in angles_deg]
    return acquisition.changed(transmits=list(map(Transmit.of, waves)))
