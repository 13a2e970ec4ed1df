"""RF, power and grey levels are not taken for an envelope."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import noise, spots, stack
from scipy import ndimage

import napari_ultrasound as us
from napari_ultrasound.imaging.beamformed_rf import carrier_axis

FWHM_PER_SIGMA = 2.3548


def rf_wires(points, period=4.0, shape=(160, 24), sigma=(4.0, 1.3)):
    """Real RF of points (time, 1, 2), whose envelope is a Gaussian."""
    rows = np.arange(shape[0])[:, None]
    return spots(points, shape, sigma) * np.cos(2 * np.pi * (rows - points[..., :1]) / period + 0.7)


@given(st.floats(3, 10), st.sampled_from([np.float32, np.int16, np.uint8]))
def test_the_width_of_a_wire_in_beamformed_rf(period, dtype):
    values = 100 * rf_wires(np.array([[[80.3, 12]]]), period, sigma=(period, 1.3))[0] + 127.5 * (dtype == np.uint8)
    image = stack(values.astype(dtype), pixel=(0.037, 0.3))
    line = us.Profile(line=(6, 1.6, 10, 1.6))
    for shown in (image, us.bmode(image)):
        assert us.line_profile(shown, line)["fwhm_mm"] == pytest.approx(FWHM_PER_SIGMA * period * 0.037, rel=0.03)


@pytest.mark.parametrize("period", [3, 4, 9])
def test_one_echo_in_a_field_of_noise_shows_the_carrier(period):
    values = rf_wires(np.array([[[300.0, 12]]]), period, (600, 64), (period, 1.3))[0]
    assert carrier_axis(stack(values + np.random.default_rng(0).normal(0, 0.07, values.shape))) == -2


def test_a_bubble_in_rf_is_found_once():
    points = np.array([30.0, 8]) + np.arange(30)[:, None, None] * [2.3, 0.2]
    values = 40 * rf_wires(points) + np.random.default_rng(0).normal(0, 0.3, (30, 160, 24))
    found = us.localize(stack(values.astype(np.float32), pixel=(0.025, 0.1)), us.Localization(method="gaussian"))
    np.testing.assert_allclose(found[["z_mm", "x_mm"]], points[:, 0] * [0.025, 0.1] + [5, -2], atol=0.02)


def test_other_real_images_are_not_taken_for_rf(recording):
    rng = np.random.default_rng(0)
    speckle = abs(ndimage.gaussian_filter(noise(rng, 64, 48), 1))
    filtered = us.declutter(abs(recording).rename("image")).values
    dipoles = np.diff(spots(np.array([[[20.0, 9]], [[21, 9]]]), (64, 48), (2, 2)), axis=0)
    half_white = np.indices((86, 70))[0] // 43 * 255
    for values in (
        half_white,
        dipoles,
        speckle,
        20 * np.log10(speckle),
        speckle - speckle.mean(),
        rng.normal(size=(64, 48)),
        filtered,
    ):
        assert carrier_axis(stack(values)) is None


@pytest.mark.parametrize("channels", [128, 64, 16])
def test_no_part_of_a_b_mode_image_is_taken_for_rf(sample_data, channels):
    image = us.read(sample_data / f"teeth/{channels}/tooth.tif").values
    for top, left, size in np.random.default_rng(0).integers((0, 0, 24), (400, 400, 512), (150, 3)):
        part = image[top : top + size, left : left + size]
        assert [carrier_axis(stack(values)) for values in (part, part / 5 - 51)] == [None, None]


def test_the_real_wire(shared):
    image = us.calibrate(
        us.read(shared / "outside/channel/beamformed_rf_wires.mat"), us.Calibration(pixel_z_mm=0.037, pixel_x_mm=0.298)
    )
    line = us.Profile(line=(970 * 0.037, 50 * 0.298, 1034 * 0.037, 50 * 0.298))
    assert us.line_profile(image, line)["fwhm_mm"] == pytest.approx(0.376, abs=0.01)


def test_power_doppler_has_the_decibels_of_its_amplitude(tmp_path):
    amplitude = 0.1 + 0.9 * spots(np.array([[[20.0, 25]]]), (40, 50), (3, 4))
    frames = stack((amplitude * np.exp(1j * np.arange(6))[:, None, None]).astype(np.complex64))
    us.save(us.project(frames), tmp_path / "power.tif")
    power = us.read(tmp_path / "power.tif")
    np.testing.assert_allclose(us.bmode(power), 20 * np.log10(amplitude[0]), atol=1e-3)
    line = us.Profile(line=(5.2, 0, 8.8, 2.25))
    assert us.line_profile(power, line)["fwhm_mm"] == pytest.approx(us.line_profile(frames[0], line)["fwhm_mm"])
    regions = us.Contrast(target=(6.7, 0.8, 6.7, 1.5, 7.3, 1.5, 7.3, 0.8), background=(5, -2, 5, -1, 6, -1, 6, -2))
    assert us.contrast(power, regions)["contrast_db"] == pytest.approx(us.contrast(frames[0], regions)["contrast_db"])


def test_grey_levels_and_maps_are_not_log_compressed_again(found):
    with pytest.raises(us.InputError, match="log-compressed already"):
        us.bmode(stack(np.arange(20, dtype=np.uint8).reshape(4, 5)))
    with pytest.raises(us.InputError, match="a map or a mask"):
        us.bmode(us.density_map(found))


def test_slices_in_a_bare_array_are_not_summed_as_angles(tmp_path):
    rng = np.random.default_rng(0)
    volume = ndimage.gaussian_filter(noise(rng, 7, 1, 40, 50), (1, 0, 1, 1)) + 0.02 * noise(rng, 7, 6, 40, 50)
    np.save(tmp_path / "volume.npy", volume)
    np.save(tmp_path / "angles.npy", volume[:1] + 0.08 * noise(rng, 7, 6, 40, 50))
    assert us.compound(us.read(tmp_path / "angles.npy")).shape == (6, 40, 50)
    with pytest.raises(us.InputError, match="3-D volume"):
        us.compound(us.read(tmp_path / "volume.npy"))
    np.save(tmp_path / "time first.npy", volume.swapaxes(0, 1))
    with pytest.raises(us.InputError, match="3-D volume"):
        us.compound(us.read(tmp_path / "time first.npy"))
    named = us.calibrate(us.read(tmp_path / "volume.npy"), us.Calibration(axes="angle, time, z, x"))
    np.testing.assert_allclose(us.compound(named), volume.sum(axis=0), atol=1e-5)
