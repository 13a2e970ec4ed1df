from fractions import Fraction

import av
import numpy as np
import pytest
from matlab import write_mat

import napari_ultrasound as us
from napari_ultrasound.data.frame_times import uneven_times_of
from napari_ultrasound.io.containers import lazy

CORNER = np.zeros((32, 48), np.uint8)
CORNER[:8, :16] = 200


def write(path, slots=range(4), rate=30, aspect=None, **turn):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=rate, width=48, height=32)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if turn:
            stream.set_display_rotation(**turn)
        for slot in slots:
            frame = av.VideoFrame.from_ndarray(CORNER, "gray")
            frame.pts = slot
            frame.time_base = Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv", "mov"])
def test_missing_frames_keep_the_rate_and_leave_gaps(tmp_path, suffix):
    slots = np.delete(np.arange(30), [9, 20, 21, 22])
    data = us.read(write(tmp_path / f"a.{suffix}", slots.tolist()))
    assert us.frame_rate_of(data) == pytest.approx(30)
    assert data["time"].values == pytest.approx(slots / 30)


@pytest.mark.parametrize("rate", [30, 300, 800])
def test_a_coarse_clock_gives_the_plain_rate(tmp_path, rate):
    data = us.read(write(tmp_path / "a.mkv", range(20), rate))
    assert us.frame_rate_of(data) == pytest.approx(rate)
    assert uneven_times_of(data) is None


@pytest.mark.parametrize("name", ["ImSet", "Imset"])
@pytest.mark.parametrize("slots", [[0, 1, 2, 3, 4], [0, 1, 2, 4, 5]])
def test_ultra_sr_gives_the_true_rate(tmp_path, name, slots):
    write_mat(tmp_path / "metadata.mat", {"PxSet": {"dz": 5e-5, "dx": 1e-4}, name: {"frame_rate_Hz": 500}})
    data = us.read(write(tmp_path / "a.avi", slots))
    assert data["time"].values == pytest.approx(np.array(slots) / 500)
    assert us.grid_of(data).step == pytest.approx((0.05, 0.1))


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_video_is_turned_as_a_player_shows_it(tmp_path, monkeypatch, degrees, mirrored):
    monkeypatch.setattr(lazy, "EAGER_BYTES", 1000 if mirrored else 2**20)
    data = us.read(write(tmp_path / "a.mp4", degrees=degrees, hflip=mirrored))
    turned = np.rot90(CORNER, degrees // 90)
    np.testing.assert_allclose(data[2], turned[:, ::-1] if mirrored else turned, atol=20)


@pytest.mark.parametrize(("degrees", "shape", "width"), [(0, (32, 48), 16 / 15), (90, (48, 32), 15 / 16)])
def test_wide_pixels_keep_their_samples_and_their_shape(tmp_path, degrees, shape, width):
    grid = us.grid_of(us.read(write(tmp_path / "a.mp4", aspect=Fraction(16, 15), degrees=degrees)))
    assert (grid.shape, grid.unit) == (shape, "px")
    assert grid.step == pytest.approx((1, width))
