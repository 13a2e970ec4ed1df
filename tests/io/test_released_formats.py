"""What a release wrote, on part of the sample recording, still opens whole, and its jobs still rerun."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_ultrasound as us
from napari_ultrasound.data.metadata import metadata_of
from napari_ultrasound.imaging.grey import grey_scale

RELEASES = sorted((Path(__file__).parent / "released").iterdir())
SECOND, THIRD = RELEASES[1:3]


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_results_and_recipes(folder, recording):
    table, density = us.read(folder / "localizations.csv"), us.read(folder / "density.ome.tif")
    assert len(table) == density.sum() == 65
    assert us.frame_rate_of(table) == 200
    assert us.grid_of(density).step == pytest.approx((0.1232, 0.1232))
    again = us.replay(us.load_recipe(folder / "density.ome.tif"), recording[:20, :30, 40:])
    np.testing.assert_array_equal(again, density)


@pytest.mark.parametrize("folder", RELEASES[:2], ids=lambda folder: folder.name)
def test_a_gingiva_study(folder, tmp_path):
    shutil.copytree(folder / "study", tmp_path / "study")
    assert us.GingivaStudy(tmp_path / "study").export().table["thickness_mm"].tolist() == [1.2]
    (tmp_path / "study").rename(tmp_path / "moved")
    assert us.GingivaStudy(tmp_path / "moved").export()["outlines"] == 1


def test_stacks_in_zarr(recording, sample_data):
    np.testing.assert_allclose(us.read(SECOND / "decluttered.zarr"), us.declutter(recording[:6, :12, 40:50]), atol=1e-3)
    # 0.2.0 stored these sixteen channels as if they were a whole probe.
    part = us.read(sample_data / "wires.mat").isel(sample=slice(160), element=slice(56, 72))
    facts = us.acquisition_of(part).changed(element_count=None, channel_elements=None)
    channels = us.make_stack(part.values, part.dims, acquisition=facts)
    np.testing.assert_allclose(us.compound(us.read(SECOND / "channels.zarr")), us.compound(channels), atol=1e-3)


def test_waves_with_their_own_firing_times_give_the_stored_image():
    stored = us.read(THIRD / "compounded.zarr")
    again = us.replay(us.load_recipe(THIRD / "compounded.zarr"), us.read(THIRD / "channels.zarr"))
    assert us.grid_of(again).matches(us.grid_of(stored))
    np.testing.assert_allclose(again, stored, atol=1e-3)
    assert stored.attrs["receive_channels"] == 8


def test_what_format_1_said_by_names_and_history_is_still_known():
    levels, difference = us.read(THIRD / "bmode.tif"), us.read(THIRD / "difference.zarr")
    assert (us.quantity_of(levels), us.quantity_of(difference)) == ("db", "amplitude")
    assert grey_scale(levels).black == -90
    assert levels["time"][3] == pytest.approx(0.05)
    assert metadata_of(difference).clutter_filter == "difference"
    assert us.figure(us.read(THIRD / "speed.tif")).title == "Speed (mm/s)"


def test_an_imported_table_loses_only_the_grid_that_was_guessed():
    facts = us.describe(us.read(SECOND / "imported.csv"))
    assert (facts["pixel_mm"], facts["frequency_mhz"], facts["frame_rate_hz"]) == (None, 6.25, 200)


def test_a_study_reruns_into_its_folder_with_an_added_block(recording, tmp_path, cli):
    shutil.copytree(SECOND / "ulm", tmp_path / "out")
    shutil.copy(SECOND / "ulm/recipe.yaml", tmp_path)
    for number in (2, 1):
        us.save(recording[20 * number - 20 :][:20, :30, 40:], tmp_path / f"blocks/block{number}.zarr")
        rerun = ["ulm", tmp_path / "blocks", "-o", tmp_path / "out", "--recipe", tmp_path / "recipe.yaml"]
        cli(*rerun, fails="another input" if number == 2 else None)
    now, then = (us.read(folder / "localizations.csv") for folder in (tmp_path / "out", SECOND / "ulm"))
    assert now["block"].max() == 1
    np.testing.assert_allclose(now[: len(then)], then, atol=1e-4)


def test_a_restored_image_is_replaced_by_its_own_job_only(sample_data, tmp_path, cli):
    shutil.copytree(SECOND / "restored", tmp_path / "out")
    cli("segment", sample_data / "teeth/64", "-o", tmp_path / "out", fails="another job")
    cli("restore", sample_data / "teeth/64", "-o", tmp_path / "out", "--channels", 64)
    assert us.read(tmp_path / "out/tooth.tif").shape == (512, 512)
