"""Tables that do not know their recording, or lie beside the recipe of another."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from phantoms import table

import napari_ultrasound as us

REGION = (6, 0, 6, 5, 10, 5, 10, 0)


@pytest.fixture(scope="module")
def rows():
    """Eighty oblique paths at 25 mm/s, in ten vessels."""
    rng = np.random.default_rng(0)
    starts = np.repeat(rng.uniform((6.5, 0.5), (8.5, 2.5), (10, 2)), 8, axis=0) + rng.normal(0, 0.02, (80, 2))
    points = starts[:, None] + np.arange(30)[:, None] * [0.03, 0.04]
    return table(points.reshape(-1, 1, 2), block=np.repeat(np.arange(80), 30))


def plain(rows):
    return pd.DataFrame(rows.to_dict("list"))


@pytest.mark.parametrize("step", [us.track, us.density_map, us.saturation])
def test_the_frequency_is_asked_for_and_never_guessed(rows, step):
    with pytest.raises(us.InputError, match=r"frequency.*make_table"):
        step(plain(rows))


def test_make_table_gives_what_the_recording_did(rows):
    tracks, region = us.track(rows), us.Region(region=REGION)
    again = us.track(us.make_table(plain(rows), frequency_mhz=7.7, frame_rate_hz=500))
    pd.testing.assert_frame_equal(again, tracks)
    for name, value in us.region_statistics(tracks, region).values.items():
        assert us.region_statistics(again, region)[name] == pytest.approx(value, rel=0.03)
    assert us.resolution(again)["resolution_mm"] == pytest.approx(us.resolution(tracks)["resolution_mm"], rel=0.1)
    merged = tracks.merge(pd.DataFrame({"track": range(80), "group": 1}))
    assert us.flow_map(us.make_table(merged, like=tracks)).equals(us.flow_map(tracks))


def test_density_is_withheld_where_the_image_s_size_is_unknown(rows):
    report = us.region_statistics(us.make_table(plain(us.track(rows)), frequency_mhz=7.7))
    assert (report["vessel_density_percent"], report["mean_speed_mm_s"]) == (None, pytest.approx(25))
    assert "region" in report["note"]


def test_tables_are_joined_with_their_tracks_numbered_on(rows):
    tracks = us.track(rows)
    with pytest.raises(us.InputError, match="two rows for one frame"):
        us.flow_map(pd.concat([tracks, tracks]))
    joined = us.make_table([tracks, tracks])
    assert (joined["track"].nunique(), joined["frame"].max()) == (160, 2 * 2400 - 1)
    counts = [us.flow_map(one, us.FlowMap(quantity="track-density")) for one in (tracks, joined)]
    np.testing.assert_array_equal(2 * counts[0], counts[1])


@pytest.mark.parametrize(
    "columns", [{"frame": [0], "z": [1.0], "x": [1.0]}, {"frame": [0], "z_mm": [None], "x_mm": [1]}]
)
def test_a_table_without_positions_is_explained(columns):
    with pytest.raises(us.InputError, match=r"z_mm|position"):
        us.density_map(pd.DataFrame(columns), us.Density(map_pixel_um=10))


def test_commands_take_what_a_table_lacks(rows, tmp_path, cli):
    plain(rows).to_csv(tmp_path / "a.csv", index=False)
    assert json.loads(cli("info", tmp_path / "a.csv", "--json"))["pixel_mm"] is None
    cli("map", tmp_path / "a.csv", "-o", tmp_path / "a.tif", fails="--frequency-mhz")
    cli("map", tmp_path / "a.csv", "-o", tmp_path / "a.tif", "--map-pixel-um", 20)
    assert us.read(tmp_path / "a.tif").sum() == len(rows)
    cli("track", tmp_path / "a.csv", "-o", tmp_path / "b.csv", "--frequency-mhz", 7.7, "--frame-rate-hz", 500)
    (tmp_path / "b.recipe.yaml").unlink()
    cli("flow", tmp_path / "b.csv", "-o", tmp_path / "b.tif", "--frequency-mhz", 7.7)
    speed = us.read(tmp_path / "b.tif")
    assert (speed.name, np.nanmedian(speed)) == ("speed_mm_s", pytest.approx(25))


def test_a_pixel_size_does_not_stand_in_for_the_wavelength_in_a_figure(rows, tmp_path):
    (plain(rows)[["frame", "z_mm", "x_mm"]] * [1, 10, 8]).to_csv(tmp_path / "a.csv", index=False)
    names = {"frame": "frame", "z": "z_mm", "x": "x_mm", "pixel_z_mm": 0.1, "pixel_x_mm": 0.125}
    tracks = us.track(us.import_table(tmp_path / "a.csv", us.TableImport(**names)))
    for measure in (us.resolution, us.region_statistics):
        with pytest.raises(us.InputError, match="frequency"):
            measure(tracks)


def test_a_stale_recipe_is_not_used_but_that_of_an_edited_table_is(rows, tmp_path, cli):
    us.save(rows, tmp_path / "a.csv")
    shutil.copy(tmp_path / "a.recipe.yaml", tmp_path / "b.recipe.yaml")
    plain(rows).assign(z_mm=rows["z_mm"] + 4).to_csv(tmp_path / "b.csv", index=False)
    cli("map", tmp_path / "b.csv", "-o", tmp_path / "b.tif", fails="b.recipe.yaml describes another table")
    cli("map", tmp_path / "b.csv", "-o", tmp_path / "b.tif", "--frequency-mhz", 5)
    assert us.read(tmp_path / "b.tif").sum() == len(rows)
    plain(rows)[:500].to_csv(tmp_path / "a.csv", index=False)
    assert us.grid_of(us.read(tmp_path / "a.csv")) == us.grid_of(rows)


def test_the_recipe_of_another_recording_of_the_same_size_is_not_used(rows, tmp_path):
    us.save(rows, tmp_path / "a.csv")
    plain(rows).sample(frac=0.3, random_state=0).round(6).to_csv(tmp_path / "a.csv", index=False)
    assert us.frame_rate_of(us.read(tmp_path / "a.csv")) == 500
    plain(rows).assign(x_mm=rows["x_mm"] + 0.01).to_csv(tmp_path / "a.csv", index=False)
    assert us.frame_rate_of(us.read(tmp_path / "a.csv")) is None


def test_speeds_follow_a_frame_rate_that_is_given_later(rows):
    np.testing.assert_allclose(us.make_table(us.track(rows), frame_rate_hz=100)["speed_mm_s"], 5, rtol=1e-6)


def test_a_map_grows_to_hold_points_that_were_moved(rows):
    assert us.density_map(rows.assign(x_mm=rows["x_mm"] - 7)).sum() == len(rows)


def test_tracks_in_pixels_are_calibrated_with_unequal_sides():
    in_pixels = pd.DataFrame({"frame": np.arange(30), "z_px": np.arange(30) * 0.3, "x_px": np.arange(30) * 0.2})
    settings = us.Calibration(pixel_z_mm=0.1, pixel_x_mm=0.2, frame_rate_hz=100)
    tracks = us.calibrate(us.track(in_pixels), settings)
    np.testing.assert_allclose(tracks[["vz_mm_s", "vx_mm_s", "speed_mm_s"]], [[3, 4, 5]] * 30, rtol=1e-6)
    np.testing.assert_allclose(tracks[["z_mm", "x_mm"]].iloc[-1], [0.87, 1.16], rtol=1e-6)
    np.testing.assert_allclose(us.calibrate(tracks, us.Calibration(frame_rate_hz=300))["speed_mm_s"], 15, rtol=1e-6)
