import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import noise, stack, table
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

import napari_ultrasound as us
from napari_ultrasound.ulm.assignment import best_pairs

TIME = np.arange(60)[:, None, None]


def crossing():
    """Two bubbles that meet: 0.05 mm a frame to the right, and 0.08 downwards."""
    return np.array([[8, 0.5], [5.6, 2]]) + TIME * np.array([[0, 0.05], [0.08, 0]])


def test_tracks_pass_through_a_crossing_and_over_a_gap():
    points = crossing() + np.random.default_rng(0).normal(0, 0.008, (60, 2, 2))
    points[10:13, 0] = np.nan
    tracks = us.track(table(points))
    assert tracks.groupby("track").size().tolist() == [60, 60]
    assert tracks["interpolated"].sum() == 3
    means = tracks.groupby("track")[["vz_mm_s", "vx_mm_s"]].mean().sort_values("vz_mm_s")
    np.testing.assert_allclose(means, [[0, 25], [40, 0]], atol=0.4)


def test_tracks_stop_at_a_pause_between_blocks():
    tracks = us.track(table(crossing(), block=np.repeat([0, 1], [40, 80])))
    assert sorted(tracks.groupby("track").size()) == [20, 20, 40, 40]
    assert tracks["frame"].max() == 59


def test_the_speed_limit_is_in_physical_units():
    assert us.track(table(crossing()), us.Tracking(max_speed=30))["speed_mm_s"].round().unique().tolist() == [25]


def test_chance_points_make_no_tracks():
    assert us.track(table(np.random.default_rng(0).uniform((5, -2), (11, 6), (200, 4, 2)))).empty


@given(st.integers(0, 1000))
def test_sparse_assignment_is_optimal(seed):
    rng = np.random.default_rng(seed)
    gains = rng.normal(size=(80, 70)) * (rng.random((80, 70)) < 0.04)
    pairs = np.argwhere(gains)
    chosen = pairs[best_pairs(pairs, gains[gains != 0])]
    assert gains[tuple(chosen.T)].sum() == pytest.approx(
        gains.clip(0)[linear_sum_assignment(gains.clip(0), True)].sum()
    )


@pytest.mark.parametrize(
    ("quantity", "rightwards", "downwards"),
    [("speed", 25, 40), ("direction", 90, 0), ("axial-flow", 0, 40), ("track-density", 1, 1)],
)
def test_flow_maps(quantity, rightwards, downwards):
    image = us.flow_map(us.track(table(crossing() + 0.005)), us.FlowMap(quantity=quantity))
    np.testing.assert_allclose(image.sel(z=8.005, method="nearest").sel(x=slice(0.7, 1.5)), rightwards, atol=0.01)
    np.testing.assert_allclose(image.sel(x=2.005, method="nearest").sel(z=slice(6, 7.5)), downwards, atol=0.01)


def tracks_across(depths, step=0.05):
    """A straight track at each depth, one after another."""
    x = np.tile(np.arange(40) * step + 1, len(depths))
    points = np.column_stack([np.repeat(depths, 40), x])[:, None]
    return us.track(table(points, block=np.repeat(np.arange(len(depths)), 40)))


def test_vessel_profile_gives_diameter_and_speed():
    report = us.vessel_profile(tracks_across(np.linspace(7.9, 8.1, 101)), us.VesselProfile(line=(7.5, 2.01, 8.5, 2.01)))
    assert (report["crossings"], report["diameter_mm"], report["mean_speed_mm_s"]) == pytest.approx(
        (101, 0.2, 25), rel=0.03
    )


def test_region_statistics_of_a_half_circle():
    turn = np.linspace(0, np.pi, 100)
    tracks = us.track(table(np.column_stack([7 + 1.5 * np.sin(turn), 2 + 1.5 * np.cos(turn)])[:, None]))
    report = us.region_statistics(tracks, us.Region(region=(6, 0, 6, 4, 9, 4, 9, 0)))
    assert report["tortuosity"] == pytest.approx(np.pi / 2, rel=0.02)
    assert report["mean_speed_mm_s"] == pytest.approx(1.5 * np.pi / 99 * 500, rel=0.02)
    # A curve passes through 1 to 4/π pixels for each pixel of its length.
    assert 1 < report["vessel_density_percent"] / (100 * 1.5 * np.pi * 0.025 / 12) < 4 / np.pi


