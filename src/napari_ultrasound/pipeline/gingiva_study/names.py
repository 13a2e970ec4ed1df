"""What a gingiva study's records and results call its images, specimens and methods."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from ...io.listing import IMAGES
from ...io.results.pseudonyms import METHOD, pseudonym, pseudonyms_along

RESTORED = " restored"


class StudyNames:
    """In a study with DICOM images, whatever comes from the name of a file or folder becomes a pseudonym."""

    def __init__(self, images: list[str], derived: Iterable[str], private: bool) -> None:
        self.private = private
        self._derived = set(derived)
        self._words = {word for image in images for word in _words(str(PurePosixPath(image).with_suffix("")))}
        self._images = {self.image(image): image for image in images}

    def image(self, image: str) -> str:
        path = PurePosixPath(image)
        if not (self.private or path.suffix.lower() == ".dcm"):
            return image
        suffix = path.suffix if path.suffix.lower() in IMAGES else ""
        return pseudonyms_along(image.removesuffix(suffix)) + suffix

    def file_of(self, stored: str) -> str:
        """The path within the study that a record's image stands for."""
        return self._images.get(stored, stored)

    def specimen(self, label: str) -> str:
        """A label that the user made up stays, unless it has a word from the files' names in it."""
        from_names = label in self._derived or bool(_words(label) & self._words)
        return pseudonym(label) if self.private and from_names else label

    def method(self, label: str) -> str:
        if METHOD.fullmatch(label):
            return label
        return self.specimen(label.removesuffix(RESTORED)) + RESTORED * label.endswith(RESTORED)

    def key(self) -> dict[str, str]:
        """Which file, specimen or method each pseudonym stands for."""
        if not self.private:
            return {}
        named_files = {self.specimen(PurePosixPath(image).stem) for image in self._images.values()}
        labels = {self.method(label): label for label in sorted(self._derived)}
        return self._images | {name: label for name, label in labels.items() if name not in named_files}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{3,}|\d{4,}", text.casefold()))
