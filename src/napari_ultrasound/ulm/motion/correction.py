"""Motion correction: tissue displacement is measured in the images and taken off the localizations."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ...data.errors import InputError
from ...data.metadata import described_like, metadata_of, with_metadata
from ...data.piecewise import load, series, split
from ...data.quantity import ECHOES
from ...data.stack import grid_of
from ...data.stage import Progress, Settings, silent, stage
from ...data.tables.table import frame_count, position_columns, positions, resolution_of
from ...imaging.beamformed_rf import rf_as_iq

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: In resolution cells: smaller motion is left alone by default.
NEGLIGIBLE = 1 / 8
#: Frames that are looked at to choose the reference, and to see whether anything moves.
PROBED = 48
#: Below this typical correlation, the images hold no tissue to follow.
TISSUE_CORRELATION = 0.7
PATCH_PIXELS = 32


class Motion(Settings):
    motion: Literal["auto", "rigid", "non-rigid", "off"] = Field(
        "auto", title="Correction", description="Auto acts only if the tissue moves by more than λ/8."
    )
    min_correlation: float = Field(
        0.5, ge=0, le=1, title="Least correlation", description="Frames less like the reference are rejected."
    )


@dataclass(frozen=True, eq=False)
class Trace:
    """The measured frames, their mean (z, x) displacement, and their correlation with the reference."""

    frames: np.ndarray
    shifts: np.ndarray
    correlation: np.ndarray
    unit: str

    def __deepcopy__(self, memo: Any) -> Trace:
        # pandas copies a table's metadata at every step.
        return self

    def draw(self, figure: Figure) -> None:
        above, below = figure.subplots(2, sharex=True, height_ratios=[2, 1])
        above.plot(self.frames, self.shifts, label=["axial", "lateral"])
        above.set_ylabel(f"Motion ({self.unit})")
        above.legend()
        below.plot(self.frames, self.correlation, "C2")
        below.set(xlabel="Frame", ylabel="Correlation", ylim=(0, 1.05))


@stage("motion", "Motion correction", "localizations", quantities=ECHOES)
def correct_motion(
    table: pd.DataFrame,
    settings: Motion = Motion(),
    progress: Progress = silent,
    *,
    tissue: xr.DataArray,
    reference: np.ndarray | None = None,
) -> pd.DataFrame:
    """Move localizations back to where the tissue rests, and drop frames that cannot be followed.

    Parameters
    ----------
    tissue
        The recording before decluttering.
    reference
        A frame of another block to align to, as long as the speckle still matches it. The history says
        whether it did.
    """
    if settings.motion == "off":
        return with_metadata(table, motion_corrected=True)
    grid, frames = grid_of(tissue), _tissue_frames(table, tissue)
    cell = resolution_of(table) / np.array(grid.step)
    probed, offered = _probed(frames), reference
    reference, shifts, correlation = _choose_reference(load(frames[probed]), offered)
    if np.median(correlation) < TISSUE_CORRELATION or (settings.motion == "auto" and metadata_of(table).without_tissue):
        if settings.motion != "auto":
            raise InputError("These images hold no steady tissue to follow. Use the recording before decluttering.")
        return with_metadata(table, motion_corrected=True, found={"correction": "none: no tissue to follow"})
    patches = _patches(grid.shape, cell) if settings.motion != "rigid" else []
    field = _field(load(frames[probed]), reference, shifts, patches)
    # If the probed frames are nearly still and no other frame differs, the rest need not be measured.
    still = _largest(field, grid.shape, cell) < 0.7 * NEGLIGIBLE and _all_alike(frames, reference, probed)
    if settings.motion != "auto" or not still:
        probed, (shifts, correlation, field) = (
            np.arange(len(frames)),
            _measure(frames, reference, patches, progress),
        )
    followed = correlation >= settings.min_correlation
    largest = _largest(field[followed], grid.shape, cell)
    bends = _largest((field - _rigid(shifts))[followed], grid.shape, cell) > NEGLIGIBLE / 2
    kind: str = settings.motion
    if kind == "auto":
        kind = "off" if largest <= NEGLIGIBLE else "non-rigid" if bends else "rigid"
    found: dict[str, Any] = {
        "correction": "none: too little motion" if kind == "off" else kind,
        f"largest_{grid.unit}": float(f"{largest * resolution_of(table):.3g}"),
        "rejected_frames": probed[~followed].tolist(),
    }
    used = None if offered is None else "shared" if reference is offered else "its own"
    corrected = table[~table["frame"].isin(probed[~followed])].reset_index(drop=True)
    if kind != "off":
        corrected = _moved_back(corrected, field if kind == "non-rigid" else _rigid(shifts))
    return described_like(
        corrected,
        table,
        motion_corrected=True,
        largest_motion_px=largest * cell.max(),
        motion_reference=used,
        motion_trace=Trace(probed, shifts * grid.step, correlation, grid.unit),
        found=found | ({"reference": used} if used else {}),
    )


def resting_image(tissue: xr.DataArray) -> np.ndarray:
    from .speckle import resting_frame

    frames = next(series(rf_as_iq(tissue)))[1]
    sample = load(frames[_probed(frames)])
    return sample[resting_frame(sample)]


def _probed(frames: Any) -> np.ndarray:
    return np.unique(np.linspace(0, len(frames) - 1, PROBED).astype(int))


def _tissue_frames(table: pd.DataFrame, tissue: xr.DataArray) -> Any:
    frames = next(series(rf_as_iq(tissue)))[1]
    if not grid_of(tissue).matches(grid_of(table)) or len(frames) != frame_count(table):
        raise InputError("The localizations do not come from this recording: its grid or length differs.")
    if f"z_raw_{grid_of(table).unit}" in table:
        raise InputError("These localizations are already corrected.")
    return frames


def _choose_reference(sample: np.ndarray, offered: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from .speckle import displacements, resting_frame

    if offered is not None and (offered.shape, offered.dtype) == (sample.shape[1:], sample.dtype):
        shifts, correlation = displacements(sample, offered)
        if np.median(correlation) >= TISSUE_CORRELATION:
            return offered, shifts, correlation
    reference = sample[resting_frame(sample)]
    return reference, *displacements(sample, reference)


def _measure(frames: Any, reference: np.ndarray, patches: list, progress: Progress) -> list[np.ndarray]:
    from .speckle import displacements

    parts = []
    for run in split(len(frames), 2**21 // reference.size):
        progress(run.start / len(frames))
        block = load(frames[run])
        shifts, correlation = displacements(block, reference)
        parts.append((shifts, correlation, _field(block, reference, shifts, patches)))
    return [np.concatenate(values) for values in zip(*parts)]


def _all_alike(frames: Any, reference: np.ndarray, probed: np.ndarray) -> bool:
    unit = reference.ravel().conj() / np.linalg.norm(reference.astype(np.complex128)).astype(np.float32)
    blocks = (load(frames[run]).reshape(-1, reference.size) for run in split(len(frames), 2**22 // reference.size))
    overlap = np.concatenate([abs(block @ unit) for block in blocks])
    margin = 0.5 * np.ptp(overlap[probed]) + 0.002 * overlap[probed].max()
    return bool(overlap.min() >= overlap[probed].min() - margin)


def _patches(shape: tuple[int, ...], cell: np.ndarray) -> list[tuple[slice, ...]]:
    """Up to 4 × 4 overlapping patches, each at least a dozen resolution cells wide."""
    along = []
    for size, pixels in zip(shape, cell):
        width = min(max(PATCH_PIXELS, int(12 * pixels), size // 3), size)
        starts = np.linspace(0, size - width, min(round(2 * size / width) - 1, 4)).astype(int)
        along.append([slice(start, start + width) for start in starts])
    return list(product(*along))


def _terms(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The six terms of a quadratic at each point (z, x)."""
    z, x = (2 * pixels / (np.array(shape) - 1) - 1).T
    return np.column_stack([np.ones_like(z), z, x, z * z, z * x, x * x])


