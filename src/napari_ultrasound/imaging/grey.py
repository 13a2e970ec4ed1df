"""Log-compressed images of any numeric type as grey levels from 0 to 1, and back."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..data.errors import InputError
from ..data.metadata import metadata_of
from ..data.quantity import Quantity
from ..data.stack import quantity_of
from .beamformed_rf import rf_as_iq
from .bmode import bmode


@dataclass(frozen=True)
class GreyScale:
    black: float
    white: float
    dtype: np.dtype

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return (values.astype(np.float32) - np.float32(self.black)) / np.float32(self.white - self.black)

    def from_unit(self, levels: np.ndarray) -> np.ndarray:
        values = self.black + levels.clip(0, 1) * (self.white - self.black)
        return (values if self.dtype.kind == "f" else values.round()).astype(self.dtype)


def as_shown(stack: xr.DataArray) -> xr.DataArray:
    """IQ, RF and power become their B-mode image; other images are taken to be log-compressed already."""
    stack = rf_as_iq(stack)
    return bmode(stack) if quantity_of(stack) in (Quantity.IQ, Quantity.POWER) else stack


def grey_scale(stack: xr.DataArray) -> GreyScale:
    """The values of black and white: by the bits in use, by the dynamic range, or by the usual float ranges."""
    low, high = float(stack.min()), float(stack.max())
    if not np.isfinite([low, high]).all():
        raise InputError("The image holds NaN or infinite values.")
    if quantity_of(stack) is Quantity.DECIBELS and (dynamic_range := metadata_of(stack).dynamic_range_db):
        low, high = -dynamic_range, 0
    elif low < 0:
        high = max(high, 0)
    elif stack.dtype.kind in "iu":
        low, high = 0, min(2 ** max(int(high).bit_length() + 1 & ~1, 8) - 1, np.iinfo(stack.dtype).max)
    else:
        low, high = 0, 1 if high <= 1 else 255 if 100 < high <= 255 else high
    return GreyScale(low, high, stack.dtype)
