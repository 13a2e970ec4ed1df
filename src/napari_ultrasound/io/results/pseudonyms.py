"""DICOM files and their folders are often named after the patient, so results give a pseudonym instead."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from ..listing import files_in, is_dicom, is_folder, stem_of
from .stored_record import record_at

PSEUDONYM = re.compile(r"case-[0-9a-f]{10}")
#: Folder names that say how an image was made, and so nothing about a patient.
METHOD = re.compile(r"(?:(?:\d{1,3}(?!\d)|dense|sparse|full|restored|reference|channels?|ch)[ _-]?)+", re.IGNORECASE)


def pseudonym(name: str) -> str:
    """The same name always gets the same pseudonym, on any computer. A pseudonym stays as it is."""
    # macOS and Windows store the same accented letter in different ways.
    spelling = unicodedata.normalize("NFC", name).casefold().encode(errors="surrogateescape")
    return name if PSEUDONYM.fullmatch(name) else f"case-{hashlib.sha256(spelling).hexdigest()[:10]}"


def pseudonyms_along(relative_path: str) -> str:
    """A path without its extension, with a pseudonym for the file and for each folder that may be a patient's."""
    *folders, name = relative_path.split("/")
    return "/".join([*(part if METHOD.fullmatch(part) else pseudonym(part) for part in folders), pseudonym(name)])


def pseudonym_of(path: Path) -> str:
    return pseudonym(path.name if is_folder(path) else stem_of(path).removesuffix(".ome"))


def is_private(path: Path) -> bool:
    """Whether this is a DICOM file, a folder of them, or a result that was made from one."""
    if path.suffix.lower() == ".dcm" or is_dicom(path):
        return True
    if is_folder(path):
        return bool(files_in(path, (".dcm",)))
    return any(map(PSEUDONYM.fullmatch, public_inputs((record_at(path) or {}).get("inputs", []))))


def public_name(path: Path) -> str:
    """What results call this input."""
    return pseudonym_of(path) if is_private(path) else path.name


def public_inputs(names: Iterable[str]) -> list[str]:
    """The inputs in a record. Versions up to 0.2.0 stored the names of most DICOM files."""
    return [pseudonym(name[:-4]) if name.lower().endswith(".dcm") else name for name in map(str, names)]


def without_names(message: str, source: Path, private: bool) -> str:
    """An error message about an input, fit to be stored: with no folder, and no name of a private file."""
    message = message.replace(f"{source}: ", "").replace(f"{source.parent}{os.sep}", "")
    # Any other path, such as that of the weights, runs from its root to its last separator.
    message = re.sub(r"(?<![\w)])(?:[A-Za-z]:)?[\\/][^:'\"\n]*[\\/]", "", message)
    files = [source, *(files_in(source, None) if source.is_dir() else [])] if private else []
    for file in sorted(files, key=lambda file: -len(file.name)):
        message = re.sub(rf"(?<!\w){re.escape(file.name)}(?!\w)", pseudonym_of(file), message)
    return message


def key_lines(files_by_pseudonym: dict[str, str]) -> list[str]:
    """Which file each pseudonym stands for. This is for the screen, and never for a result."""
    return [f"{name} stands for {file}" for name, file in files_by_pseudonym.items() if name != file]
