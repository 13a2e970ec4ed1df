"""The workspace's structure arrays, which refer to each other by numbers that count from 1."""

from typing import Any

import numpy as np

from ....data.errors import InputError
from ...containers import mat


class Structures:
    """One structure array, such as TX or Receive."""

    def __init__(self, holder: Any, name: str) -> None:
        self.name = name
        self.items = mat.listed(mat.field(holder, name))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, number: int) -> mat.Struct:
        if not 1 <= number <= len(self):
            raise InputError(f"The sequence uses {self.name}({number}), but the file has {len(self)} of them.")
        return self.items[number - 1]

    def get(self, number: int) -> mat.Struct | None:
        return self.items[number - 1] if 1 <= number <= len(self) else None

    def array(self, number: int, name: str) -> np.ndarray:
        """A field that must be there, as a row of numbers."""
        if (value := mat.field(self[number], name)) is None:
            raise InputError(f"{self.name}({number}).{name} is missing.")
        return np.ravel(value).astype(float)


def whole(struct: Any, name: str, default: int = 0) -> int:
    """A field that holds a count or the number of another structure."""
    value = mat.number(struct, name)
    return default if value is None else round(value)


def numbers(struct: Any, name: str) -> list[int]:
    """A field that lists other structures. Zero stands for none."""
    value = mat.field(struct, name)
    return [] if value is None else [int(number) for number in np.ravel(value) if number]


def resource(variables: mat.Struct, name: str) -> Structures:
    return Structures(mat.field(variables, "Resource"), name)
