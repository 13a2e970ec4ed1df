"""Finding the files in folders."""

from pathlib import Path

from natsort import natsorted, ns

from ..data.errors import InputError

TIFFS = (".tif", ".tiff")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
IMAGES = (*TIFFS, *PICTURES, ".gif", ".dcm", ".npy", ".zarr")
#: Files that may hold channel data.
CHANNEL_FILES = (".mat", ".h5", ".hdf5", ".uff")


def is_dicom(path: Path) -> bool:
    """By the file's content, since scanners often give no extension, or a number in its place."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"


def is_folder(path: Path) -> bool:
    """Whether this is a folder of files. A Zarr store is a folder too, but it counts as one file."""
    return path.is_dir() and not is_zarr(path)


def stem_of(path: Path) -> str:
    """The name without its extension. The last number of a name such as 1.2.840.17 is not an extension."""
    return path.stem if path.suffix[1:2].isalpha() else path.name


def files_in(folder: Path, suffixes: tuple[str, ...] | None) -> list[Path]:
    """The entries with these extensions. ".dcm" stands for every DICOM file, whatever its name."""

    def wanted(path: Path) -> bool:
        if suffixes is None or path.suffix.lower() in suffixes:
            return True
        return ".dcm" in suffixes and path.name.upper() != "DICOMDIR" and is_dicom(path)

    return list(filter(wanted, _entries(folder)))


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: There is no such folder.")
    inner = [path for path in _entries(folder) if is_folder(path) and not path.is_symlink()]
    return files_in(folder, suffixes) + [file for path in inner for file in files_under(path, suffixes)]


def _entries(folder: Path) -> list[Path]:
    """In the order that people count, without what operating systems leave behind."""
    found = (path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
    return natsorted(found, key=stem_of, alg=ns.IGNORECASE)
