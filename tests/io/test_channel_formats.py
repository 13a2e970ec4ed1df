"""One analytic point, written with each format's own time origin, beamforms to its place within λ/10."""

import h5py
import hdf5plugin
import numpy as np
import pytest
import pyuff_ustb as uff
from matlab import write_mat
from phantoms import SPEED, brightest, element_x, firing_delays, point_echo

import napari_ultrasound as us

ANGLES, TIMES = np.array([-8.0, 0, 8]), 6 + np.arange(480) / 20
AROUND = us.Compounding(top_mm=12.5, bottom_mm=15.5, left_mm=1, right_mm=4, step_z_mm=0.01, step_x_mm=0.01)
GEOMETRY = np.column_stack([element_x() / 1e3, np.zeros((64, 2))])


def assert_in_place(data, point=(14.0, 2.5)):
    image = us.compound(data, AROUND)
    assert brightest(image) == pytest.approx(point, abs=SPEED / 5 / 10)
    # 3 angles of 47 elements under a Hann window: a lower peak would mean that they do not add in phase.
    assert abs(image).max() > 0.85 * 3 * 23 * abs(data).max()


def echoes(late_us=(0, 0, 0), baseband=False):
    signal = np.array([point_echo(TIMES - late, angle) for angle, late in zip(ANGLES, late_us)])
    return (signal * np.exp(-10j * np.pi * TIMES)).astype(np.complex64) if baseband else signal.real.astype(np.float32)


def from_first_firing(baseband=False, peak_us=0):
    return echoes([firing_delays(angle)[1] + peak_us for angle in ANGLES], baseband)


@pytest.mark.parametrize("version", ["5", "7.3"])
@pytest.mark.parametrize("field", ["TXangle", "TXdelay"])
def test_must(tmp_path, version, field):
    transmit = np.radians(ANGLES) if field == "TXangle" else np.array([firing_delays(a)[0] / 1e6 for a in ANGLES])
    param = {"fs": 20e6, "fc": 5e6, "pitch": 3e-4, "t0": 6e-6, field: transmit}
    assert_in_place(us.read(write_mat(tmp_path / "a.mat", {"RF1": from_first_firing().T, "param1": param}, version)))


@pytest.mark.parametrize("baseband", [False, True])
def test_picmus(tmp_path, baseband):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        group, data = file.create_group("US/US_DATASET0000"), echoes(baseband=baseband)
        group.update({"data/real": data.real, "data/imag": data.imag, "angles": np.radians(ANGLES)})
        group.update(probe_geometry=GEOMETRY.T, sampling_frequency=[20e6], modulation_frequency=[5e6 * baseband])
        group.update(initial_time=[6e-6], sound_speed=[1540])
    assert_in_place(us.calibrate(us.read(tmp_path / "a.hdf5"), us.Calibration(frequency_mhz=5)))


def write_pybf(path, simulated=False, mode="PW_3_8", **changes):
    shots = echoes() if simulated else from_first_firing()
    timing = {"hardware_params/start_time": 7e-6, "hardware_params/correction_time": 1e-6}
    facts = {"sim_params/start_time": 1e-6, "data/correction_time_shift": -6e-6} if simulated else timing
    facts |= {f"data/tx_mode/{mode}": np.radians(ANGLES), "data/f_sampling": 20e6}
    facts |= {f"trans_params/{name}": v for name, v in ({"f_central": 5e6, "x_pitch": 3e-4} | changes).items()}
    with h5py.File(path, "w") as file:
        file.update({f"data/rf_data/frame_1/shot_{n}": shot for n, shot in enumerate(shots, start=1)})
        file.update({name: np.atleast_2d(value) for name, value in facts.items()})
    return path


@pytest.mark.parametrize("simulated", [False, True])
def test_pybf(tmp_path, simulated):
    assert_in_place(us.read(write_pybf(tmp_path / "a.hdf5", simulated)))


