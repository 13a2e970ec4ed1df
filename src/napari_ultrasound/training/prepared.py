"""Examples that are made from phantoms once, because other networks must run on each."""

from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import torch
from torch import Tensor

from ..data.stage import Progress
from ..simulate.sparse_setups import CHANNELS
from .pair_library import simulated_source
from .pool import Batch
from .settings import PreparedTraining
from .source import Draw, Source


def prepared_source(
    files: list[Path],
    example: Callable[[Draw, int, torch.device], Tensor | None],
    batch: Callable[[Tensor, tuple[int, int]], Batch],
    settings: PreparedTraining,
    device: torch.device,
    progress: Progress,
) -> Source:
    """`example` makes layers in 0 to 1 from a phantom, or passes it over. `batch` varies them anew at each step."""
    phantoms = simulated_source(files, CHANNELS, device, dimmed=False)
    torch.manual_seed(settings.seed)
    held = max(settings.examples // 16, 2)
    examples: list[Tensor] = []
    for indices, count in ((phantoms.held_out, held), (phantoms.training, settings.examples)):
        turns = cycle(indices)
        while len(examples) < count:
            progress(len(examples) / settings.examples)
            if (layers := example(phantoms.draw, next(turns), device)) is not None:
                examples.append((255 * layers.clamp(0, 1)).round().byte())

    def draw(chosen: Tensor, crop: tuple[int, int]) -> Batch:
        return batch(torch.stack([examples[index] for index in chosen.tolist()]).to(device) / 255, crop)

    return phantoms._replace(draw=draw, training=list(range(held, len(examples))), held_out=list(range(held)))
