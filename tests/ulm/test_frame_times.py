"""Repeated and missing frames."""

import json

import av
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import noise, spots, stack, vessel_block

import napari_ultrasound as us
from napari_ultrasound.data.frame_times import with_frame_times
from napari_ultrasound.data.repeats import distinct_frames, without_repeats

GAUSSIAN = us.Localization(method="gaussian")
#: 0.04 mm down and 0.03 mm across in each of the scanner's frames.
STEP_PX = np.array([0.4, 0.24])


def flowing(times, rate=500):
    """Two bubbles at 0.05 mm a frame, seen at these times, which count the scanner's frames."""
    points = np.array([[4.0, 5], [8, 25]]) + np.asarray(times)[:, None, None] * STEP_PX
    return stack(30 * spots(points, (48, 56)) + noise(np.random.default_rng(0), len(times), 48, 56), rate=rate)


def recorded_at(recording, factor):
    """As a recorder that runs this many times faster than the scanner stores it."""
    shown = (np.arange(round(len(recording) * factor)) / factor + 1e-9).astype(int)
    return stack(recording.values[shown], rate=500 * factor)


@pytest.mark.parametrize("factor", [2, 3, 1.2, 2.5])
def test_repeats_change_neither_the_cut_off_nor_the_bubbles_nor_their_speed(factor):
    original = vessel_block(np.random.default_rng(0), [[(5, 5), (40, 30)], [(40, 50), (8, 35)]], frames=80, bubbles=3)
    once, repeated = (us.localize(us.declutter(one), GAUSSIAN) for one in (original, recorded_at(original, factor)))
    np.testing.assert_allclose(repeated[["z_mm", "x_mm"]], once[["z_mm", "x_mm"]], atol=1e-6)
    np.testing.assert_allclose(repeated["time_s"], once["frame"] / 500, atol=0.4 / 500)
    np.testing.assert_array_equal(repeated["frame"], np.ceil(once["frame"] * factor - 1e-6))
    tracks = us.track(us.correct_motion(repeated, tissue=recorded_at(original, factor)))
    np.testing.assert_allclose(tracks["speed_mm_s"], us.track(once)["speed_mm_s"], rtol=0.01)


@pytest.mark.parametrize(
    "times",
    [np.delete(np.arange(70), [20, 41, 42]), np.r_[np.arange(35), 35 + 1.35 * np.arange(25)]],
    ids=["missing frames", "a slower second half"],
)
def test_speeds_are_right_at_uneven_times(times, tmp_path):
    frames = flowing(times)
    frames = frames.assign_coords(time=("time", times / 500, {"units": "s"}))
    us.save(us.localize(frames, GAUSSIAN), tmp_path / "a.csv")
    tracks = us.track(us.read(tmp_path / "a.csv"))
    assert tracks["frame"].tolist() == 2 * list(range(len(times)))
    np.testing.assert_allclose(tracks["speed_mm_s"], 25, rtol=0.09)
    np.testing.assert_allclose(tracks["time_s"], np.tile(times / 500, 2), atol=1e-9)


def test_a_freeze_is_a_pause_and_not_a_bubble_that_stands_still():
    frames = flowing(np.r_[np.arange(25), np.arange(45, 70)]).values
    frozen = stack(frames[np.r_[np.arange(25), [24] * 20, np.arange(25, 50)]])
    tracks = us.track(us.localize(frozen, GAUSSIAN))
    assert tracks.groupby("track").size().tolist() == [25] * 4
    np.testing.assert_allclose(tracks["speed_mm_s"], 25, rtol=0.09)


def test_a_corrected_rate_is_the_scanner_s_and_keeps_gaps():
    doubled = us.calibrate(recorded_at(flowing(np.arange(20)), 2), us.Calibration(frame_rate_hz=40))
    assert (len(doubled), us.frame_rate_of(doubled)) == (20, 40)
    gap = us.make_stack(flowing(np.arange(5)).values, ["time", "z", "x"], frame_times_s=[0, 1, 2, 4, 5])
    np.testing.assert_allclose(us.calibrate(gap, us.Calibration(frame_rate_hz=10))["time"], [0, 0.1, 0.2, 0.4, 0.5])


