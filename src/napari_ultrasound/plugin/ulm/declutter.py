"""The SVD declutter widget: singular values with cut-offs to drag, and a live preview."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from magicgui import widgets
from matplotlib.figure import Figure
from napari import Viewer
from napari.layers import Layer

from ...data.errors import InputError
from ...data.metadata import Metadata, described_by
from ...data.piecewise import series
from ...data.repeats import without_repeats
from ...data.stack import with_values
from ...data.stage import Progress, Settings
from ...imaging.beamformed_rf import rf_as_iq
from ...ulm.clutter.filters import FEWEST_SVD_FRAMES, blocks_of, cutoff_of, filtered_pixels, pixels_of, spectrum_of
from ...ulm.clutter.svd import Spectrum
from ..bridge.display import bring_forward, family_of, find, show
from ..bridge.from_layers import from_layer
from ..controls.base_widget import Work
from ..controls.plot import Plot
from ..controls.stage_widget import StageWidget

CUTOFFS = ("cutoff", "noise_cutoff")


class Preview:
    """One block in the basis of its singular vectors, from which any cut-offs give a frame at once."""

    def __init__(self, stack: xr.DataArray, spectrum: Spectrum, numbers: np.ndarray, automatic: int) -> None:
        frame = stack[(0,) * (stack.ndim - 2)].reset_coords(drop=True)
        self.template = described_by(frame, Metadata(clutter_filter="svd"))
        self.inside = filtered_pixels(stack)
        #: The recording's number of each frame of the block.
        self.numbers = numbers
        self.spectrum, self.automatic = spectrum, automatic
        self.vectors = spectrum.vectors(0, len(spectrum.values))

    def frame(self, index: int, low: int, high: int) -> xr.DataArray:
        kept = self.vectors[:, low:high]
        weights = kept[max(int(np.searchsorted(self.numbers, index, "right")) - 1, 0)] @ kept.conj().T
        values = np.zeros(self.template.size, self.spectrum.frames.dtype)
        values[self.inside] = weights @ self.spectrum.frames
        return with_values(self.template, values.reshape(self.template.shape))


class DeclutterWidget(StageWidget):
    stage_name = "declutter"

    def __init__(self, napari_viewer: Viewer) -> None:
        self.preview: Preview | None = None
        self._dragged: int | None = None
        super().__init__(napari_viewer)
        self.plot.canvas.mpl_connect("button_press_event", self._press)
        self.plot.canvas.mpl_connect("motion_notify_event", self._drag)
        self.plot.canvas.mpl_connect("button_release_event", lambda _: setattr(self, "_dragged", None))
        self.form.show_only_for("filter", ["butterworth"], "high_pass")
        self.form.show_only_for("filter", ["svd", "difference+svd"], *CUTOFFS, "rule", "device")
        self.input.changed.connect(self._forget)
        for name in ("filter", "rule", "block_frames"):
            self.form[name].changed.connect(self._forget)
        for name in CUTOFFS:
            self.form[name].changed.connect(lambda: self.attempt(self._show_preview))

    def extras(self) -> list[widgets.Widget]:
        self.plot = Plot(170)
        self.plot_button = self.button(
            "Plot singular values", "Then drag the cut-offs.", lambda: self.start(*self._prepare_plot())
        )
        return [self.plot_button, self.plot]

    def finish(self, source: Layer, settings: Settings, result: Any) -> None:
        if (preview := find(self.viewer, family_of(source), "preview")) is not None:
            self.viewer.layers.remove(preview)
        super().finish(source, settings, result)

    def _prepare_plot(self) -> tuple[Work, Callable[[Any], None]]:
        stack, settings = from_layer(self.input.layer), self.form.settings(cutoff=None, noise_cutoff=None)
        self.stage.check(stack)
        if stack.sizes.get("time", 1) < FEWEST_SVD_FRAMES or "svd" not in settings.filter:
            raise InputError("Singular values need a recording, and an SVD filter.")
        return partial(_decompose, stack, self._shown_frame(), settings), partial(self._plot, self.input.layer)

    def _plot(self, source: Layer, preview: Preview) -> None:
        if source is not self.input.value:
            raise InputError("The input changed meanwhile. Plot again.")
        self.preview = preview
        self.form.hint("cutoff", f"auto: {preview.automatic}")
        self.plot.paint(self._draw)
        self._show_preview()
        self.say("Drag the red and blue lines, then run.")

    def _draw(self, figure: Figure) -> None:
        assert self.preview
        levels = self.preview.spectrum.decibels
        axes = figure.subplots()
        axes.semilogx(np.arange(len(levels)) + 1, levels, "k.-", markersize=3)
        axes.set(xlabel="Component", ylabel="dB", xlim=(0.4, 1.3 * len(levels)))
        self._lines = [axes.axvline(1, color=colour, linewidth=2) for colour in ("C3", "C0")]

    def _cutoffs(self) -> tuple[int, int]:
        assert self.preview
        settings, count = self.form.settings(), len(self.preview.vectors)
        return (
            self.preview.automatic if settings.cutoff is None else settings.cutoff,
            settings.noise_cutoff or count,
        )

    def _shown_frame(self) -> int:
        layer = self.input.layer
        return int(np.clip(round(layer.world_to_data(self.viewer.dims.point)[-3]), 0, layer.data.shape[-3] - 1))

    def _show_preview(self) -> None:
        if self.preview is None:
            return
        preview, cutoffs = self.preview, self._cutoffs()
        for line, cutoff in zip(self._lines, cutoffs):
            line.set_xdata([cutoff + 0.5] * 2)
        self.plot.canvas.draw_idle()
        frame = preview.frame(self._shown_frame(), *cutoffs)
        bring_forward(self.viewer, show(self.viewer, frame, family_of(self.input.layer), "preview"))

    def _press(self, event: Any) -> None:
        if self.preview and event.xdata:
            self._dragged = int(np.argmin(abs(np.log((np.array(self._cutoffs()) + 0.5) / event.xdata))))
            self._drag(event)

    def _drag(self, event: Any) -> None:
        if self.preview and self._dragged is not None and event.xdata:
            low, high = self._cutoffs()
            least, most = (low + 1, len(self.preview.vectors)) if self._dragged else (0, high - 1)
            self.form.fill(**{CUTOFFS[self._dragged]: int(np.clip(round(event.xdata - 0.5), least, most))})

    def _forget(self) -> None:
        self.preview = None
        self.form.hint("cutoff", "auto")
        self.plot.paint(None)


def _decompose(stack: xr.DataArray, shown: int, settings: Any, progress: Progress) -> Preview:
    """The block that holds the shown frame, just as the filter will take it."""
    stack, numbers = without_repeats(rf_as_iq(stack))
    run = [run for run in blocks_of(stack, settings) if numbers[run.start] <= shown][-1]
    spectrum = spectrum_of(pixels_of(next(series(stack))[1][run], filtered_pixels(stack)), settings, progress)
    return Preview(stack, spectrum, numbers[run], cutoff_of(spectrum, settings))
