"""The one training loop: Adam with cosine annealing, the best weights kept, and resumable at any step."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from ..data.errors import InputError, damage_explained, naming
from ..data.metadata import with_metadata
from ..data.report import Report
from ..data.stage import Progress
from ..io.results.atomic import atomic, refuse_inputs
from ..io.results.overwriting import Job, check_output, check_replaceable
from ..io.results.record import software
from ..io.results.saving import require_suffix
from ..networks.device import mixed_precision
from ..networks.store import on_device, write_weights
from ..networks.unet_layers import Network
from ..networks.weights_files import SHIPPED
from .pool import Batch
from .settings import OnPoint, Point, Schedule
from .triton_import import import_triton_apart

POINTS = 25
WARM_UP = 0.02
#: Fine-tuning runs at this share of the rate for training from scratch.
FINE_TUNING = 0.07


@dataclass
class TrainingTask:
    network: Network
    device: torch.device
    #: Endless batches, given the step to start from.
    batches: Callable[[int], Iterator[Batch]]
    validation: list[Batch]
    loss: Callable[[Any, Batch], torch.Tensor]
    learning_rate: float
    #: What the weights were trained on. A run resumes only if this is unchanged.
    card: dict[str, Any]
    inputs: list[Path] = field(default_factory=list)
    weight_decay: float = 0.02


@dataclass
class _State:
    step: int = 0
    seconds: float = 0.0
    best: float | None = None
    points: list[Point] = field(default_factory=list)


@dataclass(frozen=True)
class WeightsOutput:
    """Where the new weights go. Making one checks that they can and may, before any data is loaded."""

    path: Path
    job: Job
    overwrite: bool

    @classmethod
    def checked(
        cls, path: str | Path, name: str, sources: Iterable[Any], schedule: Schedule, overwrite: bool
    ) -> WeightsOutput:
        path = Path(path)
        require_suffix(path, (".safetensors",))
        if not schedule.from_scratch and path.resolve().parent == SHIPPED.resolve():
            raise InputError(f"{path} is among the shipped weights. Choose another folder.")
        start = [schedule.start_weights] if schedule.start_weights else []
        job = Job.on(name, [Path(source) for source in sources if source], start)
        check_output(path, job, overwrite)
        return cls(path, job, overwrite)


def train(
    task: TrainingTask, output: WeightsOutput, schedule: Schedule, progress: Progress, on_point: OnPoint
) -> Report:
    """Train, and write the weights with the least validation loss. An interrupted run resumes."""
    refuse_inputs(output.path, task.inputs)
    network = on_device(task.network, task.device)
    torch.backends.cudnn.benchmark = True
    peak = schedule.learning_rate or task.learning_rate * (1 if schedule.from_scratch else FINE_TUNING)
    import_triton_apart()
    optimizer = torch.optim.AdamW(
        network.parameters(),
        peak,
        (0.9, 0.98),
        weight_decay=task.weight_decay,
        fused=task.device.type == "cuda",
    )
    # Which specimen each pseudonym stands for is shown on screen, and never stored.
    facts = {name: value for name, value in task.card.items() if name != "pseudonyms"}
    card = facts | {
        "settings": schedule.model_dump(mode="json", exclude={"compiled", "device", "start_weights", "workers"})
    }
    checkpoint = _Checkpoint(
        output.path.with_suffix(".checkpoint"), card | {"start": str(schedule.start_weights)}, network, optimizer
    )
    state = checkpoint.load()

    def done() -> float:
        return state.step / schedule.steps if schedule.steps else state.seconds / 60 / schedule.minutes

    def evaluate(losses: list[torch.Tensor]) -> None:
        point = Point(state.step, torch.stack(losses).nanmean().item() if losses else None, _validate(task))
        if not math.isfinite(point.validation):
            raise InputError("Training diverged. Lower the learning rate.")
        state.points.append(point)
        if state.best is None or point.validation < state.best:
            state.best = point.validation
            checkpoint.best = {name: value.detach().clone() for name, value in network.state_dict().items()}
        checkpoint.save(state)
        on_point(point)

    for point in state.points:
        on_point(point)
    if not state.points:
        evaluate([])
    loss = torch.compile(task.loss, dynamic=False) if schedule.compiled else task.loss
    losses, stretch, clock = [], int(done() * POINTS), None
    with closing(task.batches(state.step)) as batches:  # type: ignore[type-var]
        for batch in batches:
            if done() >= 1:
                break
            try:
                progress(done())
            except BaseException:
                checkpoint.save(state)
                raise
            for group in optimizer.param_groups:
                warming = min((done() + 1e-3) / WARM_UP, (state.step + 1) / (100 if schedule.from_scratch else 5), 1)
                group["lr"] = peak * warming * (1 + math.cos(math.pi * done())) / 2
            losses.append(_step(task, loss, optimizer, batch, gathering=schedule.from_scratch and done() < 0.5))
            # The first steps go to compiling and tuning, and do not count against the clock.
            now, clock = time.monotonic(), clock if state.step > 4 else None
            state.step, state.seconds, clock = state.step + 1, state.seconds + now - (clock or now), now
            if int(done() * POINTS) > stretch:
                evaluate(losses)
                losses, stretch = [], int(done() * POINTS)
    network.load_state_dict(checkpoint.best)
    card |= {"steps": state.step, "validation_loss": state.best, "software": software(), "stamp": output.job.stamp}
    # The checkpoint stays if a file has taken the name meanwhile, so the training is not lost.
    check_replaceable(output.path, output.job, output.overwrite)
    with atomic(output.path) as scratch:
        write_weights(network, scratch, card)
    checkpoint.path.unlink()
    values = {
        "steps": state.step,
        "first_validation_loss": state.points[0].validation,
        "best_validation_loss": state.best,
    }
    return with_metadata(Report("Training", values | facts), pseudonyms=task.card.get("pseudonyms", {}))


def _step(
    task: TrainingTask, loss_of: Callable, optimizer: torch.optim.Optimizer, batch: Batch, gathering: bool
) -> torch.Tensor:
    task.network.train()
    # Small batches give noisy statistics, which blur absolute grey levels. Once gathered, they are kept.
    for module in [] if gathering else task.network.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.eval()
    with mixed_precision(task.device):
        loss = loss_of(task.network, batch)
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_([p for group in optimizer.param_groups for p in group["params"]], 1.0)
    optimizer.step()
    return loss.detach()


@torch.no_grad()
def _validate(task: TrainingTask) -> float:
    task.network.eval()
    with mixed_precision(task.device):
        return torch.stack([task.loss(task.network, batch) for batch in task.validation]).mean().item()


class _Checkpoint:
    """The network, its best weights so far and the optimizer, in one safetensors file."""

    def __init__(self, path: Path, card: dict[str, Any], network: Network, optimizer: torch.optim.Optimizer) -> None:
        self.path, self.network, self.optimizer = path, network, optimizer
        self.signature = hashlib.sha256(json.dumps(card, sort_keys=True).encode()).hexdigest()
        self.best: dict[str, torch.Tensor] = {}

    def save(self, state: _State) -> None:
        groups = {"now": self.network.state_dict(), "best": self.best} | self.optimizer.state_dict()["state"]
        tensors = {
            f"{group}/{name}": v.cpu().contiguous() for group, values in groups.items() for name, v in values.items()
        }
        with atomic(self.path) as scratch:
            scratch.write_bytes(save(tensors, {"signature": self.signature, "state": json.dumps(vars(state))}))

    def load(self) -> _State:
        if not self.path.exists():
            return _State()
        with naming(self.path), damage_explained():
            with safe_open(self.path, "pt") as file:
                header = file.metadata()
            if header["signature"] != self.signature:
                raise InputError("This unfinished run had other data or settings. Delete it, or choose another name.")
            groups: dict[str, dict[str, torch.Tensor]] = {}
            for key, values in load_file(self.path).items():
                groups.setdefault(key.split("/")[0], {})[key.split("/")[1]] = values.clone()
        self.network.load_state_dict(groups.pop("now"))
        self.best = groups.pop("best")
        parameters = list(self.network.parameters())
        # The optimizer's moments must lie in memory as their parameters do.
        moments = {
            int(index): {
                name: torch.empty_like(parameters[int(index)]).copy_(v) if v.ndim else v for name, v in values.items()
            }
            for index, values in groups.items()
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        state = _State(**json.loads(header["state"]))
        state.points = [Point(*point) for point in state.points]
        return state
