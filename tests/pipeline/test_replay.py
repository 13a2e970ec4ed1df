"""Recipes: what they record, and running them again."""

import hashlib
import shutil

import numpy as np
import pytest
import xarray as xr

import napari_ultrasound as us
from napari_ultrasound.networks.weights_files import shipped


def stages(path):
    return [step["stage"] for step in us.history_of(us.read(path))]


def test_a_restored_result_is_replayed_on_the_image_that_made_it(sample_data, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("compound", sample_data / "wires.mat", "-o", "sparse.tif", "--channels", 64, "--bottom-mm", 16)
    cli("restore", "sparse.tif", "-o", "restored.tif")
    for source, output in (("sparse.tif", "a.tif"), (sample_data / "wires.mat", "b.tif")):
        cli("replay", "restored.tif", source, "-o", output)
        np.testing.assert_allclose(us.read(output), us.read("restored.tif"), atol=0.05)
        assert stages(output) == ["compound", "bmode", "restore"]


def test_steps_that_were_run_with_other_settings_are_not_passed_over(recording, found, tmp_path):
    us.save(found, tmp_path / "a.csv")
    steps = us.load_recipe(tmp_path / "a.csv")
    assert us.replay(steps, us.declutter(recording, us.Declutter(device="cpu"))).equals(found)
    with pytest.raises(us.InputError, match="other settings"):
        us.replay(steps, us.declutter(recording, us.Declutter(cutoff=9)))


def test_a_result_names_its_weights_but_not_their_folder(sample_data, tmp_path, cli):
    (tmp_path / "private lab").mkdir()
    weights = shutil.copy(shipped("runet-64"), tmp_path / "private lab/mine.safetensors")
    us.save(us.read(sample_data / "teeth/64/tooth.tif")[200:264, 200:280], image := tmp_path / "image.tif")
    cli("restore", image, "-o", tmp_path / "out/a.ome.tif", "--weights", weights)
    found = us.history_of(us.read(tmp_path / "out/a.ome.tif"))[-1]["found"]
    assert found["weights_sha256"] == hashlib.sha256(weights.read_bytes()).hexdigest()
    assert b"private lab" not in (tmp_path / "out/a.ome.tif").read_bytes()
    replay = ["replay", tmp_path / "out/a.ome.tif", image, "-o", tmp_path / "b.ome.tif"]
    shutil.copy(shipped("runet-16"), tmp_path / "out/mine.safetensors")
    cli(*replay, fails="made with the weights mine.safetensors")
    cli(*replay, "--weights", weights)
    shutil.copy(weights, tmp_path / "out/mine.safetensors")
    cli(*replay)
    xr.testing.assert_equal(us.read(tmp_path / "b.ome.tif"), us.read(tmp_path / "out/a.ome.tif"))


def test_shipped_weights_are_recorded_too(recording, sample_data):
    results = us.localize(us.declutter(recording)[:8]), us.segment(us.read(sample_data / "teeth/128/tooth.tif"))
    assert [us.history_of(r)[-1]["found"]["weights"] for r in results] == ["srusnet.safetensors", "gingiva.safetensors"]


@pytest.mark.parametrize(
    ("first_filter", "options"),
    [(None, ["--preset", "paper"]), ("difference", ["--preset", "paper"]), ("svd", ["--method", "radial"])],
)
def test_the_device_is_not_a_change_of_filter(recording, tmp_path, cli, first_filter, options):
    frames = recording[:12, :32, :40]
    us.save(us.declutter(frames, us.Declutter(filter=first_filter)) if first_filter else frames, tmp_path / "a.zarr")
    cli("ulm", tmp_path / "a.zarr", "-o", tmp_path / "out", "--device", "cpu", *options)
    assert stages(tmp_path / "out/localizations.csv").count("declutter") == 1
