"""A stage run on each image of a folder, with results of the same names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..data.errors import InputError, explain, naming
from ..data.stage import Data, Progress, Settings, Stage, part, silent
from ..io.files import read
from ..io.listing import IMAGES, PICTURES, TIFFS, files_under, is_dicom, is_folder, stem_of
from ..io.results.atomic import require_writable
from ..io.results.overwriting import Job, check_replaceable
from ..io.results.pseudonyms import pseudonyms_along
from ..io.results.saving import save_as_result_of
from ..periodontal.segment import proposal_note
from ..restoration.restore import restoration_note, uncertainty_of
from .sparse_files import pictures_and_channel_data

#: An output with one of these extensions is a file, and any other a folder.
FILE_SUFFIXES = (*TIFFS, *PICTURES, ".zarr", ".roi", ".zip")
NOTES = {"restore": restoration_note, "segment": proposal_note}


class Outcome(NamedTuple):
    done: int
    failures: list[str]
    #: The DICOM file that each result with a pseudonym for its name was made from.
    pseudonyms: dict[str, str]
    #: What was done to each image, or why it gave nothing.
    notes: list[str]


@dataclass(frozen=True)
class _Output:
    source: Path
    target: Path
    job: Job


def run_on_files(
    stage: Stage,
    source: Path,
    output: Path,
    settings: Settings,
    progress: Progress = silent,
    *,
    uncertainty: Path | None = None,
    array: str | None = None,
    opener: Callable[[Path, str | None], Data] = read,
    overwrite: bool = False,
) -> Outcome:
    """Run a stage on an image, or on each under a folder, keeping the names of all but DICOM files."""
    single = not is_folder(source)
    files = [source] if single else _images_under(stage, source, output, uncertainty)
    named = single and output.suffix.lower() in FILE_SUFFIXES and not is_folder(output)
    plan, pseudonyms = [], {}
    for file in files:
        relative = Path(file.name) if single else file.relative_to(source)
        name = _result_name(relative, stage)
        if not named and is_dicom(file):
            name = Path(pseudonyms_along(relative.with_name(stem_of(file)).as_posix()) + ".tif")
            pseudonyms[name.as_posix()] = relative.as_posix()
        job = Job.on(stage.name, [file], array=array)
        plan.append([_Output(file, output if named else output / name, job)])
        if uncertainty:
            plan[-1].append(_Output(file, uncertainty / name.with_suffix(".tif"), replace(job, name="uncertainty")))
    _check([one for outputs in plan for one in outputs], overwrite)
    failures, notes = [], []
    for done, (file, outputs) in enumerate(zip(files, plan)):
        try:
            with naming(file):
                result = stage.run(opener(file, array), settings, part(progress, done, len(files)))
            if note := NOTES[stage.name](result):
                notes.append(note if single else f"{outputs[0].target.relative_to(output)}: {note}")
            for one in outputs:
                image = uncertainty_of(result) if one.job.name == "uncertainty" else result
                save_as_result_of(one.job, image, one.target, overwrite)
        except InputError as error:
            if single:
                raise
            failures.append(explain(error))
    return Outcome(len(files) - len(failures), failures, pseudonyms, notes)


def _images_under(stage: Stage, source: Path, *outputs: Path | None) -> list[Path]:
    """Without the results of an earlier run into a subfolder."""
    folders = [folder.resolve() for folder in outputs if folder]
    if source.resolve() in folders:
        raise InputError(f"{source} holds the inputs, which the results would overwrite. Choose another folder.")
    inside = [folder for folder in folders if not source.resolve().is_relative_to(folder)]
    found = pictures_and_channel_data(source) if "channels" in stage.takes else files_under(source, IMAGES)
    files = [file for file in found if not any(map(file.resolve().is_relative_to, inside))]
    if not files:
        raise InputError(f"{source}: The folder holds no images.")
    return files


def _result_name(name: Path, stage: Stage) -> Path:
    """JPEG would blur a mask's edge, and scanners' own formats are only read."""
    kept = (*TIFFS, ".zarr", ".png", ".bmp", *(() if stage.name == "segment" else PICTURES))
    return name if name.suffix.lower() in kept else name.with_name(f"{stem_of(name)}.tif")


def _check(outputs: list[_Output], overwrite: bool) -> None:
    # Windows and macOS do not tell letter case apart.
    def place(path: Path) -> str:
        return str(path.resolve()).casefold()

    inputs = {one.source.resolve() for one in outputs}
    taken: dict[str, _Output] = {}
    for one in outputs:
        if one.target.resolve() in inputs:
            raise InputError(f"{one.target} would overwrite an input. Choose another folder.")
        other = taken.setdefault(place(one.target), one)
        if other.source != one.source:
            raise InputError(f"{other.source} and {one.source} would both be saved as {one.target}. Rename one.")
        if other is not one:
            raise InputError(f"The image and its uncertainty would both be saved as {one.target}. Use two folders.")
        check_replaceable(one.target, one.job, overwrite)
    for folder in {one.target.parent for one in outputs}:
        require_writable(folder)
