"""Which blocks of a study may be merged, and how far each must be moved to lie on the first."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ...data.errors import InputError
from ...data.frame_times import frame_rate_of
from ...data.geometry.channels import acquisition_of
from ...data.stack import grid_of
from ...data.tables.table import position_columns, positions, resolution_of
from ...ulm.motion.alignment import VesselReference, speckle_shift
from ...ulm.motion.correction import NEGLIGIBLE
from ...ulm.tracking.frame_numbers import TIME_COLUMNS
from .block import Block, load_block, reference_used

#: The stated rate of a file with uneven frame times varies a little from block to block.
RATE_TOLERANCE = 0.01
UNCHECKED = "not checked: no tissue, and too few vessels"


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
    aligned: _Aligned | None = None
    for path, outcome in zip(paths, outcomes):
        entry = Entry(path, outcome) if isinstance(outcome, Path) else Entry(path, left_out=outcome)
        entries.append(entry)
        if entry.results is None:
            continue
        block = entry.load()
        try:
            if aligned is None:
                aligned = _Aligned(block)
            else:
                _require_same_recording(block, aligned.first)
                if align:
                    entry.alignment, entry.shift = aligned.place(block)
        except InputError as error:
            entry.results, entry.left_out = None, f"{path}: {error}"
            continue
        if align:
            aligned.add(entry.load() if entry.shift.any() else block, entry.shift)
    return entries


def _require_same_recording(block: Block, first: Block) -> None:
    tables = first.detections, block.detections
    rates = [frame_rate_of(table) or 0 for table in tables]
    facts = [(acquisition_of(t).frequency_mhz, set(t.columns) - {*TIME_COLUMNS, "block"}) for t in tables]
    same_rate = abs(rates[0] - rates[1]) <= RATE_TOLERANCE * rates[0]
    if not (grid_of(tables[0]).matches(grid_of(tables[1])) and same_rate and facts[0] == facts[1]):
        raise InputError("Its grid, frame rate, frequency or pulses differ from the first block's.")


class _Aligned:
    """The blocks that are merged so far: the first, all their vessels, and the latest resting frame."""

    def __init__(self, first: Block) -> None:
        self.first = first
        self.step = np.array(grid_of(first.tracks).step)
        self.cell = resolution_of(first.tracks)
        self.vessels = VesselReference(first.tracks)
        self.latest: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, block: Block, shift: np.ndarray) -> None:
        self.vessels.add(block.tracks)
        if block.rest:
            self.latest = block.rest[0], block.rest[1] * self.step + shift

    def place(self, block: Block) -> tuple[str, np.ndarray]:
        """How the block is known to lie where the first does, and the shift that puts it there."""
        if reference_used(block.corrected) == reference_used(self.first.corrected) == "shared":
            return "by speckle", np.zeros(2)
        match = self.vessels.match(block.tracks)
        if match and match.clear and match.unique and not match.at_rest:
            return "by vessels", self._unless_slight(match.shift, 2 * NEGLIGIBLE)
        if (shift := self._speckle_shift(block)) is not None:
            return "by speckle", self._unless_slight(shift, NEGLIGIBLE)
        if match and match.at_rest:
            return "by vessels", np.zeros(2)
        if block.localizations.empty:
            return "not needed: no bubbles", np.zeros(2)
        # Frames without tissue get no motion correction at all, so only vessels that clearly differ count against them.
        if not (self.first.rest or self.vessels.could_match(block.tracks)):
            return UNCHECKED, np.zeros(2)
        raise InputError(
            "It cannot be aligned to the first block, because neither its speckle nor its vessels show where it lies. "
            "If the probe did not move, set the motion correction to off."
        )

    def _speckle_shift(self, block: Block) -> np.ndarray | None:
        if not (block.rest and self.latest) or block.rest[0].dtype != self.latest[0].dtype:
            return None
        moved = speckle_shift(block.rest[0], self.latest[0], self.cell / self.step)
        return None if moved is None else self.latest[1] + (moved - block.rest[1]) * self.step

    def _unless_slight(self, shift: np.ndarray, cells: float) -> np.ndarray:
        """A shift within the error of its measurement would only blur the map."""
        return shift * (np.linalg.norm(shift) > cells * self.cell)
