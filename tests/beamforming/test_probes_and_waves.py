"""Every kind of probe and wave, against points whose echoes are summed wavelet by wavelet."""

import os
import subprocess
import sys

import numpy as np
import pymust
import pytest
from phantoms import noise
from scenes import SPEED, channel_data, diverging, focused, from_zero, matrix, peak_near, plane
from scipy.io import loadmat

import napari_ultrasound as us
from napari_ultrasound.data.geometry.imaged_region import sector_mask

WAVELENGTH = SPEED / 3
LINEAR, PHASED, CURVED = us.Probe.linear(72, 0.45), us.Probe.linear(48, 0.26), us.Probe.curved(80, 0.45, 35)
MATRIX = matrix()
OFF_CENTRE = us.Probe.at(np.array(LINEAR.x_mm)[::-1] + 7, 0, 2)


def only(delays, elements):
    kept = np.full(len(delays), np.nan)
    kept[elements] = delays[elements]
    return kept


def curved_lines():
    centre = np.array([CURVED.z_mm[40] - 35, 0, 0])
    middles = [(first, CURVED.positions_mm[first : first + 24].mean(axis=0) - centre) for first in range(0, 57, 2)]
    return [focused(CURVED, centre + 62 * ray / np.linalg.norm(ray), slice(at, at + 24)) for at, ray in middles]


SEQUENCES = {
    "linear, diverging": (LINEAR, [diverging(LINEAR, (-25, 0, x)) for x in (-6, 0, 9)], [(18, 0, -5), (38, 0, 21)]),
    "linear, reversed and off centre": (OFF_CENTRE, [plane(OFF_CENTRE, a) for a in (-7, 3)], [(17, 0, 13), (33, 0, 2)]),
    "linear, focused lines": (
        LINEAR,
        [focused(LINEAR, (22, 0, LINEAR.x_mm[at + 12]), slice(at, at + 25)) for at in range(0, 48, 2)],
        [(11, 0, -4.3), (22.2, 0, 3.1), (37, 0, 6.6)],
    ),
    "linear, single elements": (
        LINEAR,
        [only(np.zeros(72), [element]) for element in range(1, 72, 2)],
        [(15, 0, -6), (31, 0, 4)],
    ),
    "linear, two halves": (
        LINEAR,
        [only(plane(LINEAR, 4), half) for half in (slice(42), slice(30, 72))],
        [(15, 0, -8), (30, 0, 9)],
    ),
    "phased, diverging": (PHASED, [diverging(PHASED, (-6, 0, x)) for x in (-2, 0, 1.5)], [(20, 0, 6), (33, 0, -17)]),
    "phased, steered plane waves": (
        PHASED,
        [plane(PHASED, angle) for angle in range(-35, 36, 5)],
        [(18, 0, -9), (33, 0, 15)],
    ),
    "phased, almost a half circle": (PHASED, [diverging(PHASED, (-1, 0, 0.3))], [(20, 0, 6), (27, 0, -17)]),
    "phased, focused sector": (
        PHASED,
        [focused(PHASED, (30 * np.cos(a), 0, 30 * np.sin(a))) for a in np.radians(np.arange(-40, 41, 2))],
        [(16, 0, -5), (26, 0, 14), (40, 0, -13)],
    ),
    "curved, steered": (
        CURVED,
        [from_zero(np.arange(80) * 0.45 * sine / SPEED) for sine in (-0.12, 0, 0.08)],
        [(17, 0, -6), (36, 0, 22)],
    ),
    "curved, plane": (CURVED, [plane(CURVED, a) for a in (-5, 8)], [(19, 0, -6), (38, 0, 7)]),
    "curved, focused lines": (CURVED, curved_lines(), [(17, 0, 4), (29, 0, -13), (42, 0, 17)]),
    "matrix, plane": (MATRIX, [plane(MATRIX, *a) for a in ((0, 0), (5, 0), (0, -4))], [(8, 0.6, -1), (13, -0.5, 0.7)]),
    "matrix, diverging": (MATRIX, [diverging(MATRIX, (-5, y, 0.5)) for y in (-1, 1)], [(9, 2, -1), (13, -1, 3)]),
    "matrix, focused": (MATRIX, [focused(MATRIX, (6, 0.5, -0.5))], [(12, 1, -1)]),
}


