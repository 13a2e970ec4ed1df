from itertools import product

import numpy as np
import pytest
from matlab import write_mat
from scenes import channel_data, diverging, matrix, peak_near, plane
from workspaces import Script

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


def test_the_sliders_of_a_matrix_recording_fit_its_volumes(window, tmp_path):
    probe = matrix()
    frame = channel_data(probe, [plane(probe, 0)], [(9, 0.8, -1.1)], depth_mm=13)
    facts = us.acquisition_of(frame)
    data = us.make_stack(np.array([frame] * 3), ["time", *frame.dims], acquisition=facts, frame_rate_hz=800)
    us.save(data, tmp_path / "a.zarr")
    window.open(tmp_path / "a.zarr")
    window.run(widgets.CompoundingWidget)
    assert window.viewer.dims.nsteps[-4:-2] == window.viewer.layers[-1].data.shape[:2]


def test_the_ensemble_of_two_streams_is_the_one_in_hand(window, tmp_path):
    script = Script()
    transmits = [script.transmit(angle) for angle in (-5, 0, 6, 3)]
    for frame, index in product((1, 2), (0, 1, 2, 3, 3, 3, 3)):
        script.acquire(transmits[index], None, frame, wait=200)
    window.viewer.open(write_mat(tmp_path / "a.mat", script.variables()), plugin="napari-ultrasound")
    assert "ensemble" in window.run(widgets.CompoundingWidget).input.value.name
    assert [layer.visible for layer in window.viewer.layers] == [False, False, True]
