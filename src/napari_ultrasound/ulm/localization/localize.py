"""From decluttered frames to a table of bubble positions."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field
from scipy import ndimage

from ...data.errors import InputError
from ...data.frame_times import block_runs, frame_rate_of, uneven_times_of
from ...data.geometry.imaged_region import sector_mask
from ...data.metadata import metadata_of, with_metadata
from ...data.piecewise import in_pieces, load, runs_within_blocks, series_with_progress
from ...data.quantity import ECHOES
from ...data.repeats import repeats_found, without_repeats
from ...data.stack import grid_of
from ...data.stage import Device, Progress, Settings, device_field, part, silent, stage
from ...data.tables.table import found_in
from ...imaging.beamformed_rf import rf_as_iq
from ...networks.weights_files import shipped, weights_record
from ..clutter.filters import Declutter, declutter
from ..tracking.frame_numbers import ticks_of
from . import conventional
from .noise_and_psf import USUAL_FWHM_PX, NoiseAndPsf, measure_noise_and_psf
from .polar import PolarGrid
from .refine import refined, unsplit

#: Values that one thread localizes at a time.
BATCH_VALUES = 2**19
#: The noise is measured anew for each run of this many frames.
SURVEY_FRAMES = 1000
#: In PSF widths: detections this close are one bubble, claimed twice.
SAME_PLACE = 0.1
#: Blocks count as this many frames apart, so that no position is refined with those of another block.
BLOCK_SPACING = 32
#: In PSF widths: how far from a sector's edge SRUSnet still sees the blank outside.
RIM_WIDTHS = 6


class Localization(Settings):
    method: Literal["srusnet", "gaussian", "radial", "correlation"] = Field(
        "srusnet", title="Method", description="Correlation is the SRUSnet paper's reference method."
    )
    preset: Literal["default", "paper"] = Field(
        "default", title="Preset", description="SRUSnet: ours, or the published one, which takes raw frames."
    )
    weights: Path | None = Field(None, title="Weights", description="SRUSnet: your own. Auto: the shipped ones.")
    min_confidence: float = Field(
        0.5, ge=0.1, le=1, title="Least confidence", description="SRUSnet: how likely a bubble must be."
    )
    along_tracks: bool = Field(
        True,
        title="Refine along tracks",
        description="SRUSnet: sharpen each position with the bubble's others.",
    )
    device: Device = device_field()
    threshold_db: float = Field(
        11.5,
        ge=0,
        le=80,
        title="Threshold (dB)",
        description="A bubble's least height over the noise. SRUSnet uses it only at a sector's rim.",
    )
    psf_z_px: float | None = Field(
        None, ge=0.5, le=64, title="PSF depth (px)", description="Full width at half maximum. Auto: measured."
    )
    psf_x_px: float | None = Field(
        None, ge=0.5, le=64, title="PSF width (px)", description="Full width at half maximum. Auto: measured."
    )


@stage("localize", "Localization", "images", quantities=ECHOES, axes=("pulse", "time"))
def localize(stack: xr.DataArray, settings: Localization = Localization(), progress: Progress = silent) -> pd.DataFrame:
    """Find each bubble in decluttered frames, to a fraction of a pixel.

    Gives a row a bubble and frame: ``frame``, ``z_mm``, ``x_mm`` (or ``z_px``, ``x_px``), ``snr_db``, and
    ``mode`` if the stack has pulse modes. SRUSnet adds ``confidence`` and the position's standard
    deviations, ``sigma_z_mm`` and ``sigma_x_mm``.

    A frame that repeats the one before gets no rows. If frames are repeated or missing, ``time_s`` gives
    each row's true time.
    """
    stack = rf_as_iq(stack.squeeze("angle", drop=True) if "angle" in stack.dims else stack)
    if settings.method == "srusnet" and settings.preset == "paper":
        stack = _difference_filtered(stack)
    grid = grid_of(stack)
    distinct, numbers = without_repeats(stack)
    times = _own_times(stack, distinct)
    blocks = _block_numbers(distinct)
    ticks = (np.arange(len(numbers)) if times is None else ticks_of(times)) + blocks * BLOCK_SPACING
    find = partial(_with_network, ticks, blocks) if settings.method == "srusnet" else _conventionally
    table, fwhm = _in_pixels(distinct, find, settings, progress)
    if blocks.any():
        table["block"] = blocks[table["frame"]]
    if times is not None:
        table["time_s" if frame_rate_of(stack) else "time_frames"] = times[table["frame"]]
    table["frame"] = numbers[table["frame"]]
    table[["z", "x"]] = grid.to_world(table[["z", "x"]].to_numpy())
    if "sigma_z" in table:
        table[["sigma_z", "sigma_x"]] *= np.array(grid.step)
    table = table.rename(columns={name: f"{name}_{grid.unit}" for name in ("z", "x", "sigma_z", "sigma_x")})
    psf = fwhm.round(3).tolist()
    modes = [str(mode) for mode in stack["pulse"].values] if "pulse" in stack.dims else None
    found = {"psf_px": psf} | repeats_found(stack, distinct) | _weights_used(settings)
    return with_metadata(found_in(table, stack), modes=modes, psf_px=psf, found=found)


def _in_pixels(
    stack: xr.DataArray, find: Callable[..., pd.DataFrame], settings: Localization, progress: Progress
) -> tuple[pd.DataFrame, np.ndarray]:
    """The bubbles of every mode and frame in the stack's pixels, and their usual (z, x) width."""
    metadata, grid = metadata_of(stack), grid_of(stack)
    sector = sector_mask(stack, grid) if metadata.sector else None
    polar = None
    if sector is not None and metadata.apex and sector.sum() > 16:
        polar = PolarGrid(grid, sector, metadata.apex, metadata.acquisition.wavelength_mm)
        sector = polar.sector
    runs = runs_within_blocks(stack, SURVEY_FRAMES)
    tables, sizes = [], []
    for index, frames, share in series_with_progress(stack, progress):
        frames = polar.resampled(frames) if polar else frames
        for done, run in enumerate(runs):
            measured = measure_noise_and_psf(frames[run], in_sector=sector is not None)
            fwhm = np.array([settings.psf_z_px or measured.fwhm[0], settings.psf_x_px or measured.fwhm[1]])
            table = find(frames, run, measured, fwhm, settings, part(share, done, len(runs)))
            tables.append(table.assign(mode=str(stack["pulse"].values[index])) if index else table)
            sizes.append(fwhm)
    table = pd.concat(tables, ignore_index=True).astype({"frame": int})
    fwhm = np.median(sizes, axis=0)
    table = table if sector is None else _within(sector, table, fwhm, settings)
    return polar.to_cartesian(table) if polar else table, fwhm


