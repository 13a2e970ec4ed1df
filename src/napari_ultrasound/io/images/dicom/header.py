"""What a study needs to know about a DICOM file before it reads the pixels."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....data.errors import InputError, damage_explained
from ...listing import is_dicom


def read_header(path: Path) -> Any:
    import pydicom

    with damage_explained():
        return pydicom.dcmread(path, stop_before_pixels=True)


def may_be_cine(path: Path) -> bool:
    """A damaged file counts as one, so that it is reported and not passed over."""
    with suppress(InputError, ValueError):
        header = read_header(path)
        is_image = "Image" in getattr(header.file_meta.get("MediaStorageSOPClassUID"), "name", "Image")
        return int(header.get("NumberOfFrames") or 1) > 1 or (is_image and "Rows" not in header)
    return True


def name_in_released_results(path: Path) -> str:
    """What versions up to 0.2.0 called a file whose name matched one of its patient tags."""
    with suppress(InputError):
        if is_dicom(path):
            identity = f"{read_header(path).get('SOPInstanceUID')}{path.name}"
            return f"dicom-{hashlib.sha256(identity.encode()).hexdigest()[:8]}.dcm"
    return path.name
