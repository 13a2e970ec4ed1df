"""Opening pictures and tables, and saving without losing files, in a real window."""

import shutil

import numpy as np
import pandas as pd
import pytest
from dicoms import region, write
from phantoms import noise, stack
from PIL import Image

import napari_ultrasound as us
from napari_ultrasound.plugin import widgets
from napari_ultrasound.plugin.bridge.from_layers import from_layer
from napari_ultrasound.plugin.calibration import CalibrationWidget
from napari_ultrasound.plugin.gingiva.runet import RUNetWidget
from napari_ultrasound.plugin.saving import SaveWidget
from napari_ultrasound.plugin.ulm.batch import BatchWidget
from napari_ultrasound.plugin.ulm.declutter import DeclutterWidget


@pytest.mark.parametrize("reader", ["napari-ultrasound", "napari"])
@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "L"), ("a.png", "RGBA"), ("a.jpg", "RGB"), ("a.gif", "L"), ("a.tif", "RGB")]
)
def test_a_picture_opens_and_is_calibrated(window, tmp_path, reader, name, mode):
    ramp = np.tile(np.linspace(0, 255, 70).astype(np.uint8), (50, 1))
    Image.fromarray(ramp).convert(mode).save(tmp_path / name)
    window.viewer.open(tmp_path / name, plugin=reader)
    window.run(CalibrationWidget, pixel_z_mm=0.02, pixel_x_mm=0.03)
    (layer,) = window.viewer.layers
    np.testing.assert_allclose(from_layer(layer).squeeze(), ramp, atol=3)
    assert us.grid_of(from_layer(layer)).step == pytest.approx((0.02, 0.03))
    saver = window.panel.open(SaveWidget)
    saver.path.value = tmp_path / name
    window.press(saver, fails="must end in" if name.endswith("gif") else "overwrite the input")


def test_save_asks_before_it_replaces_another_file(window, sample_data, tmp_path):
    window.open(sample_data / "teeth/64/tooth.tif")
    saver = window.panel.open(SaveWidget)
    saver.path.value = shutil.copy(sample_data / "teeth/128/tooth.tif", tmp_path / "a.tif")
    window.press(saver, fails="press Replace")
    assert (tmp_path / "a.tif").read_bytes() == (sample_data / "teeth/128/tooth.tif").read_bytes()
    # The offer holds for the file that the message names, and not for one that is chosen afterwards.
    saver.path.value = tmp_path / "b.tif"
    assert not saver.replace_button.visible
    saver.path.value = tmp_path / "a.tif"
    window.press(saver, fails="press Replace")
    assert saver.replace_button.visible
    window.press(saver, saver.replace_button)
    np.testing.assert_array_equal(us.read(tmp_path / "a.tif"), us.read(sample_data / "teeth/64/tooth.tif"))
    assert not saver.replace_button.visible and not saver.overwrite


def test_folder_widgets_ask_too(window, sample_data, recording, tmp_path):
    shutil.copytree(sample_data / "teeth", tmp_path / "teeth")
    restorer = window.panel.open(RUNetWidget)
    restorer.folder.value, restorer.output.value = tmp_path / "teeth/64", tmp_path / "teeth/128"
    window.press(restorer, fails="tooth.tif was not replaced")
    window.press(restorer, restorer.replace_button)
    assert us.read(tmp_path / "teeth/128/tooth.tif").attrs["restored"]
    us.save(recording[:12, :30, :40], tmp_path / "blocks/1.zarr")
    (tmp_path / "teeth/report.html").write_text("mine")
    batch = window.panel.open(BatchWidget)
    batch.folder.value, batch.output.value = tmp_path / "blocks", tmp_path / "teeth"
    window.press(batch, fails="report.html was not replaced")
    window.press(batch, batch.replace_button)
    assert "ULM study" in (tmp_path / "teeth/report.html").read_text(encoding="utf-8")


def test_a_table_without_its_recipe_is_calibrated_in_the_window(window, tmp_path):
    frames = np.arange(40)
    rows = pd.DataFrame({"frame": frames, "z_mm": 5 + 0.03 * frames, "x_mm": 0.04 * frames})
    rows.to_csv(tmp_path / "a.csv", index=False)
    window.open(tmp_path / "a.csv")
    window.run(widgets.TrackingWidget, fails="enter the frequency")
    window.run(CalibrationWidget, frequency_mhz=7.7, frame_rate_hz=300)
    window.run(widgets.TrackingWidget)
    window.run(widgets.FlowMapsWidget)
    assert np.nanmedian(from_layer(window.viewer.layers.selection.active)) == pytest.approx(15)


def test_missing_frames_survive_a_layer(window, tmp_path):
    times = np.delete(np.arange(12), 5) / 50
    frames = stack(noise(np.random.default_rng(0), 11, 16, 20)).assign_coords(time=("time", times, {"units": "s"}))
    us.save(frames, tmp_path / "a.zarr")
    window.open(tmp_path / "a.zarr")
    window.run(DeclutterWidget)
    np.testing.assert_allclose(from_layer(window.viewer.layers.selection.active)["time"], times)


def test_the_window_says_which_file_a_pseudonym_stands_for(window, tmp_path):
    layer = window.open(write(tmp_path / "Mueller.dcm", np.eye(30), [region((0, 0, 29, 29), (0.01, 0.02))]))
    assert f"{layer.name} stands for Mueller.dcm" in window.panel.open(CalibrationWidget).status.value
    assert "Mueller" not in layer.name