def _within(sector: np.ndarray, table: pd.DataFrame, fwhm: np.ndarray, settings: Localization) -> pd.DataFrame:
    """The bubbles in a sector. Near its rim, where SRUSnet takes noise for bubbles, they must reach the threshold."""
    from_rim = ndimage.distance_transform_edt(sector, 1 / np.maximum(fwhm, USUAL_FWHM_PX))
    pixels = np.clip(np.rint(table[["z", "x"]].to_numpy()).astype(int), 0, np.subtract(sector.shape, 1))
    widths = from_rim[*pixels.T]
    is_clear = (widths > RIM_WIDTHS) | (table["snr_db"] >= settings.threshold_db)
    return table[(widths > 0) & is_clear].reset_index(drop=True)


def _block_numbers(stack: xr.DataArray) -> np.ndarray:
    """Of each frame, counted from 0."""
    lengths = [run.stop - run.start for run in block_runs(stack)]
    return np.repeat(np.arange(len(lengths)), lengths)


def _own_times(stack: xr.DataArray, distinct: xr.DataArray) -> np.ndarray | None:
    """The time of each distinct frame, or None if its number gives that."""
    if distinct.shape == stack.shape:
        return uneven_times_of(stack)
    return distinct["time"].values - distinct["time"].values[0]


def _weights_used(settings: Localization) -> dict[str, str]:
    if settings.method != "srusnet":
        return {}
    from .with_srusnet import PRESETS

    return weights_record(settings.weights or shipped(PRESETS[settings.preset]))


def _difference_filtered(stack: xr.DataArray) -> xr.DataArray:
    if (applied := metadata_of(stack).clutter_filter or "none") == "none":
        return declutter(stack, Declutter(filter="difference"))
    if "difference" not in applied:
        raise InputError("The paper preset takes raw or difference-filtered frames, not those of another filter.")
    return stack


def _with_network(
    ticks: np.ndarray,
    blocks: np.ndarray,
    frames: Any,
    run: slice,
    measured: NoiseAndPsf,
    fwhm: np.ndarray,
    settings: Localization,
    progress: Progress,
) -> pd.DataFrame:
    from . import with_srusnet
    from .network_input import network_input

    network = with_srusnet.localizer(settings.preset, settings.weights, settings.device)
    prepare = network_input(frames[run], measured, fwhm)
    refining = settings.along_tracks and settings.preset == "default"
    # The network looks at the frames around each one, but those of another block show other bubbles.
    first, stop = np.searchsorted(blocks, [blocks[run.start], blocks[run.stop - 1] + 1])
    least_confidence = settings.min_confidence / (2 if refining else 1)
    within = slice(run.start - first, run.stop - first)
    table = with_srusnet.find(network, frames[first:stop], within, prepare, least_confidence, progress)
    table["frame"] += first
    # Clipping distorts a bubble's shape too much to tell one from two within its width.
    table = unsplit(table, fwhm * (1 if measured.clipped else SAME_PLACE))
    table = refined(table, fwhm, ticks) if refining else table
    table = table[table["confidence"] >= settings.min_confidence]
    return table[_on_echo(table, frames, run)] if measured.clipped else table


def _on_echo(table: pd.DataFrame, frames: Any, run: slice) -> np.ndarray:
    """Which positions lie on a pixel that is not blank. Resampling and smoothing can carry one off its echo."""
    t, z, x = np.clip(table[["frame", "z", "x"]].to_numpy().round().astype(int), 0, np.array(frames.shape) - 1).T
    lit = np.zeros(len(table), bool)

    def look(batch: slice, values: np.ndarray) -> None:
        rows = np.flatnonzero((t - run.start >= batch.start) & (t - run.start < batch.stop))
        lit[rows] = load(values)[t[rows] - run.start - batch.start, z[rows], x[rows]] != 0

    list(in_pieces(look, frames[run]))
    return lit


def _conventionally(
    frames: Any, run: slice, measured: NoiseAndPsf, fwhm: np.ndarray, settings: Localization, progress: Progress
) -> pd.DataFrame:
    def in_batch(batch: slice, values: np.ndarray) -> np.ndarray:
        contrast = measured.contrast(load(values))
        found = getattr(conventional, settings.method)(contrast, 10 ** (settings.threshold_db / 20), fwhm)
        nearest = np.clip(found.round().astype(int), 0, np.array(contrast.shape) - 1)
        found[:, 0] += run.start + batch.start
        return np.column_stack([found, 20 * np.log10(np.maximum(contrast[tuple(nearest.T)], 1))])

    rows = np.vstack(list(in_pieces(in_batch, frames[run], progress, BATCH_VALUES)))
    return pd.DataFrame(rows, columns=["frame", "z", "x", "snr_db"])
