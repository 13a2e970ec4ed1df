"""Facts about how a recording was made. None means unknown."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from .probe import Probe
from .transmit import Transmit, plane_wave_delays

#: A stated pitch may differ from the elements' spacing by this fraction, as a rounded one does.
PITCH_TOLERANCE = 0.01


class Acquisition(BaseModel):
    """What the scanner did. Pixel size and frame times are in a stack's coordinates.

    Channel data needs a `probe` and its `transmits`. For a linear array, `pitch_mm` can stand for the probe.
    For plane waves, `angles_deg` can stand for the transmits.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: The centre frequency of the echoes.
    frequency_mhz: PositiveFloat | None = None
    sound_speed_m_s: PositiveFloat = 1540.0
    #: (z, x) of the first pixel, then of a pixel's sides, where a file gives them in wavelengths.
    grid_wavelengths: tuple[float, float, PositiveFloat, PositiveFloat] | None = None

    # Channel data only.
    #: What IQ was mixed down by, where that is not the centre frequency.
    demodulation_mhz: PositiveFloat | None = None
    sampling_mhz: PositiveFloat | None = None
    #: Time of the first sample.
    start_us: float = 0.0
    probe: Probe | None = None
    #: One for each item of the `angle` axis.
    transmits: tuple[Transmit, ...] | None = Field(None, min_length=1)
    pitch_mm: PositiveFloat | None = None
    #: Time zero is the first element's firing. With a positive angle, that is the leftmost element.
    angles_deg: tuple[float, ...] | None = Field(None, min_length=1)
    #: Of the whole probe. None means one for each channel.
    element_count: PositiveInt | None = None
    #: The element that each channel holds, counted from 0. None means all of them, in order.
    channel_elements: tuple[NonNegativeInt, ...] | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Acquisition:
        if self.transmits and self.angles_deg:
            raise ValueError("give either the transmits or the angles of plane waves, not both")
        counts = {len(transmit.delays_us) for transmit in self.transmits or ()}
        counts |= {count for count in (self.probe and self.probe.count, self.element_count) if count}
        if len(counts) > 1:
            raise ValueError(
                f"the probe and the transmit delays disagree on the number of elements: {min(counts)} or {max(counts)}"
            )
        if self.probe and self.pitch_mm and abs(self.pitch_mm / self.probe.pitch_mm - 1) > PITCH_TOLERANCE:
            raise ValueError(
                f"the stated pitch is {self.pitch_mm:.4g} mm, but the elements are {self.probe.pitch_mm:.4g} mm apart"
            )
        return self

    @property
    def speed_mm_us(self) -> float:
        return self.sound_speed_m_s / 1000

    @property
    def wavelength_mm(self) -> float | None:
        return self.speed_mm_us / self.frequency_mhz if self.frequency_mhz else None

    @property
    def transmit_count(self) -> int | None:
        return len(self.transmits or self.angles_deg or ()) or None

    def known_probe(self) -> Probe | None:
        """The probe, also if only its pitch is stated."""
        if self.probe is None and self.pitch_mm and self.element_count:
            return Probe.linear(self.element_count, self.pitch_mm)
        return self.probe

    def known_transmits(self) -> tuple[Transmit, ...] | None:
        """The transmits, also if only their angles are stated."""
        if self.angles_deg and (probe := self.known_probe()):
            waves = (plane_wave_delays(probe, angle, self.speed_mm_us) for angle in self.angles_deg)
            return tuple(Transmit.of(delays - delays.min()) for delays in waves)
        return self.transmits

    def changed(self, **facts: Any) -> Acquisition:
        return Acquisition(**dict(self) | facts)
