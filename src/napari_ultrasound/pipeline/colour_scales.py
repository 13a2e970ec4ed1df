"""How each kind of image is coloured, on screen and in exported figures."""

from dataclasses import dataclass

import numpy as np

from ..imaging.quantities import DECIBELS


@dataclass(frozen=True)
class Look:
    label: str
    colormap: str
    limits: tuple[float, float]
    gamma: float = 1.0
    #: Whether it is a map, to be laid over the anatomy.
    overlay: bool = False


def look_of(name: str, values: np.ndarray) -> Look:
    """Colours for real values of the named quantity."""
    finite = values[np.isfinite(values)].astype(float)
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    top = float(np.quantile(abs(finite[finite != 0]), 0.99)) if finite.any() else 1.0
    unit = "/".join(name.split("_")[-2:])
    if name in ("density", "track_density"):
        return Look("Tracks" if "track" in name else "Localizations", "hot", (0, top), 0.6, overlay=True)
    if name.startswith("speed_"):
        return Look(f"Speed ({unit})", "turbo", (0, top), overlay=True)
    if name.startswith("axial_flow_"):
        return Look(f"Axial velocity ({unit}), positive downwards", "coolwarm", (-top, top), overlay=True)
    if name == "direction_deg":
        return Look("Direction (°): 0 down, 90 right", "hsv", (-180, 180), overlay=True)
    if name in ("power_doppler", "mip"):
        return Look("Power Doppler" if name != "mip" else "Maximum intensity", "magma", (0, top), 0.6)
    if name == "uncertainty":
        return Look("Expected error", "magma", (0, top))
    if name == "ssim":
        return Look("Local SSIM", "viridis", (0, 1))
    if name == "rf" and low < 0:
        return Look("RF", "gray", (-top, top))
    if values.dtype == np.uint8 and high > 64:
        low, high = 0, 255
    return Look("dB" if name == DECIBELS else "Intensity", "gray", (low, high if high > low else low + 1))
