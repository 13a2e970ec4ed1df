import threading
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from matplotlib.backend_bases import MouseEvent
from npe2 import PluginManifest
from phantoms import brightest
from qtpy.QtWidgets import QAbstractButton, QComboBox, QLineEdit

import napari_ultrasound as us
from napari_ultrasound.plugin import widgets
from napari_ultrasound.plugin.bridge.contributions import get_reader
from napari_ultrasound.plugin.bridge.from_layers import from_layer
from napari_ultrasound.plugin.calibration import CalibrationWidget
from napari_ultrasound.plugin.controls import worker_progress
from napari_ultrasound.plugin.saving import SaveWidget
from napari_ultrasound.plugin.training import TrainSRUSnetWidget
from napari_ultrasound.plugin.ulm.batch import BatchWidget
from napari_ultrasound.plugin.ulm.declutter import DeclutterWidget
from napari_ultrasound.plugin.ulm.open_array import OpenArrayWidget


def active(window):
    return from_layer(window.viewer.layers.selection.active)


def test_every_widget_opens_alone_fits_the_dock_and_says_what_it_lacks(window):
    for contribution in PluginManifest.from_distribution("napari-ultrasound").contributions.widgets[1:]:
        dock, widget = window.viewer.window.add_plugin_dock_widget("napari-ultrasound", contribution.display_name)
        widget.run_button.native.click()
        assert widget.status.value and "Error" not in widget.status.value, contribution.display_name
        assert widget.native.minimumSizeHint().width() <= 360, contribution.display_name
        for kind in (QAbstractButton, QComboBox, QLineEdit):
            unexplained = [c for c in widget.native.findChildren(kind) if not (c.toolTip() or c.parent().toolTip())]
            assert not unexplained, contribution.display_name
        window.viewer.window.remove_dock_widget(dock)


def test_next_leads_from_four_pulses_to_a_composite_map(window):
    window.viewer.open_sample("napari-ultrasound", "four-pulses")
    steps = window.panel.jobs["Map"]
    for _ in range(5):
        steps.next_button.click()
        if isinstance(steps.current, widgets.LocalizationWidget):
            steps.current.form.fill(method="gaussian")
        window.press(steps.current)
    once = active(window)
    window.run(widgets.DensityMapWidget, composite="summed")
    assert active(window).sum() > 3 * once.sum() > 3000
    assert window.viewer.layers.selection.active.colorbar.visible and window.viewer.canvas.overlays.scale_bar.visible
    picture = window.viewer.screenshot(flash=False).astype(int)
    assert (picture[..., 0] > picture[..., 2] + 100).sum() > 500


def test_widgets_give_python_s_result_and_reruns_update(window, sample_data, found, tmp_path):
    window.open(sample_data / "bubbles.mat")
    for cutoff in (7, None):
        window.run(DeclutterWidget, cutoff=cutoff)
        window.run(widgets.LocalizationWidget, method="gaussian")
        window.run(widgets.DensityMapWidget)
    assert len(window.viewer.layers) == 4
    xr.testing.assert_allclose(active(window), us.density_map(found))
    saver = window.panel.open(SaveWidget)
    saver.path.value = tmp_path / "map"
    window.press(saver)
    assert us.read(tmp_path / "map.ome.tif").sum() == len(found)
    window.press(window.viewer.window.add_plugin_dock_widget("napari-ultrasound", "SRUSnet")[1])
    assert window.run(widgets.EvaluationWidget).view.report["precision"] > 0.7
    assert "bubbles hits and misses" in window.viewer.layers


def test_a_layer_s_current_scale_is_honoured(window, sample_data, found):
    layer = window.open(sample_data / "bubbles.mat")
    layer.scale, layer.translate = (0.01, 0.2464, 0.1232), (0, 0, layer.translate[2])
    window.run(DeclutterWidget)
    window.run(widgets.LocalizationWidget, method="gaussian")
    np.testing.assert_allclose(active(window)["z_mm"], 2 * (found["z_mm"] - 8), atol=1e-6)
    assert us.frame_rate_of(active(window)) == 100


