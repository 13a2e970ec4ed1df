"""Where a probe's elements are."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from ..errors import InputError

MAX_ELEMENTS = 2**14
#: A probe with up to this many rows only shapes its slice with them, so it images a plane.
MOST_ROWS_OF_A_PLANE = 3
#: Positions that differ by less than this, in mm, are the same.
SAME_PLACE_MM = 0.002


class Probe(BaseModel):
    """The centre of each element in mm: x along the array, y across it, and z into the body.

    Examples
    --------
    >>> Probe.curved(128, pitch_mm=0.5, radius_mm=50).kind
    'curved'
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    x_mm: tuple[float, ...] = Field(min_length=2, max_length=MAX_ELEMENTS)
    #: None stands for zero at every element.
    y_mm: tuple[float, ...] | None = None
    z_mm: tuple[float, ...] | None = None
    #: The probe's nominal frequency, where a file gives it apart from that of the echoes.
    frequency_mhz: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_one_position_per_element(self) -> Probe:
        if any(values is not None and len(values) != len(self.x_mm) for values in (self.y_mm, self.z_mm)):
            raise ValueError("x, y and z must be given for the same number of elements")
        if np.ptp(self.positions_mm, axis=0).max() < SAME_PLACE_MM:
            raise ValueError("all of the probe's elements lie at one place")
        return self

    @classmethod
    def at(cls, x_mm: Any, y_mm: Any = 0, z_mm: Any = 0) -> Probe:
        """A probe with its elements at these positions."""
        x, y, z = (np.ravel(values).astype(float).round(9) for values in np.broadcast_arrays(x_mm, y_mm, z_mm))
        return cls(x_mm=x.tolist(), y_mm=y.tolist() if y.any() else None, z_mm=z.tolist() if z.any() else None)

    @classmethod
    def linear(cls, elements: int, pitch_mm: float) -> Probe:
        """A linear or phased array, with x = 0 at its centre."""
        return cls.at((np.arange(elements) - (elements - 1) / 2) * pitch_mm)

    @classmethod
    def curved(cls, elements: int, pitch_mm: float, radius_mm: float) -> Probe:
        """A convex array, with z = 0 on the chord between its ends."""
        if not radius_mm > pitch_mm * (elements - 1) / (2 * np.pi):
            raise InputError(f"{elements} elements at a pitch of {pitch_mm:g} mm do not fit a {radius_mm:g} mm radius.")
        angles = (np.arange(elements) - (elements - 1) / 2) * 2 * np.arcsin(pitch_mm / (2 * radius_mm))
        return cls.at(radius_mm * np.sin(angles), 0, radius_mm * (np.cos(angles) - np.cos(angles[0])))

    def with_pitch(self, pitch_mm: float) -> Probe:
        """The same flat array, stretched along x."""
        return self.model_copy(
            update={"x_mm": tuple((np.array(self.x_mm) * pitch_mm / self.pitch_mm).round(9).tolist())}
        )

    @property
    def count(self) -> int:
        return len(self.x_mm)

    @property
    def positions_mm(self) -> np.ndarray:
        """(element, 3) as (z, y, x)."""
        zeros = (0.0,) * self.count
        return np.column_stack([self.z_mm or zeros, self.y_mm or zeros, self.x_mm])

    @property
    def is_flat(self) -> bool:
        return self.z_mm is None or bool(np.ptp(self.z_mm) < SAME_PLACE_MM)

    @property
    def kind(self) -> Literal["linear", "curved", "matrix"]:
        """A phased array counts as linear: only its waves differ."""
        rows = 1 + np.count_nonzero(np.diff(np.sort(self.y_mm or [0])) > SAME_PLACE_MM)
        return "matrix" if rows > MOST_ROWS_OF_A_PLANE else "linear" if self.is_flat else "curved"

    @property
    def pitch_mm(self) -> float:
        """The usual distance from an element to its nearest neighbour."""
        positions = self.positions_mm
        sample = positions[:: self.count // 16 + 1]
        distances = np.linalg.norm(sample[:, None] - positions, axis=-1)
        nearest = np.where(distances > SAME_PLACE_MM, distances, np.inf).min(axis=1)
        return float(f"{np.median(nearest):.6g}")
