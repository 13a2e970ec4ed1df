"""Training the network that outlines the gingiva."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..data.report import Report
from ..data.stage import Progress, part, silent
from ..networks.device import choose_device
from ..networks.runet import RUNet
from ..networks.store import read_weights
from ..networks.weights_files import shipped
from ..restoration.experts import EXPERTS, opinion_of
from ..simulate.sparse_setups import SIZE
from .exports import between, chance, coarsened, processed, zoomed
from .image_task import image_task
from .loop import WeightsOutput, train
from .pair_library import library_files, random_view
from .pool import Batch
from .prepared import prepared_source
from .runet import crops_for, starting_network
from .settings import ImageTraining, OnPoint
from .source import Draw
from .user_pairs import outline_pairs

#: The gingiva is large beside the speckle, so the network works at half the resolution.
STRIDE = 2
#: How often a restored image stems from 64 channels. The others stem from 16, which are far harder.
FROM_64 = 0.25
#: Of the restored images, this share is not restored at all.
UNRESTORED = 0.06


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
    torch.manual_seed(settings.seed)
    network = starting_network(
        settings, "gingiva", RUNet(settings.width or 64, settings.depth, "outline", None, STRIDE)
    )
    if masks is None and (files := library_files(Path(images))):
        source = prepared_source(files, _example, _batch, settings, device, part(progress, 0, 2))
        progress = part(progress, 1, 2)
        # The restorer has already learnt what tissue, tooth and artefact look like.
        restorer = read_weights(shipped("runet-64"))
        if settings.from_scratch and all(restorer.config[size] == network.config[size] for size in ("width", "depth")):
            network.get_submodule("body").load_state_dict(restorer.get_submodule("body").state_dict())
    else:
        source = outline_pairs(Path(images), Path(masks) if masks else None, settings, device, progress)
    task = image_task(network, device, settings, _loss, source, crops_for(source, device))
    return train(task, weights, settings, progress, on_point)


def _example(draw: Draw, index: int, device: torch.device) -> Tensor | None:
    """The dense image, a restored one, and the mask. Most scenes without a tooth are passed over."""
    drawn = draw(torch.tensor([index]), (SIZE, SIZE))
    if not drawn["mask"].any() and chance(0.8):
        return None
    column = 1 if chance(FROM_64) else 2
    pair = drawn["images"][0, [0, column]]
    pair = coarsened(pair) if chance(0.3) else pair
    restored = pair[1:] if chance(UNRESTORED) else opinion_of(EXPERTS[column - 1], pair[None, 1:], device)[0]
    return torch.cat([pair[:1].cpu(), restored.cpu(), drawn["mask"][0].cpu()])


def _batch(examples: Tensor, crop: tuple[int, int]) -> Batch:
    views = []
    for dense, restored, mask in examples:
        # An image that is restored from channel data lies between the two.
        share = float(torch.rand(())) if chance(0.15) else float(chance(0.7))
        image = torch.lerp(dense, restored, share)[None]
        image = processed(image) if chance(0.25 if share == 0 else 0.03) else image
        image = (image * between(0.85, 1.2)).clamp(0, 1)
        view = torch.cat([image, mask[None]])
        view = zoomed(view, 0.8, 1.4) if chance(0.5) else view
        view = random_view(view[None], crop)[0]
        # A tooth that is upside down gets no outline, which tells which way up an image is.
        views.append(view.flip(-2) * view.new_tensor([1, 0])[:, None, None] if chance(0.07) else view)
    return {"images": torch.stack(views)[:, :1], "mask": torch.stack(views)[:, 1:]}


def _loss(network: RUNet, batch: Batch) -> Tensor:
    """Mostly cross-entropy, which keeps the probabilities honest. The thickness intervals rest on them."""
    logits, mask = network(batch["images"])[:, :1], batch["mask"]
    inside = logits.sigmoid()
    overlap = (2 * (inside * mask).sum((1, 2, 3)) + 100) / ((inside + mask).sum((1, 2, 3)) + 100)
    return 10 * functional.binary_cross_entropy_with_logits(logits, mask) + 0.2 * (1 - overlap.mean())
