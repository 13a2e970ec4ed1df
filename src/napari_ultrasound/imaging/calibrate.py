"""Supply or correct what a file says about itself."""

from typing import Annotated, cast

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ..beamforming.wavefronts import plane_wave_angles, wave_kinds
from ..data.errors import InputError
from ..data.frame_times import (
    frame_rate_of,
    uneven_times_of,
    with_blocks,
    with_frame_rate,
    with_frame_times,
)
from ..data.geometry.acquisition import Acquisition
from ..data.geometry.channels import (
    acquisition_of,
    is_channel_data,
    sample_step,
    with_acquisition,
    with_transmits_numbered,
)
from ..data.geometry.grid import PLANE, Grid
from ..data.geometry.imaged_region import with_regions_moved
from ..data.metadata import described_like, metadata_of, with_metadata
from ..data.repeats import without_repeats
from ..data.stack import frame_axes, grid_of, is_volume, make_stack
from ..data.stage import Data, Listed, Numbers, Progress, Settings, silent, stage
from ..data.tables.rescale_table import regridded, retimed
from ..data.tables.table import known_grid, unit_of

Sides = tuple[float | None, ...]

NOT_FOR_TABLES = ("axes", "pixel_y_mm", "sampling_mhz", "pitch_mm", "angles_deg")


class Calibration(Settings):
    """An empty setting keeps what the file says."""

    pixel_z_mm: float | None = Field(None, gt=0, le=100, title="Pixel depth (mm)", description="Along z.")
    pixel_y_mm: float | None = Field(None, gt=0, le=100, title="Voxel length (mm)", description="Volumes: along y.")
    pixel_x_mm: float | None = Field(None, gt=0, le=100, title="Pixel width (mm)", description="Along x.")
    frame_rate_hz: float | None = Field(
        None, gt=0, le=1e6, title="Frame rate (Hz)", description="Compounded frames a second."
    )
    frequency_mhz: float | None = Field(
        None, ge=0.1, le=200, title="Frequency (MHz)", description="Centre frequency of the pulse."
    )
    sound_speed_m_s: float | None = Field(
        None, ge=300, le=7000, title="Sound speed (m/s)", description="1540 unless the file says otherwise."
    )
    axes: Annotated[tuple[str, ...], Listed] | None = Field(
        None, title="Axis order", description="The file's axes in stored order, such as: z, x, time."
    )
    sampling_mhz: float | None = Field(
        None, gt=0, le=2000, title="Sampling (MHz)", description="Channel data: samples a microsecond."
    )
    pitch_mm: float | None = Field(
        None, gt=0, le=10, title="Pitch (mm)", description="Channel data: distance between elements."
    )
    angles_deg: Numbers | None = Field(
        None, title="Angles (°)", description="Channel data: the plane waves' angles, such as: -4, 0, 4."
    )


@stage("calibrate", "Calibration", "channels", "images", "localizations", "tracks", volumes=True)
def calibrate[Calibrated: Data](
    data: Calibrated, settings: Calibration = Calibration(), progress: Progress = silent
) -> Calibrated:
    """Supply or correct the pixel size, frame rate, frequency, sound speed and axis order.

    A grid that the file gives in wavelengths follows a corrected frequency or sound speed. A table's
    positions and speeds follow a corrected pixel size or frame rate.
    """
    if isinstance(data, pd.DataFrame):
        return cast(Calibrated, _calibrate_table(data, settings))
    return cast(Calibrated, _calibrate_stack(cast(xr.DataArray, data), settings))


def _calibrate_stack(stack: xr.DataArray, settings: Calibration) -> xr.DataArray:
    if settings.axes:
        stack = with_metadata(_rename_axes(stack, [name.lower() for name in settings.axes]), guessed_axes=False)
    if settings.pixel_y_mm and not is_volume(stack):
        raise InputError("Only a volume has a voxel length along y.")
    stack = _calibrate_channels(stack, settings) if is_channel_data(stack) else _calibrate_images(stack, settings)
    return _at_rate(stack, settings.frame_rate_hz) if settings.frame_rate_hz else stack


def _echo_facts(settings: Calibration) -> dict[str, float]:
    return settings.model_dump(include={"frequency_mhz", "sound_speed_m_s"}, exclude_none=True)


