"""Finding and pairing the files in folders."""

from pathlib import Path

from natsort import natsorted, ns

from ..data.errors import InputError

TIFFS = (".tif", ".tiff")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
IMAGES = (*TIFFS, *PICTURES, ".dcm", ".npy", ".zarr")


def _entries(folder: Path) -> list[Path]:
    """In the order that people count, without what operating systems leave behind."""
    found = (path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
    return natsorted(found, key=lambda path: path.stem, alg=ns.IGNORECASE)


def files_in(folder: Path, suffixes: tuple[str, ...] | None) -> list[Path]:
    return [path for path in _entries(folder) if suffixes is None or path.suffix.lower() in suffixes]


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: There is no such folder.")
    inner = [path for path in _entries(folder) if path.is_dir() and not path.is_symlink() and path.suffix != ".zarr"]
    return files_in(folder, suffixes) + [file for path in inner for file in files_under(path, suffixes)]


def paired_files(folders: list[Path], suffixes: tuple[str, ...]) -> dict[str, list[Path]]:
    """By name, a file from each folder. Letter case and the file's type do not matter."""
    groups: dict[str, list[Path]] = {}
    for index, folder in enumerate(folders):
        for file in files_under(folder, suffixes):
            files = groups.setdefault(
                file.relative_to(folder).with_suffix("").as_posix().lower().removesuffix(".ome"), []
            )
            if len(files) > index:
                raise InputError(f"{files[-1]} and {file} have the same name.")
            files.append(file)
    if unpaired := [str(files[0]) for files in groups.values() if len(files) < len(folders)]:
        more = f" and {len(unpaired) - 10} more" if len(unpaired) > 10 else ""
        raise InputError(f"These files have no partner of the same name: {', '.join(unpaired[:10])}{more}.")
    if not groups:
        raise InputError(f"{folders[0]}: The folder holds no images.")
    return groups
