"""A stage is written once: a function from data to data, and a model of its settings.

The widget's form, the command's options, the recipe and the history all come from that pair.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, cast, get_args, get_origin

import pandas as pd
import xarray as xr
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo

from .errors import InputError
from .geometry.channels import is_channel_data
from .metadata import described_by, metadata_of
from .quantity import Quantity
from .report import Report
from .stack import LEADING, is_volume, quantity_of
from .tables.table import check_table

Data: TypeAlias = xr.DataArray | pd.DataFrame  # noqa: UP040  isinstance refuses a `type` alias.
Kind = Literal["channels", "images", "localizations", "tracks", "outlines"]
#: Called with the fraction done. It may raise to cancel.
Progress = Callable[[float], None]

#: Lets a tuple be typed as "a, b, c".
Listed = BeforeValidator(lambda text: text.replace(",", " ").split() if isinstance(text, str) else text)
Numbers = Annotated[tuple[float, ...], Listed]

_DESCRIBED: dict[Kind, str] = {
    "channels": "channel data",
    "images": "beamformed images",
    "localizations": "localizations",
    "tracks": "tracks",
    "outlines": "outlines",
}


def silent(fraction: float) -> None:
    """The progress callback that does nothing."""


def part(progress: Progress, index: int, count: int) -> Progress:
    """The progress of one of several equal parts of a job."""
    return lambda fraction: progress((index + fraction) / count)


def kind_of(data: Data) -> Kind:
    if isinstance(data, pd.DataFrame):
        return "outlines" if "outline" in data else "tracks" if "track" in data else "localizations"
    return "channels" if is_channel_data(data) else "images"


class Settings(BaseModel):
    """Base of every stage's settings. Each field has a title, a description and bounds."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


Device = Literal["auto", "cpu", "cuda", "mps"]


def device_field() -> Any:
    return Field("auto", title="Device", description="Auto takes a GPU if there is one.")


def choices_of(field: FieldInfo) -> tuple[Any, ...]:
    return get_args(field.annotation) if get_origin(field.annotation) is Literal else ()


@dataclass(frozen=True)
class Stage:
    name: str
    title: str
    takes: tuple[Kind, ...]
    settings: type[Settings]
    run: Callable[..., Any]
    #: What the values of a stack may be.
    quantities: frozenset[Quantity]
    #: The axes that may stand before those of a frame, and those that must.
    axes: tuple[str, ...]
    needs: tuple[str, ...]
    #: Whether a frame may be a volume.
    volumes: bool

    def check(self, data: Data) -> None:
        """Refuse data that the stage does not take."""
        if kind_of(data) not in self.takes:
            wanted = " or ".join(_DESCRIBED[kind] for kind in self.takes)
            raise InputError(f"{self.title} needs {wanted}, not {_DESCRIBED[kind_of(data)]}.")
        self.check_content(data)
        for axis in self.needs:
            if isinstance(data, xr.DataArray) and axis not in data.dims:
                raise InputError(f"{self.title} needs a {axis} axis. If the data has one, name it under Calibration.")

    def check_content(self, data: Any) -> None:
        """Refuse a table with gaps, or a stack of a quantity or with an axis that the stage does not take."""
        if isinstance(data, pd.DataFrame):
            check_table(data)
        if not isinstance(data, xr.DataArray):
            return
        if is_volume(data) and not self.volumes:
            raise InputError(f"This is a 3-D volume, but {self.title} takes only planes.")
        if (quantity := quantity_of(data)) not in self.quantities:
            raise InputError(f"{self.title} cannot take this data, because it is {quantity.described}.")
        extra = [axis for axis in LEADING if data.sizes.get(axis, 1) > 1 and axis not in self.axes]
        if extra and not self.axes:
            raise InputError(
                f"{self.title} takes one image, not a stack. Choose a frame, or make a map or a projection."
            )
        if extra:
            advice = " Compound the angles first." if "angle" in extra else ""
            raise InputError(f"{self.title} takes no {extra[0]} axis.{advice}")

    @property
    def other_inputs(self) -> list[str]:
        """The function's keyword-only parameters: further stacks that it needs."""
        parameters = inspect.signature(self.run).parameters.values()
        return [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is p.empty]

    @property
    def measures(self) -> bool:
        return inspect.signature(self.run).return_annotation is Report

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.run) or "").split("\n")[0]


def stage[Function: Callable[..., Any]](
    name: str,
    title: str,
    *takes: Kind,
    quantities: frozenset[Quantity] = frozenset(Quantity),
    axes: tuple[str, ...] = LEADING,
    needs: tuple[str, ...] = (),
    volumes: bool = False,
) -> Callable[[Function], Function]:
    """Declare `function(data, settings, progress)` a stage: it refuses what it does not take, and records itself."""

    def declare(function: Function) -> Function:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Data | Report:
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            data, settings = call.args[:2]
            declared.check(data)
            for other in call.kwargs.values():
                declared.check_content(other)
            return _recorded(function(*call.args, **call.kwargs), name, settings, data, *call.kwargs.values())

        model = signature.parameters["settings"].annotation
        declared = Stage(name, title, takes, model, run, quantities, axes, needs, volumes)
        run.stage = declared  # type: ignore[attr-defined]
        return cast(Function, run)

    return declare


def _recorded(result: Data | Report, name: str, settings: Settings, data: Data, *others: Any) -> Data | Report:
    given, made = metadata_of(data), metadata_of(result)
    step = history_step(name, settings) | ({"found": made.found} if made.found else {})
    inputs = [given, *(metadata_of(other) for other in others if isinstance(other, Data))]
    metadata = given.overlaid(made).changed(
        quantity=made.quantity,
        found=None,
        history=[*given.history, step],
        source_paths=sorted({path for one in inputs for path in one.source_paths}),
    )
    return described_by(result, metadata)


def history_step(name: str, settings: Settings) -> dict[str, Any]:
    """A step as a result's history stores it."""
    return {"stage": name, "settings": settings.model_dump(mode="json")}


def history_of(data: Data) -> list[dict[str, Any]]:
    """The steps that made the data: each has `stage`, `settings` and what it `found` by itself."""
    return metadata_of(data).history


def stage_of(function: Any) -> Stage:
    return function.stage
