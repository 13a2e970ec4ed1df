"""Pairing the files of the same name in several folders."""

from pathlib import Path

from ..data.errors import InputError
from .listing import files_under, stem_of
from .results.pseudonyms import PSEUDONYM, is_private, pseudonyms_along


def paired_files(folders: list[Path], suffixes: tuple[str, ...]) -> dict[str, list[Path]]:
    """By name, a file from each folder. Letter case and the file's type do not matter.

    A name also pairs with its own pseudonym, which is why pseudonyms are what is compared.
    """
    groups: dict[str, list[Path]] = {}
    for folder in folders:
        seen: dict[str, Path] = {}
        for file in files_under(folder, suffixes):
            key = pseudonyms_along(_name(file, folder))
            if seen.setdefault(key, file) != file:
                raise InputError(f"{seen[key]} and {file} have the same name.")
            groups.setdefault(key, []).append(file)
    if unpaired := [str(files[0]) for files in groups.values() if len(files) < len(folders)]:
        more = f" and {len(unpaired) - 10} more" if len(unpaired) > 10 else ""
        raise InputError(f"These files have no partner of the same name: {', '.join(unpaired[:10])}{more}.")
    if not groups:
        raise InputError(f"{folders[0]}: The folder holds no images.")
    # A real name says more than a pseudonym, such as which images are of one specimen.
    return {
        min(map(_name, files, folders), key=lambda name: bool(PSEUDONYM.search(name))): files
        for files in groups.values()
    }


def any_private(groups: dict[str, list[Path]]) -> bool:
    return any(is_private(file) for files in groups.values() for file in files)


def _name(file: Path, folder: Path) -> str:
    return file.relative_to(folder).with_name(stem_of(file)).as_posix().lower().removesuffix(".ome")
