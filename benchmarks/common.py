"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


def fastest(work, repeats=5, seconds=60):
    """The shortest of several timings after a warm-up, and the result. It stops once they add up to `seconds`."""
    result, times = work(), []
    while len(times) < repeats and sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times), result


def test_data():
    """The folder that holds reference/ and outside/."""
    if "ULTRASOUND_TEST_DATA" not in os.environ:
        raise SystemExit("Set ULTRASOUND_TEST_DATA to the folder that holds reference/ and outside/.")
    return Path(os.environ["ULTRASOUND_TEST_DATA"])


def measured(arguments):
    """The seconds and the peak MB of a napari-ultrasound command, start-up included."""
    program = Path(sys.executable).with_name("napari-ultrasound")
    start = time.perf_counter()
    with subprocess.Popen([program, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
        watched, peak = psutil.Process(run.pid), 0
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, watched.memory_info().rss)
            time.sleep(0.01)
        if run.returncode:
            raise SystemExit(run.stderr.read().decode())
    return time.perf_counter() - start, peak / 1e6