def _calibrate_channels(stack: xr.DataArray, settings: Calibration) -> xr.DataArray:
    if settings.pixel_z_mm or settings.pixel_x_mm:
        raise InputError("Channel data has no pixels yet. Choose the grid when compounding.")
    whole = metadata_of(stack).acquisition.changed(**_echo_facts(settings))
    if settings.sampling_mhz:
        whole = whole.changed(sampling_mhz=settings.sampling_mhz * sample_step(stack))
    if settings.pitch_mm and not (whole.probe and np.isclose(settings.pitch_mm, whole.probe.pitch_mm, rtol=1e-4)):
        if whole.probe and whole.probe.kind != "linear":
            raise InputError(f"The pitch of a {whole.probe.kind} array can only be corrected in its file.")
        probe = whole.probe and whole.probe.with_pitch(settings.pitch_mm)
        whole = whole.changed(pitch_mm=settings.pitch_mm, probe=probe)
    if not settings.angles_deg or _are_its_angles(settings.angles_deg, acquisition_of(stack)):
        return with_metadata(stack, acquisition=whole)
    if (kinds := wave_kinds(acquisition_of(stack))) not in (None, "plane"):
        raise InputError(f"The file's delays make {kinds} waves. Angles can only be set for plane waves.")
    whole = whole.changed(angles_deg=settings.angles_deg, transmits=None)
    return with_transmits_numbered(with_metadata(stack, acquisition=whole))


def _are_its_angles(angles_deg: tuple[float, ...], acquisition: Acquisition) -> bool:
    """Typing the angles that the file's delays give must not discard their timing."""
    known = plane_wave_angles(acquisition) or ()
    return len(known) == len(angles_deg) and np.allclose(known, angles_deg, atol=0.01)


def _calibrate_images(stack: xr.DataArray, settings: Calibration) -> xr.DataArray:
    before, old = acquisition_of(stack), grid_of(stack)
    pixel = tuple(getattr(settings, f"pixel_{axis}_mm") for axis in old.axes)
    new, after = _new_grid(old, before, before.changed(**_echo_facts(settings)), _both_sides(pixel, stack))
    return with_metadata(with_regions_moved(stack, old, new), acquisition=after).assign_coords(new.coords())


def _calibrate_table(table: pd.DataFrame, settings: Calibration) -> pd.DataFrame:
    if any(getattr(settings, name) for name in NOT_FOR_TABLES):
        raise InputError("A table takes only a pixel size, a frame rate, a frequency and a sound speed.")
    before, known, stated_pixel = acquisition_of(table), known_grid(table), metadata_of(table).pixel_mm
    pixel = (settings.pixel_z_mm, settings.pixel_x_mm)
    if known is None and unit_of(table) == "mm" and any(pixel) and stated_pixel is None:
        raise InputError("The table is in millimetres already, so it takes no pixel size.")
    old = known or Grid(shape=(2, 2), step=stated_pixel or (1, 1), unit=unit_of(table))
    new, after = _new_grid(old, before, before.changed(**_echo_facts(settings)), pixel)
    if new != old:
        table = with_regions_moved(described_like(regridded(table, old, new), table), old, new)
        table = with_metadata(table, grid=new) if known else with_metadata(table, pixel_mm=new.step)
    return retimed(with_metadata(table, acquisition=after), settings.frame_rate_hz)


def _both_sides(pixel: Sides, stack: xr.DataArray) -> Sides:
    """A video may say how much wider than high its pixels are. Then one side gives the other."""
    aspect = metadata_of(stack).pixel_aspect
    if aspect is None or grid_of(stack).unit == "mm" or is_volume(stack):
        return pixel
    depth, width = pixel
    if depth and depth == width:
        raise InputError(f"The file's pixels are {aspect:.4g} times as wide as high. Give only one of the two sides.")
    return depth or (width and width / aspect), width or (depth and depth * aspect)


def _new_grid(grid: Grid, before: Acquisition, after: Acquisition, pixel: Sides) -> tuple[Grid, Acquisition]:
    grid = _follow_wavelength(grid, before, after)
    return (_resize(grid, pixel), after.changed(grid_wavelengths=None)) if any(pixel) else (grid, after)


