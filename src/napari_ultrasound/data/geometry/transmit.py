"""One firing of a probe."""

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from .probe import Probe


class Transmit(BaseModel):
    """When and how strongly each element of the probe fires, and which elements then receive."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: From time zero to the peak of each element's pulse. None marks a silent element.
    delays_us: tuple[float | None, ...]
    #: Each element's weight. None means that all which fire do so equally.
    apodization: tuple[float, ...] | None = None
    #: None means that every element receives.
    receiving: tuple[bool, ...] | None = None

    @model_validator(mode="after")
    def _has_one_value_per_element(self) -> Transmit:
        if any(v is not None and len(v) != len(self.delays_us) for v in (self.apodization, self.receiving)):
            raise ValueError("a transmit's delays, apodization and receiving elements differ in number")
        return self

    @classmethod
    def of(cls, delays_us: Any, apodization: Any = None, receiving: Any = None) -> Transmit:
        """A transmit from arrays with one value per element. A NaN delay or a zero weight marks a silent element."""
        delays = np.ravel(delays_us).astype(float).round(9)
        weights = np.ones(len(delays)) if apodization is None else np.ravel(apodization).astype(float)
        if len(weights) != len(delays):
            raise ValueError(f"a transmit has {len(delays)} delays but {len(weights)} weights")
        fires = np.isfinite(delays) & (weights != 0)
        return cls(
            delays_us=np.where(fires, delays, np.array(None)).tolist(),
            apodization=None if (weights[fires] == 1).all() else weights.tolist(),
            receiving=None if receiving is None or np.all(receiving) else (np.ravel(receiving) != 0).tolist(),
        )

    @property
    def firing_times_us(self) -> np.ndarray:
        """The delays as an array, with NaN for a silent element."""
        return np.array(self.delays_us, float)


def plane_wave_delays(probe: Probe, angle_deg: float, speed_mm_us: float) -> np.ndarray:
    """Each element's delay in µs for a plane wave that crosses x = z = 0 at time zero. Positive angles go to +x."""
    angle = np.radians(angle_deg)
    return probe.positions_mm @ np.array([np.cos(angle), 0, np.sin(angle)]) / speed_mm_us
