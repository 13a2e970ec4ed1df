"""Facts about how a recording was made. None means unknown."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat


class Acquisition(BaseModel):
    """What the scanner did. Pixel size and frame rate live in a stack's coordinates."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    frequency_mhz: PositiveFloat | None = None
    sound_speed_m_s: PositiveFloat = 1540.0
    #: (z, x) of the first pixel, then of a pixel's sides, where a file gives them in wavelengths.
    grid_wavelengths: tuple[float, float, PositiveFloat, PositiveFloat] | None = None

    # Channel data only.
    #: What IQ was mixed down by, where that is not the centre frequency.
    demodulation_mhz: PositiveFloat | None = None
    sampling_mhz: PositiveFloat | None = None
    pitch_mm: PositiveFloat | None = None
    #: Time of the first sample.
    start_us: float = 0.0
    #: With a positive angle, the first element fires first.
    angles_deg: tuple[float, ...] | None = Field(None, min_length=1)
    #: When each angle's first element fires; None means at time zero.
    first_firing_us: tuple[float, ...] | None = None

    @property
    def speed_mm_us(self) -> float:
        return self.sound_speed_m_s / 1000

    @property
    def wavelength_mm(self) -> float | None:
        return self.speed_mm_us / self.frequency_mhz if self.frequency_mhz else None

    @property
    def top_mm(self) -> float:
        """The depth that the first sample of the least steered wave comes from."""
        firings = zip(map(abs, self.angles_deg or ()), self.first_firing_us or ())
        return (self.start_us - min(firings, default=(0, 0))[1]) * self.speed_mm_us / 2

    def changed(self, **facts: Any) -> "Acquisition":
        return Acquisition(**self.model_dump() | facts)


def acquisition_of(data: Any) -> Acquisition:
    """The acquisition of a stack or a table."""
    return Acquisition(**data.attrs.get("acquisition", {}))
