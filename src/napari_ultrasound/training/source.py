"""Where an image network's training batches come from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .pool import Batch

#: From example numbers and a crop's size to a batch.
Draw = Callable[[torch.Tensor, tuple[int, int]], Batch]


class Source(NamedTuple):
    draw: Draw
    training: list[int]
    held_out: list[int]
    card: dict[str, Any]
    files: list[Path]
