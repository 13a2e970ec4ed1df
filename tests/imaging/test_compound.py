import h5py
import numpy as np
import pymust
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from phantoms import brightest, firing_delays, noise, point_echo, stack
from scipy import ndimage

import napari_ultrasound as us
from napari_ultrasound.beamforming.demodulate import demodulate


def channels(values, angles, **facts):
    facts = {"frequency_mhz": 5, "sampling_mhz": 20, "pitch_mm": 0.3, "angles_deg": angles} | facts
    dims = ["angle", "time", "element", "sample"] if values.ndim == 4 else ["angle", "element", "sample"]
    return us.make_stack(values, dims, acquisition=us.Acquisition(**facts))


def pymust_image(iq, facts, image, delays_s):
    param = pymust.utils.Param()
    param.fc, param.fs, param.pitch = facts.frequency_mhz * 1e6, facts.sampling_mhz * 1e6, facts.pitch_mm / 1e3
    param.c, param.fnumber, param.Nelements, param.t0 = 1540, 1, iq.shape[1], np.array([facts.start_us / 1e6])
    x, z = np.meshgrid(image["x"].values / 1e3, image["z"].values / 1e3)
    parts = (pymust.dasmtx(one.T, x, z, delays[None], param) @ one.ravel() for one, delays in zip(iq, delays_s))
    return sum(parts).reshape(x.shape, order="F")


@pytest.mark.parametrize("frames", [1, 19])
def test_equals_pymust(frames):
    iq, angles = noise(np.random.default_rng(0), 3, frames, 64, 400), (-5.0, 0.0, 7.0)
    data = channels(iq, angles, start_us=4)
    image = us.compound(data, us.Compounding(window="box", top_mm=5.01234, bottom_mm=14, left_mm=-6.02, right_mm=6))
    peer = pymust_image(iq[:, -1], us.acquisition_of(data), image, [firing_delays(a)[0] / 1e6 for a in angles])
    assert np.linalg.norm(image[-1] - peer) < 2e-3 * np.linalg.norm(peer)


@given(
    z=st.floats(8, 20),
    x=st.floats(-5, 5),
    angle=st.floats(-12, 12),
    count=st.sampled_from([None, 32]),
    f_number=st.sampled_from([0, 1, 1.5]),
    window=st.sampled_from(["hann", "box"]),
)
def test_a_point_lands_in_its_place(z, x, angle, count, f_number, window):
    rf = point_echo(np.arange(800) / 20 - firing_delays(angle)[1], angle, (z, x)).real[None]
    region = {"top_mm": z - 1, "bottom_mm": z + 1, "left_mm": x - 1, "right_mm": x + 1}
    settings = us.Compounding(
        channels=count, f_number=f_number, window=window, step_z_mm=0.02, step_x_mm=0.02, **region
    )
    envelope = abs(us.compound(channels(rf, (angle,)), settings))
    top = np.maximum(envelope - 0.7 * envelope.max(), 0)
    assert [(top * top[axis]).sum() / top.sum() for axis in "zx"] == pytest.approx([z, x], abs=0.03)


def test_sparse_receive_is_the_dense_array_with_channels_silenced():
    rf = np.random.default_rng(0).normal(size=(1, 64, 300))
    silenced = rf * (np.arange(64) % 4 == 0)[:, None]
    sparse = us.compound(channels(rf, (3.0,)), us.Compounding(channels=16))
    np.testing.assert_allclose(sparse, us.compound(channels(silenced, (3.0,))), atol=2e-3)


@pytest.mark.parametrize("sampling", [20, 20 / 3, 4])
def test_demodulation_recovers_the_envelope_and_phase(sampling):
    time = 3 + np.arange(200) / sampling
    iq = np.exp(-(((time - time[100]) / 1.5) ** 2) + 0.7j)
    rf = (iq * np.exp(10j * np.pi * time)).real + 127.5
    np.testing.assert_allclose(demodulate(rf.astype(np.float32), 5, sampling, 3), iq, atol=0.01)