def test_dragging_a_cutoff_previews_the_frame(window, sample_data, recording):
    window.open(sample_data / "bubbles.mat")
    widget = window.panel.open(DeclutterWidget)
    window.press(widget, widget.plot_button)
    canvas, axes = widget.plot.canvas, widget.plot.figure.axes[0]
    for name, component in (("button_press_event", 2.5), ("motion_notify_event", 9.5), ("button_release_event", 9.5)):
        canvas.callbacks.process(name, MouseEvent(name, canvas, *axes.transData.transform((component, -30)), 1))
    assert widget.settings().cutoff == 9
    frame = us.declutter(recording, us.Declutter(cutoff=9))[window.viewer.dims.current_step[0]]
    np.testing.assert_allclose(active(window), frame, atol=0.05)


def test_calibrating_and_naming_axes(window, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((6, 7, 8)))
    layer = window.open(tmp_path / "a.npy")
    assert "uncalibrated" in window.panel.open(CalibrationWidget).status.value
    window.run(CalibrationWidget, pixel_z_mm="0,1", fails="decimal point")
    window.run(CalibrationWidget, pixel_z_mm=0.00002, pixel_x_mm=0.2, frame_rate_hz=50, axes="z, x, time")
    assert (layer.data.shape, tuple(layer.scale[1:]), str(layer.units[-1])) == ((8, 6, 7), (2e-5, 0.2), "millimeter")
    assert layer.scale[0] == pytest.approx(0.02, rel=1e-12)
    assert us.frame_rate_of(from_layer(layer)) == 50
    picker = window.panel.open(OpenArrayWidget)
    picker.path.value = tmp_path / "a.npy"
    window.settle(picker)
    picker.axes.value = "x, time, z"
    window.press(picker)
    assert active(window).shape == (7, 8, 6)


def test_work_can_be_cancelled_and_survives_its_layer_being_deleted(window, sample_data):
    layer = window.open(sample_data / "bubbles.mat")
    widget, stopped = window.panel.open(DeclutterWidget), threading.Event()

    def endless(progress):
        try:
            while not stopped.wait(0.01):
                progress(0.5)
        finally:
            stopped.set()

    widget.start(endless, pytest.fail)
    window.qtbot.waitUntil(lambda: widget.bar.value == 50)
    window.press(widget, widget.cancel_button)
    assert stopped.wait(30) and widget.status.value == "Cancelled."
    widget.run_button.native.click()
    window.viewer.layers.remove(layer)
    window.settle(widget)
    assert [layer.name for layer in window.viewer.layers] == ["bubbles decluttered"]


