"""Whose a study's output folder is."""

import shutil

import pytest

import napari_ultrasound as us
from napari_ultrasound.pipeline.ulm_study import block, cluster

GAUSSIAN = us.UlmRecipe(us.Localization(method="gaussian"), us.Density(map_division=1))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def here(recording, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for mouse, start in (("mouse1", 0), ("mouse2", 50)):
        for number in (1, 2):
            us.save(recording[start + 20 * number :][:20, :40, 30:], f"{mouse}/block{number}.zarr")
    return tmp_path


def forbid_work(monkeypatch):
    monkeypatch.setattr(block, "process", lambda *_: pytest.fail("The work started."))


@pytest.mark.parametrize("name", ["detections.csv", "recipe.yaml", "report.html", "speed.ome.tif"])
def test_a_user_s_file_is_refused_before_the_work(here, monkeypatch, name):
    forbid_work(monkeypatch)
    (here / "mine").mkdir()
    (here / "mine" / name).write_text("mine")
    with pytest.raises(us.InputError, match=f"{name} was not replaced"):
        us.run_ulm("mouse1", "mine", GAUSSIAN)
    assert [(path.name, path.read_text()) for path in (here / "mine").iterdir()] == [(name, "mine")]


def test_overwriting_leaves_a_user_s_file_that_no_result_replaces(here):
    (here / "mine").mkdir()
    (here / "mine/detections.csv").write_text("mine")
    us.run_ulm("mouse1", "mine", GAUSSIAN, overwrite=True)
    assert (here / "mine/detections.csv").read_text() == "mine"


def test_added_blocks_rerun_and_other_inputs_are_refused(here, cli, monkeypatch):
    us.run_ulm("mouse1/block1.zarr", "out", GAUSSIAN)
    assert us.run_ulm(["mouse1/block1.zarr", "mouse1/block2.zarr"], "out", GAUSSIAN).blocks == 2
    assert us.run_ulm("mouse1", "out", GAUSSIAN).blocks == 2
    before = contents(here)
    with monkeypatch.context() as patch:
        forbid_work(patch)
        for other in ("mouse2", "mouse1/block1.zarr"):
            cli("ulm", other, "-o", "out", fails="another job or another input")
        cli("ulm", "mouse1", "-o", "out", "--recipe", "out/recipe.yaml", "--overwrite", fails="overwrite the input")
    assert contents(here) == before
    cli("ulm", "mouse2", "-o", "out", "--method", "radial", "--overwrite")


def test_a_table_that_the_user_has_edited_is_kept(here):
    us.run_ulm("mouse1", "out", GAUSSIAN)
    (here / "out/tracks.csv").write_text((here / "out/tracks.csv").read_text() + "\n")
    with pytest.raises(us.InputError, match=r"tracks\.csv was not replaced, because it was changed"):
        us.run_ulm("mouse1", "out", GAUSSIAN)


def test_two_runs_into_one_folder_leave_each_other_alone(here):
    def second_run_then_stop(fraction):
        if fraction > 0.46:
            for inputs in ("mouse1", "mouse2"):
                with pytest.raises(us.InputError, match="Another run is writing"):
                    us.run_ulm(inputs, "out", GAUSSIAN, overwrite=True)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        us.run_ulm("mouse1", "out", GAUSSIAN, second_run_then_stop)
    with pytest.raises(us.InputError, match="unfinished run on another input"):
        us.run_ulm("mouse2", "out", GAUSSIAN)
    assert us.run_ulm("mouse1", "out", GAUSSIAN).blocks == 2


def test_an_unwritable_folder_is_found_out_first(here, monkeypatch):
    forbid_work(monkeypatch)
    (here / "file").touch()
    with pytest.raises(us.InputError, match="Cannot write"):
        us.run_ulm("mouse1", "file/out", GAUSSIAN)


def test_a_run_that_fails_leaves_no_folder(here):
    shutil.rmtree("mouse1/block1.zarr/iq")
    with pytest.raises(us.InputError, match="block1"):
        us.run_ulm("mouse1/block1.zarr", "new/out", GAUSSIAN)
    assert not (here / "new").exists()


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_run_whose_cluster_is_gone_says_so(here, monkeypatch, lost):
    from distributed import LocalCluster

    monkeypatch.setattr(cluster, "LOST_WORKER_WAIT_S", 1)
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as dask:
        endings = [lambda: dask.scale(0)] if lost == "workers" else [dask.close]
        with pytest.raises(us.InputError, match="has no workers" if lost == "workers" else "is gone"):
            us.run_ulm(
                "mouse1", "out", GAUSSIAN, lambda _: endings and endings.pop()(), scheduler=dask.scheduler_address
            )