@given(st.lists(st.integers(1, 6), min_size=4, max_size=30))
def test_each_frame_counts_once_at_rising_times(copies):
    frames = noise(np.random.default_rng(0), len(copies), 4, 5)
    distinct, numbers = without_repeats(stack(np.repeat(frames, copies, axis=0)))
    np.testing.assert_array_equal(distinct, frames)
    assert (np.diff(distinct["time"]) > 0).all()
    assert abs(distinct["time"] * 500 - numbers).max() < 1.5


def test_calm_blank_and_still_frames_are_not_repeats():
    rng = np.random.default_rng(0)
    heartbeat = np.maximum(np.sin(np.arange(120) * 2 * np.pi / 12), 0.05).cumsum()
    beating = (
        128 + 90 * np.sin(np.arange(40)[:, None] / 3 + heartbeat[:, None, None] / 5) + rng.normal(0, 1, (120, 40, 30))
    )
    blank = np.zeros((30, 8, 9), np.uint8)
    blank[::7, 3, 4] = 200
    for frames in (beating.astype(np.uint8), blank, np.tile(noise(rng, 8, 9), (10, 1, 1))):
        assert len(distinct_frames(stack(frames))) == len(frames)


@pytest.mark.parametrize(("name", "codec", "pixels"), [("a.mp4", "libx264", "yuv420p"), ("a.avi", "mjpeg", "yuvj420p")])
def test_a_frame_grabber_s_compressed_video(tmp_path, cli, name, codec, pixels):
    grey = np.clip(6 * abs(flowing(np.arange(60)).values), 0, 255).astype(np.uint8)
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, rate=30, height=48, width=56, pix_fmt=pixels, bit_rate=10**6)
        for frame in np.repeat(grey, 3, axis=0):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())
    facts = json.loads(cli("info", tmp_path / name, "--json"))
    assert (facts["sizes"]["time"], facts["frame_rate_hz"]) == (60, pytest.approx(10))
    for typed, rate in ((30, 10), (12, 12)):
        assert json.loads(cli("info", tmp_path / name, "--json", "--frame-rate-hz", typed))["frame_rate_hz"] == rate
    cli(
        "ulm", tmp_path / name, "-o", tmp_path / "out", "--pixel-z-mm", 0.1, "--pixel-x-mm", 0.125, "--method", "radial"
    )
    assert pd.read_csv(tmp_path / "out/tracks.csv")["speed_mm_s"].median() == pytest.approx(0.5, rel=0.03)


def test_blocks_with_and_without_missing_frames_make_one_table(tmp_path):
    for name, times in (("1", np.arange(40)), ("2", np.delete(np.arange(40), 9))):
        frames = flowing(times).assign_coords(time=("time", times / 500, {"units": "s"}))
        us.save(frames, tmp_path / f"blocks/{name}.zarr")
    recipe = us.UlmRecipe(GAUSSIAN, us.Declutter(filter="none"), us.Motion(motion="off"))
    assert us.run_ulm(tmp_path / "blocks", tmp_path / "out", recipe).failures == []
    tracks = pd.read_csv(tmp_path / "out/tracks.csv")
    assert tracks.groupby("block")["time_s"].max().tolist() == [39 / 500] * 2
    np.testing.assert_allclose(tracks["speed_mm_s"], 25, rtol=0.09)


def test_swapping_the_image_axes_keeps_the_gaps():
    times = np.r_[0:8, 11:20]
    recording = with_frame_times(flowing(times), times / 500)
    swapped = us.calibrate(recording, us.Calibration(axes=["time", "x", "z"]))
    np.testing.assert_array_equal(swapped, recording.values.swapaxes(1, 2))
    np.testing.assert_allclose(swapped["time"], times / 500)
