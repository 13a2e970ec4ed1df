"""zea, and PICMUS, on any probe."""

import h5py
import numpy as np
import pytest
from sequences import START, arc, assert_in_place, grid, row, sequence

import napari_ultrasound as us

PROBES = {"linear": row() + np.array([3, 0, 0]), "curved": arc(), "matrix": grid()}
STARTS, PEAKS = START + np.array([0.33, 0, -0.71]), np.array([0.5, 0.45, 0.62])


def write(path, scene, **changes):
    origins = np.array([scene.elements[wave.fires][len(scene.elements[wave.fires]) // 2] for wave in scene.waves])
    kind, vectors = scene.waves[0].kind, np.array([wave.vector for wave in scene.waves])
    side = -1 if kind == "diverging" else 1
    rays = {"plane": vectors, "single": np.tile([0, 0, 1], (3, 1))}.get(kind, side * (vectors - origins))
    lengths = np.linalg.norm(rays, axis=1)
    scan = {
        "sampling_frequency": 20e6,
        "center_frequency": 5e6,
        "initial_times": STARTS / 1e6,
        "t_peak": PEAKS / 1e6,
        "t0_delays": np.nan_to_num(scene.delays - scene.first_firings[:, None]) / 1e6,
        "tx_apodizations": np.isfinite(scene.delays),
        "transmit_origins": origins / 1e3,
        "focus_distances": side * lengths / 1e3 * (kind not in ("plane", "single")),
        "polar_angles": np.arccos(rays[:, 2] / lengths),
        "azimuth_angles": np.arctan2(rays[:, 1], rays[:, 0]),
        "probe_geometry": scene.elements / 1e3,
    } | changes
    with h5py.File(path / "a.hdf5", "w") as file:
        rf = scene.rf(STARTS + scene.first_firings - PEAKS)
        file["tracks/track_0/data/raw_data"] = rf.swapaxes(1, 2)[None, ..., None]
        for name, value in scan.items():
            group = "probe" if name in ("probe_geometry", "element_width") else "tracks/track_0/scan"
            if value is not None:
                file[f"{group}/{name}"] = np.float32(value)
    return path / "a.hdf5"


@pytest.mark.parametrize("wave", ["plane", "diverging", "focused", "single"])
@pytest.mark.parametrize("probe", PROBES)
def test_a_point_lands_in_place(tmp_path, probe, wave):
    scene = sequence(PROBES[probe], wave)
    assert_in_place(us.read(write(tmp_path, scene)), scene)


def test_older_files_do_not_say_where_a_beam_starts(tmp_path):
    scene = sequence(row(), "focused")
    assert_in_place(us.read(write(tmp_path, scene, transmit_origins=None)), scene)


@pytest.mark.parametrize(
    ("wave", "change", "cause"),
    [
        ("plane", {"focus_distances": [0.02] * 3}, "focus of 20 mm"),
        ("plane", {"polar_angles": [0.2] * 3}, "plane wave at 11.5°"),
        ("focused", {"focus_distances": [np.inf] * 3}, "a plane wave"),
        ("focused", {"focus_distances": [0.03] * 3}, "focus of 30 mm"),
        ("diverging", {"focus_distances": [0.009] * 3, "transmit_origins": None}, "focus of 9 mm"),
        ("plane", {"t0_delays": np.zeros((2, 64))}, "t0_delays is for 2 transmits"),
        ("plane", {"tx_apodizations": np.ones((3, 60))}, "tx_apodizations is for 60 elements"),
        ("plane", {"initial_times": np.zeros(2)}, "initial_times is for 2"),
        ("plane", {"probe_geometry": row(60) / 1e3}, "probe_geometry is for 60"),
        ("plane", {"element_width": 4e-4}, "width"),
    ],
)
def test_contradictions_are_refused(tmp_path, wave, change, cause):
    with pytest.raises(us.InputError, match=cause):
        us.read(write(tmp_path, sequence(row(), wave), **change))


def write_picmus(path, scene, count=3):
    with h5py.File(path / "a.hdf5", "w") as file:
        group, rf = file.create_group("US/US_DATASET0000"), scene.rf(START)
        group.update({"data/real": rf, "data/imag": 0 * rf, "probe_geometry": scene.elements.T / 1e3})
        group["angles"] = np.arcsin([wave.vector[0] for wave in scene.waves[:count]])
        group.update(sampling_frequency=[20e6], modulation_frequency=[0], initial_time=[START / 1e6])
    return path / "a.hdf5"


@pytest.mark.parametrize("probe", ["linear", "curved"])
def test_picmus_keeps_its_positions(tmp_path, probe):
    scene = sequence(PROBES[probe], "plane")
    assert_in_place(us.calibrate(us.read(write_picmus(tmp_path, scene)), us.Calibration(frequency_mhz=5)), scene)


def test_picmus_with_too_few_angles_is_refused(tmp_path):
    with pytest.raises(us.InputError, match="for 2 firings, but the data has 3"):
        us.read(write_picmus(tmp_path, sequence(row(), "plane"), count=2))