def _at_rate(stack: xr.DataArray, frame_rate_hz: float) -> xr.DataArray:
    """The stack at this rate, with any gaps still in it."""
    stated = frame_rate_of(stack)
    # A video that was opened without its repeats has its true times already, if this is the rate that it plays at.
    stored_per_frame = 1 + metadata_of(stack).repeated_frames / stack.sizes.get("time", 1)
    if stated and stored_per_frame > 1 and abs(frame_rate_hz / (stated * stored_per_frame) - 1) < 0.03:
        return stack
    # Whoever corrects a file's own rate means the scanner's, which does not count repeated frames.
    if stated and abs(frame_rate_hz / stated - 1) > 0.01 and frame_axes(stack.dims) == PLANE:
        distinct = without_repeats(stack)[0]
        repeats = stack.sizes["time"] - distinct.sizes["time"]
        stack = with_metadata(distinct, found={"repeated_frames": repeats} if repeats else None)
    if (times := uneven_times_of(stack)) is None:
        return with_frame_rate(stack, frame_rate_hz)
    return with_frame_times(stack, times * (frame_rate_of(stack) or 1) / frame_rate_hz)


def _rename_axes(stack: xr.DataArray, axes: list[str]) -> xr.DataArray:
    stored = metadata_of(stack).stored_axes
    as_stored = stack.transpose(*stored) if set(stored) == set(stack.dims) else stack
    if axes == list(as_stored.dims):
        return stack
    grid = None if is_channel_data(stack) else grid_of(stack)
    grid = grid if grid and grid.unit == "mm" and grid.axes == frame_axes(axes) else None
    renamed = make_stack(
        as_stored.data,
        axes,
        pixel_mm=grid.step if grid else None,
        origin_mm=grid.origin if grid else None,
        frame_rate_hz=frame_rate_of(stack),
    )
    same_time_axis = ("time", "time") in zip(as_stored.dims, axes)
    if same_time_axis and (times := uneven_times_of(stack)) is not None:
        renamed = with_frame_times(renamed, times)
    if same_time_axis and "block" in stack.coords:
        renamed = with_blocks(renamed, stack["block"].values)
    acquisition = acquisition_of(stack)
    if ("element", "element") not in zip(as_stored.dims, axes):
        acquisition = acquisition.changed(element_count=None, channel_elements=None)
    return with_acquisition(described_like(renamed, stack, stored_axes=axes, sector=None, apex=None), acquisition)


def _follow_wavelength(grid: Grid, before: Acquisition, after: Acquisition) -> Grid:
    if after.grid_wavelengths is None or after.wavelength_mm is None or grid.axes != PLANE:
        return grid
    origin, step = np.array(grid.origin), np.array(grid.step)
    if grid.unit == "mm" and before.wavelength_mm:
        origin, step = origin / before.wavelength_mm, step / before.wavelength_mm
    else:
        first, pixel = np.reshape(after.grid_wavelengths, (2, 2))
        origin, step = first + origin * pixel, step * pixel
    wavelength = after.wavelength_mm
    return Grid(shape=grid.shape, origin=tuple(origin * wavelength), step=tuple(step * wavelength), unit="mm")


def _resize(grid: Grid, pixel: Sides) -> Grid:
    if grid.unit == "px" and not all(pixel):
        along_y = "" if grid.axes == PLANE else ", and the voxel length"
        raise InputError(f"Give both the pixel depth and the pixel width{along_y}: the file has neither.")
    step = np.array([new or old for new, old in zip(pixel, grid.step)])
    return Grid(shape=grid.shape, origin=tuple(step / grid.step * grid.origin), step=tuple(step), unit="mm")


def in_millimetres(outlines: pd.DataFrame, settings: Calibration) -> pd.DataFrame:
    """Outlines in pixels, such as ImageJ's, at the given pixel size."""
    if "z_px" not in outlines or not (settings.pixel_z_mm and settings.pixel_x_mm):
        raise InputError("Only outlines in pixels can be calibrated, and they need both pixel sides.")
    scaled = outlines.assign(z_px=outlines["z_px"] * settings.pixel_z_mm, x_px=outlines["x_px"] * settings.pixel_x_mm)
    return scaled.rename(columns={"z_px": "z_mm", "x_px": "x_mm"})
