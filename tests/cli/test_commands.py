import json
import subprocess
import sys

import pandas as pd
import pytest
import xarray as xr

import napari_ultrasound as us
from napari_ultrasound.cli.main import main


def test_info(sample_data, cli):
    facts = json.loads(cli("info", sample_data / "bubbles.mat", "--json"))
    assert (facts["sizes"]["time"], facts["frame_rate_hz"], facts["frequency_mhz"]) == (120, 200, 6.25)
    assert facts["pixel_mm"] == pytest.approx([0.1232, 0.1232])
    assert "pixel_mm: unknown" in cli("info", sample_data / "wires.mat")


def test_compound_writes_iq_or_calibrated_bmode(sample_data, tmp_path, cli):
    for name in ("a.zarr", "a.tif"):
        cli("compound", sample_data / "wires.mat", "-o", tmp_path / name, "--channels", 64, "--dynamic-range-db", 40)
    iq, image = xr.open_zarr(tmp_path / "a.zarr")["iq"], us.read(tmp_path / "a.tif")
    assert (iq.dtype.kind, image.min(), image.max()) == ("c", -40, 0)
    xr.testing.assert_allclose(image["z"], iq["z"])
    assert us.restore(image).attrs["restored"]


def test_stage_by_stage_equals_the_whole_job(sample_data, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("ulm", sample_data / "bubbles.mat", "-o", "all", "--method", "gaussian")
    cli("declutter", sample_data / "bubbles.mat", "-o", "a.zarr")
    cli("localize", "a.zarr", "-o", "a.csv", "--method", "GAUSSIAN")
    cli("motion", "a.csv", "--tissue", sample_data / "bubbles.mat", "-o", "b.csv")
    cli("map", "b.csv", "-o", "a.ome.tif")
    cli("track", "b.csv", "-o", "c.csv")
    cli("flow", "c.csv", "-o", "b.tif", "--quantity", "direction")
    cli("figure", "b.tif", "-o", "b.png")
    xr.testing.assert_allclose(us.read("a.ome.tif"), us.read("all/density.ome.tif"))
    xr.testing.assert_allclose(us.read("b.tif"), us.read("all/direction.ome.tif"), atol=0.01)
    assert (
        json.loads(cli("evaluate", "a.csv", "--truth", sample_data / "bubbles-truth.csv", "--json"))["precision"] > 0.85
    )
    assert json.loads(cli("region", "c.csv", "--json"))["tracks"] == pd.read_csv("c.csv")["track"].nunique()


def test_bad_input_gets_one_message(sample_data, tmp_path, cli):
    cli("info", tmp_path / "absent.mat", fails="absent.mat: There is no such file")
    cli(
        "compound",
        sample_data / "bubbles.mat",
        "-o",
        tmp_path / "a.zarr",
        fails="bubbles.mat: These images are already",
    )
    cli(
        "declutter",
        sample_data / "bubbles.mat",
        "-o",
        tmp_path / "a.zarr",
        "--cutoff",
        "many",
        fails="cutoff: Input should",
    )
    cli("declutter", sample_data / "bubbles.mat", "-o", tmp_path / "a.doc", fails="must end in")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", main.commands)
def test_help(cli, name):
    assert "Usage:" in cli(name, "--help")


def test_start_up_loads_neither_torch_nor_numba_nor_qt():
    code = "import sys, napari_ultrasound.cli.main; print({'torch', 'numba', 'qtpy', 'napari'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("method", ["gaussian", "srusnet"])
def test_real_uncalibrated_kidney(shared, tmp_path, cli, method):
    path = shared / "outside/contrast/rat_kidney.mat"
    cli("ulm", path, "-o", tmp_path, "--method", method)
    rows, frames = pd.read_csv(tmp_path / "localizations.csv"), us.read(path).values
    assert len(rows) > 5000
    assert (frames[rows["frame"], rows["z_px"].round().astype(int), rows["x_px"].round().astype(int)] > 0).mean() > 0.99
    assert "speed_px_frame" in pd.read_csv(tmp_path / "tracks.csv")
    assert us.describe(us.read(tmp_path / "density.ome.tif"))["pixel_mm"] is None
