"""The files of a folder that show a sparse or a dense array's images: pictures, or the channel data behind them."""

from collections.abc import Collection
from pathlib import Path

from natsort import natsorted

from ..data.errors import InputError
from ..data.geometry.channels import is_channel_data
from ..io.files import read
from ..io.listing import CHANNEL_FILES, IMAGES, files_under, stem_of


def pictures_and_channel_data(folder: Path, in_use: Collection[Path] = ()) -> list[Path]:
    """Channel data takes the place of a picture of the same name, unless that picture is `in_use`."""
    pictures = files_under(folder, IMAGES)
    holds_channels = {file: _holds_channels(file) for file in files_under(folder, CHANNEL_FILES)}
    # An unreadable file among recordings is kept, so that its error is shown. Elsewhere it is none of ours.
    beside = {file.parent for file, holds in holds_channels.items() if holds}
    recordings = [file for file, holds in holds_channels.items() if holds or (holds is None and file.parent in beside)]
    if not recordings:
        return pictures
    kept = {_without_suffix(file) for file in pictures if file in in_use}
    recordings = [file for file in recordings if _without_suffix(file) not in kept]
    replaced = set(map(_without_suffix, recordings))
    return natsorted([*recordings, *(file for file in pictures if _without_suffix(file) not in replaced)], key=str)


def _holds_channels(file: Path) -> bool | None:
    try:
        return is_channel_data(read(file))
    except InputError:
        return None


def _without_suffix(file: Path) -> Path:
    return file.with_name(stem_of(file))
