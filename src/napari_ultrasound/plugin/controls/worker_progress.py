"""The progress of work in a thread, and how long it will take."""

import time


class Cancelled(Exception):
    pass


class WorkerProgress:
    """What a worker thread and its widget share."""

    def __init__(self) -> None:
        self.fraction, self.cancelled, self.started = 0.0, False, time.monotonic()
        #: When the work first got anywhere, and how far.
        self._first: tuple[float, float] | None = None

    def progress(self, fraction: float) -> None:
        if self.cancelled:
            raise Cancelled
        self.fraction = fraction
        if fraction and self._first is None:
            self._first = time.monotonic(), fraction

    def status(self) -> str:
        now = time.monotonic()
        if now - self.started < 1.5:
            return "Working…"
        if self._first is None:
            return f"Working for {_duration(now - self.started)}. A step's first run also loads and compiles its code."
        since, gained = now - self._first[0], self.fraction - self._first[1]
        left = f", about {_duration(since / gained * (1 - self.fraction))} left" if since > 2 and gained > 0 else ""
        return f"Working for {_duration(now - self.started)}{left}."


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
