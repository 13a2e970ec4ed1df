"""Simulated dense and sparse images on disk, and the varied B-mode pairs that are drawn from them."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save
from torch.nn import functional

from ..data.errors import InputError, damage_explained, naming
from ..data.piecewise import CORES
from ..data.stage import Progress, silent
from ..io.results.atomic import atomic
from ..networks.device import choose_device
from ..simulate.scatterers import PARTS
from ..simulate.sparse import CHANNELS, KINDS, SIZE, image_all, phantom, random_setup
from .pool import Batch

SUFFIX = ".phantom"
#: The dense image's peak, placed so that float16 holds all the levels below it.
PEAK = 1000
#: A 16-channel tooth's gain hangs on its one brightest bead, and simulators disagree by some dB on how bright
#: that is. So it is dimmed at random, by this much on average.
DIMMING_DB = {16: 3.0}
#: Where the gingiva lies among a phantom's parts.
SPECKLE = slice(0, 3)


def simulate_library(
    folder: str | Path,
    count: int,
    device: str = "auto",
    minutes: float | None = None,
    progress: Progress = silent,
) -> int:
    """Simulate phantoms 0 to count − 1, skipping those that are there, for at most so many minutes."""
    kind, deadline = choose_device(device).type, time.time() + 60 * minutes if minutes else np.inf
    work = partial(_simulate, Path(folder), "cuda" if kind == "cuda" else "cpu", deadline)
    with ExitStack() as stack:
        outcomes = map(work, range(count))
        if kind == "cuda":
            # The GPU simulates a phantom in less time than a core beamforms it.
            pool = ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,))
            stack.callback(pool.shutdown, cancel_futures=True)
            outcomes = pool.map(work, range(count))  # type: ignore[assignment]
        for done, _ in enumerate(outcomes):
            progress(done / count)
    return len(library_files(Path(folder)))


def library_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{SUFFIX}"))


def _simulate(folder: Path, device: str, deadline: float, seed: int) -> None:
    path = folder / f"{seed:06d}{SUFFIX}"
    if path.exists() or time.time() > deadline:
        return
    rng = np.random.default_rng(seed)
    kind = str(rng.choice(list(KINDS), p=list(KINDS.values())))
    setup = random_setup(rng, kind)
    scene, tooth = phantom(rng, setup, kind)
    iq = image_all(setup, scene, device).values
    # Each process would otherwise hold on to the most GPU memory that it ever used.
    torch.cuda.empty_cache()
    # Narrow fields are mirrored out to the full width.
    iq = np.pad(iq, [(0, 0)] * 3 + [(0, SIZE - iq.shape[-1])], "symmetric")
    iq[:, :-1] *= PEAK / max(abs(iq[0, :-1].sum(axis=0)).max(), 1e-30)
    iq[:, -1] /= iq[0, -1].std()
    arrays = {str(n): torch.view_as_real(torch.from_numpy(parts)).half().numpy() for n, parts in zip(CHANNELS, iq)}
    arrays["mask"] = tooth.mask(setup.grid) if tooth else np.zeros((SIZE, SIZE), bool)
    with atomic(path) as scratch:
        scratch.write_bytes(save(arrays, {"format": "1", "kind": kind}))


class Library:
    """Phantoms on the training device. Each draw has its own speckle, lighting, noise, dynamic range and crop."""

    def __init__(self, files: list[Path], channels: tuple[int, ...], device: torch.device) -> None:
        if unknown := set(channels) - set(CHANNELS):
            raise InputError(f"The simulated phantoms have {CHANNELS} channels, not {unknown.pop()}.")
        self.iq = torch.empty(
            (len(files), len(channels), len(PARTS) + 1, SIZE, SIZE, 2), dtype=torch.float16, device=device
        )
        self.dimming_db = torch.tensor([DIMMING_DB.get(count, 0.0) for count in channels], device=device)
        self.masks = torch.empty((len(files), SIZE, SIZE), dtype=torch.bool, device=device)
        for index, path in enumerate(files):
            with naming(path), damage_explained(), safe_open(path, "pt") as file:
                self.masks[index] = file.get_tensor("mask")
                for column, count in enumerate(channels):
                    self.iq[index, column] = file.get_tensor(str(count))

    def __len__(self) -> int:
        return len(self.iq)

    def draw(self, chosen: torch.Tensor, crop: tuple[int, int]) -> Batch:
        """`images` (n, channels, z, x) in 0 to 1, and `mask` (n, 1, z, x)."""
        device, count = self.iq.device, len(chosen)

        def uniform(low: float, high: float, usual: float | None = None, share: float = 0) -> torch.Tensor:
            values = low + (high - low) * torch.rand(count, 1, 1, 1, device=device)
            return values if usual is None else torch.where(torch.rand_like(values) < share, usual, values)

        gains_db = 3 * torch.randn(count, len(PARTS) + 1, device=device)
        gains_db[:, SPECKLE] = 0
        gains_db[:, -1] = torch.where(
            uniform(0, 1) < 0.85, uniform(-76, -58), uniform(-64, -38)
        ).flatten() + 20 * np.log10(PEAK)
        gains = torch.polar(10 ** (gains_db / 20), 2 * np.pi * torch.rand_like(gains_db))
        iq = torch.stack([self._mixed(index, row) for index, row in zip(chosen.tolist(), gains)])
        levels = 20 * iq.abs().clamp(min=1e-9).log10()
        levels = levels + uniform(-5, 15, 0, 0.8) * torch.linspace(0, 1, SIZE, device=device)[:, None]
        levels = levels - levels.amax((2, 3), keepdim=True) + uniform(-6, 8, 0, 0.9)
        masks = self.masks[chosen.to(device)][:, None].float()
        levels = levels - (uniform(0, 1) + uniform(0, 1)) * self.dimming_db[:, None, None] * masks.amax((2, 3), True)
        dynamic_range = torch.where(uniform(0, 1) < 0.6, 50.0, uniform(35, 70, 60, 0.25))
        images = torch.cat([(1 + levels / dynamic_range).clamp(0, 1), masks], 1)
        images = random_view(torch.where(uniform(0, 1) < 0.6, _warped(images), images), crop)
        return {"images": (255 * images[:, :-1]).round() / 255, "mask": images[:, -1:]}

    def _mixed(self, index: int, gains: torch.Tensor) -> torch.Tensor:
        parts = torch.view_as_complex(self.iq[index].float())
        if torch.rand(()) < 0.5:
            # Shuffled among nearby depths, the noise is that of a receiver with a wider band.
            parts[:, -1] = parts[:, -1].unflatten(1, (-1, 4, 4)).transpose(2, 3).flatten(1, 3)
        return (gains @ parts.flatten(2)).unflatten(1, (SIZE, SIZE))


def _warped(layers: torch.Tensor) -> torch.Tensor:
    """Bent, sheared and stretched in depth, which makes new anatomy of the same phantoms."""
    count, _, rows, columns = layers.shape
    z = torch.linspace(-1, 1, rows, device=layers.device)[:, None]
    x = torch.linspace(-1, 1, columns, device=layers.device)
    stretch, shear, bend, wave = torch.randn(4, count, 1, 1, device=layers.device).clamp(-2, 2)
    depth = z * (1 + 0.06 * stretch) + 0.04 * shear * x + 0.02 * bend * torch.sin(3 * x + 3 * wave)
    # Interpolation would smooth the speckle.
    return functional.grid_sample(layers, torch.stack([x.expand_as(depth), depth], -1), "nearest", "reflection", True)


def random_view(images: torch.Tensor, crop: tuple[int, int]) -> torch.Tensor:
    """A crop of each (n, layer, z, x), flipped left to right at random, and now and then rescaled."""
    views = []
    for image, (down, across, flip, zoom, stretch) in zip(images, torch.rand(len(images), 5).tolist()):
        scales = (
            (2 ** (1.4 * stretch - 0.8), 2 ** (1.4 * (stretch if zoom < 0.08 else zoom / 0.15) - 0.8))
            if zoom < 0.15
            else (1, 1)
        )
        rows, columns = (min(round(size * scale), whole) for size, scale, whole in zip(crop, scales, image.shape[1:]))
        # Most of an image is water, so crops favour the depths that echo.
        echoing = int(torch.multinomial(image[0].clamp(min=0).mean(1) + 0.003, 1))
        top = min(max(echoing - round(rows * (0.3 + 0.4 * down)), 0), image.shape[1] - rows)
        left = round(across * (image.shape[2] - columns))
        view = image[:, top : top + rows, left : left + columns]
        view = view if (rows, columns) == crop else functional.interpolate(view[None], crop, mode="bilinear")[0]
        views.append(view.flip(-1) if flip < 0.5 else view)
    return torch.stack(views)
