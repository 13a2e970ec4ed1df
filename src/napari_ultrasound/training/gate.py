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
INPUT_SHARES = torch.tensor([0.26, 0.37, 0.37])
#: Errors below this mean square, 42 dB, no longer count. So leaving a dense image exactly as it is pays well.
SMALLEST_ERROR = 6e-5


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
    """The dense image, the input, the experts' opinions, and a layer that is white for a tooth that is upside down."""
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
        layers = torch.cat([again[:1], again])
    return torch.cat([layers, torch.full_like(layers[:1], is_flipped and is_tooth)])


def _batch(examples: Tensor, crop: tuple[int, int]) -> Batch:
    examples = torch.stack([example.flip(-1) if chance(0.5) else example for example in examples])
    return {"target": examples[:, :1], "layers": examples[:, 1:4], "upside_down": examples[:, 4, 0, 0]}


def _loss(network: Gate, batch: Batch) -> Tensor:
    verdict = network(batch["layers"])
    total = restoration_loss(verdict.image, batch["target"], 1, SMALLEST_ERROR)
    total = total + doubt_loss(verdict.doubt, verdict.image, batch["target"])
    return total + functional.binary_cross_entropy_with_logits(verdict.upside_down, batch["upside_down"])
