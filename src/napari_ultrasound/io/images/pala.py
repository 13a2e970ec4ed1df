"""PALA blocks: `IQ` (z, x, time), with the grid in `PData` and the rates in `UF` or `P`."""

from collections import ChainMap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.geometry.channels import acquisition_of
from ...data.geometry.grid import PLANE
from ...data.metadata import with_metadata
from ...data.stack import frame_axes, grid_of, make_stack
from ...data.tables.table import found_in
from ..containers import mat


def read(variables: mat.Struct, path: Path) -> dict[str, Any]:
    if not mat.is_array(mat.field(variables, "IQ"), 2):
        return {}
    if mat.field(variables, "PData") is None and (sequence := _sequence_beside(path)):
        with mat.opened(sequence) as settings:
            return _block(ChainMap(variables, settings))  # type: ignore[arg-type]
    return _block(variables)


def _block(variables: mat.Struct) -> dict[str, Any]:
    iq, pdata, uf, truth = (mat.field(variables, name) for name in ("IQ", "PData", "UF", "ListPos"))
    if pdata is None and uf is None:
        return {}
    acquisition = Acquisition(
        frequency_mhz=mat.number(uf, "TwFreq", "TxFreq") or mat.number(mat.field(variables, "Trans"), "frequency"),
        sound_speed_m_s=sound_speed(variables),
    )
    pdata = next(iter(mat.listed(pdata)), None)
    axes = ["z", "x", "y"] if is_volume(iq.shape, pdata) else ["z", "x"]
    dims = axes + (["time"] if iq.ndim < len(axes) + 2 else ["angle", "time"])
    stack = on_pixel_grid(iq, dims[: iq.ndim], pdata, acquisition, frame_rate(variables))
    if iq.ndim == 4 and mat.field(pdata, "Size") is None:
        stack = with_metadata(stack, guessed_axes=True)
    has_truth = mat.is_array(truth, 2) and acquisition_of(stack).grid_wavelengths
    return {"IQ": stack, "truth": _truth(np.asarray(truth), stack)} if has_truth else {"IQ": stack}


def _truth(positions: np.ndarray, stack: xr.DataArray) -> pd.DataFrame:
    """From ListPos (bubble, 4, frame): x, y and z in wavelengths, and not finite where there is no bubble."""
    points = positions.reshape(-1, 4, stack.sizes.get("time", 1))[:, [2, 0]].transpose(2, 0, 1)
    present, grid = np.isfinite(points).all(axis=2), grid_of(stack)
    first, pixel = np.reshape(acquisition_of(stack).grid_wavelengths or (), (2, 2))
    z, x = grid.to_world((points[present] - first) / pixel).T
    table = pd.DataFrame({"frame": np.nonzero(present)[0], f"z_{grid.unit}": z, f"x_{grid.unit}": x})
    return found_in(table, stack)


def frame_rate(variables: mat.Struct) -> float | None:
    return mat.number(mat.field(variables, "UF"), "FrameRateUF") or mat.number(mat.field(variables, "P"), "FrameRate")


def sound_speed(variables: mat.Struct) -> float:
    parameters = mat.field(mat.field(variables, "Resource"), "Parameters")
    return mat.number(parameters, "speedOfSound") or Acquisition().sound_speed_m_s


def on_pixel_grid(
    values: Any, dims: list[str], pdata: Any, acquisition: Acquisition, frame_rate_hz: float | None
) -> xr.DataArray:
    """A stack on Verasonics' `PData` grid, whose PDelta and Origin are [x, y, z] in wavelengths."""
    delta, origin, size = (mat.field(pdata, name) for name in ("PDelta", "Origin", "Size"))
    axes = frame_axes(dims)
    if size is not None and tuple(np.ravel(size)[: len(axes)]) != values.shape[: len(axes)]:
        stated, found = (" × ".join(f"{n:.0f}" for n in shape[: len(axes)]) for shape in (np.ravel(size), values.shape))
        raise InputError(f"PData describes {stated} pixels, but the images have {found}.")
    if delta is None:
        return make_stack(values, dims, frame_rate_hz=frame_rate_hz, acquisition=acquisition)
    if np.size(delta) != 3 or (origin is not None and np.size(origin) != 3):
        raise InputError("PData.PDelta and PData.Origin must each be [x, y, z].")
    order = ["xyz".index(axis) for axis in axes]
    step, first = (np.asarray(v, float)[order] for v in (delta, np.zeros(3) if origin is None else origin))
    if dims[0] == "y":
        # The scanner's own volumes have rows that run from the greatest y downward.
        values = values[::-1]
        first[1] -= (len(values) - 1) * step[1]
    if axes == PLANE:
        acquisition = acquisition.changed(grid_wavelengths=(*first, *step))
    wavelength = acquisition.wavelength_mm
    return make_stack(
        values,
        dims,
        pixel_mm=tuple(step * wavelength) if wavelength else None,
        origin_mm=tuple(first * (wavelength or 0)),
        frame_rate_hz=frame_rate_hz,
        acquisition=acquisition,
    )


def is_volume(shape: tuple[int, ...], pdata: Any) -> bool:
    size, delta = mat.field(pdata, "Size"), mat.field(pdata, "PDelta")
    if len(shape) < 3 or np.size(size) < 3 or min(size[:3]) <= 1:
        return False
    # Some scripts put the number of frames in Size(3), and then have no step along y.
    steps_along_y = np.size(delta) == 3 and delta[1] != 0
    return bool(steps_along_y or (len(shape) > 3 and shape[2] == size[2]))


def _sequence_beside(path: Path) -> Path | None:
    """The simulated sets keep their settings in NAME_sequence.mat, beside or above NAME_IQ001.mat."""
    for folder in path.resolve().parents[:2]:
        for sequence in sorted(folder.glob("*_sequence.mat"), reverse=True):
            if path.name.startswith(sequence.name.removesuffix("sequence.mat")):
                return sequence
    return None