def recording(name, **options):
    probe, delays, points = SEQUENCES[name]
    return channel_data(probe, delays, points, depth_mm=16 if probe is MATRIX else 48, **options), points


@pytest.mark.parametrize("name", SEQUENCES)
def test_points_land_in_their_places_on_the_default_grid(name):
    data, points = recording(name)
    image = us.compound(data)
    for point in points:
        assert np.linalg.norm(peak_near(image, point, 2.4 if "y" in image.dims else 5) - point) < WAVELENGTH / 5
    if "y" not in image.dims:
        distances = [np.hypot(image["z"] - z, image["x"] - x) for z, _, x in points]
        assert abs(image).where(np.minimum.reduce(distances) > 12 * WAVELENGTH).max() < 0.1 * abs(image).max()


@pytest.mark.parametrize(
    ("name", "probe", "waves"),
    [
        ("curved, plane", "curved", "plane"),
        ("curved, focused lines", "curved", "focused"),
        ("phased, diverging", "linear", "diverging"),
        ("matrix, plane", "matrix", "plane"),
    ],
)
def test_the_probe_and_the_waves_are_described(name, probe, waves):
    facts = us.describe(recording(name)[0])
    assert (facts["probe"], facts["waves"]) == (probe, waves)


def test_delays_on_a_coarse_clock_are_still_plane_waves():
    data = channel_data(LINEAR, [np.round(12 * plane(LINEAR, 7)) / 12], [(20, 0, 3)])
    assert us.describe(data)["angles_deg"] == pytest.approx([7], abs=0.1)


def test_typed_angles_do_not_replace_other_waves():
    with pytest.raises(us.InputError, match="diverging waves"):
        us.calibrate(recording("phased, diverging")[0], us.Calibration(angles_deg=(-9, 0, 9)))


def test_the_default_region_is_the_sector_that_was_insonified():
    data = channel_data(CURVED, [np.zeros(80)], [(20, 0, 0)], depth_mm=40)
    image = us.compound(data.copy(data=np.random.default_rng(0).normal(size=data.shape)))
    z, x = np.meshgrid(image["z"] + 35 - max(CURVED.z_mm), image["x"], indexing="ij")
    ranges, angles = np.hypot(z, x) - 35, abs(np.arctan2(x, z))
    deepest, widest = data.sizes["sample"] / 12 * SPEED / 2, np.arcsin(CURVED.x_mm[-1] / 35)
    assert image.values[(ranges > 1) & (ranges < deepest - 1) & (angles < widest)].all()
    assert not image.values[(ranges < -0.1) | (ranges > deepest + 0.1) | (angles > widest + 0.1)].any()
    assert image["x"][-1] > (35 + deepest) * np.sin(widest)
    assert np.mean(sector_mask(image, us.grid_of(image)) != (image.values != 0)) < 0.01


def test_channels_that_did_not_receive_are_not_summed():
    """A multiplexer gives two elements one channel, so the idle one's column holds the other's echoes."""
    halves = [np.arange(72) < 36, np.arange(72) >= 36]
    data = channel_data(LINEAR, [plane(LINEAR, 0)] * 2, [(20, 0, 7)], receiving=halves)
    shared = np.stack([np.tile(rf[:, half], 2) for rf, half in zip(data.values, halves)])
    whole = us.compound(channel_data(LINEAR, [plane(LINEAR, 0)], [(20, 0, 7)]))
    np.testing.assert_allclose(us.compound(data.copy(data=shared)), whole, atol=1e-4 * float(abs(whole).max()))


@pytest.mark.parametrize("mark", [0, np.nan])
def test_dead_elements_leave_the_grid_and_the_points_as_they_are(mark):
    probe, delays, points = SEQUENCES["curved, steered"]
    alive = np.setdiff1d(np.arange(80), [0, 3, 17, 18, 19, 52])
    data = channel_data(probe, [only(wave, alive) for wave in delays], points, depth_mm=48)
    image = us.compound(data.where(data["element"].isin(alive), mark))
    for point in points:
        assert np.linalg.norm(peak_near(image, point, 5) - point) < WAVELENGTH / 5


def two_beams():
    return np.fmin(focused(LINEAR, (15, 0, -8), slice(30)), focused(LINEAR, (15, 0, 8), slice(42, 72)))


