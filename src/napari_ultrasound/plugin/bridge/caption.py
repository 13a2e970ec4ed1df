"""napari's sliders only count and its colour bars have no title, so the canvas says what is on show."""

import weakref

import numpy as np
from napari import Viewer
from napari.layers import Layer

from ...data.quantity import Quantity
from ...pipeline.colour_scales import colour_scale_of
from .layers import KEY, facts_of, is_map, origin_of

_by_viewer: dict[int, Caption] = {}


class Caption:
    def __init__(self, viewer: Viewer) -> None:
        self.layers, self.dims, self.overlay = viewer.layers, viewer.dims, viewer.canvas.overlays.text
        self.written: str | None = None
        for event in (self.dims.events.point, self.layers.events.removed):
            event.connect(self.update)

    def update(self) -> None:
        shown = [layer for layer in reversed(self.layers) if layer.visible and KEY in layer.metadata]
        modes: list = next(filter(None, (origin_of(layer).pulses for layer in shown)), [])
        index = round(self.dims.point[-4]) if self.dims.ndim > 3 else -1
        parts = [str(modes[index])] if 0 <= index < len(modes) else []
        maps = [facts_of(layer) for layer in shown if is_map(layer)]
        parts += [colour_scale_of(Quantity(str(one.quantity)), np.zeros(0), one.speed_unit).label for one in maps[:1]]
        # With nothing to say, a user's own text stays.
        if parts or self.overlay.text == self.written:
            self.written = self.overlay.text = "; ".join(parts)
            self.overlay.visible = True


def caption(viewer: Viewer, layer: Layer) -> None:
    """Keep the viewer's caption true as this layer is shown and hidden."""
    if id(viewer) not in _by_viewer:
        _by_viewer[id(viewer)] = Caption(viewer)
        weakref.finalize(viewer, _by_viewer.pop, id(viewer))
    update = _by_viewer[id(viewer)].update
    layer.events.visible.connect(update)
    update()
