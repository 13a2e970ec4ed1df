"""The batches of a network that learns from images."""

from collections.abc import Callable, Iterator, Sequence

import torch

from ..networks.unet_layers import Network
from .loop import TrainingTask
from .pool import Batch
from .settings import Schedule
from .source import Source


def image_task(
    network: Network,
    device: torch.device,
    settings: Schedule,
    loss: Callable,
    source: Source,
    crops: Sequence[tuple[int, int]],
) -> TrainingTask:
    """The crops take turns, so that the network learns whole fields and parts of them."""
    draw, training, held_out, card, inputs = source
    crops = [
        (-(-z // network.multiple) * network.multiple, -(-x // network.multiple) * network.multiple) for z, x in crops
    ]
    size, pool = settings.batch or (16 if device.type == "cuda" else 4), torch.tensor(training)
    torch.manual_seed(settings.seed)
    repeated = torch.tensor(held_out).repeat(-(-2 * size // len(held_out)))[:128]
    validation = [draw(chosen, crops[0]) for chosen in repeated[: len(repeated) // size * size or None].split(size)]

    def batches(step: int) -> Iterator[Batch]:
        torch.manual_seed(settings.seed + step + 1)
        while True:
            step += 1
            yield draw(pool[torch.randint(len(pool), (size,))], crops[step % len(crops)])

    return TrainingTask(network, device, batches, validation, loss, 2e-3, card, inputs)
