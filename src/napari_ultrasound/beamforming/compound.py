"""Coherent plane-wave compounding (Montaldo et al. 2009)."""

import math
from typing import TYPE_CHECKING, Literal

import numpy as np
import xarray as xr
from pydantic import Field
from scipy import ndimage

from ..data.acquisition import Acquisition, acquisition_of
from ..data.errors import InputError
from ..data.piecewise import allocate, load
from ..data.stack import Grid, check_shape, is_channel_data
from ..data.stage import Progress, Settings, silent, stage
from .demodulate import demodulate, strongest_frequency, upsample

if TYPE_CHECKING:
    from .delay_and_sum import Geometry

#: Channel samples that are demodulated and beamformed at a time.
BATCH_SAMPLES = 2**25
#: Images of one plane from different angles correlate at least this well.
SAME_SCENE = 0.25
#: An unnamed axis that is longer than this is more likely to be time, or the slices of a volume.
MOST_GUESSED_ANGLES = 25


class Compounding(Settings):
    channels: int | None = Field(
        None,
        ge=2,
        title="Channels",
        description="Evenly spaced receive channels, such as 64 or 16. Auto: all.",
    )
    f_number: float = Field(
        1.0, ge=0, le=10, title="F-number", description="Depth over aperture width. 0 uses the whole array."
    )
    window: Literal["hann", "box"] = Field(
        "hann", title="Window", description="Hann has lower side lobes; box has the finer resolution."
    )
    step_z_mm: float | None = Field(
        None, ge=1e-4, title="Pixel depth (mm)", description="Of the image. Auto: half a wavelength."
    )
    step_x_mm: float | None = Field(
        None, ge=1e-4, title="Pixel width (mm)", description="Of the image. Auto: half a wavelength."
    )
    top_mm: float | None = Field(None, ge=0, title="Top (mm)", description="Auto: the first sample's depth.")
    bottom_mm: float | None = Field(None, gt=0, title="Bottom (mm)", description="Auto: the last sample's.")
    left_mm: float | None = Field(None, title="Left (mm)", description="From the centre. Auto: first element.")
    right_mm: float | None = Field(None, title="Right (mm)", description="Auto: the last element.")


