"""What a measurement gives."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Report:
    """Named values, in which None means undefined, and what supports them."""

    title: str
    values: dict[str, Any]
    table: pd.DataFrame | None = None
    draw: Callable[["Figure"], None] | None = None  # noqa: UP037  inspect.signature would look the name up.
    #: Stacks or tables to lay over the input, by name.
    overlays: dict[str, Any] = field(default_factory=dict)
    #: Further parts, for the HTML page.
    sections: list[Report] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.values = {name: _plain(value) for name, value in self.values.items()}

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def lines(self) -> list[str]:
        return [f"{name}: {as_text(value)}" for name, value in self.values.items()]


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    return "undefined" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
