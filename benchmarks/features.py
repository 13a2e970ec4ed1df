"""Time and peak memory of each heavy feature through Python, the command and the widget, as the input grows.

Python's time is warm. The command's includes start-up, reading and writing, and the widget's includes display.
"""

import sys
import tempfile
import time
from pathlib import Path

import napari
import numpy as np
import xarray as xr
from common import fastest, measured
from qtpy.QtWidgets import QApplication

import napari_ultrasound as us
from napari_ultrasound.data.stack import with_frame_rate
from napari_ultrasound.pipeline.stages import STAGES
from napari_ultrasound.plugin.display import put
from napari_ultrasound.plugin.stage_widget import StageWidget
from napari_ultrasound.simulate import samples

#: Frames in the small, usual and large recording; a hundredth as many images.
SIZES = (100, 400, 4000)


def repeated(stack, frames, rng):
    """The stack lengthened with its own frames, each with fresh noise."""
    longer = xr.concat([stack] * -(-frames // stack.sizes["time"]), "time").isel(time=slice(frames))
    return with_frame_rate(longer * rng.normal(1, 0.001, longer.shape).astype(np.float32), 200)


def inputs(frames, channels, tooth):
    """By stage, its input and its options."""
    rng = np.random.default_rng(frames)
    raw = repeated(channels, frames // 4, rng)
    iq = repeated(us.compound(channels), frames, rng).assign_attrs(history=[])
    bubbles = us.declutter(iq)
    found = us.localize(bubbles, us.Localization(method="gaussian"))
    tracks, teeth = us.track(found), with_frame_rate(xr.concat([tooth] * (frames // 100), "time"), None)
    return [
        ("compound", raw, {}),
        ("bmode", iq, {}),
        ("declutter", iq, {}),
        ("project", bubbles, {}),
        ("localize", bubbles, {"method": "gaussian"}),
        ("localize", bubbles, {"method": "srusnet"}),
        ("map", found, {}),
        ("track", found, {}),
        ("flow", tracks, {}),
        ("resolution", tracks, {}),
        ("restore", teeth, {}),
        ("segment", teeth, {}),
    ]


def through_widget(viewer, name, data, options):
    viewer.layers.clear()
    put(viewer, data, "input")
    widget = type("Timed", (StageWidget,), {"stage_name": name, "fixed": options})(viewer)
    start = time.perf_counter()
    widget.run()
    while widget.busy:
        QApplication.processEvents()
        time.sleep(0.005)
    return time.perf_counter() - start


def main(sizes):
    channels = samples.bubble_channels(200, 25, four_pulses=False, angles=(-3.0, 0.0, 3.0))[0]
    tooth, viewer = us.read(Path(__file__).parents[1] / "sample_data/teeth/64/tooth.tif"), napari.Viewer()
    rows = {}
    for frames in sizes:
        for name, data, options in inputs(frames, channels, tooth):
            stage = STAGES[name]
            python_s, result = fastest(lambda s=stage, d=data, o=options: s.run(d, s.settings(**o)), 1)
            with tempfile.TemporaryDirectory() as folder:
                source, target = (
                    Path(folder, stem + (".zarr" if isinstance(x, xr.DataArray) else ".csv"))
                    for stem, x in (("in", data), ("out", result))
                )
                us.save(data, source)
                command_s, peak_mb = measured([name, source, "-o", target, *(f"--{k}={v}" for k, v in options.items())])
            widget_s = through_widget(viewer, name, data, options)
            rows.setdefault(" ".join([name, *options.values()]), []).append((python_s, widget_s, command_s, peak_mb))
    print(
        f"| Feature | Python, s at {sizes} frames | Widget, s | Command, s | Command, peak MB |\n|---|---|---|---|---|"
    )
    for name, results in rows.items():
        columns = (
            " / ".join(f"{value:.{digits}f}" for value in column) for column, digits in zip(zip(*results), (2, 2, 1, 0))
        )
        print(f"| {name} | {' | '.join(columns)} |")


if __name__ == "__main__":
    main(tuple(map(int, sys.argv[1:])) or SIZES)
