"""What is known about a stack, a table or a report. This is the only code that reads or writes their ``attrs``.

The ``attrs`` hold plain values, so that xarray and pandas can copy and store them.
"""

import copy
from enum import Enum
from typing import Any, Literal

import pandas as pd
import xarray as xr
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, ValidationError

from .errors import InputError, explain
from .geometry.acquisition import Acquisition
from .geometry.grid import Grid
from .quantity import Quantity

#: A step of the history: its `stage`, its `settings`, and what it `found` by itself.
Step = dict[str, Any]


class OutlineDoubt(BaseModel):
    """How unsure the network was of a proposed outline, as standard deviations in the mask's pixels."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: The sum of those of the upper and the lower edge, in equal strips of columns from left to right.
    edges_px: tuple[NonNegativeFloat, ...] = Field(min_length=1)
    margin_px: NonNegativeFloat
    #: The first column that the network saw, and the one after the last. Beyond them, the gingiva may go on.
    columns: tuple[int, int] | None = None


class Metadata(BaseModel):
    """Every fact that travels with the data. Keys that users add to ``attrs`` are passed on untouched."""

    model_config = ConfigDict(frozen=True, extra="allow")

    # What was recorded.
    acquisition: Acquisition = Acquisition()
    #: None leaves it to the type of the values.
    quantity: Quantity | None = None
    #: Of a map of speeds, such as mm_s.
    speed_unit: str | None = None
    #: The part of a scanner's screen inside its captions: z, x, z, x of the first and last pixels.
    imaged_region: tuple[float, float, float, float] | None = None
    #: The (z, x) vertices of what was insonified, where that is not the whole image.
    sector: list[tuple[float, float]] | None = None
    #: The (z, x) point from which the sector's lines of sight fan out. None if they are nearly parallel.
    apex: tuple[float, float] | None = None
    #: A pixel's width over its height, in an uncalibrated image.
    pixel_aspect: PositiveFloat | None = None
    #: Whether the pauses between blocks are unknown. The times then run on as if there were none.
    pauses_unknown: bool = False
    simulated: bool = False

    # What a table keeps of its recording.
    grid: Grid | None = None
    #: The (z, x) pixel size of a table whose field of view is unknown.
    pixel_mm: tuple[PositiveFloat, PositiveFloat] | None = None
    frame_rate_hz: PositiveFloat | None = None
    frames: NonNegativeInt = 1
    #: The (z, x) width of a bubble at half height.
    psf_px: tuple[float, float] | None = None
    modes: list[str] | None = None

    # What the steps so far have done to the data.
    history: list[Step] = []
    #: What the running stage found by itself, on its way into the history.
    found: dict[str, Any] | None = None
    #: Of a sparse array.
    receive_channels: int | None = None
    dynamic_range_db: PositiveFloat | None = None
    clutter_filter: str | None = None
    #: Whether the clutter filter found no tissue to remove.
    without_tissue: bool = False
    motion_corrected: bool = False
    largest_motion_px: NonNegativeFloat = 0
    #: The resting frame that motion was measured against in a study.
    motion_reference: Literal["shared", "its own"] | None = None
    motion_trace: Any = None
    restored: bool = False
    #: How an outline came about, such as drawn or proposed.
    outline: str | None = None
    #: Of each proposed frame, by the checksum of its pixels. A frame that has been edited is no longer among them.
    outline_doubts: dict[str, OutlineDoubt] = {}
    #: Whether the probe lay at the bottom of the image, so that the tooth is above the gingiva.
    upside_down: bool = False
    #: The settings that another tool's table was imported with.
    imported: dict[str, Any] | None = None

    # What the reader noticed.
    stored_axes: list[str] = []
    guessed_axes: bool = False
    #: Whether the file holds other arrays, and does not say which one matters.
    one_of_several: bool = False
    repeated_frames: NonNegativeInt = 0
    #: Why another part of the file was not opened.
    refused: str | None = None
    #: Why the recipe beside a table was not used.
    recipe_ignored: str | None = None

    # Where the data came from. Only `inputs` is fit to be shared.
    inputs: list[str] = []
    source_paths: list[str] = []
    source_folders: list[str] = []
    source_array: str | None = None
    source_digest: str | None = None
    pseudonyms: dict[str, str] = {}

    # How a saved file is recognized again.
    stamp: str | None = None
    checksum: str | None = None
    row_keys: str | None = None
    #: Of a study: a row for each input, and what tells these inputs from others.
    blocks: list[dict[str, Any]] | None = None
    input_digests: dict[str, list[str]] | None = None

    @classmethod
    def of(cls, facts: dict[Any, Any]) -> Metadata:
        """Metadata from plain values, which are checked."""
        try:
            return cls.model_validate({str(name): value for name, value in facts.items()})
        except ValidationError as error:
            raise InputError(f"Its description is not valid ({explain(error)}).") from error

    @property
    def is_result(self) -> bool:
        """Whether the data was made or saved by this package."""
        return "history" in self.model_fields_set

    def stated(self) -> dict[str, Any]:
        """The facts that have been set, as plain values."""
        return {name: _plain(value) for name, value in self if name in self.model_fields_set}

    def changed(self, **facts: Any) -> Metadata:
        checked = Metadata.of(facts)
        if checked.model_extra:
            raise TypeError(f"Metadata has no field {next(iter(checked.model_extra))}.")
        return self.model_copy(update={name: getattr(checked, name) for name in facts})

    def overlaid(self, other: Metadata) -> Metadata:
        """These facts, with those that `other` sets in their place."""
        return self.model_copy(update={name: value for name, value in other if name in other.model_fields_set})

    def __deepcopy__(self, memo: Any = None) -> Metadata:
        # It is never changed, so copies of a layer can share it.
        return self


def metadata_of(data: Any) -> Metadata:
    """What is known about a stack, a table or a report."""
    return Metadata.of(data.attrs)


def with_metadata[Described](data: Described, **facts: Any) -> Described:
    """The same values, with these facts changed."""
    return _with_attrs(data, data.attrs | Metadata().changed(**facts).stated())  # type: ignore[attr-defined]


def described_by[Described](data: Described, metadata: Metadata) -> Described:
    """The same values, with this metadata in place of their own."""
    return _with_attrs(data, metadata.stated())


def described_like[Described](data: Described, other: Any, **facts: Any) -> Described:
    """The same values, with the metadata of `other` and these facts changed."""
    return with_metadata(_with_attrs(data, dict(other.attrs)), **facts)


def _with_attrs(data: Any, attrs: dict[str, Any]) -> Any:
    if isinstance(data, pd.DataFrame):
        # This shares the columns, and spares the deep copy of the attrs that `copy` makes.
        data = pd.DataFrame(data, copy=False)
    else:
        data = data.copy(deep=False) if isinstance(data, xr.DataArray) else copy.copy(data)
    data.attrs = attrs
    return data


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_none=True)
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, Enum) else value
