"""MUST channel data: `RF` (sample, element, angle, frame, pulse) with a `param` struct in SI units."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
from scipy.io import whosmat

from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.geometry.transmit import Transmit, plane_wave_delays
from ...data.stack import make_stack
from ..containers import mat
from .contradictions import ROUNDING_US, check_count, check_width, same_wave
from .must_probe import pitch_of, probe_of


def read(variables: mat.Struct, path: Path) -> dict[str, xr.DataArray]:
    found = {}
    for name in variables:
        if (match := re.fullmatch("(?:RF|IQ)(.*)", name, re.IGNORECASE)) and mat.is_array(values := variables[name], 2):
            param = mat.field(variables, f"param{match[1]}", "param")
            # Complex data beside a `param` is more often a beamformed image than channel data.
            if isinstance(param, Mapping) and (name[0] in "Rr" or values.shape[1] in _element_counts(param)):
                found[name] = _channels(values, _stored_shape(path, name), param)
    return found


def _element_counts(param: mat.Struct) -> list[float]:
    """What the struct gives as the number of elements, or else the sizes of its arrays with a value for each."""
    if stated := mat.number(param, "Nelements"):
        return [stated]
    return [size for name in ("TXdelay", "TXapodization") for size in np.shape(mat.field(param, name))]


def _stored_shape(path: Path, name: str) -> tuple[int, ...]:
    """With the singleton axes, without which one angle's frames and pulses would pass for angles and frames."""
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return file[name].shape[::-1]
    return next(shape for variable, shape, _ in whosmat(path) if variable == name)


def _channels(values: Any, shape: tuple[int, ...], param: mat.Struct) -> xr.DataArray:
    channels = values.shape[1]
    check_count("param.Nelements", mat.number(param, "Nelements"), "elements", channels)
    acquisition = Acquisition(
        frequency_mhz=mat.number(param, "fc", scale=1e-6),
        sampling_mhz=mat.number(param, "fs", scale=1e-6),
        sound_speed_m_s=mat.number(param, "c") or Acquisition().sound_speed_m_s,
        start_us=mat.number(param, "t0", scale=1e6) or 0,
        probe=probe_of(param, channels),
        pitch_mm=pitch_of(param),
        element_count=channels,
    )
    check_width(mat.number(param, "width", scale=1e3), acquisition)
    acquisition = _with_transmits(acquisition, param, channels)
    slow = _slow_axes(shape[2:] if shape[:2] == values.shape[:2] else values.shape[2:], acquisition.transmit_count)
    prf = mat.number(param, "PRF")
    rate = prf / (slow.get("angle", 1) * slow.get("pulse", 1)) if prf else None
    return make_stack(values, ["sample", "element", *slow], frame_rate_hz=rate, acquisition=acquisition)


def _slow_axes(sizes: tuple[int, ...], transmits: int | None) -> dict[str, int]:
    """The name and size of each axis after the elements that has more than one item."""
    names = ["time"] if len(sizes) == 1 and transmits in (None, 1) else ["angle", "time", "pulse"]
    slow = {name: size for name, size in zip(names, sizes) if size > 1}
    if transmits not in (None, slow.get("angle", 1)):
        raise InputError(
            f"There are {transmits} transmit angles but {slow.get('angle', 1)} firings, in an order that the file "
            "does not give. Save RF as (sample, element, angle, frame)."
        )
    return slow


def _with_transmits(acquisition: Acquisition, param: mat.Struct, channels: int) -> Acquisition:
    if mat.number(param, "passive"):
        return acquisition.changed(transmits=[Transmit.of(np.full(channels, np.nan))])
    delays, weights = (_per_element(param, name, channels) for name in ("TXdelay", "TXapodization"))
    stated = mat.field(param, "TXangle")
    angles_deg = None if stated is None else np.degrees(np.ravel(stated).astype(float))
    if delays is not None:
        delays_us = 1e6 * delays
        if angles_deg is not None:
            _check_angles(angles_deg, delays_us, acquisition)
    elif angles_deg is None:
        return acquisition
    else:
        by_angle = acquisition.changed(angles_deg=angles_deg.tolist())
        if weights is None or (waves := by_angle.known_transmits()) is None:
            return by_angle
        delays_us = np.array([wave.firing_times_us for wave in waves])
    if weights is not None and len(weights) not in (1, len(delays_us)):
        raise InputError(f"param.TXapodization is for {len(weights)} transmits, but there are {len(delays_us)}.")
    weights = np.broadcast_to(1 if weights is None else np.nan_to_num(weights), delays_us.shape)
    return acquisition.changed(transmits=list(map(Transmit.of, delays_us, weights)))


def _per_element(param: mat.Struct, name: str, channels: int) -> np.ndarray | None:
    """(transmit, element), also if it is saved the other way round."""
    if (value := mat.field(param, name)) is None:
        return None
    rows = np.atleast_2d(np.asarray(value, float))
    if rows.ndim > 2:
        raise InputError(f"param.{name} must have one row for each transmit, but it has {rows.ndim} axes.")
    rows = rows.T if rows.shape[1] != channels == len(rows) else rows
    check_count(f"param.{name}", rows.shape[1], "elements", channels)
    return rows


def _check_angles(angles_deg: np.ndarray, delays_us: np.ndarray, acquisition: Acquisition) -> None:
    if len(angles_deg) != len(delays_us):
        raise InputError(f"param.TXangle is for {len(angles_deg)} transmits, but param.TXdelay for {len(delays_us)}.")
    probe = acquisition.known_probe()
    # One angle does not describe a matrix array's wave, and a curved array's may count from its normals.
    if probe is None or probe.kind != "linear":
        return
    x = np.array(probe.x_mm)
    for number, (angle, delays) in enumerate(zip(angles_deg, delays_us), start=1):
        fires = np.isfinite(delays)
        # The angle of a diverging or focused wave is only its tilt, which the delays hold anyway.
        is_plane = fires.sum() > 2 and abs(_off_line(x[fires], delays[fires])).max() < ROUNDING_US / 2
        if is_plane and not same_wave(delays, plane_wave_delays(probe, angle, acquisition.speed_mm_us)):
            raise InputError(
                f"param.TXangle gives {angle:.3g}° for transmit {number}, but param.TXdelay makes a plane wave at "
                "another angle. Also check the pitch."
            )


def _off_line(x: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - np.polyval(np.polyfit(x, values, 1), x)