def test_beamformed_angles_add_coherently():
    iq = noise(np.random.default_rng(0), 4, 6, 6)
    np.testing.assert_allclose(us.compound(us.make_stack(np.array([iq, -iq, iq]), ["angle", "time", "z", "x"])), iq)


def test_missing_facts_are_asked_for():
    with pytest.raises(us.InputError, match=r"--frequency-mhz.*centre on 5\.0 MHz"):
        us.compound(channels(point_echo(np.arange(600) / 20, 0).real[None], (0.0,), frequency_mhz=None))


def test_bmode_levels():
    image = us.bmode(stack(np.tile([1, 0.1j, 0], (11, 1))), us.BMode(dynamic_range_db=40, depth_gain_db_cm=30))
    np.testing.assert_allclose(image[[0, -1]], [[-3, -23, -40], [0, -20, -40]], atol=1e-4)


def test_real_wires(shared, cli, tmp_path):
    cli("compound", shared / "outside/channel/wires.mat", "-o", tmp_path / "a.zarr", "--frequency-mhz", 5)
    iq = xr.open_zarr(tmp_path / "a.zarr")["iq"].load()
    for z, x in [(22.6, 1.8), (32.55, -7.9), (34.5, -6.9), (35.5, -5.9), (42.25, 1.9), (61.6, 1.9)]:
        near = iq.sel(z=slice(z - 0.6, z + 0.6), x=slice(x - 0.6, x + 0.6))
        assert np.hypot(*np.subtract(brightest(near), (z, x))) < 0.2


def test_real_disk_is_round(shared):
    power = us.project(us.compound(us.read(shared / "outside/channel/PWI_disk.mat")))
    smooth = ndimage.gaussian_filter(np.log(power.values + 1), 3)
    disk = ndimage.binary_fill_holes(smooth > np.quantile(smooth, 0.9) - 2)
    height, width = (disk.any(axis).sum() * step for axis, step in zip((1, 0), us.grid_of(power).step))
    assert height == pytest.approx(width, rel=0.06)
    assert disk.sum() * np.prod(us.grid_of(power).step) == pytest.approx(np.pi / 4 * height * width, rel=0.06)


def test_field_ii_points_match_pymust_and_their_true_depths(shared):
    data = us.read(shared / "outside/channel/field2_points.hdf5")
    facts, x = us.acquisition_of(data), (np.arange(192) - 95.5) * 0.23
    image = us.compound(data, us.Compounding(window="box", top_mm=8, bottom_mm=36, left_mm=-8, right_mm=8))
    param = pymust.utils.Param()
    param.fs, param.fc, param.t0 = 20e6, facts.frequency_mhz * 1e6, np.array([facts.start_us / 1e6])
    iq = np.array([pymust.rf2iq(rf.astype(float), param).T for rf in data.values])
    # PyMUST needs delays from zero, so its clock runs later by the steepest wave's lead.
    lead = firing_delays(12, x)[1]
    delays = [(x * np.sin(np.radians(a)) / 1.54 + lead) / 1e6 for a in us.describe(data)["angles_deg"]]
    peer = pymust_image(iq, facts.changed(start_us=facts.start_us + lead), image, delays)
    assert np.corrcoef(abs(image.values).ravel(), abs(peer).ravel())[0, 1] > 0.95
    with h5py.File(shared / "outside/channel/field2_points.hdf5") as file:
        x, _, z = 1e3 * file["sim_params/scatters_data"][()]
    (depth,) = z[(z > 20) & (z < 24)]
    near = us.Compounding(top_mm=20, bottom_mm=24, left_mm=-1, right_mm=1, step_z_mm=0.02, step_x_mm=0.02)
    assert brightest(us.compound(data, near)) == pytest.approx((depth, 0), abs=0.15)
