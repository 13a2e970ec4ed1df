"""MUST channel data: `RF` (sample, element, angle or frame) with a `param` struct in SI units."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.stack import make_stack
from ..containers import mat
from .plane_waves import fit_plane_waves


def read(variables: mat.Struct, path: Path) -> dict[str, xr.DataArray]:
    found = {}
    for name in variables:
        if (match := re.fullmatch("(?:RF|IQ)(.*)", name, re.IGNORECASE)) and mat.is_array(values := variables[name], 2):
            param = mat.field(variables, f"param{match[1]}", "param")
            elements = mat.number(param, "Nelements")
            # Complex data beside a `param` is more often a beamformed image than channel data.
            if isinstance(param, Mapping) and (name[0] in "Rr" or elements == values.shape[1]):
                found[name] = _channels(values, param)
    return found


def _channels(values: Any, param: mat.Struct) -> xr.DataArray:
    if mat.number(param, "Nelements") not in (None, values.shape[1]):
        raise InputError(f"param.Nelements disagrees with the {values.shape[1]} columns of the channel data.")
    if mat.number(param, "radius") not in (None, np.inf):
        raise InputError("This is a curved array. Only linear arrays can be beamformed.")
    acquisition = Acquisition(
        frequency_mhz=mat.number(param, "fc", scale=1e-6),
        sampling_mhz=mat.number(param, "fs", scale=1e-6),
        pitch_mm=mat.number(param, "pitch", scale=1e3),
        sound_speed_m_s=mat.number(param, "c") or Acquisition().sound_speed_m_s,
        start_us=mat.number(param, "t0", scale=1e6) or 0,
    )
    if (delays := mat.field(param, "TXdelay")) is not None and acquisition.pitch_mm:
        delays_us = np.atleast_2d(np.asarray(delays, float)) * 1e6
        delays_us = delays_us if delays_us.shape[1] == values.shape[1] else delays_us.T
        acquisition = fit_plane_waves(acquisition, delays_us, values.shape[1])
    elif (angles := mat.field(param, "TXangle")) is not None:
        acquisition = acquisition.changed(angles_deg=np.degrees(np.ravel(angles).astype(float)).tolist())
    count = len(acquisition.angles_deg or [0])
    if values.ndim == 3 and values.shape[2] != count and count > 1:
        raise InputError(
            f"There are {count} transmit angles but {values.shape[2]} firings, in an order that the file does "
            "not give. Save RF as (sample, element, angle, frame)."
        )
    slow = ["time"] if values.ndim == 3 and count == 1 else ["angle", "time", "pulse"][: values.ndim - 2]
    prf = mat.number(param, "PRF")
    firings = count * (values.shape[4] if values.ndim == 5 else 1)
    rate = prf / firings if prf else None
    return make_stack(values, ["sample", "element", *slow], frame_rate_hz=rate, acquisition=acquisition)
