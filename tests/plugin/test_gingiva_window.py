import shutil

import numpy as np
import pandas as pd
import pytest
from phantoms import slab
from qtpy.QtCore import Qt
from sparse_arrays import EVERY_SECOND, REGION, psnr, recording, save_as_must

import napari_ultrasound as us
from napari_ultrasound.plugin import tables, widgets
from napari_ultrasound.plugin.bridge.from_layers import from_layer
from napari_ultrasound.plugin.gingiva.measuring import IoUWidget, ThicknessWidget
from napari_ultrasound.plugin.gingiva.outline_widget import GingivaWidget
from napari_ultrasound.plugin.gingiva.runet import RUNetWidget
from napari_ultrasound.plugin.gingiva.study import StudyWidget


def corners(top, left, bottom, right):
    return [(top, left), (top, right), (bottom, right), (bottom, left)]


def area(outliner):
    return float((outliner.mask() > 0).sum() * np.prod(us.grid_of(outliner.mask()).step))


def test_iou_of_drawn_shapes_on_scaled_and_shifted_layers_follows_the_mouse(window, sample_data):
    window.open(sample_data / "teeth/128/tooth.tif")
    first = window.viewer.add_shapes(scale=(0.3, 0.07), translate=(2, -1), units=("mm", "mm"))
    first.mode = "add_rectangle"
    window.drag((4, -3), (6, 0), (8, 1))
    second = window.viewer.add_shapes()
    second.mode = "add_ellipse"
    window.drag((4, -3), (6, 0), (8, 1))
    widget = window.run(IoUWidget)
    assert widget.view.report["iou"] == pytest.approx(np.pi / 4, abs=0.005)
    assert window.viewer.layers.selection.active is second
    second.mode = "add_rectangle"
    window.drag((4, 1.5), (6, 2), (8, 3.5))
    window.settle(widget)
    assert widget.view.report["iou"] == pytest.approx(4 * np.pi / 24, abs=0.005)


def test_each_tool_draws_and_undoes(window, sample_data):
    window.open(sample_data / "teeth/128/tooth.tif")
    widget = window.panel.open(GingivaWidget)
    widget.tool_buttons["polygon"].native.click()
    window.click(*corners(5, -2, 6.2, 3))
    window.key(Qt.Key.Key_Return)
    assert area(widget.outliner) == pytest.approx(6, rel=0.02)
    window.key("g")
    window.click((6.2, -2))
    window.key("c")
    window.click((6.2, 1))
    window.settle(widget)
    values = dict(line.split(": ") for line in widget.readout.value.splitlines())
    assert [float(values["thickness_mm"]), float(values["margin_to_crest_mm"])] == pytest.approx([1.2, 3], abs=0.03)
    window.key("f")
    window.drag(*corners(8, -2, 9, 0))
    assert area(widget.outliner) == pytest.approx(8, rel=0.02)
    window.key("b")
    window.drag((3, 0), (3, 1))
    assert area(widget.outliner) > 8.1
    for expected in (8, 6, 3, 0):
        widget.action_buttons["Undo"].native.click()
        assert area(widget.outliner) == pytest.approx(expected, rel=0.02)


def test_an_imagej_roi_lands_on_a_calibrated_image(window, sample_data, tmp_path):
    mask = us.segment(us.read(sample_data / "teeth/128/tooth.tif"))
    us.save(mask, tmp_path / "a.zip")
    window.open(sample_data / "teeth/128/tooth.tif")
    widget = window.panel.open(GingivaWidget)
    widget.import_outline(tmp_path / "a.zip")
    np.testing.assert_array_equal(widget.outliner.mask() > 0, mask > 0)
    assert mask.any()


def test_the_thickness_construction_can_be_dragged(window, tmp_path):
    mask, margin = slab(lambda along: 0.5 + 0.3 * along)
    us.save(mask, tmp_path / "a.tif")
    window.open(tmp_path / "a.tif")
    widget = window.panel.open(ThicknessWidget)
    widget.draw_buttons["margin"].native.click()
    window.click(margin)
    window.settle(widget)
    assert widget.view.report["thickness_mm"] == pytest.approx(1.1, abs=0.02)
    construction = window.viewer.layers.selection.active = window.viewer.layers["a construction"]
    construction.mode, construction.selected_data = "direct", {1}
    window.drag(top := construction.data[1][1], top - (0.2, 0), top - (0.5, 0))
    window.settle(widget)
    assert widget.view.report["thickness_mm"] == pytest.approx(1.6, abs=0.04)
    assert widget.view.report["placed_by_hand"]


def test_thickness_takes_the_margin_that_was_marked_while_outlining(window, sample_data):
    window.open(sample_data / "teeth/128/tooth.tif")
    outlining = window.panel.open(GingivaWidget)
    outlining.use("polygon")
    window.click((7, -2), (6.5, -2), (4.5, 2), (7, 2))
    outlining.use("margin")
    window.click((7, -2))
    assert window.run(ThicknessWidget).view.report["thickness_mm"] == pytest.approx(1.5, abs=0.05)


