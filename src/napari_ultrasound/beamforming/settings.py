"""What a user can choose about beamforming."""

from typing import Literal

from pydantic import Field

from ..data.stage import Settings


class Compounding(Settings):
    channels: int | None = Field(
        None, ge=2, title="Channels", description="Evenly spaced receive channels, such as 64 or 16. Auto: all."
    )
    f_number: float | None = Field(
        None,
        ge=0,
        le=10,
        title="F-number",
        description="Depth over aperture width. 0 uses the whole array. Auto: 1, or 0 for a phased array's sector.",
    )
    window: Literal["hann", "box"] = Field(
        "hann", title="Window", description="Hann has lower side lobes; box has the finer resolution."
    )
    estimate_sound_speed: bool = Field(
        False, title="Estimate the sound speed", description="Use the speed at which the echoes focus best."
    )
    step_z_mm: float | None = Field(
        None, ge=1e-4, title="Pixel depth (mm)", description="Of the image. Auto: half a wavelength."
    )
    step_y_mm: float | None = Field(
        None, ge=1e-4, title="Voxel length (mm)", description="Of a matrix array's volume, along y. Auto: as along x."
    )
    step_x_mm: float | None = Field(
        None, ge=1e-4, title="Pixel width (mm)", description="Of the image. Auto: half a wavelength."
    )
    top_mm: float | None = Field(None, title="Top (mm)", description="Auto: the first sample's depth.")
    bottom_mm: float | None = Field(None, gt=0, title="Bottom (mm)", description="Auto: the last sample's depth.")
    left_mm: float | None = Field(
        None, title="Left (mm)", description="Along x. Auto: the edge of what was insonified."
    )
    right_mm: float | None = Field(None, title="Right (mm)", description="Auto: the edge of what was insonified.")
    front_mm: float | None = Field(None, title="Front (mm)", description="Of a volume: its lowest y. Auto: the edge.")
    back_mm: float | None = Field(None, title="Back (mm)", description="Of a volume: its highest y. Auto: the edge.")


ONLY_FOR_VOLUMES = ("step_y_mm", "front_mm", "back_mm")
