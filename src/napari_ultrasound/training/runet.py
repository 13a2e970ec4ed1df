"""Training RUNet to restore images."""

from pathlib import Path

import torch

from ..data.errors import InputError
from ..data.report import Report
from ..data.stage import Progress, silent
from ..networks.device import choose_device
from ..networks.runet import PaperRUNet, RUNet
from ..networks.store import read_weights
from ..networks.unet_layers import Network
from ..networks.weights_files import shipped
from .image_task import image_task
from .loop import WeightsOutput, train
from .losses import Perceptual, doubt_loss, restoration_loss
from .pair_library import library_files, simulated_source
from .pool import Batch
from .settings import ImageTraining, OnPoint, RUNetTraining
from .source import Source
from .user_pairs import restoration_pairs

#: Grating lobes reach across the whole width; narrow crops are for quick fine-tuning on a CPU.
WIDE_CROPS, NARROW_CROPS = ((512, 512), (320, 512), (288, 512), (320, 448)), ((320, 320), (256, 384))


def train_runet(
    inputs: str | Path,
    targets: str | Path | None,
    output: str | Path,
    settings: RUNetTraining = RUNetTraining(),
    progress: Progress = silent,
    on_point: OnPoint = lambda point: None,
    *,
    overwrite: bool = False,
) -> Report:
    """Train or fine-tune RUNet.

    Parameters
    ----------
    inputs
        A folder of sparse images; or, with no targets, of dense channel data or of simulated phantoms.
    targets
        The folder of dense images of the same names.
    overwrite
        Replace a file at `output` even if it does not hold weights that were trained on these folders.
    """
    weights = WeightsOutput.checked(output, "train runet", (inputs, targets), settings, overwrite)
    device = choose_device(settings.device)
    torch.manual_seed(settings.seed)
    nearest = 64 if settings.channels >= 32 else 16
    if settings.preset == "paper" and not (settings.from_scratch or settings.start_weights):
        raise InputError(
            "No weights of the paper's design are shipped. Train it from scratch, or name some to start from."
        )
    design = PaperRUNet if settings.preset == "paper" else RUNet
    new = design(settings.width or 64, settings.depth, "restore", settings.channels)
    network = starting_network(settings, f"runet-{nearest}", new)
    perceptual = Perceptual().to(device) if settings.perceptual_weight else None

    def loss(network: Network, batch: Batch) -> torch.Tensor:
        target = batch["images"][:, :1]
        image, doubt = network(batch["images"][:, 1:]).split(1, dim=1)
        total = restoration_loss(image, target, settings.ssim_weight) + doubt_loss(doubt, image, target)
        return total + settings.perceptual_weight * perceptual(image.clamp(0, 1), target) if perceptual else total

    if targets is None and (files := library_files(Path(inputs))):
        source = simulated_source(files, (128, settings.channels), device)
    else:
        source = restoration_pairs(Path(inputs), Path(targets) if targets else None, settings, device, progress)
    task = image_task(network, device, settings, loss, source, crops_for(source, device))
    return train(task, weights, settings, progress, on_point)


def crops_for(source: Source, device: torch.device) -> tuple[tuple[int, int], ...]:
    return WIDE_CROPS if device.type == "cuda" or "phantoms" in source.card else NARROW_CROPS


def starting_network(settings: ImageTraining, start: str, new: Network) -> Network:
    """The new network, or the weights to fine-tune: the user's, or the shipped ones named `start`."""
    if settings.from_scratch:
        if settings.fixed_levels:
            raise InputError("Levels can only be fixed when fine-tuning.")
        return new
    if settings.width or settings.depth != ImageTraining().depth:
        raise InputError("Width and depth can only be set when training from scratch.")
    network = read_weights(settings.start_weights or shipped(start))
    if network.config.get("task") != new.config["task"]:
        raise InputError(f"{settings.start_weights} does not hold weights to {new.config['task']} with.")
    network.config["channels"] = new.config["channels"]
    for path in ("body.down", "body.up"):
        for level in list(network.get_submodule(path).children())[: settings.fixed_levels]:
            level.requires_grad_(False)
    return network