@stage("compound", "Compounding", "channels", "images")
def compound(data: xr.DataArray, settings: Compounding = Compounding(), progress: Progress = silent) -> xr.DataArray:
    """Beamform plane-wave channel data, or take beamformed angles, and sum the angles coherently.

    Takes RF or baseband IQ ``([pulse], [angle], [time], sample, element)``, or images with an
    ``angle`` axis. Gives complex images ``([pulse], [time], z, x)``; x is 0 at the array's centre.
    """
    if not is_channel_data(data):
        return _sum_angles(data, settings)
    from .delay_and_sum import LANES, delay_and_sum

    acquisition = acquisition_of(data)
    frequency, sampling = _require_facts(data, acquisition)
    grid = _grid(data, acquisition, settings)
    receivers = receiving_elements(data.sizes["element"], settings.channels)
    # Linear interpolation needs a few samples a period, which scanners' baseband modes do not keep.
    finer = math.ceil(3 * frequency / sampling) if data.dtype.kind == "c" and sampling < 1.9 * frequency else 1
    carrier = acquisition.demodulation_mhz if data.dtype.kind == "c" else None
    as_beamformed = acquisition.changed(sampling_mhz=sampling * finer, frequency_mhz=carrier or frequency)
    geometry = _geometry(as_beamformed, grid, data.sizes["element"], receivers, settings)
    absent = [dim for dim in ("pulse", "angle", "time") if dim not in data.dims]
    values = data.expand_dims(absent).transpose("pulse", "angle", "time", "element", "sample").data
    values = values[..., receivers, :]
    pulses, angles, frames, elements, samples = values.shape
    check_shape((pulses, frames, *grid.shape))
    images = allocate((pulses, frames, *grid.shape), np.complex64)
    # IQ that is in memory already needs no working copy, so it can go in long runs.
    in_place = isinstance(values, np.ndarray) and values.dtype == np.complex64 and finer == 1
    batch = max(BATCH_SAMPLES * (8 if in_place else 1) // (angles * elements * samples), 1)
    batch = batch // LANES * LANES or batch
    for pulse in range(pulses):
        for start in range(0, frames, batch):
            progress((pulse + start / frames) / pulses)
            iq = values[pulse, :, start : start + batch]
            if iq.dtype.kind != "c":
                iq = demodulate(np.asarray(iq), frequency, sampling, acquisition.start_us)
            elif finer > 1:
                iq = upsample(np.asarray(iq, np.complex64), finer)
            images[pulse, start : start + batch] = _finite(delay_and_sum(np.asarray(iq), geometry))
    coords = {dim: data[dim] for dim in ("pulse", "time") if dim in data.coords} | grid.coords()
    result = xr.DataArray(images, dims=("pulse", "time", "z", "x"), name="iq")
    result = result.squeeze([dim for dim in absent if dim != "angle"]).assign_coords(coords)
    return result.assign_attrs(stored_axes=list(result.dims))


def receiving_elements(elements: int, channels: int | None) -> slice:
    """Every n-th element from the first, as in the RUNet paper's sparse arrays."""
    channels = channels or elements
    if channels > elements:
        raise InputError(f"{channels} channels were asked for, but the probe has {elements} elements.")
    step = elements // channels
    if elements % channels == 0:
        return slice(0, elements, step)
    first = (elements - 1 - step * (channels - 1)) // 2
    return slice(first, first + step * channels, step)


def element_positions(elements: int, pitch_mm: float) -> np.ndarray:
    return (np.arange(elements) - (elements - 1) / 2) * pitch_mm


def _finite(images: np.ndarray) -> np.ndarray:
    if not np.isfinite(images.sum()):
        raise InputError("The channel data holds NaN or infinite values.")
    return images


def _sum_angles(images: xr.DataArray, settings: Compounding) -> xr.DataArray:
    if "angle" not in images.dims:
        raise InputError("These images are already compounded: they have no angle axis.")
    if changed := settings.model_dump(exclude_defaults=True):
        raise InputError(f"These angles are already beamformed, so {', '.join(changed)} cannot be changed.")
    if images.attrs.get("guessed_axes") and not _may_be_angles(images):
        raise InputError(
            "The file does not name its axes, and its images do not look like the angles and frames of one plane. "
            "A 3-D volume cannot be processed yet. If they are angles, name the axes under Calibration (--axes)."
        )
    return images.sum("angle", skipna=False, keep_attrs=True)


def _may_be_angles(images: xr.DataArray) -> bool:
    return images.sizes["angle"] <= MOST_GUESSED_ANGLES and all(_show_one_scene(images, d) for d in ("angle", "time"))


def _show_one_scene(images: xr.DataArray, dim: str) -> bool:
    """Whether the first and last thirds along this axis see the same details. Distant slices of a volume do not."""
    if dim not in images.dims:
        return True
    line = images.isel({other: 0 for other in images.dims[:-2] if other != dim})
    frames = abs(load(line.data[:: len(line) // 48 + 1])).astype(float)
    third = max(len(frames) // 3, 1)
    # Layers of tissue and the gain along depth look the same in every slice, so only fine detail counts.
    first, last = (part.mean(axis=0) for part in (frames[:third], frames[-third:]))
    first, last = (image - ndimage.uniform_filter(image, 9) for image in (first, last))
    first, last = (image - image.mean(axis=1, keepdims=True) for image in (first, last))
    return bool(np.vdot(first, last) > SAME_SCENE * np.linalg.norm(first) * np.linalg.norm(last))


def _require_facts(data: xr.DataArray, acquisition: Acquisition) -> tuple[float, float]:
    needed = {
        "sampling_mhz": "sampling rate",
        "pitch_mm": "element pitch",
        "angles_deg": "transmit angles",
        "frequency_mhz": "centre frequency",
    }
    if missing := [fact for fact in needed if getattr(acquisition, fact) is None]:
        options = ", ".join("--" + fact.replace("_", "-") for fact in missing)
        message = f"The file does not give the {', '.join(needed[fact] for fact in missing)}. "
        message += f"Enter this under Calibration, or with {options}."
        if "frequency_mhz" in missing and acquisition.sampling_mhz and data.dtype.kind != "c":
            rf = load(data.data[(0,) * (data.ndim - 2)].T)
            peak = strongest_frequency(rf, acquisition.sampling_mhz)
            message += f" Unless they are band-pass sampled, the echoes centre on {peak:.1f} MHz."
        raise InputError(message)
    assert acquisition.angles_deg and acquisition.frequency_mhz and acquisition.sampling_mhz
    if len(acquisition.angles_deg) != data.sizes.get("angle", 1):
        raise InputError(
            f"{len(acquisition.angles_deg)} transmit angles are given, but the data has "
            f"{data.sizes.get('angle', 1)}. Check the angles and the axis order."
        )
    if max(map(abs, acquisition.angles_deg)) >= 90:
        raise InputError("A plane wave's angle must lie between −90° and 90°.")
    return acquisition.frequency_mhz, acquisition.sampling_mhz


def _grid(data: xr.DataArray, acquisition: Acquisition, settings: Compounding) -> Grid:
    assert acquisition.sampling_mhz and acquisition.pitch_mm and acquisition.wavelength_mm
    times_us = np.array([0, data.sizes["sample"] - 1]) / acquisition.sampling_mhz
    top, bottom = np.maximum(acquisition.top_mm + times_us * acquisition.speed_mm_us / 2, 0)
    left, right = element_positions(data.sizes["element"], acquisition.pitch_mm)[[0, -1]]
    asked = settings.top_mm, settings.left_mm, settings.bottom_mm, settings.right_mm
    start, end = np.reshape([b if a is None else a for a, b in zip(asked, (top, left, bottom, right))], (2, 2))
    step = np.array([size or acquisition.wavelength_mm / 2 for size in (settings.step_z_mm, settings.step_x_mm)])
    shape = np.floor((end - start) / step + 1e-6).astype(int) + 1
    if shape.min() < 2 or start[0] >= bottom or end[0] <= top:
        raise InputError(f"The image region is empty. The recording spans depths {top:.2f} to {bottom:.2f} mm.")
    check_shape(shape.tolist())
    return Grid(shape=tuple(shape.tolist()), origin=tuple(start), step=tuple(step), unit="mm")


def _geometry(
    acquisition: Acquisition, grid: Grid, elements: int, receivers: slice, settings: Compounding
) -> "Geometry":
    from .delay_and_sum import Geometry

    assert acquisition.sampling_mhz and acquisition.frequency_mhz and acquisition.pitch_mm
    per_mm = acquisition.sampling_mhz / acquisition.speed_mm_us
    positions = element_positions(elements, acquisition.pitch_mm) * per_mm
    sines = np.sin(np.radians(np.array(acquisition.angles_deg)))
    firing_us = np.array(acquisition.first_firing_us or 0.0) - acquisition.start_us
    return Geometry(
        z=grid.axis(0) * per_mm,
        x=grid.axis(1) * per_mm,
        elements=positions[receivers].copy(),
        sines=sines,
        crossings=positions[-1] * abs(sines) + firing_us * acquisition.sampling_mhz,
        cycles_per_sample=acquisition.frequency_mhz / acquisition.sampling_mhz,
        start_cycles=acquisition.frequency_mhz * acquisition.start_us,
        f_number=float(settings.f_number),
        hann=settings.window == "hann",
    )