@pytest.mark.parametrize(
    ("probe", "transmit", "cause"),
    [
        (LINEAR, us.Transmit.of(two_beams()), "Several beams"),
        (LINEAR, us.Transmit.of(np.random.default_rng(0).random(72)), "coded delays"),
        (LINEAR, us.Transmit.of(np.zeros(72), [1, -1] * 36), "Hadamard"),
        (LINEAR, us.Transmit.of(1e6 * plane(LINEAR, 5)), "Check their unit"),
        (LINEAR, us.Transmit.of(np.full(72, np.nan)), "no element fires"),
        (us.Probe.at(20 * np.sin(np.arange(72) / 11.5), 0, 20 * np.cos(np.arange(72) / 11.5)), None, "Ring arrays"),
        (us.Probe.at(np.arange(72) % 9, np.arange(72) // 9, np.square(np.arange(72) % 9) / 30), None, "not flat"),
    ],
)
def test_what_cannot_be_imaged_is_described_and_then_refused_by_name(probe, transmit, cause):
    transmits = [transmit or us.Transmit.of(np.zeros(72))]
    facts = us.Acquisition(frequency_mhz=3, sampling_mhz=12, probe=probe, transmits=transmits)
    data = us.make_stack(np.ones((200, 72)), ["sample", "element"], acquisition=facts)
    assert us.describe(data)["waves"] is None
    with pytest.raises(us.InputError, match=cause):
        us.compound(data)


@pytest.mark.parametrize("name", ["curved, steered", "linear, focused lines", "matrix, diverging"])
@pytest.mark.parametrize("frames", [3, 11, 41])
def test_a_stack_gives_what_its_frames_give_alone(name, frames):
    facts = us.acquisition_of(recording(name)[0])
    values = noise(np.random.default_rng(0), len(facts.transmits), frames, facts.probe.count, 131)
    data = us.make_stack(values, ["angle", "time", "element", "sample"], acquisition=facts)
    settings = us.Compounding(step_z_mm=0.37, step_x_mm=0.61)
    together = us.compound(data, settings)
    for frame in (0, frames - 1):
        np.testing.assert_allclose(together[frame], us.compound(data.isel(time=frame), settings), atol=1e-3)


def test_the_kernel_runs_without_avx2(tmp_path):
    """The baseline processor has 128-bit vectors only, as Apple's does."""
    facts = us.acquisition_of(recording("curved, steered")[0])
    values = noise(np.random.default_rng(0), 3, 19, 80, 150)
    data = us.make_stack(values, ["angle", "time", "element", "sample"], acquisition=facts)
    us.save(data, tmp_path / "channels.zarr")
    code = "import numpy as np, napari_ultrasound as us; data = us.read('channels.zarr')\n"
    code += "np.savez('images.npz', stack=us.compound(data), frame=us.compound(data.isel(time=4)))"
    baseline = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | baseline, check=True)
    with np.load(tmp_path / "images.npz") as theirs:
        np.testing.assert_allclose(theirs["stack"], us.compound(data), atol=5e-3)
        np.testing.assert_allclose(theirs["frame"], theirs["stack"][4], atol=1e-3)


@pytest.mark.parametrize(("name", "f_number"), [("curved", 1), ("phased", 0), ("phased", 1)])
def test_sectors_correlate_with_pymust(shared, name, f_number):
    path = shared / f"reference/probes/{name}.mat"
    stored = loadmat(path, simplify_cells=True)
    settings = us.Compounding(window="box", f_number=f_number, step_z_mm=0.3, step_x_mm=1)
    image = us.compound(us.read(path), settings)
    param = pymust.utils.Param({key: value for key, value in stored["param"].items() if key != "TXdelay"})
    param.Nelements, param.fnumber = int(param.Nelements), f_number
    x, z = np.meshgrid(image["x"].values / 1e3, image["z"].values / 1e3)
    peer = 0
    for rf, delays in zip(np.moveaxis(stored["RF"], -1, 0), stored["param"]["TXdelay"]):
        iq = pymust.rf2iq(rf.astype(float), param)
        peer += pymust.dasmtx(iq, x, z, delays[None], param) @ iq.ravel("F")
    assert np.corrcoef(abs(image.values).ravel("F"), abs(peer))[0, 1] > 0.95
