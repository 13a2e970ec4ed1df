"""Widgets that train a network, with live curves."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from magicgui import widgets
from magicgui.types import FileDialogMode
from matplotlib.figure import Figure
from napari import Viewer

from ..data.metadata import metadata_of
from ..data.report import Report
from ..data.stage import Progress
from ..io.results.pseudonyms import key_lines
from ..training.settings import ImageTraining, Point, RUNetTraining, Schedule, SRUSnetTraining
from .bridge.from_layers import from_layer
from .bridge.layers import kind_of_layer
from .controls.base_widget import BaseWidget, Work
from .controls.form import Form
from .controls.picker import LayerPicker
from .controls.plot import Plot
from .controls.preferred_inputs import prefers
from .controls.small_widgets import chosen_path, folder_edit, optional_path, rows


class TrainingWidget(BaseWidget):
    def __init__(self, viewer: Viewer, summary: str, settings: type[Schedule], *inputs: widgets.Widget) -> None:
        super().__init__(viewer, f"{summary} After Cancel, Train resumes.", "Train")
        self.output = widgets.FileEdit(
            mode=FileDialogMode.OPTIONAL_FILE,
            label="Save as",
            filter="*.safetensors",
            tooltip="The file for the new weights.",
        )
        self.form, self.plot = Form(settings, ("compiled", "workers", "examples")), Plot(170)
        self.form.show_only_for("from_scratch", [False], "start_weights")
        self.form.show_only_for("from_scratch", [True], *{"width", "depth"} & set(settings.model_fields))
        if "channels" in settings.model_fields:
            self.form.insert(0, self.form.pop(self.form.index("channels")))
        self.points: list[Point] = []
        self._drawn = 0
        self.lay_out(self.plot, rows(*inputs, self.output), self.form)

    def trainer(self) -> Callable[..., Any]:
        """The training function, with its data bound. It imports torch, so it does that in the worker."""
        raise NotImplementedError

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        output, settings, train = chosen_path(self.output), self.form.settings(), self.trainer()
        output = output if output.suffix else output.with_suffix(".safetensors")
        overwrite = self.overwrite
        points = self.points = []
        self._drawn = 0

        def work(progress: Progress) -> Any:
            return train(output, settings, progress, points.append, overwrite=overwrite)

        def finish(report: Report) -> None:
            saved = f"Saved {output.name}. Choose it under Weights to use it."
            self.say("\n".join([saved, *report.lines(), *key_lines(metadata_of(report).pseudonyms)]))

        return work, finish

    def tick(self) -> None:
        super().tick()
        if len(self.points) != self._drawn:
            self._drawn = len(self.points)
            self.plot.paint(self._draw)

    def _draw(self, figure: Figure) -> None:
        axes, (steps, training, validation) = figure.subplots(), zip(*self.points)
        axes.plot(steps, [float("nan") if loss is None else loss for loss in training], ".-", label="Training")
        axes.plot(steps, validation, ".-", label="Validation")
        axes.set(xlabel="Step", ylabel="Loss")
        axes.legend()


class TrainSRUSnetWidget(TrainingWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        self.input = LayerPicker(
            napari_viewer, "Recording", lambda layer: kind_of_layer(layer) == "images", prefers("declutter")
        )
        super().__init__(
            napari_viewer,
            "Adapt SRUSnet to a recording's PSF, noise and tissue.",
            SRUSnetTraining,
            self.input,
        )

    def trainer(self) -> Callable[..., Any]:
        recording: Any = from_layer(self.input.layer)

        def train(*arguments: Any, overwrite: bool) -> Any:
            from ..training.srusnet import train_srusnet

            return train_srusnet(recording, *arguments, overwrite=overwrite)

        return train


class TrainOnFoldersWidget(TrainingWidget):
    function: str

    def __init__(self, viewer: Viewer, summary: str, settings: type[Schedule], labels: tuple[str, str]) -> None:
        tooltip = "Files pair up by name. Subfolders, or the names' beginnings, tell specimens apart."
        self.inputs, self.targets = (folder_edit(label, tooltip) for label in labels)
        super().__init__(viewer, summary, settings, self.inputs, self.targets)

    def trainer(self) -> Callable[..., Any]:
        inputs, targets = chosen_path(self.inputs), optional_path(self.targets)

        def train(*arguments: Any, overwrite: bool) -> Any:
            return getattr(import_module("napari_ultrasound"), self.function)(
                inputs, targets, *arguments, overwrite=overwrite
            )

        return train


class TrainRUNetWidget(TrainOnFoldersWidget):
    function = "train_runet"

    def __init__(self, napari_viewer: Viewer) -> None:
        summary = "Train on image pairs, or on dense channel data alone (as Inputs)."
        super().__init__(napari_viewer, summary, RUNetTraining, ("Inputs", "Dense"))


class TrainGingivaWidget(TrainOnFoldersWidget):
    function = "train_gingiva"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(
            napari_viewer, "Fine-tune the proposals on your own outlines.", ImageTraining, ("Images", "Masks")
        )
