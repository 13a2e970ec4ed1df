"""A gingiva study: a folder of images, and beside them a small file for each examiner's outline of each."""

import hashlib
import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from natsort import natsorted
from pydantic import BaseModel, ConfigDict

from ...beamforming.compound import compound
from ...data.errors import InputError, damage_explained, naming
from ...data.geometry.channels import CHANNEL, is_channel_data
from ...data.geometry.grid import Grid
from ...data.geometry.imaged_region import imaged_part
from ...data.metadata import OutlineDoubt, with_metadata
from ...data.quantity import Quantity
from ...data.report import Report
from ...data.stack import check_shape, with_quantity
from ...data.stage import Progress, silent
from ...imaging.bmode import bmode
from ...imaging.grey import as_shown
from ...io.files import read
from ...io.listing import IMAGES, stem_of
from ...io.results.atomic import atomic, require_writable
from ...io.results.overwriting import Job, check_replaceable, is_earlier_result
from ...io.results.pseudonyms import is_private, pseudonym
from ...io.results.saving import save_as_result_of
from ...periodontal.overlap import overlap
from ...periodontal.overlay import draw_overlay
from ...periodontal.thickness import measure_gingiva
from ...restoration.restore import restore
from ..sparse_files import pictures_and_channel_data
from .names import StudyNames

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECORDS = "gingiva-study"
#: What a record keeps of its mask's metadata.
OUTLINE_FACTS = {"outline", "outline_doubts", "upside_down"}
DENSE = "128"
CHANNELS = re.compile(r"(?<!\d)(128|64|16)(?!\d)")


@dataclass(frozen=True)
class Case:
    #: Its path within the study's folder.
    image: str
    specimen: str
    method: str