def _rigid(shifts: np.ndarray) -> np.ndarray:
    return np.pad(shifts[:, None], ((0, 0), (0, 5), (0, 0)))


def _field(block: np.ndarray, reference: np.ndarray, shifts: np.ndarray, patches: list) -> np.ndarray:
    """(frame, term, 2) coefficients of a quadratic displacement field, fitted to the patches that match."""
    from .speckle import displacements

    if len(patches) < 2:
        return _rigid(shifts)
    local, match = map(np.array, zip(*(displacements(block[:, *patch], reference[patch]) for patch in patches)))
    terms = _terms(np.array([[(s.start + s.stop - 1) / 2 for s in patch] for patch in patches]), reference.shape)
    weights = np.clip((match - 0.6) / 0.3, 0, 1).T
    # Where patches say nothing, a slight pull keeps the field rigid.
    normal = np.einsum("tp,pi,pj->tij", weights, terms, terms) + np.diag([1e-3, 0.02, 0.02, 0.1, 0.1, 0.1])
    return _rigid(shifts) + np.linalg.solve(normal, np.einsum("tp,pi,ptd->tid", weights, terms, local - shifts))


def _largest(field: np.ndarray, shape: tuple[int, ...], cell: np.ndarray) -> float:
    """The longest displacement, in resolution cells, away from the image's rim."""
    points = np.array(list(product([0.2, 0.5, 0.8], repeat=2))) * (np.array(shape) - 1)
    return float(np.linalg.norm(_terms(points, shape) @ field / cell, axis=-1).max(initial=0))


def _moved_back(table: pd.DataFrame, field: np.ndarray) -> pd.DataFrame:
    grid, seen = grid_of(table), positions(table)
    pixels = rest = grid.to_pixels(seen)
    # The field is a function of the resting position, which is itself the unknown.
    for _ in range(2):
        rest = pixels - np.einsum("ni,nid->nd", _terms(rest, grid.shape), field[table["frame"].to_numpy()])
    table = table.copy()
    table[[f"z_raw_{grid.unit}", f"x_raw_{grid.unit}"]] = seen
    table[position_columns(table)] = grid.to_world(rest)
    return table
