"""The one rule for replacing a file: it must be our own earlier result of the same job on the same input."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from ...data.errors import InputError, OutputExists
from ...data.metadata import metadata_of
from ...data.quantity import Quantity
from ...data.report import Report
from ...data.stack import quantity_of
from ...data.stage import Data, kind_of
from ..files import read
from ..listing import is_folder
from .atomic import refuse_folder, refuse_inputs, require_writable
from .pseudonyms import public_inputs, public_name
from .record import file_checksum, mask_checksum, recipe_beside
from .stored_record import Record, record_at

#: Formats with no room for a record. They carry only the stamp, which an editor drops when it saves them.
STAMP_ONLY = (".png", ".svg", ".bmp", ".roi", ".zip")
WITH_RECIPE_BESIDE = (".csv", ".json")
#: What our Zarr stores hold besides their one array of values.
ZARR_ENTRIES = {
    "zarr.json",
    "pulse",
    "angle",
    "time",
    "block",
    "z",
    "y",
    "x",
    "sample",
    "element",
    "transmit",
    "uncertainty",
}


@dataclass(frozen=True)
class Job:
    """What makes a result, apart from the settings."""

    name: str
    #: The files or folders that it works on.
    sources: tuple[Path, ...]
    #: What results call their inputs. Versions up to 0.2.0 stored no more than that.
    input_names: tuple[str, ...]
    #: Further files that it reads, such as a recipe, and so must not replace.
    also_reads: tuple[Path, ...] = ()
    #: Whether its results lie inside the input's own folder, so that the two move together.
    in_own_folder: bool = False
    #: Which of a file's several arrays it works on; or a digest of the data, if that came from no file.
    part: str | None = None

    @classmethod
    def on(cls, name: str, sources: Iterable[Path], also_reads: Iterable[Path] = (), array: str | None = None) -> Job:
        paths = tuple(path.resolve() for path in sources)
        inherited = [name for path in paths for name in (record_at(path) or {}).get("inputs", [])]
        return cls(name, paths, (*map(public_name, paths), *public_inputs(inherited)), tuple(also_reads), part=array)

    @property
    def stamp(self) -> str:
        """Stored in each result. It is a digest, so that the result holds no path."""
        inputs = sorted(set(map(digest_of, self.sources))) or sorted(self.input_names)
        inputs = [] if self.in_own_folder else inputs
        return "job-" + hashlib.sha256(repr([_one_name(self.name), inputs, self.part]).encode()).hexdigest()[:20]


def digest_of(path: Path, array: str | None = None) -> str:
    place = os.path.normcase(path.resolve()) + (f":{array}" if array else "")
    return hashlib.sha256(os.fsencode(place)).hexdigest()[:16]


def job_of(data: Data | Report) -> Job:
    """The job that made the data: its last step, on the files that it came from."""
    metadata = metadata_of(data)
    files = tuple(map(Path, metadata.source_paths))
    folders = tuple(map(Path, metadata.source_folders))
    content = (
        quantity_of(data) if isinstance(data, xr.DataArray) else None if isinstance(data, Report) else kind_of(data)
    )
    name = _job_name(metadata.history, metadata.imported is not None, content)
    part = metadata.source_array if files else metadata.source_digest
    return Job(name, folders or files, tuple(metadata.inputs), part=part)


def check_output(target: Path, job: Job, overwrite: bool) -> None:
    """Refuse, before the work starts, an output that could not or must not be written."""
    check_replaceable(target, job, overwrite)
    require_writable(target.parent)


def check_replaceable(target: Path, job: Job, overwrite: bool) -> None:
    beside = [recipe_beside(target)] if target.suffix.lower() in WITH_RECIPE_BESIDE else []
    for path in (target, *beside):
        refuse_inputs(path, [*(source for source in job.sources if not is_folder(source)), *job.also_reads])
        refuse_folder(path)
    if overwrite:
        return
    if os.path.lexists(target) and not is_earlier_result(target, job):
        raise OutputExists(target, why_not_replaced(target))
    # The recipe of a table that the user has deleted describes nothing any more.
    for recipe in beside:
        if recipe.exists() and record_at(recipe) is None:
            raise OutputExists(recipe, why_not_replaced(recipe))


def is_earlier_result(path: Path, job: Job) -> bool:
    if path.is_dir() and not any(path.iterdir()):
        return True
    record = record_at(path)
    if record is None:
        return path.suffix.lower() in STAMP_ONLY and path.is_file() and job.stamp.encode() in path.read_bytes()
    if "stamp" in record:
        same = record["stamp"] == job.stamp
    else:
        name = _job_name(record["steps"], "imported" in record["data"], record.get("name"))
        inputs = set(public_inputs(record["inputs"]))
        same_inputs = inputs <= set(job.input_names) and bool(inputs) == bool(job.input_names)
        same = _one_name(name) == _one_name(job.name) and (same_inputs or job.in_own_folder)
    return same and is_unchanged(path, record)


def is_unchanged(path: Path, record: Record) -> bool:
    """Whether the user has not edited a table or a mask, nor added anything to a Zarr store."""
    if path.is_dir():
        entries = {entry.name for entry in path.iterdir() if not entry.name.startswith(".")}
        if len(entries - ZARR_ENTRIES) > 1:
            return False
    if "checksum" not in record:
        return True
    if path.suffix.lower() in WITH_RECIPE_BESIDE:
        return record["checksum"] == file_checksum(path)
    try:
        return path.suffix.lower() == ".yaml" or record["checksum"] == mask_checksum(read(path))
    except InputError:
        return False


def why_not_replaced(path: Path) -> str:
    record = record_at(path)
    if record is None:
        return "it is not an earlier result of this job"
    if not is_unchanged(path, record):
        return "it was changed after it was saved"
    return "it is the result of another job or another input"


def _job_name(steps: list[dict[str, Any]], imported: bool, content: str | None) -> str:
    last_step = steps[-1]["stage"] if steps else "import" if imported else "save"
    # These carry the history of the image that they belong to, and must not be taken for that image.
    if content in (Quantity.UNCERTAINTY, Quantity.SSIM, Quantity.OVERLAP):
        return str(content)
    if content in (Quantity.MASK, "outlines") and last_step not in ("segment", "snap"):
        return "outline"
    return last_step


def _one_name(job_name: str) -> str:
    """Compounding to TIFF ends in a B-mode step, and is still the same job."""
    return "compound" if job_name == "bmode" else job_name
