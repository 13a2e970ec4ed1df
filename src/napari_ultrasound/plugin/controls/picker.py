"""A choice of layer that follows the viewer."""

from collections.abc import Callable

from magicgui import widgets
from napari import Viewer
from napari.layers import Layer
from qtpy.QtWidgets import QComboBox

from ...data.errors import InputError

Test = Callable[[Layer], bool]


class LayerPicker(widgets.ComboBox):
    """Lists the layers that `accepts` passes, and moves to the newest or selected one that `prefers` does."""

    def __init__(
        self, viewer: Viewer, label: str, accepts: Test, prefers: Test | None = None, optional: bool = False
    ) -> None:
        self._viewer, self._accepts, self._prefers = viewer, accepts, prefers or accepts
        super().__init__(label=label, choices=self._listed, nullable=optional, tooltip="The layer to work on.")
        self.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._links = [
            (viewer.layers.events.inserted, self._follow_selection),
            (viewer.layers.events.removed, self._relist),
            (viewer.layers.events.renamed, self._relist),
            (viewer.layers.selection.events.active, self._follow_selection),
        ]
        for event, handler in self._links:
            event.connect(handler)
        self.native.destroyed.connect(self._unlink)
        self._follow_selection()

    @property
    def layer(self) -> Layer:
        if self.value is None:
            raise InputError(f"There is no layer to use as '{self.label}'. Open one, or run the steps before this.")
        return self.value

    def avoid(self, other: LayerPicker) -> None:
        """Keep off the layer that another picker has, since nothing is compared with itself."""
        prefers = self._prefers
        self._prefers = lambda layer: layer is not other.value and prefers(layer)
        other.changed.connect(self._relist)
        self._relist()

    def suits(self, layer: Layer | None) -> bool:
        return layer is not None and self._accepts(layer) and self._prefers(layer)

    def _listed(self, _: object = None) -> list[tuple[str, Layer]]:
        return [(layer.name, layer) for layer in reversed(self._viewer.layers) if self._accepts(layer)]

    def _relist(self) -> None:
        chosen = self.value
        self.reset_choices()
        if chosen not in self.choices or not self.suits(chosen):
            chosen = next(filter(self.suits, self.choices), chosen)
        if chosen in self.choices:
            self.value = chosen

    def _follow_selection(self) -> None:
        self._relist()
        active = self._viewer.layers.selection.active
        if active in self.choices and self.suits(active):
            self.value = active

    def _unlink(self) -> None:
        for event, handler in self._links:
            event.disconnect(handler)
