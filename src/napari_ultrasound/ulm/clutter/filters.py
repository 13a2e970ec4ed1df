"""Clutter filters, and the images that summarize a filtered recording."""

from functools import reduce
from typing import Any, Literal

import numpy as np
import xarray as xr
from pydantic import Field

from ...data.errors import InputError
from ...data.geometry.imaged_region import sector_mask
from ...data.metadata import metadata_of, with_metadata
from ...data.piecewise import (
    allocate,
    in_pieces,
    load,
    runs_within_blocks,
    series,
    series_with_progress,
    working_type,
)
from ...data.quantity import ECHOES, Quantity
from ...data.repeats import repeats_found, without_repeats
from ...data.stack import grid_of, quantity_of, with_values
from ...data.stage import Device, Progress, Settings, device_field, part, silent, stage
from ...imaging.beamformed_rf import rf_as_iq
from .svd import Spectrum, best_cnr_components, decompose, tissue_components

#: Values in one block, which bounds memory whatever the frame size.
BLOCK_VALUES = 2**27
FEWEST_SVD_FRAMES = 3
EVERY_PIXEL = slice(None)


class Declutter(Settings):
    filter: Literal["svd", "difference", "difference+svd", "butterworth", "none"] = Field(
        "svd", title="Filter", description="The SRUSnet paper's reference method is difference+svd."
    )
    cutoff: int | None = Field(
        None, ge=0, title="Tissue cut-off", description="Strongest components to remove. Auto: by the rule."
    )
    noise_cutoff: int | None = Field(
        None, ge=1, title="Noise cut-off", description="Components from here on are removed too. Auto: none."
    )
    rule: Literal["knee", "cnr"] = Field(
        "knee", title="Automatic rule", description="Where the curve flattens, or the paper's best CNR."
    )
    high_pass: float = Field(
        0.05, gt=0, lt=0.5, title="High pass", description="Butterworth: the cut-off over the frame rate."
    )
    block_frames: int = Field(
        1000,
        ge=8,
        le=5000,
        title="Block (frames)",
        description="Longer recordings are filtered in equal blocks.",
    )
    device: Device = device_field()


class Projection(Settings):
    image: Literal["power-doppler", "mip"] = Field(
        "power-doppler", title="Image", description="Mean power, or the maximum intensity projection."
    )


@stage("declutter", "SVD declutter", "images", quantities=ECHOES)
def declutter(stack: xr.DataArray, settings: Declutter = Declutter(), progress: Progress = silent) -> xr.DataArray:
    """Remove the tissue from a recording and leave the bubbles.

    Each pulse mode and block of ``(..., time, z, x)`` is filtered by itself. The cut-offs that were used
    are in the history. A frame that repeats the one before counts once, and gets the same result.
    """
    stack = rf_as_iq(stack)
    if settings.filter == "none":
        return with_metadata(stack, clutter_filter=metadata_of(stack).clutter_filter or "none")
    distinct, numbers = without_repeats(stack)
    values, cutoffs = _filtered(distinct, settings, progress)
    if distinct.shape != stack.shape:
        originals = np.searchsorted(numbers, np.arange(stack.sizes["time"]), "right") - 1
        values = values.take(originals, axis=-3, out=allocate(stack.shape, values.dtype), mode="clip")
    found = ({"cutoffs": cutoffs} if "svd" in settings.filter else {}) | repeats_found(stack, distinct)
    # What a filter leaves of an envelope swings both ways, and must not be taken for RF.
    is_envelope = quantity_of(stack) in (Quantity.GREY, Quantity.UNSTATED)
    return with_metadata(
        with_values(stack, values, Quantity.AMPLITUDE if is_envelope else None),
        clutter_filter=settings.filter,
        without_tissue="svd" in settings.filter and not any(cutoffs),
        found=found,
    )


def _filtered(stack: xr.DataArray, settings: Declutter, progress: Progress) -> tuple[np.ndarray, list[int]]:
    if stack.sizes.get("time", 1) < FEWEST_SVD_FRAMES:
        raise InputError(
            f"A clutter filter needs at least {FEWEST_SVD_FRAMES} frames. If the tissue is already gone, "
            "set the filter to none."
        )
    runs = blocks_of(stack, settings)
    jobs = [(index, frames, run) for index, frames in series(stack) for run in runs]
    inside = filtered_pixels(stack)
    result = allocate(stack.shape, working_type(stack), zeroed=inside is not EVERY_PIXEL)
    cutoffs = []
    for done, (index, frames, run) in enumerate(jobs):
        progress(done / len(jobs))
        filtered, cutoff = filter_block(pixels_of(frames[run], inside), settings, part(progress, done, len(jobs)))
        cutoffs.append(cutoff)
        if len(jobs) == 1 and inside is EVERY_PIXEL:
            result = filtered.reshape(stack.shape)
        else:
            result[index][run].reshape(len(filtered), -1)[:, inside] = filtered
    return result, cutoffs


