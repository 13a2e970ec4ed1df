"""Outputs appear whole or not at all, and never take an input's place."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..data.errors import InputError


def refuse_inputs(target: Path, inputs: Iterable[str | Path]) -> None:
    resolved = target.resolve()
    for source in (Path(path).resolve() for path in inputs):
        same = resolved.exists() and source.exists() and resolved.samefile(source)
        if same or source.is_relative_to(resolved):
            raise InputError(f"{target} would overwrite the input {source.name}. Choose another name.")
        if resolved.is_relative_to(source) and (resolved.parent == source or source.suffix == ".zarr"):
            raise InputError(f"{target} would be written into the input {source.name}. Choose another folder.")


@contextmanager
def staged(folder: Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """A scratch folder whose entries move into `folder` once all of them are written."""
    inputs, created = list(inputs), not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new
            entries = sorted(new.iterdir())
            for entry in entries:
                target = folder / entry.name
                refuse_inputs(target, inputs)
                if target.is_dir() and any(target.iterdir()) and not (target / "zarr.json").exists():
                    raise InputError(f"{target} is a folder with other files in it. Choose another name.")
            for entry in entries:
                if (folder / entry.name).is_dir():
                    (folder / entry.name).rename(old / entry.name)
                entry.replace(folder / entry.name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {os.strerror(error.errno) if error.errno else error}.") from error
    finally:
        if created and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def atomic(target: Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """A scratch path that becomes `target`."""
    inputs = list(inputs)
    refuse_inputs(target, inputs)
    with staged(target.parent, inputs) as scratch:
        yield scratch / target.name
