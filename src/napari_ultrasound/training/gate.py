"""Training the gate, on sparse images of every kind and on images that need no change."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..data.errors import InputError
from ..data.report import Report
from ..data.stage import Progress, part, silent
from ..networks.device import choose_device
from ..networks.gate import Gate
from ..networks.store import read_weights
from ..networks.weights_files import shipped
from ..restoration.experts import with_opinions
from .exports import chance, coarsened, processed, zoomed
from .image_task import image_task
from .loop import WeightsOutput, train
from .losses import doubt_loss, restoration_loss
from .pair_library import library_files
from .pool import Batch
from .prepared import prepared_source
from .settings import OnPoint, PreparedTraining
from .source import Draw

CROP = (384, 512)
#: How often the input is the dense, the 64-channel and the 16-channel image.
INPUT_SHARES = torch.tensor([0.28, 0.36, 0.36])
#: Restoring counts as a help if it leaves less than this fraction of the squared error.
HELPFUL = 0.95
#: The facts of an example are stored in its last layer, at the start of the first row.
FACTS = ("is_sparse", "is_tooth", "sixteen", "upside_down")


def train_gate(
    phantoms: str | Path,
    output: str | Path,
    settings: PreparedTraining = PreparedTraining(),
    progress: Progress = silent,
    on_point: OnPoint = lambda point: None,
    *,
    overwrite: bool = False,
) -> Report:
    """Train the gate of the shipped restorer on a folder of simulated phantoms."""
    weights = WeightsOutput.checked(output, "train gate", (phantoms,), settings, overwrite)
    device = choose_device(settings.device)
    torch.manual_seed(settings.seed)
    network = Gate() if settings.from_scratch else read_weights(settings.start_weights or shipped("gate"))
    if not isinstance(network, Gate):
        raise InputError(f"{settings.start_weights} does not hold the weights of a gate.")
    source = prepared_source(library_files(Path(phantoms)), _example, _batch, settings, device, part(progress, 0, 2))
    task = image_task(network, device, settings, _loss, source, (CROP,))
    return train(task, weights, settings, part(progress, 1, 2), on_point)


def _example(draw: Draw, index: int, device: torch.device) -> Tensor:
    """The dense image, the input, the experts' opinions, and a layer with the facts."""
    drawn = draw(torch.tensor([index]), CROP)
    is_tooth, column = bool(drawn["mask"].any()), int(torch.multinomial(INPUT_SHARES, 1))
    pair = drawn["images"][0, [0, column]]
    if not is_tooth and chance(0.25):
        pair = zoomed(pair, 0.7, 3)
    if chance(0.45 if column == 0 else 0.05):
        pair = processed(pair)
    if chance(0.3 if is_tooth else 0.6):
        pair = coarsened(pair)
    is_flipped = chance(0.1)
    pair = pair.flip(1) if is_flipped else pair
    layers = torch.cat([pair[:1].cpu(), with_opinions(pair[None, 1:], device)[0]])
    if is_tooth and column and not is_flipped and chance(0.06):
        # An image that has been restored already needs no more.
        again = with_opinions(layers[None, [1 + column]].clamp(0, 1), device)[0]
        layers, column = torch.cat([again[:1], again]), 0
    facts = torch.zeros_like(layers[:1])
    facts[0, 0, : len(FACTS)] = torch.tensor([column > 0, is_tooth, column == 2, is_flipped and is_tooth])
    return torch.cat([layers, facts])


def _batch(examples: Tensor, crop: tuple[int, int]) -> Batch:
    images = torch.stack([layers.flip(-1) if chance(0.5) else layers for layers in examples[:, :4]])
    return {"target": images[:, :1], "layers": images[:, 1:]} | dict(zip(FACTS, examples[:, 4, 0].T))


def _loss(network: Gate, batch: Batch) -> Tensor:
    """The mixture learns from sparse images alone. Dense ones teach the gate when not to use it."""
    verdict, given, target = network(batch["layers"]), batch["layers"][:, :1], batch["target"]
    before, after = ((image.detach().clamp(0, 1) - target).square().mean((1, 2, 3)) for image in (given, verdict.image))
    cross_entropy = functional.binary_cross_entropy_with_logits
    total = cross_entropy(verdict.helps, (after < HELPFUL * before).float())
    total += 0.3 * cross_entropy(verdict.sixteen, batch["sixteen"], batch["is_sparse"] * batch["is_tooth"])
    total += 0.3 * cross_entropy(verdict.upside_down, batch["upside_down"])
    total += doubt_loss(verdict.doubt[:, 1:], given, target)
    if (sparse := batch["is_sparse"] > 0).any():
        image, dense = verdict.image[sparse], target[sparse]
        mixture = restoration_loss(image, dense, 1) + doubt_loss(verdict.doubt[sparse, :1], image, dense)
        total += 2 * sparse.float().mean() * mixture
    return total
