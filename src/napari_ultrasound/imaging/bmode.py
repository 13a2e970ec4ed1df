"""Log-compressed envelope images."""

import numpy as np
import xarray as xr
from pydantic import Field

from ..data.errors import InputError
from ..data.piecewise import transformed
from ..data.stack import grid_of, with_values
from ..data.stage import Progress, Settings, silent, stage
from .quantities import DECIBELS, POWER, as_echoes


class BMode(Settings):
    dynamic_range_db: float = Field(
        50,
        ge=5,
        le=150,
        title="Dynamic range (dB)",
        description="Echoes this far below the brightest are black.",
    )
    depth_gain_db_cm: float = Field(
        0, ge=-100, le=100, title="Depth gain (dB/cm)", description="Makes up for attenuation."
    )


@stage("bmode", "B-mode", "images")
def bmode(stack: xr.DataArray, settings: BMode = BMode(), progress: Progress = silent) -> xr.DataArray:
    """Log-compress the envelope: 0 dB is the brightest pixel of the whole stack."""
    stack = as_echoes(stack)
    if stack.dtype == np.uint8 and stack.name == "image":
        raise InputError("These 8-bit grey levels are log-compressed already. Linearise them first, under Video.")
    per_amplitude = np.float32(0.5 if stack.name == POWER else 1)
    grid = grid_of(stack)
    if settings.depth_gain_db_cm and grid.unit != "mm":
        raise InputError("A depth gain needs the pixel size. Calibrate the images first.")
    gain_db = (settings.depth_gain_db_cm * (grid.axis(0) - grid.origin[0])[:, None] / 10).astype(np.float32)
    levels = transformed(lambda frames: decibels(frames) * per_amplitude + gain_db, stack, np.float32, progress)
    levels -= max(float(np.fmax.reduce(levels, axis=None)), settings.dynamic_range_db - 600 * float(per_amplitude))
    return with_values(stack, np.fmax(levels, np.float32(-settings.dynamic_range_db), out=levels), DECIBELS)


def decibels(values: np.ndarray) -> np.ndarray:
    """The envelope in dB, with −600 for zero."""
    envelope = abs(values if values.dtype.kind in "fc" else values.astype(np.float32))
    return np.log(np.maximum(envelope, 1e-30, dtype=np.float32)) * np.float32(20 / np.log(10))
