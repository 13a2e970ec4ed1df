import h5py
import numpy as np
import pytest
import pyuff_ustb as uff
from sequences import RADIUS, START, arc, assert_in_place, grid, row, sequence

import napari_ultrasound as us

PROBES = {
    "linear": (row(), "linear_array", {"N": 64, "pitch": 3e-4}),
    "curvilinear": (arc(), "curvilinear_array", {"N": 64, "pitch": 3e-4, "radius": RADIUS / 1e3}),
    "matrix": (grid(), "matrix_array", {"N_x": 16, "N_y": 12, "pitch_x": 3e-4, "pitch_y": 3e-4}),
    "offset": (row()[::-1] + np.array([4, 0, 1.5]), "probe", {"origin/distance": 4e-3, "origin/azimuth": 1.2}),
}
DELAYS = np.array([0.7, 0, -0.4])


def write(path, probe, kind, changes=()):
    """The file and its scene. A change to None removes a field."""
    elements, name, facts = PROBES[probe]
    scene, path = sequence(elements, kind), path / "a.uff"
    waves = []
    for wave, delay in zip(scene.waves, DELAYS):
        (x, y, z), distance = wave.vector, np.linalg.norm(wave.vector)
        source = uff.Point(distance=distance / 1e3, azimuth=np.arctan2(x, z), elevation=np.arcsin(y / distance))
        front = uff.Wavefront.plane if wave.kind == "plane" else uff.Wavefront.spherical
        waves.append(uff.Wave(wavefront=front, source=source, delay=delay / 1e6))
        if wave.kind == "focused":
            waves[-1].apodization = uff.Apodization(apodization_vector=wave.fires * 1.0)
    uff.ChannelData(
        data=scene.rf(START + DELAYS).T[..., None],
        sequence=waves,
        probe=uff.Probe(geometry=np.vstack([elements.T / 1e3, np.zeros((4, len(elements)))])),
        pulse=uff.Pulse(center_frequency=5e6),
        sampling_frequency=20e6,
        modulation_frequency=0.0,
        initial_time=START / 1e6,
        sound_speed=1540.0,
    ).write(str(path), "channel_data", ignore_missing_compulsory_fields=True)
    with h5py.File(path, "r+") as file:
        group = file["channel_data"]
        group["probe"].attrs["class"] = f"uff.{name}"
        for field, value in ({f"probe/{key}": value for key, value in facts.items()} | dict(changes)).items():
            group.pop(field, None)
            if value is not None:
                group[field] = value
    return path, scene


def first_wave(**fields):
    return {f"sequence/sequence_0001/{name.replace('__', '/')}": value for name, value in fields.items()}


@pytest.mark.parametrize("wave", ["plane", "diverging", "focused", "past the focus", "single"])
@pytest.mark.parametrize("probe", PROBES)
def test_a_point_lands_in_place(tmp_path, probe, wave):
    path, scene = write(tmp_path, probe, wave)
    assert_in_place(us.read(path), scene)


@pytest.mark.parametrize(("window", "apex"), [(1, None), (2, np.inf), (5, 0.0)])
def test_an_f_number_gives_a_focused_wave_its_aperture(tmp_path, window, apex):
    fields = {"apodization_vector": None, "window": window, "f_number": [2.5, 2.5], "apex/distance": apex}
    path, scene = write(tmp_path, "linear", "focused", first_wave(**{f"apodization/{k}": v for k, v in fields.items()}))
    data = us.read(path)
    transmit = us.acquisition_of(data).transmits[0]
    firing = scene.elements[np.isfinite(transmit.firing_times_us), 0]
    centre = 0 if apex == 0 else scene.waves[0].vector[0]
    assert (firing.min(), firing.max()) == pytest.approx((centre - 4, centre + 4), abs=0.35)
    assert (transmit.apodization is None) == (window == 1)
    assert_in_place(data, scene)


def test_delays_are_set_for_the_waves_own_sound_speed(tmp_path):
    path, scene = write(tmp_path, "linear", "plane", first_wave(sound_speed=1400.0))
    delays = us.acquisition_of(us.read(path)).transmits[0].firing_times_us
    assert delays == pytest.approx(scene.delays[0] * 1.1 - DELAYS[0], abs=1e-5)


def test_a_photoacoustic_wave_opens_and_is_not_imaged(tmp_path, cli):
    path = write(tmp_path, "linear", "plane", first_wave(wavefront=2))[0]
    cli("info", path)
    cli("compound", path, "-o", tmp_path / "a.zarr", fails="no element fires")


@pytest.mark.parametrize(
    ("probe", "change", "cause"),
    [
        ("linear", {"probe/N": 128}, "N is for 128"),
        ("matrix", {"probe/N_y": 16}, "N is for 256"),
        ("linear", {"probe/pitch": 2e-4}, "stated pitch"),
        ("matrix", {"probe/pitch_y": 2e-4}, "stated pitch"),
        ("linear", {"probe/element_width": 4e-4}, "width"),
        ("curvilinear", {"probe/radius": 0.05}, "stated radius"),
        ("linear", {"data": np.ones((3, 60, 99))}, "64 elements, but the data has 60"),
        ("linear", {"data": np.ones((6, 64, 99))}, "3 waves, but the data has 6"),
        ("linear", first_wave(apodization__apodization_vector=np.ones(5)), "apodization_vector is for 5"),
    ],
)
def test_contradictions_are_refused(tmp_path, probe, change, cause):
    with pytest.raises(us.InputError, match=cause):
        us.read(write(tmp_path, probe, "plane", change)[0])
