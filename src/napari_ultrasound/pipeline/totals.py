"""A study's tables, maps and report, put together one block at a time in constant memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.acquisition import acquisition_of
from ..data.report import Report
from ..data.stack import frame_rate_of, grid_of
from ..data.stage import Progress, history_of, last_step, part
from ..data.table import position_columns, positions, with_attrs
from ..io import tiff
from ..io.atomic import staged
from ..io.csv_writer import write_csv
from ..io.dicom import is_dicom
from ..io.localizations import recipe_beside
from ..io.metadata import write_recipe
from ..io.reports import write_page
from ..ulm.density import Density, accumulate, as_map, map_grid
from ..ulm.flow import QUANTITIES, FlowMap, FlowSums
from ..ulm.motion import Trace
from ..ulm.quality import Filling, Halves
from .block import Block, UlmRecipe, load_block
from .figures import figure

#: Written only by some studies, so an earlier run's copies must not stay behind.
OPTIONAL = ("detections.csv", "detections.recipe.yaml", "density-summed.ome.tif")


class Totals:
    def __init__(self, recipe: UlmRecipe, paths: list[Path], outcomes: list[Path | str]) -> None:
        self.paths, self.outcomes = paths, outcomes
        self.first = load_block(next(outcome for outcome in outcomes if isinstance(outcome, Path)))
        self.settings = Density(**recipe.settings["map"].model_dump())
        self.grid = map_grid(self.first.localizations, self.settings)
        self.density = np.zeros(self.grid.shape, np.float32)
        self.modes: dict[str, np.ndarray] = {}
        self.flow, self.halves, self.filling = FlowSums(self.grid), Halves(self.grid), Filling(self.grid)
        self.frames = self.localizations = self.tracks = 0
        self.rows: list[dict[str, Any]] = []
        self.traces: list[np.ndarray] = []
        self.failures: list[str] = []

    def write(self, folder: Path, progress: Progress) -> None:
        blocks = (load_block(outcome) for outcome in self.outcomes if isinstance(outcome, Path))
        moved, altered = np.any([(_was_moved(b), len(b.detections) != len(b.localizations)) for b in blocks], axis=0)
        names = [
            "localizations",
            "tracks",
            *["detections"] * bool(moved or altered or "mode" in self.first.detections),
        ]
        with staged(folder, self.paths) as scratch:
            for index, (path, outcome) in enumerate(zip(self.paths, self.outcomes)):
                progress(index / len(self.paths) / 2)
                block = self._admit(path, outcome)
                if block is not None:
                    self._add(block, index, moved)
                    for name in names:
                        write_csv(getattr(block, name), scratch / f"{name}.csv", append=True)
            for name in names:
                write_recipe(self._described(getattr(self.first, name)), recipe_beside(scratch / f"{name}.csv"))
            self._write_maps_and_report(scratch, part(progress, 1, 2))
            written = {path.name for path in scratch.iterdir()}
        for name in set(OPTIONAL) - written:
            (folder / name).unlink(missing_ok=True)

    def _admit(self, path: Path, outcome: Path | str) -> Block | None:
        # A DICOM file's or folder's own name may give the patient away.
        private = path.suffix.lower() == ".dcm" or is_dicom(path) or (path.is_dir() and path.suffix != ".zarr")
        if isinstance(outcome, Path):
            block = load_block(outcome)
            ours, theirs = self.first.detections, block.detections
            facts = [(frame_rate_of(t), acquisition_of(t).frequency_mhz, list(t.columns)) for t in (ours, theirs)]
            if grid_of(theirs).matches(grid_of(ours)) and facts[0] == facts[1]:
                self.rows.append({"file": theirs.attrs["inputs"][0] if private else path.name})
                return block
            outcome = f"{path}: Its grid, frame rate, frequency or pulses differ from the first block's."
        self.failures.append(outcome)
        name = f"block {len(self.rows)}" if private else path.name
        self.rows.append({"file": name, "left_out": outcome.replace(f"{path}: ", "").replace(str(path), name)})
        return None

    def _add(self, block: Block, index: int, moved: bool) -> None:
        """Renumber the block's frames and tracks to follow on, and add it to the sums."""
        table, frames = block.localizations, block.detections.attrs["frames"]
        if moved and not _was_moved(block):
            table[[name.replace("_", "_raw_") for name in position_columns(table)]] = positions(table)
        for one in vars(block).values():
            one["frame"] += self.frames
            one["block"] = index
        tracks = block.tracks["track"].nunique()
        block.tracks["track"] += self.tracks
        self.density += accumulate(self.grid, positions(table))
        for mode, rows in block.corrected.groupby("mode", sort=False) if "mode" in block.corrected else ():
            self.modes[mode] = self.modes.get(mode, 0) + accumulate(self.grid, positions(rows))
        self.flow.add(block.tracks)
        self.halves.add(block.tracks)
        self.filling.add(block.corrected)
        if trace := block.corrected.attrs.get("motion"):
            self.traces.append(np.column_stack([trace.frames + self.frames, trace.shifts, trace.correlation]))
        self.rows[-1] |= {
            "first_frame": self.frames,
            "frames": frames,
            "localizations": len(table),
            "tracks": tracks,
        }
        for step in history_of(block.tracks):
            self.rows[-1] |= step.get("found", {})
        self.frames, self.tracks = self.frames + frames, self.tracks + tracks
        self.localizations += len(table)

    def _described(self, table: pd.DataFrame, *steps: tuple[str, Any]) -> pd.DataFrame:
        """An empty table with the whole study's attrs."""
        added = [{"stage": name, "settings": settings.model_dump(mode="json")} for name, settings in steps]
        attrs = {"frames": self.frames, "inputs": [row["file"] for row in self.rows]}
        return with_attrs(table.head(0), table.attrs | attrs | {"history": history_of(table) + added})

    def _write_maps_and_report(self, folder: Path, progress: Progress) -> None:
        def density(composite: str) -> Any:
            described = self._described(
                self.first.corrected, ("map", self.settings.model_copy(update={"composite": composite}))
            )
            if composite == "separate" and self.modes:
                maps = as_map(np.stack(list(self.modes.values())), self.grid, described, "density")
                return maps.assign_coords(pulse=list(self.modes))
            values = sum(self.modes.values()) if composite == "summed" and self.modes else self.density
            return as_map(np.asarray(values), self.grid, described, "density")

        maps = {"density": density(self.settings.composite)}
        if self.modes:
            maps["density-summed"] = density("summed")
        for quantity in QUANTITIES:
            settings = FlowMap(quantity=quantity, **self.settings.model_dump(exclude={"composite"}))
            maps[quantity] = self.flow.map(quantity, self._described(self.first.tracks, ("flow", settings)))
        for name, image in maps.items():
            tiff.write(image, folder / f"{name}.ome.tif")
        described = self._described(self.first.tracks, ("map", self.settings))
        values = {"blocks": len(self.rows), "left_out": len(self.failures), "frames": self.frames}
        values |= {"localizations": self.localizations, "tracks": self.tracks}
        reports = [Report("ULM study", values, attrs=described.attrs), figure(density("once"))]
        reports += [figure(maps[quantity]) for quantity in QUANTITIES]
        reports += [self.halves.report(), self.filling.report(self.frames, frame_rate_of(described))]
        if self.traces:
            trace = np.vstack(self.traces)
            reports.append(
                Report("Motion", {}, draw=Trace(trace[:, 0], trace[:, 1:3], trace[:, 3], self.grid.unit).draw)
            )
        write_page([*reports, Report("Blocks", {}, pd.DataFrame(self.rows))], folder / "report.html", progress)
        write_recipe(with_attrs(described, described.attrs | {"blocks": self.rows}), folder / "recipe.yaml")


def _was_moved(block: Block) -> bool:
    return (last_step(block.corrected, "motion") or {}).get("found", {}).get("correction", "none").endswith("rigid")
