"""Open any supported file."""

from collections.abc import Callable, Mapping
from pathlib import Path

import h5py
import pandas as pd
from pydantic import ValidationError

from ..data.errors import InputError, damage_explained, explain, naming
from ..data.geometry.channels import is_channel_data
from ..data.metadata import metadata_of, with_metadata
from ..data.stack import grid_of
from ..data.stage import Data
from .channels import must, picmus, pybf, uff, zea
from .channels.verasonics import workspace as verasonics
from .containers import hdf5, mat, zarr_store
from .images import bare_arrays, contrast_mat, pala, pictures, video
from .images.dicom import reader as dicom
from .listing import files_in, is_dicom, is_folder
from .results.pseudonyms import public_inputs, public_name
from .tables import imagej, localizations

#: Each returns what it recognises in a file, or nothing.
MAT_LAYOUTS = (must.read, pala.read, verasonics.read, contrast_mat.read)
HDF5_LAYOUTS = (uff.read, picmus.read, zea.read, pybf.read)


class _RefusedLayout(InputError):
    """The file is in a layout that we know, but it cannot be opened."""


def _read_mat(path: Path) -> Mapping[str, Data]:
    with mat.opened(path) as variables:
        recognised = (found for layout in MAT_LAYOUTS if (found := layout(variables, path)))
        return next(recognised, None) or bare_arrays.stacks(mat.arrays_in(variables), time_last=True)


def _read_hdf5(path: Path) -> Mapping[str, Data]:
    with h5py.File(path) as file:
        try:
            recognised = next((found for layout in HDF5_LAYOUTS if (found := layout(file))), None)
        except (InputError, ValidationError) as error:
            raise _RefusedLayout(explain(error)) from error
        return recognised or bare_arrays.stacks(hdf5.datasets(file), time_last=False)


def _read_folder(path: Path) -> Mapping[str, Data]:
    series = [file for file in files_in(path, None) if is_dicom(file)]
    return dicom.read_series(series) if series else pictures.read_folder(path)


READERS: dict[str, Callable[[Path], Mapping[str, Data]]] = {
    ".mat": _read_mat,
    ".npy": bare_arrays.read_npy,
    ".h5": _read_hdf5,
    ".hdf5": _read_hdf5,
    ".uff": _read_hdf5,
    ".dcm": dicom.read,
    **dict.fromkeys(video.SUFFIXES, video.read),
    ".zarr": zarr_store.read,
    ".csv": localizations.read,
    ".roi": imagej.read,
    ".zip": imagej.read,
    **dict.fromkeys(pictures.SUFFIXES, pictures.read_picture),
}
RECORDINGS = tuple(suffix for suffix in READERS if suffix not in (".csv", ".roi", ".zip"))


def read_all(path: str | Path) -> dict[str, Data]:
    """Everything that a file or a folder of frames holds, by name. Large stacks are read lazily."""
    path = Path(path)
    with naming(path):
        if not path.exists():
            raise InputError("There is no such file or folder.")
        reader = READERS.get(path.suffix.lower())
        if reader is None or is_folder(path):
            reader = _read_folder if path.is_dir() else dicom.read if is_dicom(path) else None
        if reader is None:
            raise InputError(f"This type of file cannot be opened. Those that can: {' '.join(READERS)}.")
        if path.is_file() and path.stat().st_size == 0:
            raise InputError("The file is empty.")
        with damage_explained():
            found = reader(path)
    return {name: _read_from(path, data, name if index else None) for index, (name, data) in enumerate(found.items())}


def _read_from(path: Path, data: Data, array: str | None) -> Data:
    metadata = metadata_of(data)
    inherits = metadata.is_result and metadata.inputs
    inputs = public_inputs(metadata.inputs) if inherits else [public_name(path.resolve())]
    return with_metadata(data, inputs=inputs, source_paths=[str(path.resolve())], source_array=array)


def claims(path: Path) -> bool:
    """Whether the content is ours. napari asks this of every file, also of those that it can read itself.

    Every picture counts as ours, since napari offers this reader for it before it asks.
    """
    if path.suffix.lower() in (".mat", ".uff", ".dcm", ".roi", *pictures.SUFFIXES, *video.SUFFIXES):
        return True
    try:
        found = read_all(path)
    except InputError as error:
        # A layout that we know and refuse should get our message, not a picture of its samples.
        return isinstance(error.__cause__, _RefusedLayout)
    first = next(iter(found.values()))
    if isinstance(first, pd.DataFrame):
        return True
    calibrated = is_channel_data(first) or grid_of(first).unit == "mm"
    return calibrated or first.ndim > 2 or first.dtype.kind == "c" or metadata_of(first).is_result


def read(path: str | Path, array: str | None = None) -> Data:
    """The recording, image or table in a file.

    Parameters
    ----------
    array
        Which of several to read. Without it, a file in a known layout gives its first.
    """
    found = read_all(path)
    first = next(iter(found.values()))
    if array in found:
        return with_metadata(found[array], source_array=array)
    if array or (len(found) > 1 and metadata_of(first).one_of_several):
        raise InputError(f"{path}: Name the array to read (--array): {', '.join(found)}.")
    return first