def filtered_pixels(stack: xr.DataArray) -> np.ndarray | slice:
    """The flat indices of the pixels in the sector. The blank ones around it would mislead the automatic cut-off."""
    if metadata_of(stack).sector is None:
        return EVERY_PIXEL
    inside = np.flatnonzero(sector_mask(stack, grid_of(stack)))
    if not len(inside):
        raise InputError("These images lie outside the sector that was imaged.")
    return inside


def pixels_of(frames: Any, inside: np.ndarray | slice) -> np.ndarray:
    """(time, pixel)"""
    flat = load(frames).reshape(len(frames), -1)
    return flat if isinstance(inside, slice) else flat.take(inside, axis=1)


def blocks_of(stack: xr.DataArray, settings: Declutter) -> list[slice]:
    affordable = max(BLOCK_VALUES // (stack.shape[-2] * stack.shape[-1]), 64)
    return runs_within_blocks(stack, min(settings.block_frames, affordable))


def filter_block(block: np.ndarray, settings: Declutter, progress: Progress = silent) -> tuple[np.ndarray, int]:
    """Filtered frames (time, ...), and the number of tissue components removed."""
    if settings.filter == "butterworth":
        return _high_pass(block, settings.high_pass), 0
    if "svd" not in settings.filter:
        return difference(block) if settings.filter == "difference" else block, 0
    spectrum = spectrum_of(block, settings, progress)
    cutoff = cutoff_of(spectrum, settings)
    return spectrum.keep(cutoff, settings.noise_cutoff).reshape(block.shape), cutoff


def spectrum_of(block: np.ndarray, settings: Declutter, progress: Progress = silent) -> Spectrum:
    return decompose(difference(block) if "difference" in settings.filter else block, settings.device, progress)


def cutoff_of(spectrum: Spectrum, settings: Declutter) -> int:
    rule = best_cnr_components if settings.rule == "cnr" else tissue_components
    cutoff = rule(spectrum) if settings.cutoff is None else settings.cutoff
    if cutoff >= min(len(spectrum.values), settings.noise_cutoff or np.inf):
        raise InputError(
            f"A tissue cut-off of {cutoff} leaves nothing: it must be below the noise cut-off and the "
            f"{len(spectrum.values)} frames of a block."
        )
    return cutoff


def difference(block: np.ndarray) -> np.ndarray:
    """Each frame minus the one before; the first minus the second, so that frames keep their numbers."""
    return block - block[np.r_[1, : len(block) - 1]]


def _high_pass(block: np.ndarray, fraction: float) -> np.ndarray:
    """Second order, forwards and backwards, so that bubbles are not delayed."""
    from scipy import signal

    sections = signal.butter(2, 2 * fraction, "highpass", output="sos")
    # The filter is linear, so one matrix holds it, and BLAS applies that to all pixels.
    matrix = signal.sosfiltfilt(sections, np.eye(len(block)), axis=0, padlen=len(block) - 1).astype(np.float32)
    centred = (block - block.mean(axis=0)).reshape(len(block), -1)
    return (matrix @ centred.view(np.float32)).view(block.dtype).reshape(block.shape)


@stage("project", "Power Doppler and MIP", "images", quantities=ECHOES, needs=("time",))
def project(stack: xr.DataArray, settings: Projection = Projection(), progress: Progress = silent) -> xr.DataArray:
    """Summarize decluttered frames as power Doppler or a maximum intensity projection."""
    stack = rf_as_iq(stack)
    stack = stack if settings.image == "mip" else without_repeats(stack)[0]
    template, count = stack.isel(time=0, drop=True), stack.sizes["time"]
    result = np.zeros(template.shape, np.float32)

    def brightest(_: slice, frames: np.ndarray) -> np.ndarray:
        return abs(load(frames)).max(axis=0)

    def power(_: slice, frames: np.ndarray) -> np.ndarray:
        parts = load(frames).view(np.float32)
        squares = np.einsum("tzx,tzx->zx", parts, parts) / count
        return squares[:, ::2] + squares[:, 1::2] if frames.dtype.kind == "c" else squares

    summarize, combine = (brightest, np.maximum) if settings.image == "mip" else (power, np.add)
    for index, frames, share in series_with_progress(stack, progress):
        result[index] = reduce(combine, in_pieces(summarize, frames, share))
    return with_values(template, result, Quantity.MAXIMUM if settings.image == "mip" else Quantity.POWER)
