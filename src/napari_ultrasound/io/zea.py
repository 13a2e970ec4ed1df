"""zea files: `raw_data` (frame, transmit, sample, element, 1 or 2), in tracks or at the root."""

import h5py
import numpy as np
import xarray as xr

from ..data.acquisition import Acquisition
from ..data.errors import InputError
from ..data.stack import make_stack
from .hdf5 import array_of, scalar
from .plane_waves import fit_plane_waves, linear_pitch


def read(file: h5py.File) -> dict[str, xr.DataArray]:
    groups = dict(file["tracks"].items()) if "tracks" in file else {"channels": file}
    return {
        name: _channels(file, group) for name, group in groups.items() if "data/raw_data" in group and "scan" in group
    }


def _channels(file: h5py.File, track: h5py.Group) -> xr.DataArray:
    scan, raw = track["scan"], array_of(track["data/raw_data"])
    transmits, elements = raw.shape[1], raw.shape[3]

    def each(name: str) -> np.ndarray:
        return np.broadcast_to(np.ravel(scan[name][()] if name in scan else 0).astype(float), transmits)

    if (np.isfinite(each("focus_distances")) & (each("focus_distances") != 0)).any():
        raise InputError("This is a focused or diverging sequence. Only plane waves can be beamformed.")
    if each("azimuth_angles").any():
        raise InputError("This is a 3-D sequence. Only plane waves in one plane can be beamformed.")
    geometry = scan["probe_geometry"] if "probe_geometry" in scan else file["probe/probe_geometry"]
    frequency = scalar(scan, "center_frequency", 1e-6)
    acquisition = Acquisition(
        frequency_mhz=frequency,
        demodulation_mhz=scalar(scan, "demodulation_frequency", 1e-6) or None,
        sampling_mhz=scalar(scan, "sampling_frequency", 1e-6),
        sound_speed_m_s=scalar(scan, "sound_speed") or Acquisition().sound_speed_m_s,
        pitch_mm=linear_pitch(1e3 * geometry[()].astype(float)),
        start_us=1e6 * each("initial_times")[0],
    )
    firing = scan["tx_apodizations"][()] != 0 if "tx_apodizations" in scan else True
    late_us = 1e6 * (each("initial_times")[0] - each("initial_times")) + (
        1e6 * each("t_peak") if "t_peak" in scan else _peak_us(scan, frequency)
    )
    delays_us = np.where(firing, 1e6 * scan["t0_delays"][()].astype(float), np.nan) + late_us[:, None]
    acquisition = fit_plane_waves(acquisition, delays_us, elements)
    values = raw[..., 0] + np.complex64(1j) * raw[..., 1] if raw.shape[-1] == 2 else raw[..., 0]
    rate = None
    if "time_to_next_transmit" in scan and len(raw) > 1:
        periods = (
            np.ravel(scan["time_to_next_transmit"][()])
            .astype(float)[: (len(raw) - 1) * transmits]
            .reshape(-1, transmits)
            .sum(axis=1)
        )
        rate = float(f"{1 / periods.mean():.6g}") if np.ptp(periods) < 0.01 * periods.mean() else None
    dims = ["time", "angle", "sample", "element"]
    return make_stack(
        values if len(raw) > 1 else values[0],
        dims[len(raw) == 1 :],
        frame_rate_hz=rate,
        acquisition=acquisition,
    )


def _peak_us(scan: h5py.Group, frequency_mhz: float | None) -> np.ndarray | float:
    """As zea does without `t_peak`: the peak of the two-way waveform, sampled at 250 MHz, or else one period."""
    from scipy.signal import hilbert

    if isinstance(waveforms := scan.get("waveforms_two_way"), h5py.Dataset):
        return abs(hilbert(waveforms[()])).argmax(axis=-1) / 250
    return 1 / frequency_mhz if frequency_mhz else 0
