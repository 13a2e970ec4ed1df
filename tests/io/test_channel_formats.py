"""One analytic point, written with each format's own time origin, beamforms to its place within λ/10."""

import h5py
import hdf5plugin
import numpy as np
import pytest
import pyuff_ustb as uff
from matlab import Cell, write_mat
from phantoms import SPEED, brightest, element_x, firing_delays, point_echo
from workspaces import workspace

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


def test_pybf(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.update({f"data/rf_data/frame_1/shot_{n}": shot for n, shot in enumerate(echoes(), start=1)})
        file.update({"data/tx_mode/PW_3_8": np.radians([ANGLES]), "data/f_sampling": [[20e6]]})
        file.update({"hardware_params/start_time": [[7e-6]], "hardware_params/correction_time": [[1e-6]]})
        file.update({"trans_params/f_central": [[5e6]], "trans_params/x_pitch": [[3e-4]]})
    assert_in_place(us.read(tmp_path / "a.hdf5"))


def write_zea(path, root, baseband, focus=np.inf):
    data = from_first_firing(baseband, peak_us=0.5).swapaxes(1, 2)[None]
    with h5py.File(path, "w") as file:
        raw = np.stack([data.real, data.imag], -1) if baseband else data[..., None]
        file.create_dataset(f"{root}data/raw_data", data=raw, **hdf5plugin.Blosc())
        file["probe/probe_geometry" if root else "scan/probe_geometry"] = GEOMETRY
        scan = file.require_group(f"{root}scan")
        scan.update(sampling_frequency=20e6, center_frequency=5e6, demodulation_frequency=5e6, t_peak=[5e-7] * 3)
        scan.update(initial_times=[6e-6] * 3, focus_distances=[focus] * 3)
        scan["t0_delays"] = [firing_delays(angle)[0] / 1e6 for angle in ANGLES]
    return path


@pytest.mark.parametrize(("root", "baseband"), [("tracks/track_0/", False), ("", True)])
def test_zea(tmp_path, root, baseband):
    assert_in_place(us.read(write_zea(tmp_path / "a.hdf5", root, baseband)))


def write_uff(path, baseband, wavefront=uff.Wavefront.plane, distance=np.inf, count=3):
    delays_us = np.array([0.7, 0, -0.4])
    waves = [
        uff.Wave(wavefront=wavefront, source=uff.Point(distance=distance, azimuth=a, elevation=0.0), delay=d / 1e6)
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


@pytest.mark.parametrize("mode", ["NS200BW", "NS200BWI", "BS100BW", "BS50BW"])
@pytest.mark.parametrize(("units", "version"), [("mm", "5"), ("wavelengths", "7.3")])
def test_verasonics(tmp_path, mode, units, version):
    image = us.compound(us.read(write_mat(tmp_path / "a.mat", workspace(mode, units), version)), AROUND)
    assert brightest(image) == pytest.approx((14, 2.5), abs=SPEED / 5 / 10)
    assert abs(image).max() > 0.8 * 3 * 23 * 4000


def test_verasonics_pulses_ring_and_rate(tmp_path):
    points = [(14.5, 2.5), (13.5, 2.5), (14.0, 2.5)]
    variables = workspace(pulses=(0.5, 1, -1, 0.5), points=points, last=1)
    data = us.read(write_mat(tmp_path / "a.mat", variables))
    assert list(data["pulse"].values) == ["half_a", "full", "inverted", "half_b"]
    assert us.frame_rate_of(data) == pytest.approx(1e6 / (12 * 200))
    modes = us.combine_pulses(us.compound(data, AROUND))
    assert [brightest(frame)[0] for frame in modes.sel(pulse="B-mode")] == pytest.approx([13.5, 14, 14.5], abs=0.03)
    assert abs(modes.sel(pulse="AMPI-3")).max() < 0.01 * abs(modes).max()


def test_verasonics_goes_from_file_to_composite_map_with_nothing_typed(tmp_path, cli):
    points = [(9 + 0.3 * frame, 1 - 0.2 * frame) for frame in range(24)]
    variables = workspace(angles=(-4, -2, 0, 2, 4), pulses=(0.5, 1, -1, 0.5), points=points, even=0.3)
    cli("ulm", write_mat(tmp_path / "a.mat", variables), "-o", tmp_path / "out")
    bubbles = us.read(tmp_path / "out/localizations.csv").query("modes == 7")
    assert bubbles[["z_mm", "x_mm"]].to_numpy() == pytest.approx(np.array(points), abs=0.08)
    assert us.read(tmp_path / "out/density-summed.ome.tif").sum() >= 7 * 24


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_verasonics_images_and_several_buffers(tmp_path, version):
    variables, iq = workspace(), np.arange(6 * 5 * 3.0).reshape(6, 5, 1, 1, 3)
    variables["RcvData"] = Cell([*variables["RcvData"], np.zeros((8, 64), np.int16)])
    pdata = {"PDelta": np.array([1, 0, 0.5]), "Origin": np.array([-2, 0, 10]), "Size": np.array([6, 5, 1])}
    found = us.read_all(
        write_mat(tmp_path / "a.mat", variables | {"IData": Cell([iq]), "QData": Cell([-iq]), "PData": pdata}, version)
    )
    assert list(found) == ["RcvData 1", "IQData"]
    assert us.grid_of(found["IQData"]).step == pytest.approx((0.154, 0.308))
    assert found["IQData"][2, 1, 4] == iq[1, 4, 0, 0, 2] * (1 - 1j)


def test_sequences_that_cannot_be_beamformed_are_refused_by_name(tmp_path):
    focused, curved, matrix = workspace(), workspace(), workspace()
    focused["TX"][0]["Delay"] = 60 - np.hypot(element_x(), 15) / SPEED * 5
    curved["Trans"]["ElementPos"][:, 2] = -(element_x() ** 2) / 100
    matrix["Trans"]["ElementPos"][::2, 1] = 0.3
    files = [
        (name, write_mat(tmp_path / f"{i}.mat", v))
        for i, (name, v) in enumerate([("focused", focused), ("curved", curved), ("3-D", matrix)])
    ]
    files += [("focused", write_zea(tmp_path / "z.hdf5", "", False, focus=0.02))]
    files += [("focused", write_uff(tmp_path / "u.uff", False, uff.Wavefront.spherical, 0.02))]
    for name, path in files:
        with pytest.raises(us.InputError, match=name):
            us.read(path)
