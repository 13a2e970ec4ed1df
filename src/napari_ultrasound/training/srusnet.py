"""Training SRUSnet on general simulations, or on simulations of one recording."""

import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
import xarray as xr

from ..data.errors import InputError
from ..data.metadata import metadata_of
from ..data.piecewise import CORES
from ..data.report import Report
from ..data.stage import Progress, silent
from ..networks.device import choose_device
from ..networks.srusnet import Localizer
from ..networks.store import ARCHITECTURES, read_weights
from ..networks.weights_files import shipped
from ..ulm.localization.with_srusnet import PRESETS
from .bubble_examples import FRAMES, random_example
from .loop import TrainingTask, WeightsOutput, train
from .pool import Batch, Maker, Pool, stream
from .settings import OnPoint, SRUSnetTraining

#: Training seeds start above those of validation.
FIRST_SEED = 10**6


def train_srusnet(
    recording: xr.DataArray | None,
    output: str | Path,
    settings: SRUSnetTraining = SRUSnetTraining(),
    progress: Progress = silent,
    on_point: OnPoint = lambda point: None,
    *,
    overwrite: bool = False,
) -> Report:
    """Adapt SRUSnet to a recording's measured PSF, noise and tissue; or, with none, train it in general."""
    sources = [] if recording is None else metadata_of(recording).source_paths
    weights = WeightsOutput.checked(output, "train srusnet", sources, settings, overwrite)
    torch.manual_seed(settings.seed)
    device, name, for_paper = (
        choose_device(settings.device),
        PRESETS[settings.preset],
        settings.preset == "paper",
    )
    network = ARCHITECTURES[name]() if settings.from_scratch else read_weights(settings.start_weights or shipped(name))
    if not isinstance(network, Localizer) or network.architecture != name:
        raise InputError(f"{settings.start_weights} does not hold weights of the {settings.preset} preset.")
    make: Maker = partial(random_example, for_paper=for_paper)
    card, inputs = {"trained_on": "simulation"}, []
    if recording is not None:
        from .imitation import imitate

        imitation = imitate(recording, for_paper)
        make, card = imitation.example, {"trained_on": "simulation of a recording", **imitation.facts}
        inputs = list(map(Path, sources))
    on_gpu = device.type == "cuda"
    size = settings.batch or (128 if on_gpu else 8)
    workers = (max(CORES - 2, 0) if on_gpu else 0) if settings.workers is None else settings.workers
    held_out = Pool(next(stream(make, 0, 64 if on_gpu else 12, 0)), device, growing=False)
    validation = [
        _windows(network, held_out, torch.arange(held_out.added, device=device)) for _ in range(4 if on_gpu else 2)
    ]

    def batches(step: int) -> Iterator[Batch]:
        fresh = stream(make, FIRST_SEED * (1 + settings.seed) + 64 * step, 8 if workers else 2, workers)
        pool, stop = Pool(next(fresh), device), threading.Event()

        def feed() -> None:
            while not stop.is_set():
                pool.add(next(fresh))

        feeder = threading.Thread(target=feed, daemon=True)
        if workers:
            feeder.start()
        try:
            while True:
                if not feeder.is_alive():
                    pool.add(next(fresh))
                yield _windows(network, pool, pool.choose(size))
        finally:
            stop.set()

    task = TrainingTask(
        network,
        device,
        batches,
        validation,
        _loss,
        5e-3 if for_paper else 3e-3,
        card,
        inputs,
        0 if for_paper else 0.03,
    )
    return train(task, weights, settings, progress, on_point)


def _loss(network: Localizer, batch: Batch) -> torch.Tensor:
    return network.loss(network(batch["frames"], batch["fwhm"]), batch["truth"])


def _windows(network: Localizer, pool: Pool, chosen: torch.Tensor) -> Batch:
    """A random run of frames from each chosen example. Runs at the ends are mirrored, as they are in use."""
    context, stride = network.context, network.stride
    steps = torch.arange(-context, stride + context, device=pool.device)
    times = torch.randint(FRAMES - stride + 1, (len(chosen), 1), device=pool.device) + steps
    times = torch.minimum(times.abs(), 2 * FRAMES - 2 - times)
    frames, truth = (
        pool.arrays["frames"][chosen[:, None], times],
        pool.arrays["truth"][chosen[:, None], times[:, context:-context]],
    )
    if torch.rand(()) < 0.5:
        frames, truth = (
            frames.flip(-1),
            torch.stack([truth[..., 0], frames.shape[-1] - 1 - truth[..., 1]], -1),
        )
    return {"frames": frames.float(), "fwhm": pool.arrays["fwhm"][chosen], "truth": truth}
