"""Outputs appear whole or not at all, and never take an input's place."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...data.errors import InputError
from ..listing import is_zarr

SCRATCH_PREFIX = ".partial-"


def refuse_inputs(target: Path, inputs: Iterable[str | Path]) -> None:
    resolved = target.resolve()
    for source in (Path(path).resolve() for path in inputs):
        same = resolved.exists() and source.exists() and resolved.samefile(source)
        if same or source.is_relative_to(resolved):
            raise InputError(f"{target} would overwrite the input {source.name}. Choose another name.")
        if resolved.is_relative_to(source) and (resolved.parent == source or is_zarr(source)):
            raise InputError(f"{target} would be written into the input {source.name}. Choose another folder.")


def refuse_folder(target: Path) -> None:
    """Even a user who asks to overwrite does not mean a whole folder of other files."""
    is_store = any((target / name).exists() for name in ("zarr.json", ".zgroup", ".zarray"))
    if target.is_dir() and any(target.iterdir()) and not is_store:
        raise InputError(f"{target} is a folder with other files in it. Choose another name.")


def require_writable(folder: Path) -> None:
    """Find out, by trying, whether results can be written to the folder. Nothing is left behind."""
    with staged(folder):
        pass


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose entries move into `folder` once all of them are written."""
    # Not from tempfile: its folders are for their owner only, and on Windows the results would inherit that.
    scratch = folder / f"{SCRATCH_PREFIX}{uuid.uuid4().hex[:12]}"
    new, old = scratch / "new", scratch / "old"
    with created_folder(folder):
        _clear_abandoned(folder)
        try:
            with FileLock(_lock_of(scratch)):
                try:
                    new.mkdir(parents=True)
                    old.mkdir()
                    yield new
                    _move_in(sorted(new.iterdir()), folder, old)
                finally:
                    _discard(scratch)
        finally:
            _lock_of(scratch).unlink(missing_ok=True)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """A scratch path that becomes `target`."""
    with staged(target.parent) as scratch:
        yield scratch / target.name


@contextmanager
def created_folder(folder: Path) -> Iterator[None]:
    """Make the folder, explain a failure to write in it, and remove it again if it is new and stays empty."""
    missing: list[Path] = []
    try:
        missing = [path for path in (folder, *folder.parents) if not path.exists()]
        if folder.is_file():
            raise InputError(f"{folder} is a file, but a folder is needed. Choose another name.")
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {os.strerror(error.errno) if error.errno else error}.") from error
    finally:
        with suppress(OSError):
            for path in missing:
                path.rmdir()


def _move_in(entries: list[Path], folder: Path, old: Path) -> None:
    for entry in entries:
        refuse_folder(folder / entry.name)
    for entry in entries:
        target = folder / entry.name
        # A rename can put a file in place of a file, but not a folder in place of anything.
        if target.is_dir() or (entry.is_dir() and target.exists()):
            target.rename(old / entry.name)
        entry.replace(target)


def _lock_of(scratch: Path) -> Path:
    return scratch.with_name(scratch.name + ".lock")


def _clear_abandoned(folder: Path) -> None:
    """Remove the scratch folders of runs that were killed. A run that is alive holds its lock."""
    for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(Timeout, OSError):
            if scratch.is_dir() and {entry.name for entry in scratch.iterdir()} <= {"new", "old"}:
                with FileLock(_lock_of(scratch), timeout=0):
                    _discard(scratch)
                _lock_of(scratch).unlink(missing_ok=True)


def _discard(scratch: Path) -> None:
    # An earlier result that was moved aside comes back if nothing has taken its place.
    for earlier in scratch.glob("old/*"):
        if not (scratch.parent / earlier.name).exists():
            earlier.rename(scratch.parent / earlier.name)
    shutil.rmtree(scratch, ignore_errors=True)