def test_runet_shows_input_result_uncertainty_and_reference(window, sample_data):
    for channels in (128, 16):
        window.open(sample_data / f"teeth/{channels}/tooth.tif").name = f"tooth {channels}"
    window.run(RUNetWidget)
    names = [layer.name for layer in window.viewer.layers if layer.visible]
    assert names == ["tooth 16", "tooth 16 restored", "tooth 16 restored uncertainty", "tooth 128"]
    assert window.viewer.canvas.grid.enabled
    quality = window.panel.open(widgets.ImageQualityWidget)
    quality.others["reference"].value = window.viewer.layers["tooth 128"]
    assert window.press(quality).view.report["restored"]
    assert window.press(window.panel.open(GingivaWidget)).outliner.mask().attrs["restored"]


def test_runet_restores_channel_data_with_early_pictures(window, tmp_path):
    save_as_must(recording(EVERY_SECOND, silent=True), tmp_path / "a.mat")
    window.open(tmp_path / "a.mat")
    widget = window.run(RUNetWidget, **REGION)
    assert [layer.name for layer in window.viewer.layers if layer.visible] == [
        "a sparse",
        "a restored",
        "a restored uncertainty",
    ]
    assert len(window.viewer.layers) == 4
    assert psnr(from_layer(window.viewer.layers["a restored"])) > psnr(from_layer(window.viewer.layers["a sparse"])) + 5
    assert "24 of 48 channels" in widget.status.value and "left out" in widget.status.value


def test_runet_keeps_its_recording_and_its_settings_after_a_cancel(window, tmp_path):
    save_as_must(recording(), tmp_path / "a.mat")
    layer, widget = window.open(tmp_path / "a.mat"), window.panel.open(RUNetWidget)
    widget.form.fill(channels=24)
    widget.run()
    window.qtbot.waitUntil(lambda: "a sparse" in window.viewer.layers, timeout=60_000)
    assert not widget.cancel_button.native.visibleRegion().isEmpty()
    widget.cancel()
    assert widget.input.value is layer and widget.form.settings().channels == 24


def test_proposing_on_channel_data_points_to_runet(window, tmp_path):
    save_as_must(recording(), tmp_path / "a.mat")
    window.open(tmp_path / "a.mat")
    window.press(window.panel.open(GingivaWidget), fails="RUNet")


def test_runet_goes_back_to_the_channel_data_of_a_compounded_image(window, tmp_path):
    save_as_must(recording(), tmp_path / "a.mat")
    window.open(tmp_path / "a.mat")
    window.run(widgets.CompoundingWidget, channels=24, **REGION)
    widget = window.run(RUNetWidget)
    assert widget.input.value.name == "a compounded" and "24 of 48 channels" in widget.status.value
    assert psnr(from_layer(window.viewer.layers["a restored"])) > 28


def test_a_channel_count_does_not_carry_over_to_another_image(window, sample_data):
    window.open(sample_data / "teeth/64/tooth.tif")
    widget = window.run(RUNetWidget, channels=64)
    window.open(sample_data / "teeth/16/tooth.tif")
    assert widget.form.settings().channels is None


@pytest.fixture
def study(window, sample_data, tmp_path):
    shutil.copytree(sample_data / "teeth", tmp_path / "teeth")
    widget = window.panel.open(StudyWidget)
    widget.folder.value = tmp_path / "teeth"
    widget.form.fill(examiner="P")
    return widget


def clicks_round(mask):
    """Eight points round a gingiva that runs out of one side of the image."""
    values, grid = mask.values > 0, us.grid_of(mask)
    columns = np.flatnonzero(values.any(axis=0))
    free, cut = (columns[0], columns[-1]) if columns[0] else (columns[-1], 0)
    places = [(0, -1), (0.06, 0), (0.25, 0), (0.6, 0), (1, 0), (1, -1), (0.7, -1), (0.35, -1)]
    at = [(int(free + share * (cut - free)), side) for share, side in places]
    return grid.to_world(np.array([(np.flatnonzero(values[:, x])[side], x) for x, side in at]))


@pytest.mark.parametrize("cleared", [False, True])
def test_a_file_opens_after_a_study_s_layers_are_gone(window, study, sample_data, cleared):
    for button in (study.buttons["Open"], study.run_button, study.buttons["Next (N)"]):
        window.press(study, button)
    window.viewer.layers.clear() if cleared else window.press(study, study.buttons["Open"])
    layer = window.open(sample_data / "teeth/64/tooth.tif")
    assert window.viewer.screenshot(canvas_only=True)[..., :3].max() > 200 and list(window.viewer.layers) == [layer]


