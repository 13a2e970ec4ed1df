"""What a layer carries of the data that it shows. With to_layers and from_layers, the one bridge to napari."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from napari.layers import Image, Labels, Layer, Points, Shapes, Tracks

from ...data.geometry.grid import Grid
from ...data.metadata import Metadata
from ...data.quantity import MAPS, Quantity
from ...data.stage import Kind
from ...imaging.bmode import decibels

KEY = "ultrasound"


@dataclass
class Origin:
    """What a layer cannot hold by itself. It is never changed, so copies of a layer share it."""

    metadata: Metadata = Metadata()
    name: str | None = None
    dims: tuple[str, ...] = ()
    #: The names of the pulses, and the numbers of the blocks, transmits, samples and elements.
    coords: dict[str, xr.Variable] = field(default_factory=dict)
    tracks: pd.DataFrame | None = None
    #: Where the image lay when the layer was made.
    grid: Grid | None = None
    #: When each frame was taken, counted in usual intervals, if they are uneven.
    frame_times: np.ndarray | None = None

    @property
    def pulses(self) -> list[str]:
        return np.ravel(self.coords["pulse"]).tolist() if "pulse" in self.dims and "pulse" in self.coords else []

    def __deepcopy__(self, memo: Any) -> Origin:
        return self


class Decibels:
    """Complex values that napari sees as their envelope in dB, worked out a frame at a time."""

    dtype = np.dtype(np.float32)

    def __init__(self, values: Any, peak_db: float) -> None:
        self.values, self.peak_db = values, np.float32(peak_db)
        self.shape, self.ndim, self.size = values.shape, values.ndim, values.size

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.maximum(decibels(np.asarray(self.values[index])) - self.peak_db, np.float32(-120))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


def kind_of_layer(layer: Layer) -> Kind | None:
    origin = layer.metadata.get(KEY)
    if isinstance(layer, Shapes):
        return "outlines"
    if isinstance(layer, Image | Labels):
        return "channels" if origin and "sample" in origin.dims else "images"
    if origin is None or not isinstance(layer, Points | Tracks):
        return None
    return "tracks" if isinstance(layer, Tracks) else "localizations"


def origin_of(layer: Layer) -> Origin:
    """For a layer that is not ours, its axes are taken to be in the usual order."""
    origin = layer.metadata.get(KEY)
    if origin is not None and (not isinstance(layer, Image | Labels) or len(origin.dims) == layer.ndim):
        return origin
    quantity = Quantity.MASK if isinstance(layer, Labels) else None
    return Origin(Metadata(quantity=quantity), None, ("angle", "pulse", "time", "z", "x")[-layer.ndim :])


def facts_of(layer: Layer) -> Metadata:
    return origin_of(layer).metadata


def is_decluttered(layer: Layer) -> bool:
    return facts_of(layer).clutter_filter is not None


def is_map(layer: Layer) -> bool:
    return isinstance(layer, Image) and facts_of(layer).quantity in MAPS
