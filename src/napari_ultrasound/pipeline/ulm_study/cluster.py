"""Running a study's blocks on a Dask cluster."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from ...data.errors import InputError
from ...data.stage import Progress

#: Seconds without any worker before a run gives up: at first, while they start, and later, while they restart.
FIRST_WORKER_WAIT_S, LOST_WORKER_WAIT_S = 60.0, 20.0
RESUME = "Finished blocks are kept, so the same command resumes."


def on_cluster(
    work: Callable[..., Path | str], paths: list[Path], address: str, progress: Progress
) -> Generator[Path | str]:
    """The outcome of the work on each path, in order."""
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    with client:
        watch = _WorkerWatch(client, address)
        for index, (path, future) in enumerate(zip(paths, client.map(work, paths, pure=False))):
            while True:
                progress(index / len(paths))
                try:
                    outcome = future.result(timeout=0.3)
                except TimeoutError:
                    watch.check()
                    continue
                except KilledWorker:
                    outcome = f"{path}: Every worker that tried it died, perhaps for lack of memory."
                except CancelledError as error:
                    raise InputError(f"The Dask scheduler at {address} is gone. {RESUME}") from error
                yield outcome
                break


class _WorkerWatch:
    """Dask waits for ever for a worker, and says nothing."""

    def __init__(self, client: Any, address: str) -> None:
        self.client = client
        self.address = address
        self.deadline = time.monotonic() + FIRST_WORKER_WAIT_S
        self.check()

    def check(self) -> None:
        try:
            workers = self.client.nthreads()
        except (OSError, AttributeError, RuntimeError) as error:
            raise InputError(f"The Dask scheduler at {self.address} is gone. {RESUME}") from error
        if workers:
            self.deadline = time.monotonic() + LOST_WORKER_WAIT_S
        elif time.monotonic() > self.deadline:
            raise InputError(f"The Dask scheduler at {self.address} has no workers. Start some. {RESUME}")