def test_the_paper_s_experiment(window, study, tmp_path):
    window.press(study, study.buttons["Open"])
    window.click(*clicks_round(us.segment(study.outliner.picture())))
    for correct in (True, False):
        window.key("n")
        window.settle(study)
        assert not study.failed, study.status.value
        window.key("a")
        window.settle(study)
        if correct:
            window.drag((3, 0), (3, 0.1))
    window.press(study, study.buttons["Results"])
    table = pd.read_csv(tmp_path / "teeth/gingiva-study/results.csv").set_index("method")
    assert table["outline"].to_dict() == {"128": "drawn", "16 restored": "corrected", "64 restored": "proposed"}
    assert table["thickness_low_mm"].notna().to_dict() == {"128": False, "16 restored": False, "64 restored": True}
    assert table["restored"].tolist() == [False, True, True]
    assert table.loc["64 restored", "iou"] > 0.88
    assert table.loc["16 restored", "iou"] > 0.75
    assert np.ptp(table["thickness_mm"]) < 0.2
    assert (tmp_path / "teeth/gingiva-study/results.html").read_text().count("data:image/png") >= 2


def test_a_study_restores_from_channel_data(window, tmp_path):
    save_as_must(recording(), tmp_path / "s/128/a.mat")
    save_as_must(recording(EVERY_SECOND, silent=True), tmp_path / "s/64/a.mat")
    study = window.panel.open(StudyWidget)
    study.folder.value = tmp_path / "s"
    study.form.fill(examiner="P")
    pictures = []
    for button, right in (("Open", 3), ("Next (N)", 1)):
        window.press(study, study.buttons[button])
        pictures.append(study.outliner.picture())
        study.use("polygon")
        window.click(*corners(7, -1, 10, right))
    assert psnr(pictures[1], pictures[0]) > 28
    window.press(study, study.buttons["Results"])
    table = pd.read_csv(tmp_path / "s/gingiva-study/results.csv").set_index("method")
    assert table.loc["64 restored", "iou"] == pytest.approx(0.5, abs=0.04)


def test_a_blinded_study_hides_names_and_reopens_with_nothing_lost(window, study, tmp_path):
    study.form.fill(blinded=True, restore=False)
    window.press(study, study.buttons["Open"])
    study.use("freehand")
    window.drag(*corners(5, -2, 6.2, 3))
    study.use("margin")
    window.click((6.2, -2))
    # Read back without closing anything, as after a crash.
    (record,) = us.GingivaStudy(tmp_path / "teeth").records()
    assert us.GingivaStudy(tmp_path / "teeth").results().table["thickness_mm"].item() == pytest.approx(1.2, abs=0.03)
    window.settle(study)
    shown = " ".join([*(layer.name for layer in window.viewer.layers), study.place.value, study.readout.value])
    assert not any(word in shown for word in ("tooth", record.method, "thickness"))
    window.press(study, study.buttons["Results"], fails="blinded")
    for button in ("Open", "Open", "Back (V)"):
        window.press(study, study.buttons[button])
    np.testing.assert_array_equal(from_layer(study.outliner.labels) > 0, record.mask() > 0)
    assert study.outliner.landmarks()["margin"] == pytest.approx(record.landmarks["margin"])


def test_nothing_of_one_image_carries_over_to_the_next(window, study, tmp_path):
    study.form.fill(restore=False)
    window.press(study, study.buttons["Open"])
    study.use("freehand")
    window.drag(*corners(5, -2, 6.2, 3))
    study.use("crest")
    window.click((6.2, 1))
    window.press(study, study.action_buttons["Clear"])
    window.press(study, study.buttons["Next (N)"])
    window.press(study, study.action_buttons["Undo"])
    assert not study.outliner.mask().any() and not study.outliner.landmarks()
    assert study.outliner.image.name == "tooth 16" and all(layer.visible for layer in window.viewer.layers)
    assert not any(record.edges for record in us.GingivaStudy(tmp_path / "teeth").records())


@pytest.mark.parametrize("kind", [RUNetWidget, GingivaWidget])
def test_an_image_may_be_renamed_or_deleted_mid_job(window, sample_data, kind):
    layer, widget = window.open(sample_data / "teeth/64/tooth.tif"), window.panel.open(kind)
    widget.run()
    layer.name = "renamed"
    window.settle(widget)
    assert not widget.failed and widget.input.current_choice == "renamed"
    widget.run()
    window.viewer.layers.remove(layer)
    window.settle(widget)
    assert ("Restored" if kind is RUNetWidget else "dropped") in widget.status.value


def test_statistics_are_plotted_and_exported(window, tmp_path):
    (tmp_path / "a.csv").write_text("a;b\n1,1;1,0\n2,0;2,3\n1,5;1,6\n")
    window.panel.open(tables.StatisticsWidget).paths[0].value = tmp_path / "a.csv"
    widget = window.run(tables.StatisticsWidget, a="a", b="b")
    assert "bias: -0.1\n" in widget.view.values.value
    widget.view.export(tmp_path / "a.svg")
    assert "Bland-Altman" in (tmp_path / "a.svg").read_text()
