"""Simulated dense and sparse images on disk, and the varied B-mode pairs that are drawn from them."""

import time
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save
from safetensors.torch import load_file
from torch.nn import functional

from ..data.errors import InputError, damage_explained, naming
from ..data.stage import Progress, silent
from ..io.results.atomic import atomic
from ..simulate.sparse import image_all
from ..simulate.sparse_setups import CHANNELS, KINDS, SIZE, phantom, random_setup
from .pool import Batch
from .source import Source

SUFFIX = ".phantom"
#: The dense image's peak, placed so that float16 holds all the levels below it.
PEAK = 1000
#: A 16-channel tooth's gain hangs on its one brightest bead, and simulators disagree by some dB on how bright
#: that is. So it is dimmed at random, by this much on average.
DIMMING_DB = {16: 3.0}


def simulate_library(
    folder: str | Path,
    count: int,
    minutes: float | None = None,
    progress: Progress = silent,
) -> int:
    """Simulate phantoms 0 to count − 1, skipping those that are there, for at most so many minutes."""
    deadline = time.time() + 60 * minutes if minutes else np.inf
    for seed in range(count):
        progress(seed / count)
        path = Path(folder) / f"{seed:06d}{SUFFIX}"
        if not path.exists() and time.time() < deadline:
            _simulate(path, seed)
    return len(library_files(Path(folder)))


def library_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{SUFFIX}"))


def _simulate(path: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    kind = str(rng.choice(list(KINDS), p=list(KINDS.values())))
    setup = random_setup(rng, kind)
    scene, tooth = phantom(rng, setup, kind)
    iq = _widened(image_all(setup, scene, exact=False).values)
    iq[:, :-1] *= PEAK / np.maximum(abs(iq[0, :-1].sum(axis=0)).max(), 1e-30)
    iq[:, -1] /= iq[0, -1].std()
    arrays = {str(n): torch.view_as_real(torch.from_numpy(parts)).half().numpy() for n, parts in zip(CHANNELS, iq)}
    arrays["mask"] = _widened(tooth.mask(setup.grid) if tooth else np.zeros((SIZE, SIZE), bool))
    with atomic(path) as scratch:
        scratch.write_bytes(save(arrays, {"format": "2", "kind": kind}))


def _widened(images: np.ndarray) -> np.ndarray:
    """Narrow fields are mirrored out to the full width."""
    return np.pad(images, [(0, 0)] * (images.ndim - 1) + [(0, SIZE - images.shape[-1])], "symmetric")


class Library:
    """Phantoms on the training device. Each draw has its own speckle, lighting, noise, dynamic range and crop."""

    def __init__(self, files: list[Path], channels: tuple[int, ...], device: torch.device, dimmed: bool = True) -> None:
        if unknown := set(channels) - set(CHANNELS):
            raise InputError(f"The simulated phantoms have {CHANNELS} channels, not {unknown.pop()}.")
        self.device, self.channels = device, [str(count) for count in channels]
        self.dimming_db = torch.tensor([dimmed * DIMMING_DB.get(count, 0.0) for count in channels], device=device)
        self.phantoms = []
        for path in files:
            with naming(path), damage_explained():
                # On a CPU the files are only mapped, so a library can be larger than the memory.
                self.phantoms.append({name: values.to(device) for name, values in load_file(path).items()})

    def draw(self, chosen: torch.Tensor, crop: tuple[int, int]) -> Batch:
        """`images` (n, channels, z, x) in 0 to 1, and `mask` (n, 1, z, x)."""
        device, count = self.device, len(chosen)

        def uniform(low: float, high: float, usual: float | None = None, share: float = 0) -> torch.Tensor:
            values = low + (high - low) * torch.rand(count, 1, 1, 1, device=device)
            return values if usual is None else torch.where(torch.rand_like(values) < share, usual, values)

        iq = torch.stack([self._mixed(index) for index in chosen.tolist()])
        levels = 20 * iq.abs().clamp(min=1e-9).log10()
        levels = levels + uniform(-5, 15, 0, 0.8) * torch.linspace(0, 1, SIZE, device=device)[:, None]
        levels = levels - levels.amax((2, 3), keepdim=True) + uniform(-6, 8, 0, 0.9)
        masks = torch.stack([self.phantoms[index]["mask"] for index in chosen.tolist()])[:, None].float()
        levels = levels - (uniform(0, 1) + uniform(0, 1)) * self.dimming_db[:, None, None] * masks.amax((2, 3), True)
        dynamic_range = torch.where(uniform(0, 1) < 0.6, 50.0, uniform(35, 70, 60, 0.25))
        images = torch.cat([(1 + levels / dynamic_range).clamp(0, 1), masks], 1)
        images = random_view(torch.where(uniform(0, 1) < 0.6, _warped(images), images), crop)
        return {"images": (255 * images[:, :-1]).round() / 255, "mask": images[:, -1:]}

    def _mixed(self, index: int) -> torch.Tensor:
        """IQ (channels, z, x), with a random gain and phase for each part and for the noise."""
        parts = torch.view_as_complex(torch.stack([self.phantoms[index][count] for count in self.channels]).float())
        gains_db = 3 * torch.randn(parts.shape[1])
        low, high = (-76, -58) if torch.rand(()) < 0.85 else (-64, -38)
        gains_db[0] = 0
        gains_db[-1] = low + (high - low) * torch.rand(()) + 20 * np.log10(PEAK)
        gains = torch.polar(10 ** (gains_db / 20), 2 * np.pi * torch.rand_like(gains_db)).to(self.device)
        if torch.rand(()) < 0.5:
            # Shuffled among nearby depths, the noise is that of a receiver with a wider band.
            parts[:, -1] = parts[:, -1].unflatten(1, (-1, 4, 4)).transpose(2, 3).flatten(1, 3)
        return (gains @ parts.flatten(2)).unflatten(1, (SIZE, SIZE))


def simulated_source(files: list[Path], channels: tuple[int, ...], device: torch.device, dimmed: bool = True) -> Source:
    if len(files) < 2:
        raise InputError("At least two phantoms are needed: one to train on and one to validate with.")
    held = min(max(len(files) // 16, 1), 64)
    card = {"trained_on": "simulation", "phantoms": len(files) - held}
    return Source(
        Library(files, channels, device, dimmed).draw, list(range(held, len(files))), list(range(held)), card, files
    )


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