class Record(BaseModel):
    """One examiner's work on one image. docs/formats.md describes the file."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal[1, 2] = 2
    image: str
    specimen: str
    method: str
    examiner: str
    replicate: int
    restored: bool = False
    outline: Literal["drawn", "proposed", "corrected"] = "drawn"
    grid: Grid
    #: Where the flattened mask turns on and off.
    edges: list[int] = []
    landmarks: dict[str, tuple[float, ...]] = {}
    distance_mm: float = 2
    # Format 2 added what a proposal knows of itself.
    outline_doubts: dict[str, OutlineDoubt] = {}
    upside_down: bool = False

    @staticmethod
    def edges_of(mask: np.ndarray) -> list[int]:
        return np.flatnonzero(np.diff(mask.ravel() != 0, prepend=False, append=False)).tolist()

    def mask(self) -> xr.DataArray:
        check_shape(self.grid.shape)
        turns = np.zeros(self.grid.shape[0] * self.grid.shape[1] + 1, np.uint8)
        turns[self.edges] = 1
        values = 255 * np.bitwise_xor.accumulate(turns)[:-1].reshape(self.grid.shape)
        mask = with_quantity(xr.DataArray(values, self.grid.coords(), self.grid.axes), Quantity.MASK)
        return with_metadata(mask, **self.model_dump(include={"restored", *OUTLINE_FACTS}))


class GingivaStudy:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        names = [file.relative_to(self.folder) for file in pictures_and_channel_data(self.folder, self._outlined())]
        self.images = [name.as_posix() for name in names if RECORDS not in name.parts]
        if not self.images:
            raise InputError(f"{folder}: The folder holds no images.")
        known = set(self.images)
        self._cases = [_case(image, known) for image in self.images]
        derived = [label for case in self._cases for label in (case.specimen, case.method)]
        self.names = StudyNames(self.images, derived, any(is_private(self.folder / image) for image in self.images))

    def cases(self, examiner: str, replicate: int, blinded: bool) -> list[Case]:
        """A specimen's images together; or blinded, in an order that each examiner and replicate keeps."""
        cases = natsorted(self._cases, key=lambda case: (case.specimen, case.method != DENSE))
        cases = [Case(c.image, self.names.specimen(c.specimen), self.names.method(c.method)) for c in cases]
        if blinded:
            random.Random(f"{examiner.casefold()}/{replicate}").shuffle(cases)
        return cases

    def load(self, image: str, examiner: str, replicate: int, restored: bool) -> Record | None:
        path = self._path(image, examiner, replicate, restored)
        return self._read(path) if path.exists() else None

    def store(self, record: Record) -> None:
        with atomic(self._path(record.image, record.examiner, record.replicate, record.restored)) as scratch:
            scratch.write_text(self._named(record, self.names.image(record.image)).model_dump_json(), encoding="utf-8")

    def records(self) -> list[Record]:
        found = [self._read(path) for path in (self.folder / RECORDS).glob("[!.]*.json")]
        return natsorted(found, key=lambda r: (r.specimen, r.examiner, r.replicate, r.method != DENSE, r.method))

    def results(self, reference: str = DENSE, progress: Progress = silent) -> Report:
        """A row an outline: its thickness, and its IoU with the same examiner's outline of the reference image."""
        records, rows, figures = [record for record in self.records() if record.edges], [], []
        if not records:
            raise InputError(f"{self.folder}: No image has been outlined yet.")
        reference = self.names.method(reference)
        references = {(r.specimen, r.examiner.casefold(), r.replicate): r for r in records if r.method == reference}
        for done, record in enumerate(records):
            progress(done / len(records))
            labels = {"specimen", "method", "examiner", "replicate", "restored", "outline"}
            row: dict[str, Any] = {"image": self.names.image(record.image)} | record.model_dump(include=labels)
            row |= dict(zip(("pixel_z_mm", "pixel_x_mm"), record.grid.step)) if record.grid.unit == "mm" else {}
            row |= measure_gingiva(record.mask(), record.landmarks, record.distance_mm).values
            dense = references.get((record.specimen, record.examiner.casefold(), record.replicate))
            if dense is not None and dense is not record:
                with naming(record.image):
                    row |= overlap(dense.mask(), second=record.mask()).values | {"restored": record.restored}
                figures.append(self._figure(dense, record, row["iou"]))
            rows.append(row)
        table = pd.DataFrame(rows)
        means = table.groupby("method", sort=False)[[name for name in ("thickness_mm", "iou") if name in table]].mean()
        values = {"outlines": len(table)} | {f"mean {n} of {m}": v for (m, n), v in means.stack().dropna().items()}
        return with_metadata(
            Report("Gingiva study", values, table, figures[0].draw if figures else None, sections=figures),
            inputs=[pseudonym(self.folder.name) if self.names.private else self.folder.name],
            source_folders=[str(self.folder)],
            pseudonyms=self.names.key(),
            source_paths=[str(self.folder / image) for image in self.images],
        )

    def export(self, reference: str = DENSE, progress: Progress = silent, *, overwrite: bool = False) -> Report:
        """Write the table, the page with the overlay figures, and the masks, into the study's own folder.

        Files that were edited since the last export are replaced only with `overwrite`.
        """
        results_job = Job("save", (self.folder,), (), in_own_folder=True)
        masks_job = Job("outline", (self.folder,), (), in_own_folder=True)
        results = [self.folder / RECORDS / name for name in ("results.csv", "results.html")]
        masks = self._mask_files()
        for path in results:
            check_replaceable(path, results_job, overwrite)
        for path in masks:
            check_replaceable(path, masks_job, overwrite)
        require_writable(self.folder / RECORDS)
        report = self.results(reference, progress)
        for path in results:
            save_as_result_of(results_job, report, path, overwrite)
        for path, record in masks.items():
            save_as_result_of(masks_job, record.mask(), path, overwrite)
        if self.names.private:
            self._remove_released_names(masks_job)
        return report

    def _remove_released_names(self, masks_job: Job) -> None:
        """Versions up to 0.2.0 put the names of DICOM files into the records, and gave them to the masks."""
        for record in self.records():
            self.store(record)
            mask = self.folder / RECORDS / "masks" / _round_name(record) / Path(record.image).with_suffix(".tif")
            renamed = self.names.image(record.image) != record.image and record.image in self.images
            if renamed and record.edges and mask.is_file() and is_earlier_result(mask, masks_job):
                mask.unlink()

    def _mask_files(self) -> dict[Path, Record]:
        """Each outline's file. Names that would be the same, as those of t.jpg and t.tif, get a number."""
        files: dict[Path, Record] = {}
        taken: Counter[str] = Counter()
        for record in sorted(self.records(), key=lambda record: (record.image, record.examiner)):
            if record.edges and record.image in self.images:
                image = Path(_round_name(record), self.names.image(record.image))
                name = image.with_name(image.stem if image.suffix.lower() in IMAGES else stem_of(image)).as_posix()
                taken[name.casefold()] += 1
                number = f" ({count})" if (count := taken[name.casefold()]) > 1 else ""
                files[self.folder / RECORDS / "masks" / f"{name}{number}.tif"] = record
        return files

    def _outlined(self) -> set[Path]:
        """The files that the records name. An outline stays with its picture when channel data is added later."""
        named = set()
        for path in (self.folder / RECORDS).glob("[!.]*.json"):
            with suppress(ValueError):
                named.add(self.folder / Record.model_validate_json(path.read_bytes()).image)
        return named

    def _read(self, path: Path) -> Record:
        with naming(path), damage_explained():
            record = Record.model_validate_json(path.read_bytes())
        return self._named(record, self.names.file_of(record.image))

    def _named(self, record: Record, image: str) -> Record:
        names = {"specimen": self.names.specimen(record.specimen), "method": self.names.method(record.method)}
        return record.model_copy(update=names | {"image": image, "format": 2})

    def _figure(self, dense: Record, record: Record, iou: float) -> Report:
        title = f"{record.specimen}, {record.method}: IoU {iou:.3f} ({record.examiner}, replicate {record.replicate})"

        def draw(figure: Figure) -> None:
            overlay = overlap(dense.mask(), second=record.mask()).overlays["overlap"]
            backdrop = None
            if dense.image in self.images:
                overlay, backdrop = _within_image(overlay, picture_at(self.folder / dense.image))
            axes = figure.subplots()
            draw_overlay(axes, overlay, backdrop, (dense.method, record.method))
            axes.set_title(title, fontsize="medium")

        return Report(title, {}, draw=draw)

    def _path(self, image: str, examiner: str, replicate: int, restored: bool) -> Path:
        key = repr((image, examiner.strip().casefold(), replicate, restored))
        return self.folder / RECORDS / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.json"