def test_resolution_follows_the_spread_of_tracks_and_is_not_flattered_by_their_length():
    rng = np.random.default_rng(0)
    vessels = rng.uniform(6, 10, 12)
    fine, coarse = (
        us.resolution(tracks_across(rng.normal(np.repeat(vessels, 30), s)))["resolution_mm"] for s in (0.03, 0.09)
    )
    assert 2 * fine < coarse
    assert (us.resolution(tracks_across(rng.uniform(6, 10, 30)))["resolution_mm"] or 9) > 0.4


def test_saturation_shows_the_time_that_modes_save():
    rng = np.random.default_rng(0)
    points = np.stack([np.full((400, 4), 8.01), rng.uniform(0, 2.5, (400, 4))], -1)
    report = us.saturation(table(points, mode=np.tile(list("abcd"), 400)))
    assert report["composite_saves_percent"] == pytest.approx(75, abs=8)
    assert report["area_mm2"] == pytest.approx(2.5 * 0.025, rel=0.02)


def breathing(shift_px, squeeze=0.0):
    """Speckle that moves, and localizations of five points that are fixed in it."""
    rng = np.random.default_rng(0)
    speckle = ndimage.gaussian_filter(noise(rng, 96, 96), (1, 1.4))
    breath = np.maximum(np.sin(np.arange(80) / 80 * 2 * np.pi), 0)[:, None, None] ** 2
    rest, (z, x) = np.array([[20, 20], [20, 44], [32, 32], [44, 20], [44, 44.0]]), np.indices((64, 64))
    source = [[31.5 + (z - 31.5 - b * shift_px[0]) / (1 + b * squeeze) + 16, x - b * shift_px[1] + 16] for b in breath]
    frames = np.array([ndimage.map_coordinates(speckle, at) for at in source])
    seen = rest + breath * (np.array(shift_px) + (rest - 31.5) * [squeeze, 0])
    to_mm = lambda pixels: pixels * (0.1, 0.125) + (5, -2)  # noqa: E731
    return stack(frames), table(to_mm(seen)), np.tile(to_mm(rest), (80, 1))


@pytest.mark.parametrize(("squeeze", "kind"), [(0, "rigid"), (0.04, "non-rigid")])
def test_two_wavelengths_of_motion_are_corrected_to_a_tenth(squeeze, kind):
    tissue, seen, rest = breathing((4, 1.5), squeeze)
    corrected = us.correct_motion(seen, tissue=tissue)
    assert us.history_of(corrected)[-1]["found"]["correction"] == kind
    assert np.linalg.norm(corrected[["z_mm", "x_mm"]] - rest, axis=1).max() < 0.02
    np.testing.assert_array_equal(corrected[["z_raw_mm", "x_raw_mm"]], seen[["z_mm", "x_mm"]])


def test_slight_motion_is_left_alone_and_a_lost_frame_is_rejected():
    tissue, seen, _ = breathing((0.1, 0))
    tissue[7] = tissue[7].values[::-1, ::-1]
    corrected = us.correct_motion(seen, tissue=tissue)
    np.testing.assert_array_equal(corrected, seen[seen["frame"] != 7])


def test_frames_without_tissue_are_not_moved(recording, found):
    unmoved = us.correct_motion(found, tissue=us.declutter(recording))
    assert us.history_of(unmoved)[-1]["found"]["correction"] == "none: no tissue to follow"
    np.testing.assert_array_equal(unmoved, found)


def test_another_tool_s_table_is_imported_by_its_columns(tmp_path):
    (tmp_path / "a.csv").write_text("Exported\n\nI;X;Z;n\n9;11,5;3;1\n9;21;5;2\n")
    settings = us.TableImport(z="x", x="Z", frame="n", count_from=1, pixel_z_mm=0.1, pixel_x_mm=0.2)
    np.testing.assert_allclose(us.import_table(tmp_path / "a.csv", settings), [[0, 1.05, 0.4], [1, 2, 0.8]])


def test_real_brain_localizations_flow_the_same_way_as_their_neighbours(shared):
    settings = us.TableImport(z="X", x="Z", frame="ImageIndex", count_from=1)
    rows = us.import_table(shared / "outside/contrast/rat_brain_localizations.csv", settings)
    tracks = us.track(rows)
    assert len(tracks) > 0.6 * len(rows)
    early, late = (
        us.flow_map(half, us.FlowMap(quantity="direction")) for _, half in tracks.groupby(tracks["frame"] // 400)
    )
    assert np.nanmean(np.cos(np.radians(early - late))) > 0.6
