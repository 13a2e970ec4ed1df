import numpy as np
import pytest
from scenes import channel_data, diverging, matrix, peak_near, plane

import napari_ultrasound as us
from napari_ultrasound.data.metadata import metadata_of
from napari_ultrasound.plugin import widgets
from napari_ultrasound.plugin.bridge.from_layers import from_layer
from napari_ultrasound.plugin.calibration import CalibrationWidget


def test_a_slice_of_a_curved_array_s_data_becomes_its_sector(window, tmp_path):
    probe, point = us.Probe.curved(64, 0.45, 35), (24, 0, 11)
    data = channel_data(probe, [diverging(probe, (-30, 0, x)) for x in (-5, 0, 4)], [point], depth_mm=34)
    us.save(data.isel(sample=slice(70, None), element=slice(12, None), angle=[2, 0]), tmp_path / "a.zarr")
    window.viewer.open(tmp_path / "a.zarr", plugin="napari-ultrasound")
    window.press(window.panel.open(CalibrationWidget))
    widget = window.press(window.panel.open(widgets.CompoundingWidget))
    image = from_layer(window.viewer.layers[-1])
    assert peak_near(image, point, 3) == pytest.approx(point, abs=0.1)
    assert metadata_of(image).sector and not widget.form["front_mm"].visible


def test_a_matrix_array_gives_a_volume_with_a_slider_for_y(window, tmp_path):
    probe, point = matrix(), (9, 0.8, -1.1)
    us.save(channel_data(probe, [plane(probe, 0), plane(probe, 3, -4)], [point], depth_mm=13), tmp_path / "a.zarr")
    window.viewer.open(tmp_path / "a.zarr", plugin="napari-ultrasound")
    widget = window.panel.open(widgets.CompoundingWidget)
    widget.form.fill(step_y_mm=0.2)
    window.press(widget)
    layer = window.viewer.layers[-1]
    assert layer.axis_labels == ("y", "z", "x")
    brightest = np.unravel_index(np.argmax(np.asarray(layer.data)), layer.data.shape)
    assert layer.data_to_world(brightest) == pytest.approx((0.8, 9, -1.1), abs=0.26)
    expected = us.compound(us.read(tmp_path / "a.zarr"), us.Compounding(step_y_mm=0.2))
    assert us.grid_of(from_layer(layer)).matches(us.grid_of(expected))
    np.testing.assert_array_equal(from_layer(layer), expected)