def test_a_long_job_says_how_long_is_left(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(worker_progress, "time", clock)
    now = 0
    running = worker_progress.WorkerProgress()
    now = 10
    assert "compiles" in running.status()
    running.progress(0.1)
    now = 20
    running.progress(0.3)
    assert running.status() == "Working for 20 s, about 35 s left."


def test_results_outlive_inputs_that_are_renamed_or_deleted_mid_job(window, sample_data):
    window.open(sample_data / "bubbles.mat")
    window.run(DeclutterWidget)
    window.panel.open(widgets.LocalizationWidget).form.fill(method="gaussian")
    for kind in (widgets.LocalizationWidget, widgets.TrackingWidget, widgets.FlowMapsWidget):
        widget = window.panel.open(kind)
        widget.run()
        widget.input.layer.name = "renamed"
        window.viewer.layers.remove("renamed")
        window.settle(widget)
        assert not widget.failed
    assert [layer.name for layer in window.viewer.layers] == ["bubbles", "bubbles speed"]


def test_a_layer_is_not_compared_with_itself(window, sample_data):
    window.open(sample_data / "teeth/64/tooth.tif")
    window.run(widgets.ImageQualityWidget, fails="with itself")


def test_flow_steps_and_napari_s_own_save_and_open(window, sample_data, tmp_path):
    window.open(sample_data / "bubbles.mat")
    window.run(DeclutterWidget)
    window.run(widgets.LocalizationWidget, method="gaussian")
    for kind in (
        widgets.MotionCorrectionWidget,
        widgets.TrackingWidget,
        widgets.FlowMapsWidget,
        widgets.ResolutionWidget,
        widgets.SaturationWidget,
        widgets.FigureWidget,
    ):
        window.run(kind)
    vessel = window.panel.open(widgets.VesselProfileWidget)
    vessel.draw_buttons["line"].native.click()
    window.drag((16.5, 0), (16.5, 2), (16.5, 4.8))
    window.settle(vessel)
    assert vessel.view.report["crossings"] > 0
    for index, layer in enumerate(list(window.viewer.layers)):
        data, path = (
            from_layer(layer, window.viewer),
            tmp_path / f"{index}{'.zarr' if layer._type_string == 'image' else '.csv'}",
        )
        layer.save(str(path), plugin="napari-ultrasound")
        again = window.open(path)
        assert type(again) is type(layer)
        assert us.history_of(from_layer(again)) == us.history_of(data)
        np.testing.assert_allclose(again.extent.world[:, -2:], layer.extent.world[:, -2:], atol=1e-5)
        if isinstance(data, xr.DataArray):
            xr.testing.assert_allclose(from_layer(again), data)
        else:
            np.testing.assert_allclose(
                from_layer(again).select_dtypes("number"), data.select_dtypes("number"), atol=1e-5
            )


def test_the_canvas_names_a_map_and_its_unit_while_it_shows(window, sample_data):
    window.open(sample_data / "bubbles.mat")
    window.run(DeclutterWidget)
    window.run(widgets.LocalizationWidget, method="gaussian")
    window.run(widgets.TrackingWidget)
    window.run(widgets.FlowMapsWidget)
    caption = window.viewer.canvas.overlays.text
    assert caption.text == "Speed (mm/s)"
    window.viewer.layers["bubbles speed"].visible = False
    assert caption.text == ""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_map_stands_out_from_its_anatomy(window, sample_data, theme):
    window.viewer.theme = theme
    window.open(sample_data / "bubbles.mat")
    assert window.viewer.dims.nsteps[0] == 120
    window.run(DeclutterWidget)
    window.run(widgets.LocalizationWidget, method="gaussian")
    window.run(widgets.DensityMapWidget)
    picture = window.viewer.screenshot(flash=False)[..., 0]
    middle = picture[len(picture) // 3 : -len(picture) // 3, picture.shape[1] // 3 : -picture.shape[1] // 3]
    assert np.median(middle) < 90 and middle.max() > 240


def test_finding_nothing_gives_empty_layers(window, sample_data):
    window.open(sample_data / "bubbles.mat")
    window.run(DeclutterWidget)
    window.run(widgets.LocalizationWidget, method="gaussian", threshold_db=70)
    for kind in (widgets.DensityMapWidget, widgets.TrackingWidget, widgets.FlowMapsWidget):
        window.run(kind)
    assert active(window).isnull().all()


def test_batch_uses_the_settings_tried_in_the_widgets(window, recording, tmp_path):
    for number in (1, 2):
        us.save(recording, tmp_path / f"in/{number}.zarr")
    window.open(tmp_path / "in/1.zarr")
    window.run(DeclutterWidget, cutoff=9)
    window.run(widgets.LocalizationWidget, method="radial")
    count, batch = len(active(window)), window.panel.open(BatchWidget)
    batch.folder.value, batch.output.value = tmp_path / "in", tmp_path / "out"
    window.press(batch)
    assert active(window).sum() == 2 * count


def test_training_draws_its_curves(window, sample_data, tmp_path):
    window.open(sample_data / "bubbles.mat")
    window.panel.open(TrainSRUSnetWidget).output.value = tmp_path / "mine"
    widget = window.run(TrainSRUSnetWidget, steps=2, batch=2)
    assert len(widget.plot.figure.axes[0].lines[1].get_xdata()) == 3
    assert (tmp_path / "mine.safetensors").exists()


def test_only_our_files_are_claimed(tmp_path, sample_data):
    (tmp_path / "a.csv").write_text("index,axis-0,axis-1\n0,1,2\n")
    np.save(tmp_path / "a.npy", np.ones((5, 5)))
    assert [
        bool(get_reader(str(p))) for p in (tmp_path / "a.csv", tmp_path / "a.npy", sample_data / "bubbles.mat")
    ] == [False, False, True]


def test_real_files(window, shared):
    window.open(shared / "outside/channel/wires.mat")
    window.run(widgets.CompoundingWidget, fails="centre frequency")
    window.run(CalibrationWidget, frequency_mhz=5)
    window.run(widgets.CompoundingWidget)
    assert brightest(active(window).sel(z=slice(41, 44))) == pytest.approx((42.25, 1.9), abs=0.2)
    window.viewer.layers.clear()
    window.open(shared / "outside/contrast/rat_kidney.mat")
    for kind in (DeclutterWidget, widgets.LocalizationWidget, widgets.DensityMapWidget):
        window.run(kind)
    assert active(window).sum() > 5000
