"""Every feature through Python, its widget and its command, on a small, a usual and a ten times larger input.

Python's time is warm. The widget's includes display, and the command's start-up, reading and writing. Name
features as arguments to time only those. It needs a screen.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import xarray as xr
from common import fastest, measured
from window import Window
from workloads import stage_work, write_files

import napari_ultrasound as us
from napari_ultrasound.pipeline.stages import STAGES
from napari_ultrasound.plugin import tables
from napari_ultrasound.plugin.bridge.display import put
from napari_ultrasound.plugin.controls.stage_widget import StageWidget
from napari_ultrasound.plugin.panel import JOBS
from napari_ultrasound.plugin.ulm.batch import BatchWidget

SCALES = (0.25, 1, 10)
WIDGETS = {getattr(kind, "stage_name", None): kind for steps in JOBS.values() for kind in steps.values()}


@dataclass
class Feature:
    title: str
    #: Takes the progress callback.
    python: Callable
    #: Takes the window, and returns the widget, ready to run.
    widget: Callable
    #: Returns the command's arguments, having written its inputs.
    command: Callable
    peer: tuple[str, Callable] | None = None


def of_stage(work, folder):
    stage = STAGES[work.stage]

    def python(progress):
        result = stage.run(work.data, stage.settings(**work.options), progress, **work.others)
        return us.save(result, folder / "figure.png", overwrite=True) if work.stage == "figure" else result

    def widget(window):
        layers = {name: put(window.viewer, data, name) for name, data in {**work.others, "input": work.data}.items()}
        kind = WIDGETS.get(work.stage) or type("Plain", (StageWidget,), {"stage_name": work.stage})
        opened = window.open(kind)
        for name, picker in {"input": opened.input, **opened.others}.items():
            picker.value = layers[name]
        opened.form.fill(**work.options)
        return opened

    def stored(name, data):
        suffix = ".csv" if not isinstance(data, xr.DataArray) else ".tif" if data.ndim == 2 else ".zarr"
        us.save(data, folder / (name + suffix), overwrite=True)
        return folder / (name + suffix)

    def command():
        arguments = [work.stage, stored("input", work.data)]
        for name, data in work.others.items():
            arguments += [*([] if work.stage == "iou" else [f"--{name}"]), stored(name, data)]
        for name, value in work.options.items():
            listed = [",".join(map(str, value))] if isinstance(value, tuple) else [value]
            arguments += [f"--{name.replace('_', '-')}", *(value if name == "margin" else listed)]
        table = work.stage in ("localize", "motion", "track")
        output = "out.png" if work.stage == "figure" else "out.csv" if table else "out.zarr"
        saving = [] if stage.measures and work.stage != "figure" else ["-o", folder / output, "--overwrite"]
        return arguments + saving

    return Feature(work.title, python, widget, command, work.peer)


def on_files(scale, folder):
    write_files(scale, folder)

    def filled(kind, *paths, **options):
        def widget(window):
            opened = window.open(kind)
            for edit, path in zip(opened.paths, paths):
                edit.value = path
            opened.form.fill(**options)
            return opened

        return widget

    def fresh():
        shutil.rmtree(folder / "study", ignore_errors=True)
        return folder / "study"

    def batch(window):
        opened = window.open(BatchWidget)
        opened.folder.value, opened.output.value, opened.recipe.value = blocks, fresh(), folder / "recipe.yaml"
        return opened

    blocks, sparse, dense, table, foreign = (folder / n for n in ("blocks", "64", "128", "mm.csv", "foreign.csv"))
    recipe, columns = us.UlmRecipe(us.Localization(method="gaussian")), {"z": "z", "x": "x", "frame": "t"}
    (folder / "recipe.yaml").write_text("format: 1\nsteps: [{stage: localize, settings: {method: gaussian}}]")
    yield Feature(
        "ulm",
        lambda progress: us.run_ulm(blocks, fresh(), recipe, progress),
        batch,
        lambda: ["ulm", blocks, "-o", fresh(), "--method", "gaussian"],
    )
    yield Feature(
        "quality of folders",
        lambda progress: us.quality_of_folders(sparse, dense, progress=progress),
        filled(tables.FoldersWidget, sparse, dense),
        lambda: ["quality", sparse, "--reference", dense],
    )
    yield Feature(
        "agreement",
        lambda progress: us.agreement(table, us.Columns(a="a", b="b")),
        filled(tables.StatisticsWidget, table, a="a", b="b"),
        lambda: ["agreement", table, "--a", "a", "--b", "b"],
    )
    yield Feature(
        "import",
        lambda progress: us.import_table(foreign, us.TableImport(**columns)),
        filled(tables.ImportTableWidget, foreign, **columns),
        lambda: ["import", foreign, "-o", folder / "imported.csv", *(f"--{k}={v}" for k, v in columns.items())],
    )


def timed(feature, window):
    reports = []

    def python():
        reports[:] = [time.perf_counter()]
        feature.python(lambda _: reports.append(time.perf_counter()))
        reports.append(time.perf_counter())

    row = {"python": fastest(python, 5, seconds=1)[0], "stop": max(b - a for a, b in pairwise(reports))}
    if feature.peer:
        row |= {"peer": feature.peer[0], "ratio": fastest(feature.peer[1](), 5, seconds=1)[0] / row["python"]}
    window.viewer.layers.clear()
    row["widget"], row["freeze"] = window.timed(feature.widget(window))
    row["command"], row["memory"] = measured(feature.command())
    print(feature.title, {name: float(f"{v:.3g}") for name, v in row.items() if name != "peer"}, file=sys.stderr)
    return row


def main(wanted):
    window, results = Window(), {}
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as scratch:
            features = (of_stage(work, Path(scratch)) for work in stage_work(scale))
            for feature in (one for group in (features, on_files(scale, Path(scratch))) for one in group):
                if not wanted or feature.title.split()[0] in wanted:
                    results.setdefault(feature.title, []).append(timed(feature, window))
    print("| Feature | Python, ms | Growth | Widget, s | Command, s | Peak, MB | Freeze, s | Stop, s | Over the peer |")
    print("|---" * 9 + "|")
    for title, rows in results.items():

        def each(name, digits=1, factor=1, rows=rows):
            return " / ".join(f"{row[name] * factor:.{digits}f}" for row in rows)

        cells = [title, each("python", 0, 1000), f"{rows[2]['python'] / rows[1]['python']:.1f}"]
        cells += [each("widget"), each("command"), each("memory", 0)]
        cells += [f"{max(row[name] for row in rows):.2f}" for name in ("freeze", "stop")]
        print("|", " | ".join([*cells, f"{each('ratio')} {rows[0]['peer']}" if "peer" in rows[0] else ""]), "|")


if __name__ == "__main__":
    main(sys.argv[1:])
