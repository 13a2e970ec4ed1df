"""Supply or correct what a file says about itself."""

from typing import Annotated, TypeVar, cast

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ..data.acquisition import Acquisition, acquisition_of
from ..data.errors import InputError
from ..data.geometry.imaged_region import region_on
from ..data.repeats import without_repeats
from ..data.stack import (
    Grid,
    frame_rate_of,
    grid_of,
    is_channel_data,
    make_stack,
    uneven_times_of,
    usual_interval,
    with_frame_rate,
    with_frame_times,
)
from ..data.stage import Data, Listed, Numbers, Progress, Settings, silent, stage
from ..data.tables.rescale_table import regridded, retimed
from ..data.tables.table import known_grid, unit_of, with_attrs

Sides = tuple[float | None, float | None]
Calibrated = TypeVar("Calibrated", bound=Data)


class Calibration(Settings):
    """An empty setting keeps what the file says."""

    pixel_z_mm: float | None = Field(None, gt=0, le=100, title="Pixel depth (mm)", description="Along z.")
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


@stage("calibrate", "Calibration", "channels", "images", "localizations", "tracks")
def calibrate(data: Calibrated, settings: Calibration = Calibration(), progress: Progress = silent) -> Calibrated:
    """Supply or correct the pixel size, frame rate, frequency, sound speed and axis order.

    A grid that the file gives in wavelengths follows a corrected frequency or sound speed. A table's
    positions and speeds follow a corrected pixel size or frame rate.
    """
    if isinstance(data, pd.DataFrame):
        return cast(Calibrated, _calibrate_table(data, settings))
    return cast(Calibrated, _calibrate_stack(cast(xr.DataArray, data), settings))


def _calibrate_stack(stack: xr.DataArray, settings: Calibration) -> xr.DataArray:
    if settings.axes:
        stack = _rename_axes(stack, [name.lower() for name in settings.axes]).assign_attrs(guessed_axes=False)
    before = acquisition_of(stack)
    after = before.changed(**settings.model_dump(include=set(Acquisition.model_fields), exclude_none=True))
    if settings.angles_deg and settings.angles_deg != before.angles_deg:
        after = after.changed(first_firing_us=None)
    elif before.angles_deg and before.first_firing_us and after.sound_speed_m_s != before.sound_speed_m_s:
        # The scanner's delays are what they were, so in another medium they steer by another angle.
        sines = np.sin(np.radians(before.angles_deg)) * after.sound_speed_m_s / before.sound_speed_m_s
        after = after.changed(angles_deg=np.degrees(np.arcsin(sines.clip(-1, 1))).tolist())
    pixel = (settings.pixel_z_mm, settings.pixel_x_mm)
    if is_channel_data(stack):
        if any(pixel):
            raise InputError("Channel data has no pixels yet. Choose the grid when compounding.")
    else:
        grid, after = _new_grid(grid_of(stack), before, after, _both_sides(pixel, stack))
        stack = stack.assign_attrs(region_on(stack.attrs, grid_of(stack), grid)).assign_coords(grid.coords())
    if settings.frame_rate_hz:
        stack = _at_rate(stack, settings.frame_rate_hz)
    return stack.assign_attrs(acquisition=after.model_dump(mode="json"))


def _calibrate_table(table: pd.DataFrame, settings: Calibration) -> pd.DataFrame:
    if settings.axes or settings.sampling_mhz or settings.pitch_mm or settings.angles_deg:
        raise InputError("A table takes only a pixel size, a frame rate, a frequency and a sound speed.")
    before = acquisition_of(table)
    after = before.changed(**settings.model_dump(include=set(Acquisition.model_fields), exclude_none=True))
    pixel = (settings.pixel_z_mm, settings.pixel_x_mm)
    known = known_grid(table)
    if known is None and unit_of(table) == "mm" and any(pixel) and "pixel_mm" not in table.attrs:
        raise InputError("The table is in millimetres already, so it takes no pixel size.")
    old = known or Grid(shape=(2, 2), step=table.attrs.get("pixel_mm", (1, 1)), unit=unit_of(table))
    new, after = _new_grid(old, before, after, pixel)
    attrs = region_on(table.attrs, old, new) | {"acquisition": after.model_dump(mode="json")}
    if new != old:
        table = regridded(table, old, new)
        attrs |= {"grid": new.model_dump(mode="json")} if known else {"pixel_mm": list(new.step)}
    return retimed(with_attrs(table, attrs), settings.frame_rate_hz)


def _both_sides(pixel: Sides, stack: xr.DataArray) -> Sides:
    """A video may say how much wider than high its pixels are. Then one side gives the other."""
    aspect, (depth, width) = stack.attrs.get("pixel_aspect"), pixel
    if aspect is None or grid_of(stack).unit == "mm":
        return pixel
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
    stored_per_frame = 1 + stack.attrs.get("repeated_frames", 0) / stack.sizes.get("time", 1)
    if stated and stored_per_frame > 1 and abs(frame_rate_hz / (stated * stored_per_frame) - 1) < 0.03:
        return stack
    # Whoever corrects a file's own rate means the scanner's, which does not count repeated frames.
    if stated and abs(frame_rate_hz / stated - 1) > 0.01 and not is_channel_data(stack):
        distinct = without_repeats(stack)[0]
        repeats = stack.sizes["time"] - distinct.sizes["time"]
        stack = distinct.assign_attrs(found={"repeated_frames": repeats} if repeats else {})
    if (times := uneven_times_of(stack)) is None:
        return with_frame_rate(stack, frame_rate_hz)
    return with_frame_times(stack, times / usual_interval(times) / frame_rate_hz)


def _rename_axes(stack: xr.DataArray, axes: list[str]) -> xr.DataArray:
    stored = stack.attrs.get("stored_axes", [])
    as_stored = stack.transpose(*stored) if set(stored) == set(stack.dims) else stack
    if axes == list(as_stored.dims):
        return stack
    grid = None if is_channel_data(stack) or stack["z"].attrs.get("units") != "mm" else grid_of(stack)
    renamed = make_stack(
        as_stored.data,
        axes,
        pixel_mm=grid.step if grid else None,
        origin_mm=grid.origin if grid else (0, 0),
        frame_rate_hz=frame_rate_of(stack),
    )
    same_time_axis = ("time", "time") in zip(as_stored.dims, axes)
    if same_time_axis and (times := uneven_times_of(stack)) is not None:
        renamed = with_frame_times(renamed, times)
    return renamed.assign_attrs(stack.attrs | {"stored_axes": axes})


def _follow_wavelength(grid: Grid, before: Acquisition, after: Acquisition) -> Grid:
    if after.grid_wavelengths is None or after.wavelength_mm is None:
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
        raise InputError("Give both the pixel depth and the pixel width: the file has neither.")
    step = np.array([new or old for new, old in zip(pixel, grid.step)])
    return Grid(shape=grid.shape, origin=tuple(step / grid.step * grid.origin), step=tuple(step), unit="mm")


def in_millimetres(outlines: pd.DataFrame, settings: Calibration) -> pd.DataFrame:
    """Outlines in pixels, such as ImageJ's, at the given pixel size."""
    if "z_px" not in outlines or not (settings.pixel_z_mm and settings.pixel_x_mm):
        raise InputError("Only outlines in pixels can be calibrated, and they need both pixel sides.")
    scaled = outlines.assign(z_px=outlines["z_px"] * settings.pixel_z_mm, x_px=outlines["x_px"] * settings.pixel_x_mm)
    return scaled.rename(columns={"z_px": "z_mm", "x_px": "x_mm"})
