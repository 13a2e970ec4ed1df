"""One row a bubble, where several pulse modes each saw it."""

import numpy as np
import pandas as pd

from ...data.metadata import described_like
from ...data.tables.table import position_columns, positions, resolution_of
from ..assignment import best_pairs
from .conventional import close_pairs

#: In resolution cells: sightings in different modes this close are one bubble.
SAME_BUBBLE = 0.5


def count_once(table: pd.DataFrame) -> pd.DataFrame:
    """Merge sightings of a bubble, weighted by their signal. `modes` counts the modes that saw it."""
    if "mode" not in table:
        return table
    reach = SAME_BUBBLE * resolution_of(table)
    points = np.column_stack([table["frame"], positions(table)])
    weights = 10 ** (table["snr_db"].to_numpy() / 10) if "snr_db" in table else np.ones(len(table))
    bubble, modes = np.arange(len(table)), pd.factorize(table["mode"])[0]
    for mode in range(1, modes.max(initial=0) + 1):
        known, new = (
            np.flatnonzero((modes < mode) & (bubble == np.arange(len(table)))),
            np.flatnonzero(modes == mode),
        )
        rows = np.r_[known, new]
        pairs = close_pairs(points[rows], reach)
        pairs = rows[pairs[(pairs[:, 0] < len(known)) & (pairs[:, 1] >= len(known))]]
        distances = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
        first, again = pairs[best_pairs(pairs, 2 * reach - distances)].T
        bubble[again] = first
    firsts, owner, seen = np.unique(bubble, return_inverse=True, return_counts=True)
    strongest = np.lexsort((-weights, owner))[np.cumsum(seen) - seen]
    merged = table.iloc[strongest].drop(columns="mode").assign(modes=seen)
    for name, values in zip(position_columns(table), points[:, 1:].T):
        merged[name] = np.bincount(owner, weights * values, len(firsts)) / np.bincount(owner, weights, len(firsts))
    return described_like(merged.sort_values("frame", kind="stable", ignore_index=True), table)
