"""The Study widget: step through a folder, with every edit saved as it is made."""

import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from magicgui import widgets
from napari import Viewer
from pydantic import Field

from ...data.errors import InputError
from ...data.metadata import Metadata, described_by, metadata_of
from ...data.stack import grid_of
from ...data.stage import Progress, Settings
from ...imaging.calibrate import Calibration, calibrate
from ...io.listing import CHANNEL_FILES
from ...io.results.atomic import require_writable
from ...pipeline.gingiva_study.study import DENSE, OUTLINE_FACTS, RECORDS, Case, GingivaStudy, Record, picture_at
from ...restoration.restore import restore
from ..bridge.display import relatives, show
from ..controls.form import Form
from ..controls.plot import ReportView
from ..controls.small_widgets import chosen_path, folder_edit, note, row, rows
from .outline_widget import OutliningWidget
from .outliner import Outliner

#: The methods whose pictures are restored.
SPARSE = ("64", "16")
KEPT_FITS = 200
_FITTED: dict[tuple[Path, int, bool], xr.DataArray] = {}


class ExaminerRound(Settings):
    examiner: str = Field(min_length=1, max_length=100, title="Examiner", description="Your name or initials.")
    replicate: int = Field(1, ge=1, le=1000, title="Replicate", description="Which time you go through the images.")
    blinded: bool = Field(False, title="Blinded", description="Shuffle the images, and hide names and results.")
    restore: bool = Field(
        True,
        title="Restore sparse images",
        description="Channel data with dead channels, and images whose method is 64 or 16.",
    )
    pixel_z_mm: float | None = Calibration.model_fields["pixel_z_mm"]  # type: ignore[assignment]
    pixel_x_mm: float | None = Calibration.model_fields["pixel_x_mm"]  # type: ignore[assignment]


