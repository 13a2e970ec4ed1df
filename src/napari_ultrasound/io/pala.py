"""PALA blocks: `IQ` (z, x, time), with the grid in `PData` and the rates in `UF` or `P`."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..data.acquisition import Acquisition
from ..data.errors import InputError
from ..data.stack import make_stack
from . import mat


def read(variables: dict[str, Any], path: Path) -> dict[str, xr.DataArray]:
    iq = mat.field(variables, "IQ")
    if not mat.is_array(iq, 2):
        return {}
    if mat.field(variables, "PData") is None:
        variables = _sequence_beside(path) | variables
    pdata, uf = mat.field(variables, "PData"), mat.field(variables, "UF")
    if pdata is None and uf is None:
        return {}
    rate = mat.number(uf, "FrameRateUF") or mat.number(mat.field(variables, "P"), "FrameRate")
    acquisition = Acquisition(
        frequency_mhz=mat.number(uf, "TwFreq") or mat.number(mat.field(variables, "Trans"), "frequency"),
        sound_speed_m_s=sound_speed(variables),
    )
    dims = ["z", "x", "time"] if iq.ndim < 4 else ["z", "x", "angle", "time"]
    return {"IQ": on_pixel_grid(iq, dims[: iq.ndim], pdata, acquisition, rate)}


def sound_speed(variables: dict[str, Any]) -> float:
    parameters = mat.field(mat.field(variables, "Resource"), "Parameters")
    return mat.number(parameters, "speedOfSound") or Acquisition().sound_speed_m_s


def on_pixel_grid(
    values: Any, dims: list[str], pdata: Any, acquisition: Acquisition, frame_rate_hz: float | None
) -> xr.DataArray:
    """A stack on Verasonics' `PData` grid, whose PDelta and Origin are [x, y, z] in wavelengths."""
    pdata = next(iter(mat.listed(pdata)), None)
    delta, origin, size = (mat.field(pdata, name) for name in ("PDelta", "Origin", "Size"))
    if size is not None and tuple(size[:2]) != values.shape[:2]:
        raise InputError(
            f"PData describes {size[0]:.0f} × {size[1]:.0f} pixels, but the images have "
            f"{values.shape[0]} × {values.shape[1]}."
        )
    if delta is None:
        return make_stack(values, dims, frame_rate_hz=frame_rate_hz, acquisition=acquisition)
    if np.size(delta) != 3 or (origin is not None and np.size(origin) != 3):
        raise InputError("PData.PDelta and PData.Origin must each be [x, y, z].")
    step, first = (np.asarray(v, float)[[2, 0]] for v in (delta, np.zeros(3) if origin is None else origin))
    acquisition = acquisition.changed(grid_wavelengths=(*first, *step))
    wavelength = acquisition.wavelength_mm
    return make_stack(
        values,
        dims,
        pixel_mm=step * wavelength if wavelength else None,
        origin_mm=first * (wavelength or 0),
        frame_rate_hz=frame_rate_hz,
        acquisition=acquisition,
    )


def _sequence_beside(path: Path) -> dict[str, Any]:
    """The simulated sets keep their settings in NAME_sequence.mat, beside or above NAME_IQ001.mat."""
    for folder in path.resolve().parents[:2]:
        for sequence in sorted(folder.glob("*_sequence.mat"), reverse=True):
            if path.name.startswith(sequence.name.removesuffix("sequence.mat")):
                return mat.variables(sequence)
    return {}
