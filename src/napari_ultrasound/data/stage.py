"""A stage is written once: a function from data to data, and a model of its settings.

The widget's form, the command's options, the recipe and the history all come from that pair.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, cast, get_args, get_origin

import pandas as pd
import xarray as xr
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo

from .errors import InputError
from .report import Report
from .stack import is_channel_data
from .tables.table import check_table

Data: TypeAlias = xr.DataArray | pd.DataFrame
Kind = Literal["channels", "images", "localizations", "tracks", "outlines"]
#: Called with the fraction done. It may raise to cancel.
Progress = Callable[[float], None]
Function = TypeVar("Function", bound=Callable[..., Any])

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


def stage(name: str, title: str, *takes: Kind) -> Callable[[Function], Function]:
    """Declare `function(data, settings, progress)` a stage: it checks its input and records itself."""

    def declare(function: Function) -> Function:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Data | Report:
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            data, settings = call.args[:2]
            if kind_of(data) not in takes:
                wanted = " or ".join(_DESCRIBED[kind] for kind in takes)
                raise InputError(f"{title} needs {wanted}, not {_DESCRIBED[kind_of(data)]}.")
            for table in (data, *call.kwargs.values()):
                if isinstance(table, pd.DataFrame):
                    check_table(table)
            return _recorded(function(*call.args, **call.kwargs), name, settings, data, *call.kwargs.values())

        model = signature.parameters["settings"].annotation
        run.stage = Stage(name, title, takes, model, run)  # type: ignore[attr-defined]
        return cast(Function, run)

    return declare


def _recorded(result: Data | Report, name: str, settings: Settings, data: Data, *others: Any) -> Data | Report:
    result = result if isinstance(result, Report) else result.copy(deep=False)
    attrs, step = data.attrs | result.attrs, history_step(name, settings)
    if found := attrs.pop("found", None):
        step["found"] = found
    sources = {path for one in (data, *others) for path in getattr(one, "attrs", {}).get("source_paths", [])}
    result.attrs = attrs | {"history": [*history_of(data), step], "source_paths": sorted(sources)}
    return result


def history_step(name: str, settings: Settings) -> dict[str, Any]:
    """A step as a result's history stores it."""
    return {"stage": name, "settings": settings.model_dump(mode="json")}


def history_of(data: Data) -> list[dict[str, Any]]:
    """The steps that made the data: each has `stage`, `settings` and what it `found` by itself."""
    return data.attrs.get("history", [])


def last_step(data: Data, name: str) -> dict[str, Any] | None:
    return next((step for step in reversed(history_of(data)) if step["stage"] == name), None)


def stage_of(function: Any) -> Stage:
    return function.stage