class StudyWidget(OutliningWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(
            napari_viewer, "Outline a folder of images, such as 128/, 64/ and 16/. Edits are saved at once."
        )
        self.folder = folder_edit("Folder", "The study is kept in gingiva-study/ inside it.")
        self.form, self.place, self.view = Form(ExaminerRound), note(), ReportView(self)
        self.specimen = widgets.LineEdit(label="Specimen", tooltip="Images of one specimen are compared.")
        self.method = widgets.LineEdit(label="Method", tooltip="128 is the reference.")
        actions: dict[str, tuple[str, Callable[[], Any]]] = {
            "Open": ("Start at the first image that is still to do. Close it to change the examiner.", self.open),
            "Back (V)": ("The image before this one.", partial(self.step, -1)),
            "Next (N)": ("The next image.", partial(self.step, 1)),
            "Results": ("Save the table, the figures and the masks.", self.export),
        }
        self.buttons = {name: self.button(name, *what) for name, what in actions.items()}
        self.setup, self.names = (
            widgets.Container(widgets=[rows(self.folder), self.form, self.network], labels=False),
            rows(self.specimen, self.method),
        )
        self.setup.margins = (0, 0, 0, 0)
        self.work = widgets.Container(
            widgets=[self.place, self.names, *self.tools, self.distance], labels=False, visible=False
        )
        self.work.margins = (0, 0, 0, 0)
        self.names.changed.connect(self.changed_outline)
        self.lay_out(self.setup, row(*self.buttons.values()), self.work, below=(self.readout, self.view))
        self.study: GingivaStudy | None = None
        self.cases, self.position = list[Case](), 0
        self._record: Record | None = None
        self._family = (uuid.uuid4().hex, "study")

    def open(self) -> None:
        """Open the study at the first image that is still to do; or close it, to change the examiner."""
        self._close_image()
        if self.study is None:
            study, self.examiner_round = GingivaStudy(chosen_path(self.folder)), self.form.settings()
            require_writable(study.folder / RECORDS)
            self.study, self.cases = (
                study,
                study.cases(self.examiner_round.examiner, self.examiner_round.replicate, self.examiner_round.blinded),
            )
            done = {
                r.image
                for r in study.records()
                if r.edges
                and (r.examiner.casefold(), r.replicate)
                == (self.examiner_round.examiner.strip().casefold(), self.examiner_round.replicate)
            }
            self._go(next((index for index, case in enumerate(self.cases) if case.image not in done), 0))
        else:
            self.study = None
            self.cancel()
            self.say("")
            for layer in relatives(self.viewer, self._family):
                self.viewer.layers.remove(layer)
        self.setup.visible, self.work.visible = self.study is None, self.study is not None
        self.buttons["Open"].text = "Open" if self.study is None else "Close"

    def step(self, by: int) -> None:
        if self.study is None:
            raise InputError("Open a study first.")
        if 0 <= self.position + by < len(self.cases):
            self._go(self.position + by)
        else:
            self.say("That was the last image." if by > 0 else "This is the first image.")

    def export(self) -> None:
        if self.study is not None and self.examiner_round.blinded:
            raise InputError("Results stay hidden while you are blinded. Close the study to see them.")
        study = self.study or GingivaStudy(chosen_path(self.folder))

        def finish(report: Any) -> None:
            self.view.present(report)
            self.say(f"Saved results.csv, results.html and the masks in {study.folder / RECORDS}.")

        self.start(partial(study.export, DENSE, overwrite=self.overwrite), finish)

    def shortcuts(self) -> dict[str, Callable[[], Any]]:
        return super().shortcuts() | {"N": partial(self.step, 1), "V": partial(self.step, -1)}

    def drawing(self) -> Outliner:
        if self.outliner is None or not self.outliner.intact:
            raise InputError("No image of the study is open. Press Open, or Next.")
        return self.outliner

    def changed_outline(self) -> None:
        if self.study and self._record and self.outliner and self.outliner.intact:
            self.attempt(self._store)
            super().changed_outline()

    def measure(self) -> None:
        super().measure()
        if self.examiner_round.blinded:
            # An examiner who sees the number can steer a replicate towards it.
            self.readout.value = "\n".join(line for line in self.readout.value.splitlines() if line.startswith("note"))

    def _store(self) -> None:
        assert self.study and self._record and self.outliner
        mask = self.outliner.mask()
        edits = {name: getattr(metadata_of(mask), name) for name in OUTLINE_FACTS}
        edits |= {"edges": Record.edges_of(mask.values), "grid": grid_of(mask)}
        edits |= {"landmarks": self.outliner.landmarks(), "distance_mm": self.distance.settings().distance_mm}
        edits |= (
            {}
            if self.examiner_round.blinded
            else {"specimen": self.specimen.value.strip(), "method": self.method.value.strip()}
        )
        self.study.store(self._record.model_copy(update=edits))

    def _close_image(self) -> None:
        self._record, self.readout.value = None, ""
        self._tool = (self.outliner.tool if self.outliner else "") or "snap"
        if self.outliner is not None:
            self.outliner.release()
        self.outliner = None
        self.view.present(None)
        # napari takes half a second to remove a layer, so they wait, hidden, for the next image.
        for layer in relatives(self.viewer, self._family):
            layer.visible = False

    def _go(self, index: int) -> None:
        assert self.study
        self._close_image()
        self.position, case = index, self.cases[index]
        self.specimen.value = self.method.value = ""
        self.place.value = f"Image {index + 1} of {len(self.cases)}" + (
            "" if self.examiner_round.blinded else f": {case.image}"
        )
        self.start(
            partial(_image_of, self.study.folder / case.image, case, self.examiner_round),
            partial(self._present, case),
        )

    def _present(self, case: Case, image: xr.DataArray) -> None:
        assert self.study
        restored, who = (
            metadata_of(image).restored,
            {"examiner": self.examiner_round.examiner.strip(), "replicate": self.examiner_round.replicate},
        )
        record = self.study.load(case.image, restored=restored, **who) or Record(
            image=case.image,
            specimen=case.specimen,
            method=case.method + " restored" * (restored and "restored" not in case.method),
            restored=restored,
            grid=grid_of(image),
            distance_mm=self.distance.settings().distance_mm,
            **who,
        )
        if record.grid.shape != image.shape:
            raise InputError("This image has changed size since it was outlined.")
        if record.grid.unit == "mm" and grid_of(image).unit == "px":
            image = image.assign_coords(record.grid.coords())
        for layer in relatives(self.viewer, self._family):
            layer.visible = True
        kept = metadata_of(image).model_dump(include={"quantity", "dynamic_range_db", "restored"})
        anonymous = described_by(image, Metadata(**kept))
        layer = show(self.viewer, anonymous if self.examiner_round.blinded else image, self._family, "")
        layer.name = (
            f"image {self.position + 1}" if self.examiner_round.blinded else f"{record.specimen} {record.method}"
        )
        outliner = self.attach(layer)
        outliner.load(
            record.mask(),
            {n: record.grid.to_pixels(np.array(p)) for n, p in record.landmarks.items()},
        )
        self.names.visible = not self.examiner_round.blinded
        self.specimen.value, self.method.value = (
            ("", "") if self.examiner_round.blinded else (record.specimen, record.method)
        )
        self.distance.fill(distance_mm=record.distance_mm)
        self._record = record
        if record.edges and not record.grid.matches(grid_of(image)):
            self._store()

        self.measure()
        self.viewer.reset_view()
        self.use(self._tool)


def _image_of(path: Path, case: Case, examiner_round: ExaminerRound, progress: Progress) -> xr.DataArray:
    if path.suffix.lower() in CHANNEL_FILES:
        return _fitted(path, path.stat().st_mtime_ns, examiner_round.restore, progress)
    image = picture_at(path)
    if examiner_round.pixel_z_mm or examiner_round.pixel_x_mm:
        image = calibrate(
            image, Calibration(pixel_z_mm=examiner_round.pixel_z_mm, pixel_x_mm=examiner_round.pixel_x_mm)
        )
    if examiner_round.restore and case.method in SPARSE and not metadata_of(image).restored:
        return restore(image, progress=progress)
    return image


def _fitted(path: Path, modified: int, restoring: bool, progress: Progress) -> xr.DataArray:
    """A fit takes many seconds, so going back to an image must not repeat it."""
    key = (path, modified, restoring)
    if key not in _FITTED:
        _FITTED[key] = picture_at(path, restoring, progress).reset_coords(drop=True)
        if len(_FITTED) > KEPT_FITS:
            del _FITTED[next(iter(_FITTED))]
    return _FITTED[key]
