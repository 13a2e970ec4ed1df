"""Drawing the gingiva on one image: the tools, and the two layers that they change."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from napari import Viewer
from napari.layers import Image, Labels, Points

from ...data.metadata import metadata_of, with_metadata
from ...data.quantity import Quantity
from ...data.stack import grid_of, with_values
from ...data.tables.outline import fill_polygon
from ...imaging.grey import as_shown, grey_scale
from ...periodontal.snap import snapped
from ...periodontal.thickness import LANDMARKS
from ..bridge.display import FAMILY, ROLE, family_of, find, show
from ..bridge.from_layers import from_layer
from ..bridge.layers import KEY, origin_of

#: Each tool's key, and what to do with it.
TOOLS = {
    "snap": ("S", "Click round the gingiva; the outline follows its edges. Enter starts a new one."),
    "polygon": ("D", "Click the corners. Enter starts another polygon."),
    "freehand": ("F", "Drag round the gingiva."),
    "brush": ("B", "Paint. [ and ] change the size."),
    "erase": ("E", "Rub out."),
    "margin": ("G", "Click the gingival margin."),
    "junction": ("J", "Click the cementoenamel junction."),
    "crest": ("C", "Click the bone crest."),
}
NAPARI_MODES = {"brush": "paint", "erase": "erase"}


class Outliner:
    """The outline is a Labels layer, so that every tool, napari's own too, shares one undo history."""

    def __init__(self, viewer: Viewer, image: Image, on_change: Callable[[], None]) -> None:
        self.viewer, self.image, self.on_change = viewer, image, on_change
        self.tool, self.clicks = "", list[np.ndarray]()
        family, stack = family_of(image), from_layer(image)
        self.labels: Labels = find(viewer, family, "gingiva")
        if self.labels is None:
            empty = with_values(stack, np.zeros(stack.shape, np.uint8), Quantity.MASK)
            self.labels = show(viewer, with_metadata(empty, outline="drawn"), family, "gingiva")
            self.labels.colormap, self.labels.opacity = {None: "yellow", 0: "transparent"}, 0.25
        self.marks: Points = find(viewer, family, "landmarks")
        if self.marks is None:
            self.marks = viewer.add_points(
                name=f"{family[1]} landmarks",
                ndim=2,
                units=image.units[-2:],
                scale=image.scale[-2:],
                translate=image.translate[-2:],
                size=7,
                face_color="cyan",
                border_width=0,
                features={"mark": np.array([], str)},
                text={"string": "{mark}", "color": "cyan", "size": 9, "translation": [14, 0]},
                metadata={FAMILY: family, ROLE: "landmarks"},
            )
        self.align()
        self._proposal: bytes | None = None
        self._seen = self._state()
        self._links = [self.labels.events.paint, self.labels.events.set_data, self.marks.events.data]
        for event in self._links:
            event.connect(self._check)
        self.labels.mouse_drag_callbacks.append(self._mouse)
        self.labels.events.mode.connect(self._mode_changed)
        self.labels.bind_key("Enter", lambda _: self.use(self.tool), overwrite=True)

    def release(self) -> None:
        for event in self._links:
            event.disconnect(self._check)
        self.labels.events.mode.disconnect(self._mode_changed)
        if self._mouse in self.labels.mouse_drag_callbacks:
            self.labels.mouse_drag_callbacks.remove(self._mouse)
        self.labels.mouse_pan = True

    @property
    def intact(self) -> bool:
        return all(layer in self.viewer.layers for layer in (self.image, self.labels, self.marks))

    def align(self) -> None:
        """Follow the image, which may have been recalibrated."""
        for layer in (self.labels, self.marks):
            for name in ("units", "scale", "translate"):
                if tuple(getattr(layer, name)) != (wanted := tuple(getattr(self.image, name)[-layer.ndim :])):
                    setattr(layer, name, wanted)

    @property
    def plane(self) -> tuple[int, ...]:
        point = self.labels.world_to_data(self.viewer.dims.point)[:-2]
        return tuple(int(np.clip(round(p), 0, size - 1)) for p, size in zip(point, self.labels.data.shape))

    def picture(self) -> xr.DataArray:
        return from_layer(self.image)[self.plane].reset_coords(drop=True)

    def mask(self) -> xr.DataArray:
        self.align()
        return from_layer(self.labels)[self.plane].reset_coords(drop=True)

    def landmarks(self) -> dict[str, tuple[float, ...]]:
        grid, marks = grid_of(self.mask()), zip(self.marks.features["mark"], self.marks.data)
        return {name: tuple(grid.to_world(point).tolist()) for name, point in marks if name in LANDMARKS}

    def use(self, tool: str) -> None:
        self.viewer.layers.selection.active, self.labels.visible = self.labels, True
        self.labels.mode = NAPARI_MODES.get(tool, "pan_zoom")
        self.tool, self.clicks, self.labels.selected_label = tool, [], 1
        self.labels.mouse_pan = tool not in ("freehand", *NAPARI_MODES)
        self._mark_clicks()

    def undo(self) -> None:
        if self.clicks:
            self._connect(self.clicks[:-1])
        else:
            self.labels.undo()

    def paint(self, mask: np.ndarray, provenance: str | None = None) -> None:
        """Replace the plane's outline, as one step that can be undone."""
        if provenance:
            self._proposal = (mask != 0).tobytes() if provenance == "proposed" else None
            self._set_provenance(provenance)
        changed = np.nonzero((mask != 0) != (self.labels.data[self.plane] != 0))
        if len(changed[0]):
            index = (*(np.full(len(changed[0]), i) for i in self.plane), *changed)
            self.labels.data_setitem(index, (mask[changed] != 0).astype(self.labels.data.dtype))
        self._check()

    def propose(self, proposal: xr.DataArray) -> None:
        """Paint a proposal, and keep what it knows of itself."""
        origin, facts = self.labels.metadata[KEY], metadata_of(proposal)
        # Undo can bring an earlier proposal back, and other frames keep theirs.
        doubts = origin.metadata.outline_doubts | facts.outline_doubts
        metadata = origin.metadata.changed(outline_doubts=doubts, upside_down=facts.upside_down)
        self.labels.metadata[KEY] = replace(origin, metadata=metadata)
        self.paint(proposal.values, "proposed")

    def load(self, outline: xr.DataArray, landmarks: dict[str, np.ndarray]) -> None:
        """Take up earlier work on the image as it now is. Undo does not go behind it."""
        mask, facts = outline.values, metadata_of(outline)
        provenance = facts.outline or "drawn"
        self.labels.data = (mask != 0).astype(np.uint8)
        # This is napari's only public way to forget a layer's history.
        self.labels.editable = False
        self.labels.editable = True
        origin = origin_of(self.image)
        as_mask = origin.metadata.changed(
            quantity=Quantity.MASK, outline_doubts=facts.outline_doubts, upside_down=facts.upside_down
        )
        self.labels.metadata[KEY] = replace(origin, metadata=as_mask, name=Quantity.MASK.array_name)
        self._proposal = {"proposed": (mask != 0).tobytes(), "corrected": b""}.get(provenance)
        self._set_provenance(provenance)
        self._set_marks(list(landmarks.items()))

    def place(self, **pixels: np.ndarray) -> None:
        self._set_marks(
            [(n, p) for n, p in zip(self.marks.features["mark"], self.marks.data) if n not in pixels]
            + list(pixels.items())
        )

    def _set_marks(self, marks: list[tuple[str, np.ndarray]]) -> None:
        # napari fails on the labels of hidden points whose number changes.
        self.marks.visible = True
        with self.marks.events.data.blocker(self._check):
            self.marks.data = np.reshape([point for _, point in marks], (-1, 2))
            self.marks.features = {"mark": np.array([name for name, _ in marks], str)}
        self._check()

    def _mark_clicks(self) -> None:
        named = [(name, point) for name, point in zip(self.marks.features["mark"], self.marks.data) if name]
        self._set_marks(named + [("", click) for click in self.clicks])

    def _set_provenance(self, provenance: str) -> None:
        origin = self.labels.metadata[KEY]
        self.labels.metadata[KEY] = replace(origin, metadata=origin.metadata.changed(outline=provenance))

    def _state(self) -> tuple[bytes, str]:
        named = [(name, point.tolist()) for name, point in zip(self.marks.features["mark"], self.marks.data) if name]
        return (self.labels.data[self.plane] != 0).tobytes(), repr(named)

    def _check(self, *_: Any) -> None:
        if (state := self._state()) != self._seen:
            self._seen = state
            if self._proposal is not None:
                self._set_provenance(
                    "proposed" if state[0] == self._proposal else "corrected" if any(state[0]) else "drawn"
                )
            self.on_change()

    def _mode_changed(self) -> None:
        self.tool = next((tool for tool, mode in NAPARI_MODES.items() if mode == self.labels.mode), "")

    def _mouse(self, layer: Labels, event: Any) -> Iterator[None]:
        path, start = [np.array(layer.world_to_data(event.position)[-2:])], np.array(event.pos)
        yield
        while event.type == "mouse_move":
            path.append(np.array(layer.world_to_data(event.position)[-2:]))
            if self.tool == "freehand" and len(path) % 3 == 0:
                self.clicks = path[::3]
                self._mark_clicks()
            yield
        clicked = np.linalg.norm(event.pos - start) < 4
        if self.tool == "freehand" and len(path) > 2:
            self.paint(fill_polygon(layer.data.shape[-2:], np.array(path)) | (layer.data[self.plane] != 0))
            self.use("freehand")
        elif clicked and self.tool in LANDMARKS:
            self.place(**{self.tool: path[0]})
        elif clicked and self.tool in ("snap", "polygon"):
            self._connect([*self.clicks, path[0]])

    def _connect(self, clicks: list[np.ndarray]) -> None:
        """Redraw the shape through the clicks. A polygon adds to the outline, and a snapped one replaces it."""
        if not self.clicks:
            self._before = self.labels.data[self.plane] != 0
        self.clicks, outline = clicks, np.array(clicks)
        self._mark_clicks()
        if self.tool == "snap" and len(clicks) > 2:
            picture = as_shown(self.picture())
            self.paint(
                fill_polygon(picture.shape, snapped(grey_scale(picture).to_unit(picture.values), outline)), "drawn"
            )
        else:
            self.paint(self._before | fill_polygon(self._before.shape, outline))
