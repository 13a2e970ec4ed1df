import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from phantoms import noise, stack
from threadpoolctl import threadpool_limits

import napari_ultrasound as us
from napari_ultrasound.pipeline.ulm_study import block

GAUSSIAN = us.UlmRecipe(us.Localization(method="gaussian"))


@pytest.fixture
def blocks(recording, tmp_path):
    for number, start in zip((1, 2, 9, 10), (0, 20, 40, 60)):
        us.save(recording[start : start + 50 + number], tmp_path / f"blocks/block{number}.zarr")
    return tmp_path / "blocks"


def tables(folder):
    return [(folder / name).read_bytes() for name in ("localizations.csv", "tracks.csv")]


def test_blocks_follow_on_without_tracks_across_them(blocks, tmp_path):
    maps = []
    study = us.run_ulm(blocks, tmp_path / "out", GAUSSIAN, on_map=maps.append)
    rows, tracks = (pd.read_csv(tmp_path / "out" / name) for name in ("localizations.csv", "tracks.csv"))
    assert rows.groupby("block")["frame"].min().tolist() == [0, 51, 103, 162]
    assert tracks.groupby("track")["block"].nunique().max() == 1
    assert not tracks.duplicated(["track", "frame"]).any()
    assert study.localizations == len(rows) == us.read(tmp_path / "out/density.ome.tif").sum() == maps[-1].sum()
    assert len(maps) == 4
    assert (tmp_path / "out/report.html").read_text().count("data:image/png") >= 7


def test_a_bad_block_is_named_and_the_others_are_kept(blocks, tmp_path, cli):
    (blocks / "block3.mat").write_text("damaged")
    us.save(stack(noise(np.random.default_rng(0), 9, 20, 20)), blocks / "block4.zarr")
    cli("ulm", blocks, "-o", tmp_path / "out", "--method", "gaussian", fails="block3.mat")
    rows = yaml.safe_load((tmp_path / "out/recipe.yaml").read_text())["data"]["blocks"]
    assert [row["file"] for row in rows if "left_out" in row] == ["block3.mat", "block4.zarr"]
    assert pd.read_csv(tmp_path / "out/localizations.csv")["block"].nunique() == 4


def test_a_run_resumes_but_never_from_other_settings_or_inputs(blocks, recording, tmp_path, monkeypatch):
    us.run_ulm(blocks, tmp_path / "whole", GAUSSIAN)
    calls, process = [], block.process
    monkeypatch.setattr(block, "process", lambda *arguments: calls.append(1) or process(*arguments))

    def interrupt(fraction):
        if fraction > 0.46:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        us.run_ulm(blocks, tmp_path / "out", GAUSSIAN, interrupt)

    def blocks_processed(recipe):
        calls.clear()
        us.run_ulm(blocks, tmp_path / "out", recipe)
        return len(calls)

    assert blocks_processed(GAUSSIAN) == 2
    assert tables(tmp_path / "out") == tables(tmp_path / "whole")
    us.save(recording[5:57], blocks / "block2.zarr")
    assert blocks_processed(GAUSSIAN) == 1
    assert blocks_processed(us.UlmRecipe(us.Localization(method="radial"))) == 4


def test_a_killed_run_resumes_to_the_same_tables(blocks, tmp_path, monkeypatch):
    us.run_ulm(blocks, tmp_path / "whole", GAUSSIAN)
    # Each block is slowed down, so that the kill comes before the end on any computer.
    code = "import time; from napari_ultrasound.pipeline.ulm_study import block\n"
    code += "from napari_ultrasound.cli.main import main\n"
    code += "work = block.process; block.process = lambda *arguments: time.sleep(1) or work(*arguments); main()"
    program = [sys.executable, "-c", code]
    with subprocess.Popen([*program, "ulm", blocks, "-o", tmp_path / "out", "--method", "gaussian"]) as run:
        while run.poll() is None and not any((tmp_path / "out/.blocks").glob("*.npz")):
            time.sleep(0.01)
        run.kill()
    finished = len(list((tmp_path / "out/.blocks").glob("*.npz")))
    assert run.returncode != 0 and 0 < finished < 4
    assert not (tmp_path / "out/localizations.csv").exists()
    calls, process = [], block.process
    monkeypatch.setattr(block, "process", lambda *arguments: calls.append(1) or process(*arguments))
    us.run_ulm(blocks, tmp_path / "out", GAUSSIAN)
    assert len(calls) == 4 - finished
    assert not list((tmp_path / "out").rglob(".partial-*"))
    assert tables(tmp_path / "out") == tables(tmp_path / "whole")


def test_a_cluster_that_loses_a_worker_gives_the_same_tables(blocks, tmp_path):
    from distributed import LocalCluster

    # Dask gives its workers one BLAS thread, and the number of threads decides how sums are rounded.
    with threadpool_limits(1):
        us.run_ulm(blocks, tmp_path / "whole", GAUSSIAN)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        alive = [cluster.workers[0].process.process._process]

        def lose_a_worker(fraction):
            if alive and any(worker.processing for worker in cluster.scheduler.workers.values()):
                alive.pop().kill()

        us.run_ulm(blocks, tmp_path / "out", GAUSSIAN, lose_a_worker, scheduler=cluster.scheduler_address)
    assert not alive
    assert tables(tmp_path / "out") == tables(tmp_path / "whole")


def test_replaying_a_result_s_recipe_gives_the_same_result(recording, tmp_path):
    bubbles = us.declutter(us.calibrate(recording, us.Calibration(frame_rate_hz=333)), us.Declutter(cutoff=5))
    rows = us.correct_motion(us.localize(bubbles, us.Localization(method="radial")), tissue=recording)
    us.save(speed := us.flow_map(us.track(rows)), tmp_path / "speed.ome.tif")
    xr.testing.assert_equal(us.replay(us.load_recipe(tmp_path / "speed.ome.tif"), recording), speed)


def test_a_study_s_recipe_repeats_it(sample_data, tmp_path, cli):
    shutil.copy(sample_data / "bubbles.mat", tmp_path)
    cli("ulm", tmp_path / "bubbles.mat", "-o", tmp_path / "a", "--method", "radial", "--cutoff", 6, "--min-length", 9)
    cli("ulm", tmp_path / "bubbles.mat", "-o", tmp_path / "b", "--recipe", tmp_path / "a/recipe.yaml")
    assert tables(tmp_path / "a") == tables(tmp_path / "b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format: 9\nsteps: []", "format"),
        ("format: 1\nsteps: [{stage: declutter, settings: {cutof: 3}}]", "cutof"),
        ("format: 1\nsteps: [{stage: nothing}]", "one of"),
        ("steps: [", "YAML"),
    ],
)
def test_faulty_recipes_are_explained(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(us.InputError, match=message):
        us.load_recipe(tmp_path / "a.yaml")


def test_results_do_not_go_among_the_blocks(blocks):
    with pytest.raises(us.InputError, match="is an input"):
        us.run_ulm(blocks, blocks, GAUSSIAN)
