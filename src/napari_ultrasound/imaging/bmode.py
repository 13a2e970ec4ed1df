"""Log-compressed envelope images."""

import numpy as np
import xarray as xr
from pydantic import Field

from ..data.errors import InputError
from ..data.metadata import with_metadata
from ..data.piecewise import transformed
from ..data.quantity import ECHOES, Quantity
from ..data.stack import grid_of, quantity_of, with_values
from ..data.stage import Progress, Settings, silent, stage
from .beamformed_rf import rf_as_iq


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


@stage("bmode", "B-mode", "images", quantities=ECHOES, volumes=True)
def bmode(stack: xr.DataArray, settings: BMode = BMode(), progress: Progress = silent) -> xr.DataArray:
    """Log-compress the envelope: 0 dB is the brightest pixel of the whole stack."""
    stack = rf_as_iq(stack)
    if quantity_of(stack) is Quantity.GREY:
        raise InputError("These grey levels are log-compressed already. Linearise them first, under Video.")
    per_amplitude = np.float32(0.5 if quantity_of(stack) is Quantity.POWER else 1)
    grid = grid_of(stack)
    if settings.depth_gain_db_cm and grid.unit != "mm":
        raise InputError("A depth gain needs the pixel size. Calibrate the images first.")
    depths_mm = (grid.axis("z") - grid.origin[0]).reshape(-1, *[1] * (len(grid.shape) - 1))
    gain_db = (settings.depth_gain_db_cm * depths_mm / 10).astype(np.float32)
    levels = transformed(lambda frames: decibels(frames) * per_amplitude + gain_db, stack, np.float32, progress)
    levels -= max(float(np.fmax.reduce(levels, axis=None)), settings.dynamic_range_db - 600 * float(per_amplitude))
    np.fmax(levels, np.float32(-settings.dynamic_range_db), out=levels)
    return with_metadata(with_values(stack, levels, Quantity.DECIBELS), dynamic_range_db=settings.dynamic_range_db)


def decibels(values: np.ndarray) -> np.ndarray:
    """The envelope in dB, with −600 for zero."""
    envelope = abs(values if values.dtype.kind in "fc" else values.astype(np.float32))
    return np.log(np.maximum(envelope, 1e-30, dtype=np.float32)) * np.float32(20 / np.log(10))
