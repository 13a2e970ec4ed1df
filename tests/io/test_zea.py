import h5py
import numpy as np
import pytest
from phantoms import brightest, element_x, firing_delays, noise, point_echo

import napari_ultrasound as us


def add_track(file, number=0, frames=4, sent=5e6, waits=None):
    echo = point_echo(6 + np.arange(480) / 20 - 1e6 / sent, 0).real.T
    file[f"tracks/track_{number}/data/raw_data"] = np.tile(echo[..., None], (frames, 2, 1, 1, 1)).astype(np.float32)
    scan = file.create_group(f"tracks/track_{number}/scan")
    scan.update(sampling_frequency=20e6, center_frequency=sent, demodulation_frequency=5e6, initial_times=[6e-6] * 2)
    scan["probe_geometry"] = np.column_stack([element_x() / 1e3, np.zeros((64, 2))])
    scan["t0_delays"] = [firing_delays(0)[0] / 1e6] * 2
    scan["time_to_next_transmit"] = np.broadcast_to(1e-4 if waits is None else waits, (frames, 2)).astype(np.float32)


def test_harmonic_echoes_are_received_at_their_own_frequency(tmp_path):
    images = []
    for sent in (5e6, 2.5e6):
        with h5py.File(tmp_path / "a.hdf5", "w") as file:
            add_track(file, frames=1, sent=sent)
        images.append(us.compound(us.read(tmp_path / "a.hdf5")))
    assert brightest(images[1]) == pytest.approx((14, 2.5), abs=0.1)
    assert float(abs(images[1]).max()) == pytest.approx(float(abs(images[0]).max()), rel=0.05)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ([0, 0, 1, 1] * 4, [1250] * 2),
        ([0, 1] * 8, [1250] * 2),
        ([0] * 8 + [1] * 8, [5000, 1e4 / 6]),
        (None, [None] * 2),
    ],
)
def test_tracks_share_the_clock(tmp_path, schedule, rates):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        add_track(file, 0)
        add_track(file, 1, waits=3e-4)
        if schedule:
            file["track_schedule"] = schedule
    for data, rate in zip(us.read_all(tmp_path / "a.hdf5").values(), rates, strict=True):
        assert us.frame_rate_of(data) == (rate and pytest.approx(rate, 1e-5))


def test_a_pause_between_frames_is_kept(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        add_track(file, waits=[[1e-4, 1e-4], [1e-4, 9e-4], [1e-4, 1e-4], [1e-4, 0]])
    assert us.read(tmp_path / "a.hdf5")["time"].values == pytest.approx([0, 2e-4, 12e-4, 14e-4])


def write_images(path, kind, values, bend=0):
    z, x = np.meshgrid(5 + 0.05 * np.arange(6), -1 + 0.1 * np.arange(9), indexing="ij")
    with h5py.File(path, "w") as file:
        group = file.create_group(f"tracks/track_0/data/{kind}")
        group.update(values=values, timestamps=np.float32(np.arange(len(values)) / 400))
        group["coordinates"] = np.float32(np.dstack([x, 0 * x, z + bend * x**2]) / 1e3)
    return path


@pytest.mark.parametrize("kind", ["beamformed_data", "envelope_data"])
def test_images_have_their_grid_and_times(tmp_path, kind):
    iq = noise(np.random.default_rng(0), 5, 6, 9)
    stored, right = (abs(iq), abs(iq)) if kind == "envelope_data" else (np.stack([iq.real, iq.imag], -1), iq)
    data = us.read(write_images(tmp_path / "a.hdf5", kind, stored))
    np.testing.assert_array_equal(data, right)
    assert (*us.grid_of(data).origin, *us.grid_of(data).step) == pytest.approx((5, -1, 0.05, 0.1))
    assert us.frame_rate_of(data) == pytest.approx(400)


def test_volumes_and_sectors_are_refused(tmp_path):
    with pytest.raises(us.InputError, match="3-D volume"):
        us.read(write_images(tmp_path / "a.hdf5", "beamformed_data", np.ones((5, 6, 9, 4, 2))))
    with pytest.raises(us.InputError, match="Scan-convert"):
        us.read(write_images(tmp_path / "a.hdf5", "envelope_data", np.ones((5, 6, 9)), bend=1))
