"""What a new user waits for: start-up, the first map with and without compiled kernels, and redraws while dragging.

It needs a screen.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import fastest, measured

SAMPLES = Path(__file__).parents[1] / "sample_data"


def start_up():
    imported = fastest(lambda: subprocess.run([sys.executable, "-c", "import napari_ultrasound"], check=True))[0]
    print(f"importing the package: {imported:.2f} s; --help: {min(measured(['--help'])[0] for _ in range(3)):.2f} s")


def first_map():
    """Each in a new process. The first finds no compiled kernels, as after installing."""
    with tempfile.TemporaryDirectory() as cache:
        for title in ("after installing", "later"):
            print(f"{title}: ", end="", flush=True)
            subprocess.run(
                [sys.executable, __file__, "sample"], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )


def sample():
    start = time.perf_counter()
    from window import Window

    from napari_ultrasound.plugin import widgets
    from napari_ultrasound.plugin.ulm.declutter import DeclutterWidget

    window = Window(sample="bubbles")
    opened = time.perf_counter() - start
    steps = [
        window.timed(window.open(kind))
        for kind in (DeclutterWidget, widgets.LocalizationWidget, widgets.DensityMapWidget)
    ]
    times, freezes = zip(*steps)
    print(
        f"napari with the sample {opened:.1f} s; declutter, SRUSnet and map {', '.join(f'{t:.1f}' for t in times)} s; "
        f"longest freeze {max(freezes):.1f} s"
    )


def redraws():
    from window import Window

    from napari_ultrasound.plugin.gingiva.study import StudyWidget
    from napari_ultrasound.plugin.ulm.declutter import DeclutterWidget

    def typical(change, busy=lambda: False):
        """The time from a change until the window has drawn it and is free again."""
        times = []
        for step in range(9):
            start = time.perf_counter()
            change(step)
            ticks = window.wait(busy, 0.25)
            late = np.flatnonzero(np.diff(ticks) > 0.01)
            times.append(ticks[late[-1] + 1 if len(late) else 0] - start)
        return statistics.median(times)

    window = Window([SAMPLES / "bubbles.mat"])
    declutter = window.open(DeclutterWidget)
    declutter.plot_button.native.click()
    window.wait(lambda: declutter.busy, 0.5)
    print(f"moving a cut-off: {typical(lambda step: declutter.form.fill(cutoff=step + 2)):.2f} s")
    window.viewer.layers.clear()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(10):
            shutil.copy(SAMPLES / "teeth/128/tooth.tif", Path(folder, f"tooth-{number}.tif"))
        study = window.open(StudyWidget)
        study.folder.value, study.form["examiner"].value = folder, "A"
        study.open()
        window.wait(lambda: study.busy, 0.5)
        study.run()
        window.wait(lambda: study.busy, 0.5)
        outline = study.outliner.labels.data.copy()
        edit = typical(lambda step: study.outliner.paint(np.roll(outline, step + 1, axis=0)))
        print(f"changing an outline, with its thickness measured and saved: {edit:.2f} s")
        print(f"a study's next image: {typical(lambda _: study.step(1), lambda: study.busy):.2f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["start_up", "first_map", "redraws"]:
        globals()[part]()
