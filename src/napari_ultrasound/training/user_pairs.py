"""Users' own images as training data, split so that no specimen is on both sides."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch.nn import functional

from ..beamforming.compound import compound
from ..beamforming.settings import Compounding
from ..data.errors import InputError, naming
from ..data.geometry.channels import is_channel_data
from ..data.piecewise import load
from ..data.stack import grid_of
from ..data.stage import Progress
from ..imaging.grey import as_shown, grey_scale
from ..io.files import RECORDINGS, read
from ..io.images.masks import labels_in
from ..io.listing import IMAGES
from ..io.pairing import any_private, paired_files
from ..io.results.pseudonyms import pseudonym
from .pair_library import random_view
from .pool import Batch
from .settings import ImageTraining, RUNetTraining
from .source import Source

HELD_OUT = 0.2
#: Of one recording, which repeat each other.
MOST_FRAMES = 16


def restoration_pairs(
    inputs: Path, targets: Path | None, settings: RUNetTraining, device: torch.device, progress: Progress
) -> Source:
    def pair(*files: Path) -> list[np.ndarray]:
        if targets:
            return [_grey(image) for image in _matched(files)]
        channels = read(files[0])
        if not is_channel_data(channels):
            raise InputError("This is not channel data. For sparse images, also give the folder of dense ones.")
        channels = channels.isel(
            time=slice(None, None, channels.sizes.get("time", 1) // MOST_FRAMES + 1), missing_dims="ignore"
        )
        return [_grey(compound(channels, Compounding(channels=count))) for count in (None, settings.channels)]

    groups = paired_files([targets, inputs], IMAGES) if targets else paired_files([inputs], RECORDINGS)
    return _source(groups, pair, settings, device, progress, lambda views: {"images": views})


def outline_pairs(
    images: Path, masks: Path | None, settings: ImageTraining, device: torch.device, progress: Progress
) -> Source:
    def pair(*files: Path) -> list[np.ndarray]:
        image, mask = _matched(files)
        with naming(files[1]):
            labels = np.array([labels_in(frame) for frame in mask.values.reshape(-1, *mask.shape[-2:])])
            if len(np.unique(labels)) > 2:
                raise InputError("It is not a mask of the gingiva alone: it has several labels.")
        return [_grey(image), (labels != 0).astype(np.float32).reshape(mask.shape)]

    if masks is None:
        raise InputError("Give the folder of masks too.")
    return _source(
        paired_files([images, masks], IMAGES),
        pair,
        settings,
        device,
        progress,
        lambda v: {"images": v[:, :1], "mask": v[:, 1:]},
    )


def specimen_of(name: str, pattern: str) -> str:
    """The subfolder; or the part of the name that the pattern finds."""
    if "/" in name:
        return name.split("/")[0]
    try:
        match = re.search(pattern, name, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"The specimen pattern is not a regular expression: {error}.") from error
    if match is None:
        raise InputError(f"The specimen pattern finds nothing in '{name}'.")
    return match[1] if match.groups() else match[0]


def _matched(files: tuple[Path, ...]) -> list[Any]:
    first, second = images = [read(file) for file in files]
    ours, theirs = map(grid_of, images)
    if first.shape != second.shape or (ours.unit == theirs.unit and not np.allclose(ours.step, theirs.step, rtol=1e-3)):
        raise InputError(f"{files[0]} and {files[1]} differ in size or in pixel size.")
    return images


def _grey(stack: xr.DataArray) -> np.ndarray:
    stack = as_shown(stack)
    return grey_scale(stack).to_unit(load(stack.data))


def _source(
    groups: dict[str, list[Path]],
    pair: Any,
    settings: ImageTraining,
    device: torch.device,
    progress: Progress,
    name_layers: Any,
) -> Source:
    owners = {name: specimen_of(name, settings.specimen_pattern) for name in groups}
    specimens = sorted(set(owners.values()))
    if len(specimens) < 2:
        raise InputError(f"All images are of the specimen '{specimens[0]}'. Validation needs a second one.")
    held = set(
        np.random.default_rng(settings.seed).permutation(specimens)[: max(round(HELD_OUT * len(specimens)), 1)].tolist()
    )
    examples, held_out, digest = list[torch.Tensor](), list[int](), hashlib.sha256()
    for name, files in groups.items():
        progress(0)
        with naming(files[0]):
            layers = np.stack(pair(*files), axis=-3).astype(np.float16)
        digest.update(layers.tobytes())
        for example in torch.from_numpy(layers.reshape(-1, *layers.shape[-3:])):
            held_out += [len(examples)] * (owners[name] in held)
            examples.append(example)

    def draw(chosen: torch.Tensor, crop: tuple[int, int]) -> Batch:
        return name_layers(
            torch.cat([random_view(image, crop) for image in _filled(examples, chosen, crop)]).to(device)
        )

    card: dict[str, Any] = {
        "trained_on": "the user's images",
        "images": len(examples),
        "data_digest": digest.hexdigest()[:16],
    }
    public = pseudonym if any_private(groups) else str
    card |= {
        "training_specimens": [public(name) for name in specimens if name not in held],
        "validation_specimens": [public(name) for name in sorted(held)],
    }
    card["pseudonyms"] = {public(name): name for name in specimens}
    training = sorted(set(range(len(examples))) - set(held_out))
    return Source(draw, training, held_out, card, [file for files in groups.values() for file in files])


def _filled(examples: list[torch.Tensor], chosen: torch.Tensor, crop: tuple[int, int]) -> Iterator[torch.Tensor]:
    """Images that are smaller than the crop get a black surround."""
    for index in chosen.tolist():
        image = examples[index][None].float()
        yield functional.pad(image, (0, max(crop[1] - image.shape[3], 0), 0, max(crop[0] - image.shape[2], 0)))
