"""Localizations scored against the truth, or against another method."""

import numpy as np
import pandas as pd
from pydantic import Field

from ...data.errors import InputError
from ...data.geometry.channels import acquisition_of
from ...data.geometry.grid import Grid
from ...data.metadata import described_like, metadata_of
from ...data.report import Report
from ...data.stage import Progress, Settings, silent, stage
from ...data.tables.table import frame_count, known_grid, position_columns, positions, resolution_of, unit_of
from ..assignment import best_pairs
from .conventional import close_pairs
from .merge_modes import count_once


class Evaluation(Settings):
    reach: float | None = Field(
        None,
        gt=0,
        title="Pairing distance",
        description="In mm, or pixels if uncalibrated. Auto: half a wavelength.",
    )
    border: float = Field(0, ge=0, title="Border (λ)", description="Bubbles this near the image's edge do not count.")


@stage("evaluate", "Evaluation", "localizations", "tracks")
def evaluate(
    table: pd.DataFrame,
    settings: Evaluation = Evaluation(),
    progress: Progress = silent,
    *,
    truth: pd.DataFrame,
) -> Report:
    """Pair localizations one to one with the truth or another method's, frame by frame, and score them.

    Gridding is the total variation distance between found and true sub-pixel positions: 0 is no artefact.
    """
    if not isinstance(truth, pd.DataFrame) or position_columns(truth) != position_columns(table):
        raise InputError(f"The truth must be a table with the columns {', '.join(position_columns(table))}.")
    described = next((t for t in (table, truth) if _knows_its_cell(t)), None)
    if described is None and settings.reach is None:
        raise InputError("Neither table says its wavelength, so give the pairing distance (--reach).")
    cell = 0 if described is None else resolution_of(described)
    grid = known_grid(table) or known_grid(truth)
    if settings.border and not (cell and grid):
        raise InputError("A border needs the wavelength and the image's size, and neither table gives both.")
    found, true = (np.column_stack([t["frame"], positions(t)]) for t in map(count_once, (table, truth)))
    i, j = pair(true, found, settings.reach or cell / 2)
    true_counts, found_counts = (_inside(points, grid, settings.border * cell) for points in (true, found))
    missed, false = (
        np.delete(true, i, 0)[np.delete(true_counts, i)],
        np.delete(found, j, 0)[np.delete(found_counts, j)],
    )
    hit, errors = found[j[true_counts[i]]], np.linalg.norm(found[j] - true[i], axis=1)[true_counts[i]]
    hits, wrong, unit = len(hit), len(missed) + len(false), position_columns(table)[0][2:]
    values = {"hits": hits, "missed": len(missed), "false": len(false)}
    totals = {"precision": hits + len(false), "recall": hits + len(missed), "jaccard": hits + wrong}
    scores = {name: hits / total if total else None for name, total in totals.items()}
    scores[f"mean_error_{unit}"] = errors.mean() if hits else None
    scores[f"rmse_{unit}"] = np.sqrt(np.square(errors).mean()) if hits else None
    if grid is not None:
        scores["pixel_accuracy"] = 1 - wrong / (np.prod(grid.shape) * max(map(frame_count, (table, truth))))
        scores["gridding"] = abs(_phases(found, grid) - _phases(true, grid)).sum(1).max() / 2 if hits else None
    outcomes = pd.DataFrame(np.vstack([hit, missed, false]), columns=["frame", *position_columns(table)]).astype(
        {"frame": int}
    )
    outcomes["outcome"] = np.repeat(["hit", "missed", "false"], list(values.values()))
    return Report("Evaluation", values | scores, overlays={"hits and misses": described_like(outcomes, table)})


def _knows_its_cell(table: pd.DataFrame) -> bool:
    return bool(metadata_of(table).psf_px) or (
        unit_of(table) == "mm" and acquisition_of(table).wavelength_mm is not None
    )


def pair(true: np.ndarray, found: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Hungarian pairing of (frame, z, x) rows: as many pairs within reach as can be, and then the closest."""
    both = np.vstack([true, found])
    pairs = close_pairs(both, reach)
    pairs = pairs[(pairs[:, 0] < len(true)) & (pairs[:, 1] >= len(true))]
    chosen = pairs[best_pairs(pairs, 1000 - np.linalg.norm(both[pairs[:, 0]] - both[pairs[:, 1]], axis=1) / reach)]
    return chosen[:, 0], chosen[:, 1] - len(true)


def _inside(points: np.ndarray, grid: Grid | None, border: float) -> np.ndarray:
    if grid is None:
        return np.ones(len(points), bool)
    low, high = grid.to_world(np.array([(0, 0), np.subtract(grid.shape, 1)]))
    return ((points[:, 1:] >= low + border) & (points[:, 1:] <= high - border)).all(axis=1)


def _phases(points: np.ndarray, grid: Grid) -> np.ndarray:
    return np.array([np.histogram(axis, 8, (0, 1))[0] / len(axis) for axis in (grid.to_pixels(points[:, 1:]) % 1).T])