def test_pybf_of_another_mode_opens_without_transmits(tmp_path, cli):
    path = write_pybf(tmp_path / "a.hdf5", mode="DW_3_8")
    assert "plane waves only" in cli("info", path)
    assert us.acquisition_of(us.read(path)).transmit_count is None


@pytest.mark.parametrize(
    ("change", "cause"), [({"x_num_of_elements": 96}, "96 elements"), ({"x_width": 4e-4}, "width")]
)
def test_pybf_that_contradicts_itself(tmp_path, change, cause):
    with pytest.raises(us.InputError, match=cause):
        us.read(write_pybf(tmp_path / "a.hdf5", **change))


def write_zea(path, root, baseband):
    data = from_first_firing(baseband, peak_us=0.5).swapaxes(1, 2)[None]
    with h5py.File(path, "w") as file:
        raw = np.stack([data.real, data.imag], -1) if baseband else data[..., None]
        file.create_dataset(f"{root}data/raw_data", data=raw, **hdf5plugin.Blosc())
        file["probe/probe_geometry" if root else "scan/probe_geometry"] = GEOMETRY
        scan = file.require_group(f"{root}scan")
        scan.update(sampling_frequency=20e6, center_frequency=5e6, demodulation_frequency=5e6, t_peak=[5e-7] * 3)
        scan.update(initial_times=[6e-6] * 3, focus_distances=[np.inf] * 3)
        scan["t0_delays"] = [firing_delays(angle)[0] / 1e6 for angle in ANGLES]
    return path


@pytest.mark.parametrize(("root", "baseband"), [("tracks/track_0/", False), ("", True)])
def test_zea(tmp_path, root, baseband):
    assert_in_place(us.read(write_zea(tmp_path / "a.hdf5", root, baseband)))


def write_uff(path, baseband, wavefront=uff.Wavefront.plane, count=3):
    delays_us = np.array([0.7, 0, -0.4])
    waves = [
        uff.Wave(wavefront=wavefront, source=uff.Point(distance=np.inf, azimuth=a, elevation=0.0), delay=d / 1e6)
        for a, d in zip(np.radians(ANGLES), delays_us)
    ]
    uff.ChannelData(
        data=echoes(-delays_us, baseband)[:count].T[..., None],
        sequence=waves if count > 1 else waves[0],
        probe=uff.LinearArray(N=64, pitch=3e-4, element_width=2.7e-4, element_height=5e-3),
        pulse=uff.Pulse(center_frequency=5e6),
        sampling_frequency=20e6,
        modulation_frequency=5e6 * baseband,
        initial_time=6e-6,
        sound_speed=1540.0,
    ).write(str(path), "channel_data", ignore_missing_compulsory_fields=True)
    return path


@pytest.mark.parametrize(("baseband", "wavefront"), [(False, uff.Wavefront.plane), (True, uff.Wavefront.spherical)])
def test_uff(tmp_path, baseband, wavefront):
    assert_in_place(us.read(write_uff(tmp_path / "a.uff", baseband, wavefront)))


def test_uff_of_one_wave(tmp_path):
    image = us.compound(us.read(write_uff(tmp_path / "a.uff", False, count=1)), AROUND)
    assert brightest(image) == pytest.approx((14, 2.5), abs=0.03)


def test_beamformed_uff(tmp_path):
    scan = uff.LinearScan(x_axis=np.linspace(-2e-3, 2e-3, 21), z_axis=np.linspace(5e-3, 8e-3, 31))
    spot = np.exp(-((scan.x - 1e-3) ** 2 + (scan.z - 6e-3) ** 2) / 1e-7) * (1 + 1j)
    data = uff.BeamformedData(scan=scan, data=np.stack([spot, 2 * spot], -1)[:, None, None])
    data.write(str(tmp_path / "a.uff"), "b_data", ignore_missing_compulsory_fields=True)
    stack = us.read(tmp_path / "a.uff")
    assert dict(stack.sizes) == {"time": 2, "z": 31, "x": 21}
    assert brightest(stack[1]) == pytest.approx((6, 1))
