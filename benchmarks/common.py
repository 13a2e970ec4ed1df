"""What the benchmarks share."""

import os
import time
from pathlib import Path


def fastest(work, repeats=5):
    """The shortest of several timings in seconds, after a warm-up, and the result."""
    result, times = work(), []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times), result


def test_data():
    """The folder that holds reference/ and outside/."""
    if "ULTRASOUND_TEST_DATA" not in os.environ:
        raise SystemExit("Set ULTRASOUND_TEST_DATA to the folder that holds reference/ and outside/.")
    return Path(os.environ["ULTRASOUND_TEST_DATA"])
