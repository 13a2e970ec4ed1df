"""A study's tables, maps and report, put together one block at a time in constant memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.frame_times import frame_rate_of
from ...data.metadata import described_like, metadata_of, with_metadata
from ...data.quantity import Quantity
from ...data.report import Report
from ...data.stack import grid_of
from ...data.stage import Progress, history_of, history_step, part
from ...data.tables.table import positions
from ...io.images import tiff
from ...io.results.atomic import staged
from ...io.results.pseudonyms import is_private, pseudonym_of, without_names
from ...io.results.record import write_recipe, write_recipe_beside
from ...io.results.reports import write_page
from ...io.tables.csv_writer import write_csv
from ...io.tables.localizations import sample_keys, with_row_keys
from ...ulm.maps.density import Density, accumulate, as_map, map_grid
from ...ulm.maps.flow import FLOW_MAPS, FlowMap, FlowSums
from ...ulm.maps.quality import Filling, Halves
from ...ulm.motion.correction import Trace
from ...ulm.tracking.frame_numbers import TIME_COLUMNS
from ..figures import figure
from .admission import UNCHECKED, Entry, keep_raw_positions
from .block import Block, UlmRecipe
from .folder import RECIPE, REPORT, StudyFolder


class Totals:
    def __init__(self, recipe: UlmRecipe, entries: list[Entry], folder: StudyFolder) -> None:
        self.entries = entries
        self.folder = folder
        self.merged = [entry for entry in entries if entry.results]
        self.first = self.merged[0].load()
        self.settings = Density(**recipe.settings["map"].model_dump())
        self.grid = map_grid(self.first.localizations.head(0), self.settings)
        self.density = np.zeros(self.grid.shape, np.float32)
        self.modes: dict[str, np.ndarray] = {}
        self.flow, self.halves, self.filling = FlowSums(self.grid), Halves(self.grid), Filling(self.grid)
        self.blocks = self.frames = self.localizations = self.tracks = 0
        self.largest_motion = 0.0
        self.rows: list[dict[str, Any]] = []
        self.traces: list[np.ndarray] = []
        self.failures = [entry.left_out for entry in entries if entry.left_out]
        self.notes: list[str] = []
        # Whatever lies among DICOM files is likely to be named as they are.
        self.private = any(is_private(entry.path) for entry in entries)
        self.pseudonyms = {pseudonym_of(entry.path): entry.path.name for entry in entries if self.private}

    def write(self, overwrite: bool, progress: Progress) -> None:
        names, extra_columns = self._layout()
        columns: dict[str, list[str]] = {}
        keys: dict[str, list[int]] = {name: [] for name in names}
        with staged(self.folder.path) as scratch:
            for index, entry in enumerate(self.entries):
                progress(index / len(self.entries) / 2)
                self.rows.append({"file": pseudonym_of(entry.path) if self.private else entry.path.name})
                if entry.left_out:
                    self.rows[-1]["left_out"] = without_names(entry.left_out, entry.path, self.private)
                    self.blocks += 1
                    continue
                block = entry.load()
                _complete(block, extra_columns)
                self._add(block, entry)
                for name in names:
                    table = getattr(block, name)
                    write_csv(table[columns.setdefault(name, list(table))], scratch / f"{name}.csv", append=True)
                    keys[name] += sample_keys(table)
            for name in names:
                described = self._described(getattr(self.first, name))
                write_recipe_beside(with_row_keys(described, keys[name]), scratch / f"{name}.csv")
            self._write_maps_and_report(scratch, part(progress, 1, 2))
            # The user may have put a file there during a long run.
            self.folder.check(overwrite)
            outdated = self.folder.outdated({path.name for path in scratch.iterdir()})
        for path in outdated:
            path.unlink()

    def _layout(self) -> tuple[list[str], set[str]]:
        """The tables to write, and the columns that some block's localizations have and so all must."""
        columns: set[str] = set()
        altered = "mode" in self.first.detections
        for entry in self.merged:
            block = entry.load()
            columns |= set(block.localizations)
            altered |= len(block.detections) != len(block.localizations)
        altered |= f"z_raw_{self.grid.unit}" in columns
        return ["localizations", "tracks", *["detections"] * altered], columns

    def _add(self, block: Block, entry: Entry) -> None:
        """Renumber the block's frames and tracks to follow on, and add it to the sums."""
        table, frames = block.localizations, metadata_of(block.detections).frames
        for one in block.tables.values():
            one["frame"] += self.frames
            one["block"] = self.blocks + one.get("block", 0)
        # A file of superframes holds several blocks.
        self.blocks = int(block.detections["block"].to_numpy().max(initial=self.blocks)) + 1
        tracks = block.tracks["track"].nunique()
        block.tracks["track"] += self.tracks
        self.density += accumulate(self.grid, positions(table))
        for mode, rows in block.corrected.groupby("mode", sort=False) if "mode" in block.corrected else ():
            self.modes[mode] = self.modes.get(mode, 0) + accumulate(self.grid, positions(rows))
        self.flow.add(block.tracks)
        self.halves.add(block.tracks)
        self.filling.add(block.corrected)
        if trace := metadata_of(block.corrected).motion_trace:
            shifts = trace.shifts + entry.shift
            self.traces.append(np.column_stack([trace.frames + self.frames, shifts, trace.correlation]))
        self.rows[-1] |= {
            "first_frame": self.frames,
            "frames": frames,
            "localizations": len(table),
            "tracks": tracks,
        }
        for step in history_of(block.tracks):
            self.rows[-1] |= step.get("found", {})
        self._note_alignment(entry)
        if repeats := self.rows[-1].get("repeated_frames"):
            self.notes.append(f"{entry.path.name}: {repeats} frames repeat the one before, and were counted once.")
        self.frames, self.tracks = self.frames + frames, self.tracks + tracks
        self.localizations += len(table)

    def _note_alignment(self, entry: Entry) -> None:
        row, unit = self.rows[-1], self.grid.unit
        distance = float(np.linalg.norm(entry.shift))
        row.pop("reference", None)
        if entry.alignment:
            row["aligned"] = entry.alignment
        if entry.alignment == UNCHECKED:
            self.notes.append(
                f"{entry.path.name}: It was merged as it is. It has no tissue and too few vessels to align."
            )
        if distance:
            row[f"shift_{unit}"] = entry.shift.round(4).tolist()
            row[f"largest_{unit}"] = round(row.get(f"largest_{unit}", 0) + distance, 4)
            row["correction"] = "rigid" if row["correction"].startswith("none") else row["correction"]
            self.notes.append(f"{entry.path.name}: It was moved by {distance:.2f} {unit}, to lie on the first block.")
        self.largest_motion = max(self.largest_motion, row.get(f"largest_{unit}", 0))

    def _described(self, table: pd.DataFrame, *steps: tuple[str, Any]) -> pd.DataFrame:
        """An empty table with the whole study's metadata."""
        largest = {f"largest_{self.grid.unit}": self.largest_motion}
        history = [
            step | {"found": step["found"] | largest} if step["stage"] == "motion" and self.largest_motion else step
            for step in history_of(table)
        ]
        history += [history_step(name, settings) for name, settings in steps]
        return with_metadata(
            table.head(0),
            frames=self.frames,
            inputs=[row["file"] for row in self.rows],
            stamp=self.folder.job.stamp,
            history=history,
            largest_motion_px=self.largest_motion / min(grid_of(table).step),
        )

    def _write_maps_and_report(self, folder: Path, progress: Progress) -> None:
        def density(composite: str) -> Any:
            described = self._described(
                self.first.corrected, ("map", self.settings.model_copy(update={"composite": composite}))
            )
            if composite == "separate" and self.modes:
                maps = as_map(np.stack(list(self.modes.values())), self.grid, described, Quantity.DENSITY)
                return maps.assign_coords(pulse=list(self.modes))
            values = sum(self.modes.values()) if composite == "summed" and self.modes else self.density
            return as_map(np.asarray(values), self.grid, described, Quantity.DENSITY)

        maps = {"density": density(self.settings.composite)}
        if self.modes:
            maps["density-summed"] = density("summed")
        for quantity in FLOW_MAPS:
            settings = FlowMap(quantity=quantity, **self.settings.model_dump(exclude={"composite"}))
            maps[quantity] = self.flow.map(quantity, self._described(self.first.tracks, ("flow", settings)))
        for name, image in maps.items():
            tiff.write(image, folder / f"{name}.ome.tif")
        described = self._described(self.first.tracks, ("map", self.settings))
        values = {"blocks": len(self.rows), "left_out": len(self.failures), "frames": self.frames}
        values |= {"localizations": self.localizations, "tracks": self.tracks}
        reports = [described_like(Report("ULM study", values), described), figure(density("once"))]
        reports += [figure(maps[quantity]) for quantity in FLOW_MAPS]
        reports += [self.halves.report(), self.filling.report(self.frames, frame_rate_of(described))]
        if self.traces:
            trace = np.vstack(self.traces)
            reports.append(
                Report("Motion", {}, draw=Trace(trace[:, 0], trace[:, 1:3], trace[:, 3], self.grid.unit).draw)
            )
        write_page([*reports, Report("Blocks", {}, pd.DataFrame(self.rows))], folder / REPORT, progress)
        digests = self.folder.input_digests([entry.path for entry in self.merged])
        write_recipe(with_metadata(described, blocks=self.rows, input_digests=digests), folder / RECIPE)


def _complete(block: Block, columns: set[str]) -> None:
    """Give a block that needed no correction, or has even frame times, the columns that other blocks have."""
    if any("_raw_" in name for name in columns):
        keep_raw_positions(block.localizations)
    for name in columns.intersection(TIME_COLUMNS):
        for table in block.tables.values():
            if name not in table:
                table[name] = table["frame"] / (frame_rate_of(table) or 1)