def picture_at(path: Path, restoring: bool = False, progress: Progress = silent) -> xr.DataArray:
    """The one image in a file. Channel data gives the full array's if `restoring`, and is otherwise only compounded."""
    data = read(path)
    one_frame = {"angle", *CHANNEL} if is_channel_data(data) else {"z", "x"}
    if not isinstance(data, xr.DataArray) or set(data.dims) - one_frame:
        raise InputError("A study takes single images, and this file is a stack.")
    if not is_channel_data(data):
        return data
    return restore(data, progress=progress) if restoring else bmode(compound(data, progress=progress))


def _round_name(record: Record) -> str:
    """The folder for the masks of one examiner's pass through the images."""
    return re.sub(r"[^\w-]+", "_", f"{record.examiner}-{record.replicate}{'-restored' * record.restored}")


def _within_image(overlay: xr.DataArray, screen: Any) -> tuple[xr.DataArray, np.ndarray | None]:
    """The overlay and the image under it, without the captions around them."""
    if screen.shape != overlay.shape:
        return overlay, None
    image = imaged_part(screen)
    return overlay.isel({dim: np.isin(screen[dim], image[dim]) for dim in ("z", "x")}), np.asarray(as_shown(image))


def _case(image: str, known: set[str]) -> Case:
    """A 128, 64 or 16 in the path is the method if the same path with another of them exists; else the subfolder is."""
    stem = Path(image).with_name(stem_of(Path(image))).as_posix()
    for match in CHANNELS.finditer(stem):
        before, after = image[: match.start()], image[match.end() :]
        if f"{before}{DENSE}{after}" in known and any(f"{before}{count}{after}" in known for count in (64, 16)):
            specimen = re.sub(r"^[\W_]*(ch|channels?)?[\W_]+|[\W_]+(ch|channels?)?$", "", before + stem[match.end() :])
            return Case(image, specimen or "specimen", match[0])
    return Case(image, Path(stem).name, Path(image).parent.name or DENSE)
