"""The regular grid that an image or a volume lies on."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, model_validator

PLANE = ("z", "x")
VOLUME = ("z", "y", "x")


class Grid(BaseModel):
    """Evenly spaced pixel centres along (z, x), or along (z, y, x) in a volume."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    shape: tuple[int, ...]
    origin: tuple[float, ...] = ()
    step: tuple[PositiveFloat, ...] = ()
    unit: Literal["mm", "px"] = "px"

    @model_validator(mode="before")
    @classmethod
    def _in_pixels_by_default(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "shape" not in given:
            return given
        count = len(given["shape"])
        return {"origin": (0.0,) * count, "step": (1.0,) * count} | given

    @model_validator(mode="after")
    def _has_two_or_three_axes(self) -> Grid:
        if len(self.shape) not in (2, 3) or not len(self.shape) == len(self.origin) == len(self.step):
            raise ValueError("a grid needs a size, an origin and a step for each of z and x, or of z, y and x")
        return self

    @property
    def axes(self) -> tuple[str, ...]:
        return PLANE if len(self.shape) == 2 else VOLUME

    def axis(self, name: str) -> np.ndarray:
        """The centres of the pixels along the named axis."""
        index = self.axes.index(name)
        return self.origin[index] + self.step[index] * np.arange(self.shape[index])

    def coords(self) -> dict[str, Any]:
        return {name: (name, self.axis(name), {"units": self.unit}) for name in self.axes}

    def to_world(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(self.origin) + pixels * np.asarray(self.step)

    def to_pixels(self, positions: np.ndarray) -> np.ndarray:
        return (positions - np.asarray(self.origin)) / np.asarray(self.step)

    def matches(self, other: Grid) -> bool:
        return (self.shape, self.unit) == (other.shape, other.unit) and np.allclose(
            self.origin + self.step, other.origin + other.step, rtol=1e-5, atol=1e-6
        )
