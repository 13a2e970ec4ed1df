"""Restoring every frame of a recording of sparse channel data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage

from ...beamforming.beamformer import Beamformer
from ...beamforming.compound import as_images, image_shape
from ...beamforming.region import Region, region_of
from ...beamforming.settings import Compounding
from ...data.errors import InputError
from ...data.geometry.channels import with_acquisition
from ...data.metadata import with_metadata
from ...data.piecewise import allocate
from ...data.quantity import Quantity
from ...data.stack import check_shape, with_values
from ...data.stage import Progress, part
from ...imaging.bmode import BMode, bmode
from .arrays import Arrays, arrays_of
from .frame import LEAST_PREDICTED, SPECKLE, Estimate, Frame

#: The fit holds several copies of its scatterers and of its waves. These sizes keep it within about 4 GB.
MOST_SCATTERERS, MOST_WAVES = 4 * 10**6, 3 * 10**7
#: The expected error of the local mean where the channels tell nothing: in dB, and as a multiple of the local contrast.
DOUBT_DB, DOUBT_PER_CONTRAST = 1.5, 1.0
#: A smaller unseen fraction of the image is not reported.
LEAST_UNSEEN = 0.01
#: The file's word on which elements fired is overruled if the fit then misses less than this fraction as much.
CLEARLY_BETTER = 0.7


class NoModel(InputError):
    """The recording can be compounded, but the fit has no model for it."""


def restore_channels(
    data: xr.DataArray,
    compounding: Compounding,
    display: BMode,
    off_in_transmit: bool,
    progress: Progress,
    preview: Callable[[xr.DataArray], None] | None,
) -> xr.DataArray:
    """The B-mode image that the full array would have given, with the coordinate ``uncertainty``."""
    arrays = arrays_of(data, compounding)
    arrays = arrays.with_dead_silent if off_in_transmit else arrays
    _require_even_line(arrays)
    may_be_silent = not (arrays.fires_sparsely or arrays.is_thinned)
    compounding = compounding.model_copy(update={"channels": None})
    full = _full_beamformer(data, arrays, compounding)
    region = region_of(full, compounding)
    check_shape(image_shape(data, region))
    frames = list(np.ndindex(arrays.beamformer.values.shape[:3:2]))
    amplitudes, unknown = (allocate((len(frames), *region.grid.shape), np.float32) for _ in range(2))

    def shown(values: np.ndarray, like: xr.DataArray) -> xr.DataArray:
        images = as_images(values, like, full, region)
        return bmode(with_values(images, images.data, Quantity.AMPLITUDE), display)

    def show(estimate: Estimate) -> None:
        if preview:
            preview(shown(estimate.amplitudes, data.isel(pulse=0, time=0, drop=True, missing_dims="ignore")))

    if not arrays.is_complete:
        first = Frame(arrays, arrays.records(*frames[0]), compounding, region)
        _require_room(first)
        if preview:
            show(first.unrestored())
        if may_be_silent and _dead_were_silent(first, progress):
            arrays = arrays.with_dead_silent
    predicted, unseen = [], np.zeros(region.grid.shape, np.float32)
    for done, (pulse, time) in enumerate(frames):
        progress(done / len(frames))
        frame = Frame(arrays, arrays.records(pulse, time), compounding, region)
        if arrays.is_complete:
            estimate = frame.unrestored()._replace(unknown=np.zeros(1, np.float32))
        else:
            estimate = frame.restored(part(progress, done, len(frames)), show if preview and not done else None)
            predicted.append(estimate.predicted)
            unseen = np.maximum(unseen, estimate.unseen)
        amplitudes[done], unknown[done] = estimate.amplitudes, estimate.unknown
    result = shown(amplitudes, data)
    for levels, fraction in zip(result.values.reshape(unknown.shape), unknown):
        fraction *= _doubt_if_unknown(levels, region, full.wavelength_mm, display.dynamic_range_db)
        np.maximum(fraction, unseen * display.dynamic_range_db / 2, out=fraction)
    found: dict[str, Any] = {
        "restored_from": "channels",
        "channels": len(arrays.live),
        "full_channels": int(arrays.wanted.any(axis=0).sum()),
        "off_in_transmit": arrays.fires_sparsely,
        "frames_changed": sum(fraction > LEAST_PREDICTED for fraction in predicted),
    }
    found |= {"left_out_predicted": round(float(np.mean(predicted)), 3)} if predicted else {}
    found |= {"unseen": round(share, 3)} if (share := float(np.mean(unseen > 0.5))) > LEAST_UNSEEN else {}
    result = result.assign_coords(uncertainty=(result.dims, unknown.reshape(result.shape)))
    return with_metadata(result, restored=not arrays.is_complete, receive_channels=len(arrays.live), found=found)


def _full_beamformer(data: xr.DataArray, arrays: Arrays, settings: Compounding) -> Beamformer:
    """For a silent recording by the full array, whose region is the one that compounding would choose."""
    sizes = {"angle": len(arrays.wanted), "element": arrays.wanted.shape[1], "sample": data.sizes["sample"]}
    silence = xr.DataArray(np.broadcast_to(np.zeros((), data.dtype), tuple(sizes.values())), dims=list(sizes))
    return Beamformer(with_acquisition(silence, arrays.full_acquisition), settings)


def _dead_were_silent(frame: Frame, progress: Progress) -> bool:
    """Files with only angles do not say which elements fired, but the wrong answer predicts left-out channels badly."""
    missed = []
    for arrays in (frame.arrays, frame.arrays.with_dead_silent):
        progress(0)
        missed.append(Frame(arrays, arrays.records(0, 0), frame.settings, frame.region).trial())
    return missed[1] < CLEARLY_BETTER * missed[0]


def _require_even_line(arrays: Arrays) -> None:
    probe = arrays.beamformer.probe
    steps = np.diff(probe.x_mm)
    if probe.kind != "linear" or not np.allclose(steps, probe.pitch_mm, rtol=0.01):
        raise NoModel("Only the channels of a flat, evenly spaced array can be fitted.")


def _require_room(frame: Frame) -> None:
    band = frame.band()
    waves = len(band.frequencies_mhz) * len(frame.arrays.wanted) * band.medium.period
    if np.prod(band.medium.shape) > MOST_SCATTERERS or waves > MOST_WAVES:
        raise NoModel("The recording has too many transmits or too large a field to be fitted. A smaller depth may do.")


def _doubt_if_unknown(levels: np.ndarray, region: Region, wavelength_mm: float, range_db: float) -> np.ndarray:
    """An edge that the channels do not pin down can lie elsewhere, so the doubt grows with the contrast around it."""
    sigma = 1.3 * SPECKLE * wavelength_mm / region.grid.step
    mean = ndimage.gaussian_filter(levels, sigma)
    contrast = np.sqrt(ndimage.gaussian_filter((mean - ndimage.gaussian_filter(mean, 2 * sigma)) ** 2, sigma))
    visible = np.clip((mean + range_db) / 6, 0, 1)
    return DOUBT_DB * visible + DOUBT_PER_CONTRAST * contrast
