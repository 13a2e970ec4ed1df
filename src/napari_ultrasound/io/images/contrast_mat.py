"""Contrast MAT files: `C` or `contrast_image` (z, x, time), with `z_res`, `x_res` and `frame_rate`."""

from pathlib import Path

import numpy as np
import xarray as xr

from ...data.errors import InputError
from ...data.stack import make_stack
from ..containers import mat

#: Ultrasound pixels lie in this range of mm. It spans a factor of 1000, so one unit of m, mm and µm fits.
PLAUSIBLE_MM = (0.002, 2)


def read(variables: mat.Struct, path: Path) -> dict[str, xr.DataArray]:
    frames = mat.field(variables, "C", "contrast_image")
    sides, rate = (
        [mat.number(variables, name) for name in ("z_res", "x_res")],
        mat.number(variables, "frame_rate"),
    )
    if not mat.is_array(frames, 3) or not (rate or any(sides)):
        return {}
    if frames.ndim > 3 or (all(sides) and mat.number(variables, "y_res") and not rate):
        raise InputError("This is a 3-D volume: it has an axis besides z, x and time. Only planes can be opened.")
    pixel = None
    if all(sides):
        fitting = (np.array(sides) * unit for unit in (1e3, 1, 1e-3))
        pixel = next((p for p in fitting if PLAUSIBLE_MM[0] <= p.min() and p.max() < PLAUSIBLE_MM[1]), None)
        if pixel is None:
            raise InputError(f"z_res and x_res, {sides[0]:g} and {sides[1]:g}, are no pixel size in m, mm or µm.")
    found = {"contrast": frames, "B-mode": mat.field(variables, "B_mode_image")}
    return {
        name: make_stack(
            v,
            ["z", "x", "time"][: v.ndim],
            pixel_mm=pixel if v.shape[:2] == frames.shape[:2] else None,
            frame_rate_hz=rate,
        )
        for name, v in found.items()
        if mat.is_array(v, 2)
    }
