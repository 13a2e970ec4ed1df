"""Making exported video fit for ULM."""

import numpy as np
import xarray as xr
from pydantic import Field

from ..data.drawn import drawn, vertices
from ..data.errors import InputError
from ..data.piecewise import transformed
from ..data.quantity import Quantity
from ..data.stack import check_shape, grid_of, quantity_of, with_values
from ..data.stage import Numbers, Progress, Settings, silent, stage
from .beamformed_rf import carrier_axis
from .grey import grey_scale


class Video(Settings):
    crop: Numbers | None = drawn("line", "Crop", "Two opposite corners of the part to keep: z, x, z, x. Auto: all.")
    linearise_db: float | None = Field(
        None,
        ge=5,
        le=150,
        title="Dynamic range (dB)",
        description="The scanner's, to undo log compression. Auto: leave it.",
    )


@stage("video", "Crop and linearise", "images")
def prepare_video(stack: xr.DataArray, settings: Video = Video(), progress: Progress = silent) -> xr.DataArray:
    """Crop away what surrounds the image, and turn log-compressed grey levels back into amplitudes."""
    if settings.crop:
        corners = np.rint(grid_of(stack).to_pixels(vertices(settings.crop, "line", "crop"))).clip(0, 2**31).astype(int)
        stack = stack[..., *(slice(low, high + 1) for low, high in np.sort(corners, axis=0).T)]
        check_shape(stack.shape)
    if settings.linearise_db:
        if quantity_of(stack) in (Quantity.IQ, Quantity.AMPLITUDE, Quantity.POWER) or carrier_axis(stack):
            raise InputError("These images are linear already.")
        scale, nepers = grey_scale(stack), np.float32(settings.linearise_db / 20 * np.log(10))

        def linear(frames: np.ndarray) -> np.ndarray:
            levels = scale.to_unit(frames)
            return np.exp(nepers * (levels - 1)) * (levels > 0)

        amplitudes = transformed(linear, stack, np.float32, progress)
        stack = with_values(stack, amplitudes, Quantity.AMPLITUDE)
    return stack
