"""Examples that are simulated while the network trains, and kept for a while on its device."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset

Batch = dict[str, torch.Tensor]
Maker = Callable[[int], dict[str, np.ndarray]]


class _Seeded(Dataset):
    def __init__(self, make: Maker) -> None:
        self.make = make

    def __getitem__(self, seed: int) -> dict[str, np.ndarray]:
        return self.make(seed)


def _one_thread(_: int) -> None:
    threadpool_limits(1)


def stream(make: Maker, first_seed: int, together: int, workers: int) -> Iterator[Batch]:
    """Endless batches of fresh examples, made by other processes if there are any workers."""
    options = (
        {"multiprocessing_context": "spawn", "worker_init_fn": _one_thread, "prefetch_factor": 3} if workers else {}
    )
    return iter(DataLoader(_Seeded(make), together, sampler=count(first_seed), num_workers=workers, **options))  # type: ignore[arg-type]


class Pool:
    """A ring of the latest examples."""

    def __init__(self, first: Batch, device: torch.device, growing: bool = True) -> None:
        room = torch.cuda.mem_get_info(device)[0] // 9 if device.type == "cuda" else 2**28
        self.capacity = max(room // sum(values[0].nbytes for values in first.values()), 16)
        self.capacity = self.capacity if growing else len(next(iter(first.values())))
        self.arrays = {
            name: torch.empty((self.capacity, *v.shape[1:]), dtype=v.dtype, device=device) for name, v in first.items()
        }
        self.device, self.added = device, 0
        self.add(first)

    def add(self, batch: Batch) -> None:
        size = len(next(iter(batch.values())))
        slots = torch.arange(self.added, self.added + size, device=self.device) % self.capacity
        for name, values in batch.items():
            self.arrays[name][slots] = values.to(self.device)
        self.added += size

    def choose(self, size: int) -> torch.Tensor:
        return torch.randint(min(self.added, self.capacity), (size,), device=self.device)
