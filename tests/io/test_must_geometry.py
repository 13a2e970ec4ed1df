import json

import numpy as np
import pytest
from matlab import write_mat
from sequences import RADIUS, START, arc, around, assert_in_place, grid, miss, row, sequence

import napari_ultrasound as us

PROBES = {
    "linear": (row(), {}),
    "phased": (row(pitch=0.15), {"pitch": 1.5e-4}),
    "curved": (arc(top=None), {"radius": RADIUS / 1e3}),
    "x alone": (row() + np.array([3, 0, 0]), {"elements": row()[:, 0] / 1e3 + 3e-3}),
    "x and z": (arc(), {"elements": arc()[:, ::2].T / 1e3, "radius": RADIUS / 1e3}),
    "matrix": (grid(), {"elements": grid()[:, :2].T / 1e3}),
    "matrix in columns": (grid(), {"elements": grid() / 1e3}),
}


def write(path, scene, version="5", rf=None, **changes):
    param = {"fs": 20e6, "fc": 5e6, "pitch": 3e-4, "t0": START / 1e6}
    param |= {"TXdelay": (scene.delays - scene.first_firings[:, None]) / 1e6} | changes
    rf = scene.rf(START + scene.first_firings).T if rf is None else rf
    return write_mat(path / "a.mat", {"RF": rf, "param": {k: v for k, v in param.items() if v is not None}}, version)


@pytest.mark.parametrize(
    ("wave", "version"), [("plane", "5"), ("diverging", "7.3"), ("focused", "5"), ("single", "7.3")]
)
@pytest.mark.parametrize("probe", PROBES)
def test_a_point_lands_in_place(tmp_path, probe, wave, version):
    elements, param = PROBES[probe]
    scene = sequence(elements, wave)
    assert_in_place(us.read(write(tmp_path, scene, version, **param)), scene)


@pytest.mark.parametrize("probe", ["linear", "curved"])
@pytest.mark.parametrize("weights", [None, np.hanning(66)[1:-1]])
def test_angles_stand_for_delays(tmp_path, probe, weights):
    elements, param = PROBES[probe]
    scene = sequence(elements, "plane")
    angles = np.arcsin([wave.vector[0] for wave in scene.waves])
    data = us.read(write(tmp_path, scene, TXdelay=None, TXangle=angles, TXapodization=weights, **param))
    assert_in_place(data, scene)
    stated = us.acquisition_of(data).known_transmits()[2].apodization
    assert stated is None if weights is None else stated == pytest.approx(weights)


def test_zero_weights_silence_elements(tmp_path):
    scene = sequence(row(), "focused")
    delays = (scene.delays - scene.first_firings[:, None]) / 1e6
    path = write(tmp_path, scene, TXdelay=np.nan_to_num(delays).T, TXapodization=np.isfinite(delays) * 1.0)
    assert_in_place(us.read(path), scene)


def test_delays_wait_for_a_typed_pitch(tmp_path):
    scene = sequence(row(), "diverging")
    data = us.read(write(tmp_path, scene, pitch=None))
    with pytest.raises(us.InputError, match="element pitch"):
        us.compound(data)
    assert_in_place(us.calibrate(data, us.Calibration(pitch_mm=0.3)), scene)


def test_width_and_kerf_give_the_pitch(tmp_path):
    scene = sequence(arc(top=None), "diverging")
    assert_in_place(us.read(write(tmp_path, scene, pitch=None, width=2.5e-4, kerf=5e-5, radius=RADIUS / 1e3)), scene)


def test_a_scattered_layout_is_a_matrix(tmp_path):
    turns = 2.4 * np.arange(64)
    spiral = np.sqrt(np.arange(64)) * np.array([np.cos(turns), np.sin(turns)]) * 3e-4
    data = us.read(write(tmp_path, sequence(row(), "plane"), elements=spiral, pitch=None))
    assert us.acquisition_of(data).probe.kind == "matrix"


