"""Save a stack, a table or a report, in the format that the file's name asks for."""

import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from ...data.errors import InputError, naming
from ...data.metadata import metadata_of, with_metadata
from ...data.quantity import Quantity
from ...data.report import Report
from ...data.stack import quantity_of
from ...data.stage import Data, kind_of
from ..containers import zarr_store
from ..images import pictures, tiff
from ..listing import PICTURES, TIFFS
from ..tables import imagej, localizations
from . import reports
from .atomic import atomic
from .overwriting import Job, check_replaceable, job_of
from .record import mask_checksum, write_recipe

Writers = dict[str, Callable[..., None]]
OUTLINE_WRITERS: Writers = dict.fromkeys((".roi", ".zip"), imagej.write)
TABLE_WRITERS: Writers = {".csv": localizations.write}
STACK_WRITERS: Writers = {
    ".zarr": zarr_store.write,
    **dict.fromkeys(TIFFS, tiff.write),
    **dict.fromkeys(PICTURES, pictures.write_picture),
}
LOSSLESS = (*TIFFS, ".png", ".zarr")
DATA_SUFFIXES = (*STACK_WRITERS, *TABLE_WRITERS, *OUTLINE_WRITERS, ".yaml")
REPORT_SUFFIXES = (*reports.WRITERS, ".yaml")


def save(data: Data | Report, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a result with its recipe, whole or not at all.

    Parameters
    ----------
    data
        A stack, a table or a report.
    path
        Stacks go to .zarr, .tif or .ome.tif, tables to .csv, and reports to .csv, .json, .png, .svg or .html.
    overwrite
        Replace whatever file has this name. Without it, only an earlier result of the same step on the same
        input is replaced. An input is never replaced.
    """
    save_as_result_of(job_of(data), data, Path(path), overwrite)


def save_as_result_of(job: Job, data: Data | Report, path: Path, overwrite: bool) -> None:
    job = replace(job, also_reads=(*job.also_reads, *map(Path, metadata_of(data).source_paths)))
    with naming(path):
        writer = _writer_for(data, path)
        check_replaceable(path, job, overwrite)
        with atomic(path) as scratch:
            writer(_stamped(data, job, path), scratch)
            _append_stamp(scratch, job.stamp)
            # Another run may have taken the name meanwhile.
            check_replaceable(path, job, overwrite)


def _stamped(data: Any, job: Job, path: Path) -> Any:
    """The data with the facts by which its file will be recognized as this job's result."""
    is_mask = isinstance(data, xr.DataArray) and quantity_of(data) is Quantity.MASK and path.suffix.lower() in LOSSLESS
    return with_metadata(data, stamp=job.stamp, checksum=mask_checksum(data) if is_mask else None)


def require_suffix(path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: The name must end in one of: {' '.join(suffixes)}.")


def _writer_for(data: Data | Report, path: Path) -> Callable[..., None]:
    if isinstance(data, Report):
        writers = reports.WRITERS
    else:
        writers = TABLE_WRITERS if isinstance(data, pd.DataFrame) else STACK_WRITERS
        writers = writers | (OUTLINE_WRITERS if kind_of(data) in ("images", "outlines") else {})
    writers = writers | {".yaml": write_recipe}
    require_suffix(path, tuple(writers))
    return writers[path.suffix.lower()]


def _append_stamp(path: Path, stamp: str) -> None:
    """These formats have no room for a record, but their readers pass over what follows the content."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "a") as archive:
            archive.comment = stamp.encode()
    elif path.suffix.lower() in (".bmp", ".roi"):
        with path.open("ab") as file:
            file.write(stamp.encode())
