"""The folder that a ULM study writes: whose it is, and that only one run uses it at a time."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...data.errors import InputError, OutputExists
from ...io.images.dicom.header import name_in_released_results
from ...io.listing import is_zarr
from ...io.results.atomic import atomic, created_folder, refuse_folder, refuse_inputs, require_writable
from ...io.results.overwriting import Job, digest_of, is_unchanged, why_not_replaced
from ...io.results.pseudonyms import public_inputs, public_name
from ...io.results.record import recipe_beside
from ...io.results.stored_record import Record, record_at
from ...ulm.maps.flow import FLOW_MAPS

TABLES = ("localizations", "tracks", "detections")
MAPS = ("density", "density-summed", *FLOW_MAPS)
RECIPE, REPORT, CACHE = "recipe.yaml", "report.html", ".blocks"


class StudyFolder:
    """The output folder of one run, with the inputs as they were given and as they were found to be blocks."""

    def __init__(
        self, path: Path, given: list[Path], blocks: list[Path], array: str | None, also_reads: tuple[Path, ...]
    ) -> None:
        self.path = path
        self.cache = path / CACHE
        self.given = given
        self.blocks = blocks
        self.job = Job("ulm", tuple(given), (), also_reads, part=array)
        tables = [path / f"{name}.csv" for name in TABLES]
        maps = [path / f"{name}.ome.tif" for name in MAPS]
        self._outputs = [path / RECIPE, path / REPORT, *tables, *map(recipe_beside, tables), *maps]

    @contextmanager
    def claimed(self, overwrite: bool) -> Iterator[None]:
        """Take the folder for this run, or refuse before any work is done."""
        if self.path in self.given or any(is_zarr(b) and self.path.is_relative_to(b) for b in self.blocks):
            raise InputError(f"{self.path} is an input. Choose another folder for the results.")
        require_writable(self.path)
        with created_folder(self.cache), ExitStack() as held:
            lock, owner = self.cache / "lock", self.cache / "inputs.json"
            try:
                held.enter_context(FileLock(lock, timeout=0))
            except Timeout as error:
                raise InputError(f"Another run is writing to {self.path}. Wait, or choose another folder.") from error
            try:
                self.check(overwrite)
                # Finished blocks without results are those of an interrupted run, which may yet be resumed.
                if not overwrite and self._has_blocks() and not self._same_unfinished(owner):
                    raise OutputExists(self.path, "it holds an unfinished run on another input")
                with atomic(owner) as scratch:
                    scratch.write_text(json.dumps(self.input_digests(self.blocks)))
                yield
            finally:
                if not self._has_blocks():
                    with suppress(OSError):
                        owner.unlink(missing_ok=True)
                        held.close()
                        lock.unlink()

    def check(self, overwrite: bool) -> None:
        """Refuse to go on if a file of a result's name is anything but this study's own earlier result."""
        present = [path for path in self._outputs if os.path.lexists(path)]
        inputs = [*filter(Path.is_file, self.blocks), *self.job.also_reads]
        for path in present:
            refuse_inputs(path, inputs)
            refuse_folder(path)
        if overwrite:
            return
        earlier = record_at(self.path / RECIPE)
        if earlier and not self._same_inputs(earlier):
            raise OutputExists(self.path / RECIPE, "it belongs to another job or another input")
        for path in present:
            if not self._is_own(path, earlier):
                raise OutputExists(path, why_not_replaced(path))

    def outdated(self, written: set[str]) -> list[Path]:
        """Results that an earlier study left and this one does not write. A user's own files are not among them."""
        earlier = record_at(self.path / RECIPE)
        return [path for path in self._outputs if path.name not in written and self._is_own(path, earlier)]

    def input_digests(self, merged: list[Path]) -> dict[str, list[str]]:
        return {"given": self._digests(self.given), "blocks": self._digests(merged)}

    def _digests(self, paths: list[Path]) -> list[str]:
        return [digest_of(path, self.job.part) for path in paths]

    def _has_blocks(self) -> bool:
        return any(self.cache.glob("*.npz"))

    def _same_unfinished(self, owner: Path) -> bool:
        is_finished = (self.path / RECIPE).exists()
        return is_finished or not owner.exists() or self._covers(json.loads(owner.read_bytes()))

    def _covers(self, earlier: dict[str, list[str]]) -> bool:
        """Whether this run has the earlier one's folder, or every block that it had."""
        now = set(self._digests([*self.given, *self.blocks]))
        return set(earlier["given"]) <= now or set(earlier["blocks"]) <= now

    def _same_inputs(self, earlier: Record) -> bool:
        facts = earlier.get("data", {})
        if "input_digests" in facts:
            return self._covers(facts["input_digests"])
        # Versions up to 0.2.0 stored only the names of the blocks.
        names = [n for block in self.blocks for n in (block.name, public_name(block), name_in_released_results(block))]
        merged = [row["file"] for row in facts.get("blocks", []) if "left_out" not in row]
        return bool(merged) and set(public_inputs(merged)) <= set(public_inputs(names))

    def _is_own(self, path: Path, earlier: Record | None) -> bool:
        if (record := record_at(path)) is None or not is_unchanged(path, record):
            return False
        if "stamp" in record:
            return record["stamp"] in (self.job.stamp, (earlier or {}).get("stamp"))
        return earlier is not None and record["inputs"] == earlier["inputs"]
