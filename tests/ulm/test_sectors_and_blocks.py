import numpy as np
import pandas as pd
import pytest
from phantoms import noise, spots, stack, vessel_block
from scenes import channel_data, diverging

import napari_ultrasound as us
from napari_ultrasound.data.frame_times import with_blocks, with_frame_times
from napari_ultrasound.data.geometry.imaged_region import sector_mask
from napari_ultrasound.data.metadata import with_metadata

GAUSSIAN = us.Localization(method="gaussian")
ONE = us.Declutter(cutoff=1)
#: A triangle of 4.6 × 6.5 / 2 mm² in the phantoms' field.
SECTOR = [(5.0, 1.5), (9.6, -1.8), (9.6, 4.7)]


def test_later_stages_leave_out_what_lies_outside_the_sector(tmp_path):
    vessels = [[(30, 18), (42, 40)], [(4, 2), (20, 6)]]
    us.save(with_metadata(vessel_block(np.random.default_rng(0), vessels), sector=SECTOR), tmp_path / "a.zarr")
    recording = us.read(tmp_path / "a.zarr")
    filtered = us.declutter(recording, ONE)
    assert not filtered.values[:, ~sector_mask(recording, us.grid_of(recording))].any()
    everywhere = us.localize(us.declutter(with_metadata(recording, sector=None), ONE), GAUSSIAN)
    assert everywhere["z_mm"].min() < 6
    for frames in (filtered, with_metadata(us.declutter(with_metadata(recording, sector=None), ONE), sector=SECTOR)):
        found = us.localize(frames, GAUSSIAN)
        assert len(found) > 300 and found["z_mm"].min() > 7.5
    us.save(us.track(found), tmp_path / "tracks.csv")
    tracks = us.read(tmp_path / "tracks.csv")
    assert us.region_statistics(tracks)["area_mm2"] == pytest.approx(4.6 * 6.5 / 2, rel=0.02)
    wider = us.calibrate(tracks, us.Calibration(pixel_x_mm=0.25))
    assert us.region_statistics(wider)["area_mm2"] == pytest.approx(4.6 * 6.5, rel=0.02)


def test_the_black_around_a_sector_does_not_raise_the_scores():
    rng = np.random.default_rng(0)
    first, second = (stack(rng.integers(0, 256, (48, 56), np.uint8)) for _ in range(2))
    inside = sector_mask(with_metadata(first, sector=SECTOR), us.grid_of(first))
    sectors = [with_metadata(image * inside, sector=SECTOR) for image in (first, second)]
    whole = us.image_quality(first, reference=second)
    assert us.image_quality(sectors[0], reference=sectors[1])["psnr_db"] == pytest.approx(whole["psnr_db"], abs=0.5)


def superframes(pause_s):
    """Three bursts of one bubble, which goes on from where it was, over tissue that changes between them."""
    rng = np.random.default_rng(0)
    path = np.array([6, 8]) + np.arange(60)[:, None, None] * np.array([0.5, 0.65])
    phases = np.exp(1.3j * np.arange(60))[:, None, None]
    tissue = 300 * np.repeat(noise(rng, 3, 44, 56), 20, axis=0)
    frames = stack((40 * phases * spots(path, (44, 56)) + tissue + noise(rng, 60, 44, 56)).astype(np.complex64))
    blocks = np.arange(60) // 20
    return with_blocks(with_frame_times(frames, np.arange(60) / 500 + pause_s * blocks), blocks)


@pytest.mark.parametrize("method", ["gaussian", "srusnet"])
@pytest.mark.parametrize("pause_s", [0, 0.3])
def test_no_filter_and_no_track_crosses_from_one_block_to_the_next(method, pause_s):
    filtered = us.declutter(superframes(pause_s))
    assert us.history_of(filtered)[-1]["found"]["cutoffs"] == [1, 1, 1]
    tracks = us.track(us.localize(filtered, us.Localization(method=method)))
    assert tracks.groupby("track")["block"].unique().map(list).tolist() == [[0], [1], [2]]
    assert (tracks["block"] == tracks["frame"] // 20).all()
    assert tracks["speed_mm_s"].median() == pytest.approx(500 * np.hypot(0.05, 0.65 * 0.125), rel=0.03)


def test_a_study_numbers_the_blocks_of_its_files_on(tmp_path):
    for name in "ab":
        us.save(superframes(0.3), tmp_path / f"in/{name}.zarr")
    assert us.describe(us.read(tmp_path / "in/a.zarr"))["blocks"] == 3
    us.run_ulm(tmp_path / "in", tmp_path / "out", us.UlmRecipe(GAUSSIAN, us.Motion(motion="off")))
    found = us.read(tmp_path / "out/localizations.csv")
    assert (found["block"] == found["frame"] // 20).all()
    assert us.track(found)["track"].nunique() == 6


def test_a_short_pause_does_not_lower_the_frame_rate():
    assert us.frame_rate_of(superframes(0.0008)) == pytest.approx(500)
    assert us.frame_rate_of(us.calibrate(superframes(0.0008), us.Calibration(frame_rate_hz=250))) == pytest.approx(250)


def test_a_tiff_keeps_the_blocks(tmp_path):
    us.save(abs(superframes(0.3)), tmp_path / "a.tif")
    again = us.read(tmp_path / "a.tif")
    assert again["block"].values.tolist() == (np.arange(60) // 20).tolist()
    assert again["time"][20] == pytest.approx(0.34)


@pytest.mark.parametrize("method", ["srusnet", "radial"])
def test_bubbles_far_off_a_sector_s_axis_are_found(method):
    probe = us.Probe.linear(48, 0.26)
    waves = [diverging(probe, (-6, 0, x)) for x in (-1, 1)]
    truth = np.array([(26, 0, 18), (30, 0, -2), (24, 0, -17)]) + np.arange(12)[:, None, None] * [0.08, 0, -0.11]
    frames = [channel_data(probe, waves, points, depth_mm=36) for points in truth]
    rf = np.array(frames) + 0.05 * float(frames[0].max()) * np.random.default_rng(0).normal(size=(12, *frames[0].shape))
    data = us.make_stack(rf, ["time", *frames[0].dims], acquisition=us.acquisition_of(frames[0]))
    found = us.localize(us.compound(data), us.Localization(method=method))
    rows = {"frame": np.repeat(np.arange(12), 3), "z_mm": truth[..., 0].ravel(), "x_mm": truth[..., 2].ravel()}
    scores = us.evaluate(found, truth=pd.DataFrame(rows))
    assert scores["jaccard"] > 0.9
    assert scores["rmse_mm"] < 1.54 / 3 / 6
