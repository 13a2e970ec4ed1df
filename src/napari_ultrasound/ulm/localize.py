"""From decluttered frames to a table of bubble positions."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ..data.blocks import in_threads, load, series, split
from ..data.errors import InputError
from ..data.stack import grid_of
from ..data.stage import Progress, Settings, part, silent, stage
from ..data.table import table_attrs, with_attrs
from ..imaging.bmode import require_linear
from . import conventional
from .survey import Survey, survey

#: Values that one thread localizes at a time.
BATCH_VALUES = 2**19
#: The noise is measured anew for each run of this many frames.
SURVEY_FRAMES = 1000


class Localization(Settings):
    method: Literal["gaussian", "radial", "correlation"] = Field(
        "gaussian", title="Method", description="Correlation is the SRUSnet paper's reference method."
    )
    threshold_db: float = Field(
        11.5, ge=0, le=80, title="Threshold (dB)", description="A bubble's least height over the noise at its depth."
    )
    psf_z_px: float | None = Field(
        None, ge=0.5, le=64, title="PSF depth (px)", description="Full width at half maximum. Auto: measured."
    )
    psf_x_px: float | None = Field(
        None, ge=0.5, le=64, title="PSF width (px)", description="Full width at half maximum. Auto: measured."
    )


@stage("localize", "Localization", "images")
def localize(stack: xr.DataArray, settings: Localization = Localization(), progress: Progress = silent) -> pd.DataFrame:
    """Find each bubble in decluttered frames, to a fraction of a pixel.

    Gives a row a bubble and frame: ``frame``, ``z_mm``, ``x_mm`` (or ``z_px``, ``x_px``), ``snr_db``, and
    ``mode`` if the stack has pulse modes.
    """
    require_linear(stack)
    if "angle" in stack.dims:
        raise InputError("Compound the angles first.")
    grid, tables, sizes = grid_of(stack), [], []
    runs = split(stack.sizes.get("time", 1), SURVEY_FRAMES)
    jobs = [(index, frames, run) for index, frames in series(stack) for run in runs]
    for done, (index, frames, run) in enumerate(jobs):
        measured = survey(frames[run])
        fwhm = np.array([settings.psf_z_px or measured.fwhm[0], settings.psf_x_px or measured.fwhm[1]])
        table = _find(frames, run, measured, fwhm, settings, part(progress, done, len(jobs)))
        tables.append(table.assign(mode=str(stack["pulse"].values[index])) if index else table)
        sizes.append(fwhm)
    table = pd.concat(tables, ignore_index=True).astype({"frame": int})
    table[["z", "x"]] = grid.to_world(table[["z", "x"]].to_numpy())
    table = table.rename(columns={"z": f"z_{grid.unit}", "x": f"x_{grid.unit}"})
    psf = np.median(sizes, axis=0).round(3).tolist()
    modes = {"modes": [str(mode) for mode in stack["pulse"].values]} if "pulse" in stack.dims else {}
    return with_attrs(table, table_attrs(stack) | modes | {"psf_px": psf, "found": {"psf_px": psf}})


def _find(
    frames: Any, run: slice, measured: Survey, fwhm: np.ndarray, settings: Localization, progress: Progress
) -> pd.DataFrame:
    def in_batch(batch: slice) -> np.ndarray:
        progress(batch.start / (run.stop - run.start))
        contrast = measured.contrast(load(frames[run][batch]))
        found = getattr(conventional, settings.method)(contrast, 10 ** (settings.threshold_db / 20), fwhm)
        nearest = np.clip(found.round().astype(int), 0, np.array(contrast.shape) - 1)
        found[:, 0] += run.start + batch.start
        return np.column_stack([found, 20 * np.log10(np.maximum(contrast[tuple(nearest.T)], 1))])

    batches = split(run.stop - run.start, BATCH_VALUES // measured.noise.size)
    return pd.DataFrame(np.vstack(in_threads(in_batch, batches)), columns=["frame", "z", "x", "snr_db"])
