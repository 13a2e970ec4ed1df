"""Which blocks of a study may be merged, and how far each must be moved to lie on the first."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.acquisition import acquisition_of
from ..data.errors import InputError
from ..data.stack import frame_rate_of, grid_of
from ..data.stage import last_step
from ..data.table import position_columns, positions, resolution_of
from ..ulm.alignment import VesselReference
from ..ulm.clock import TIME_COLUMNS
from ..ulm.motion import NEGLIGIBLE
from .block import Block, load_block

#: The stated rate of a file with uneven frame times varies a little from block to block.
RATE_TOLERANCE = 0.01


@dataclass
class Entry:
    """One input of a study: the file with its results, or the reason why it is left out."""

    path: Path
    results: Path | None = None
    left_out: str | None = None
    alignment: str | None = None
    #: What is taken off its positions, as (z, x).
    shift: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def load(self) -> Block:
        """The block's tables, moved to where the first block lies."""
        assert self.results
        block = load_block(self.results)
        if self.shift.any():
            for table in (block.corrected, block.localizations):
                keep_raw_positions(table)
            for table in (block.corrected, block.localizations, block.tracks):
                table[position_columns(table)] = positions(table) - self.shift
        return block


def keep_raw_positions(table: pd.DataFrame) -> None:
    names = [name.replace("_", "_raw_") for name in position_columns(table)]
    if names[0] not in table:
        table[names] = positions(table)


def admit(paths: list[Path], outcomes: list[Path | str], align: bool) -> list[Entry]:
    """An entry for each path, from its file of results or its error message."""
    entries = []
    first: Block | None = None
    for path, outcome in zip(paths, outcomes):
        entry = Entry(path, outcome) if isinstance(outcome, Path) else Entry(path, left_out=outcome)
        entries.append(entry)
        if entry.results is None:
            continue
        block = entry.load()
        try:
            if first is None:
                first, vessels = block, VesselReference(block.tracks)
            else:
                _require_same_recording(block, first)
                if align:
                    entry.alignment, entry.shift = _alignment(block, first, vessels)
        except InputError as error:
            entry.results, entry.left_out = None, f"{path}: {error}"
            continue
        if align and len(paths) > 1:
            vessels.add(entry.load().tracks if entry.shift.any() else block.tracks)
    return entries


def _require_same_recording(block: Block, first: Block) -> None:
    tables = first.detections, block.detections
    rates = [frame_rate_of(table) or 0 for table in tables]
    facts = [(acquisition_of(t).frequency_mhz, set(t.columns) - set(TIME_COLUMNS)) for t in tables]
    same_rate = abs(rates[0] - rates[1]) <= RATE_TOLERANCE * rates[0]
    if not (grid_of(tables[0]).matches(grid_of(tables[1])) and same_rate and facts[0] == facts[1]):
        raise InputError("Its grid, frame rate, frequency or pulses differ from the first block's.")


def _alignment(block: Block, first: Block, vessels: VesselReference) -> tuple[str, np.ndarray]:
    """How the block is known to lie where the first does, and the shift that puts it there."""
    reference, first_reference = (_motion_found(one).get("reference") for one in (block, first))
    if reference == first_reference == "shared":
        return "by speckle", np.zeros(2)
    if block.localizations.empty:
        return "not needed: no bubbles", np.zeros(2)
    if match := vessels.match(block.tracks):
        # Vessels are wider than speckle, so a smaller shift is within the error of the match.
        moved = np.linalg.norm(match.shift) > 2 * NEGLIGIBLE * resolution_of(block.tracks)
        return "by vessels", match.shift * moved
    # Frames without tissue are not corrected for motion at all, so only vessels that clearly differ count against them.
    if reference is None and first_reference is None and not vessels.could_match(block.tracks):
        return "not checked: no tissue, and too few vessels", np.zeros(2)
    raise InputError(
        "It cannot be aligned to the first block, because neither its speckle nor its vessels match. "
        "If the probe did not move, set the motion correction to off."
    )


def _motion_found(block: Block) -> dict:
    return (last_step(block.corrected, "motion") or {}).get("found", {})
