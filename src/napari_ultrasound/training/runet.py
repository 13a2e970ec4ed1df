"""Training RUNet to restore, and its smaller twin to outline the gingiva."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch.nn import functional

from ..data.errors import InputError
from ..data.report import Report
from ..data.stage import Progress, silent
from ..networks.device import choose_device, mixed_precision
from ..networks.runet import RUNet
from ..networks.store import for_inference, read_weights
from ..networks.weights_files import shipped
from .loop import TrainingTask, WeightsOutput, train
from .losses import Perceptual, pixel_loss, ssim
from .pair_library import Library, library_files
from .pool import Batch
from .settings import ImageTraining, OnPoint, RUNetTraining
from .source import Draw, Source
from .user_pairs import outline_pairs, restoration_pairs

#: A stronger SSIM loss is steepest near black, and darkens whatever the network is unsure of.
SSIM_SCALE = 0.2
#: How often the gingiva network sees dense, restored 64-channel, restored 16-channel and raw 64-channel images.
SHOWN_SHARES = torch.tensor([0.33, 0.15, 0.45, 0.07])
#: Crops take turns, so that the network learns whole fields and parts of them.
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
    nearest = 64 if settings.channels >= 32 else 16
    network = _network(
        settings,
        f"runet-{nearest}",
        RUNet(settings.width or 64, settings.depth, "restore", settings.channels),
    )
    perceptual = Perceptual().to(device) if settings.perceptual_weight else None

    def loss(network: RUNet, batch: Batch) -> torch.Tensor:
        target = batch["images"][:, :1]
        image, expected_error = network(batch["images"][:, 1:]).split(1, dim=1)
        # The losses see the image as it is shown, clipped, yet their gradient reaches what was clipped.
        overshoot = image - image.clamp(0, 1)
        shown = image - overshoot.detach()
        total = pixel_loss(shown, target) + settings.ssim_weight * SSIM_SCALE * (1 - ssim(shown, target))
        total = (
            total
            + overshoot.square().mean()
            + 20 * functional.mse_loss(expected_error, (shown - target).abs().detach())
        )
        return total + settings.perceptual_weight * perceptual(shown, target) if perceptual else total

    if targets is None and (files := library_files(Path(inputs))):
        source = _simulated(files, (128, settings.channels), device)
    else:
        source = restoration_pairs(Path(inputs), Path(targets) if targets else None, settings, device, progress)
    return train(_training_task(network, device, settings, loss, source), weights, settings, progress, on_point)


def train_gingiva(
    images: str | Path,
    masks: str | Path | None,
    output: str | Path,
    settings: ImageTraining = ImageTraining(),
    progress: Progress = silent,
    on_point: OnPoint = lambda point: None,
    *,
    overwrite: bool = False,
) -> Report:
    """Train or fine-tune the gingiva network, on images and masks of the same names, or on simulated phantoms."""
    weights = WeightsOutput.checked(output, "train gingiva", (images, masks), settings, overwrite)
    device = choose_device(settings.device)
    network = _network(settings, "gingiva", RUNet(settings.width or 64, settings.depth, "outline"))

    def loss(network: RUNet, batch: Batch) -> torch.Tensor:
        logits, mask = network(batch["images"])[:, :1], batch["mask"]
        overlap = (2 * (logits.sigmoid() * mask).sum((1, 2, 3)) + 100) / (
            (logits.sigmoid() + mask).sum((1, 2, 3)) + 100
        )
        return 5 * functional.binary_cross_entropy_with_logits(logits, mask) + 1 - overlap.mean()

    if masks is None and (files := library_files(Path(images))):
        source = _simulated(files, (128, 64, 16), device)
        source = source._replace(draw=_with_restored(source.draw, device))
        # The restorer has already learnt what tissue, tooth and artefact look like.
        restorer = read_weights(shipped("runet-64"))
        if settings.from_scratch and all(restorer.config[size] == network.config[size] for size in ("width", "depth")):
            network.body.load_state_dict(restorer.get_submodule("body").state_dict())
    else:
        source = outline_pairs(Path(images), Path(masks) if masks else None, settings, device, progress)
    return train(_training_task(network, device, settings, loss, source), weights, settings, progress, on_point)


def _network(settings: ImageTraining, start: str, new: RUNet) -> RUNet:
    if settings.from_scratch:
        if settings.fixed_levels:
            raise InputError("Levels can only be fixed when fine-tuning.")
        return new
    if settings.width or settings.depth != ImageTraining().depth:
        raise InputError("Width and depth can only be set when training from scratch.")
    network = read_weights(settings.start_weights or shipped(start))
    if not isinstance(network, RUNet) or network.config["task"] != new.config["task"]:
        raise InputError(f"{settings.start_weights} does not hold weights to {new.config['task']} with.")
    network.config["channels"] = new.config["channels"]
    for path in (network.body.down, network.body.up):
        path[: settings.fixed_levels].requires_grad_(False)
    return network


def _simulated(files: list[Path], channels: tuple[int, ...], device: torch.device) -> Source:
    if len(files) < 2:
        raise InputError("At least two phantoms are needed: one to train on and one to validate with.")
    held = min(max(len(files) // 16, 1), 64)
    card = {"trained_on": "simulation", "phantoms": len(files) - held}
    return Source(Library(files, channels, device).draw, list(range(held, len(files))), list(range(held)), card, files)


def _with_restored(draw: Draw, device: torch.device) -> Draw:
    """Users outline dense, restored and sparse images alike, so the network sees them all."""
    restorers = [for_inference(shipped(f"runet-{channels}"), device) for channels in (64, 16)]

    @torch.no_grad()
    def mixed(chosen: torch.Tensor, crop: tuple[int, int]) -> Batch:
        batch = draw(chosen, crop)
        images, shown = batch["images"][:, :1].clone(), torch.multinomial(SHOWN_SHARES, len(chosen), True)
        images[shown == 3] = batch["images"][shown == 3, 1:2]
        for column, restorer in enumerate(restorers, start=1):
            if (rows := shown == column).any():
                with mixed_precision(device):
                    images[rows] = restorer(batch["images"][rows, column : column + 1])[:, :1].clamp(0, 1)
        return {"images": images, "mask": batch["mask"]}

    return mixed


def _training_task(
    network: RUNet, device: torch.device, settings: ImageTraining, loss: Callable, source: Source
) -> TrainingTask:
    draw, training, held_out, card, inputs = source
    crops = WIDE_CROPS if device.type == "cuda" or "phantoms" in card else NARROW_CROPS
    crops = tuple(tuple(-(-side // network.multiple) * network.multiple for side in crop) for crop in crops)  # type: ignore[assignment]
    size, pool = settings.batch or (16 if device.type == "cuda" else 4), torch.tensor(training)
    torch.manual_seed(settings.seed)
    repeated = torch.tensor(held_out).repeat(-(-2 * size // len(held_out)))[:64]
    validation = [draw(chosen, crops[0]) for chosen in repeated[: len(repeated) // size * size or None].split(size)]

    def batches(step: int) -> Iterator[Batch]:
        torch.manual_seed(settings.seed + step + 1)
        while True:
            step += 1
            yield draw(pool[torch.randint(len(pool), (size,))], crops[step % len(crops)])

    return TrainingTask(network, device, batches, validation, loss, 2e-3, card, inputs)
