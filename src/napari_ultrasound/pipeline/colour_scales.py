"""How each kind of image is coloured, on screen and in exported figures."""

from dataclasses import dataclass

import numpy as np

from ..data.quantity import Quantity


@dataclass(frozen=True)
class ColourScale:
    label: str
    colormap: str
    limits: tuple[float, float]
    gamma: float = 1.0


def colour_scale_of(quantity: Quantity, values: np.ndarray, speed_unit: str | None = None) -> ColourScale:
    """Colours for real values of this quantity."""
    finite = values[np.isfinite(values)].astype(float)
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    top = float(np.quantile(abs(finite[finite != 0]), 0.99)) if finite.any() else 1.0
    unit = str(speed_unit).replace("_", "/")
    if quantity in (Quantity.DENSITY, Quantity.TRACK_DENSITY):
        return ColourScale("Localizations" if quantity is Quantity.DENSITY else "Tracks", "hot", (0, top), 0.6)
    if quantity is Quantity.SPEED:
        return ColourScale(f"Speed ({unit})", "turbo", (0, top))
    if quantity is Quantity.AXIAL_FLOW:
        return ColourScale(f"Axial velocity ({unit}), positive downwards", "coolwarm", (-top, top))
    if quantity is Quantity.DIRECTION:
        return ColourScale("Direction (°): 0 down, 90 right", "hsv", (-180, 180))
    if quantity in (Quantity.POWER, Quantity.MAXIMUM):
        return ColourScale(
            "Power Doppler" if quantity is Quantity.POWER else "Maximum intensity", "magma", (0, top), 0.6
        )
    if quantity is Quantity.UNCERTAINTY:
        return ColourScale("Expected error", "magma", (0, top))
    if quantity is Quantity.SSIM:
        return ColourScale("Local SSIM", "viridis", (0, 1))
    if quantity is Quantity.RF and low < 0:
        return ColourScale("RF", "gray", (-top, top))
    if values.dtype == np.uint8 and high > 64:
        low, high = 0, 255
    return ColourScale(
        "dB" if quantity is Quantity.DECIBELS else "Intensity", "gray", (low, high if high > low else low + 1)
    )