@pytest.mark.parametrize("version", ["5", "7.3"])
@pytest.mark.parametrize(
    ("shape", "axes", "rate"),
    [
        ((3, 5, 2), {"pulse": 2, "angle": 3, "time": 5}, 1000),
        ((1, 5, 2), {"pulse": 2, "time": 5}, 3000),
        ((3, 1, 2), {"pulse": 2, "angle": 3}, None),
        ((1, 5), {"time": 5}, 6000),
    ],
)
def test_frames_and_pulses(tmp_path, version, shape, axes, rate):
    rf = np.ones((40, 64, *shape), "f4")
    data = us.read(write(tmp_path, sequence(row(), "plane"), version, rf, TXdelay=np.zeros((shape[0], 64)), PRF=6e3))
    assert dict(data.sizes) == axes | {"sample": 40, "element": 64}
    assert us.frame_rate_of(data) == (rate and pytest.approx(rate))


TURN = np.arange(64) * 2 * np.pi / 64


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"Nelements": 128}, "Nelements is for 128"),
        ({"TXdelay": np.zeros((3, 60))}, "TXdelay is for 60 elements"),
        ({"TXdelay": np.zeros((2, 64))}, "2 transmit angles but 3 firings"),
        ({"TXapodization": np.ones(60)}, "TXapodization is for 60"),
        ({"TXapodization": np.ones((2, 64))}, "TXapodization is for 2 transmits"),
        ({"TXangle": np.array([0.07, -0.02, -0.1])}, "another angle"),
        ({"TXangle": np.zeros(2)}, "TXangle is for 2"),
        ({"elements": grid()[:, :2] / 1e3}, "elements is for 192"),
        ({"elements": row(pitch=0.2)[:, 0] / 1e3}, "stated pitch"),
        ({"elements": arc()[:, ::2] / 1e3, "radius": 0.05}, "stated radius"),
        ({"elements": grid(8, 8)[:, :2] / 1e3, "radius": 0.05}, "in a plane"),
        ({"elements": np.array([np.cos(TURN), np.sin(TURN)]) / 100, "pitch": None}, "y or z"),
        ({"elements": row()[:, :2] / 1e3 + 1e-3}, "y or z"),
        ({"radius": 1e-3}, "do not fit"),
        ({"radius": 0.05, "pitch": None}, "pitch is missing"),
        ({"width": 4e-4}, "width"),
    ],
)
def test_contradictions_are_refused(tmp_path, change, cause):
    with pytest.raises(us.InputError, match=cause):
        us.read(write(tmp_path, sequence(row(), "plane"), **change))


@pytest.mark.parametrize("wave", ["plane", "diverging"])
def test_an_angle_may_stand_beside_its_delays(tmp_path, wave):
    us.read(write(tmp_path, sequence(row(), wave), TXangle=np.array([-0.07, 0.02, 0.1]), c=1480))


@pytest.mark.parametrize("change", [{"passive": 1}, {"TXdelay": np.random.default_rng(0).random((3, 64)) / 1e6}])
def test_what_cannot_be_imaged_still_opens(tmp_path, cli, change):
    path = write(tmp_path, sequence(row(), "plane"), **change)
    cli("info", path)
    cli("compound", path, "-o", tmp_path / "a.zarr", fails="cannot be beamformed")


@pytest.mark.parametrize("name", ["curved", "phased", "focused", "matrix"])
def test_reference_probes(shared, tmp_path, cli, name):
    path = shared / "reference/probes" / f"{name}.mat"
    truth = json.loads(path.with_suffix(".json").read_text())
    wavelength = truth["wavelength_mm"]
    cli("compound", path, "-o", tmp_path / "a.zarr")
    data, image = us.read(path), us.read(tmp_path / "a.zarr")
    # Deep in a sector, a point's image is several wavelengths wide.
    reach = wavelength * (4 if name in ("focused", "matrix") else 10)
    for point in truth["points_mm"]:
        assert miss(image, point, reach) < wavelength / 3
        fine = us.compound(data, around(point, reach, wavelength / (5 if name == "matrix" else 10)))
        assert miss(fine, point) < wavelength / 8
