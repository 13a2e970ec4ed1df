import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from phantoms import resized
from scipy import ndimage

import napari_ultrasound as us
from napari_ultrasound.restoration.restore import restoration_note


def psnr(image, reference):
    return us.image_quality(image, reference=reference)["psnr_db"] or np.inf


@pytest.mark.parametrize("channels", [64, 16])
def test_restoring_brings_an_image_closer_to_the_dense_one(teeth, channels):
    restored = us.restore(teeth[channels])
    before, after = (us.image_quality(image, reference=teeth[128]) for image in (teeth[channels], restored))
    assert after["psnr_db"] > before["psnr_db"] + 4
    assert after["ssim"] > before["ssim"]
    assert after["restored"]
    error = abs(ndimage.gaussian_filter(restored.values.astype(float) - teeth[128].values, 4))
    assert np.corrcoef(us.uncertainty_of(restored).values.ravel(), error.ravel())[0, 1] > 0.4


@pytest.mark.parametrize(
    ("dtype", "white", "black"), [(np.uint16, 65535, 0), (np.uint16, 4095, 0), (np.float32, 1, 0), (np.float32, 0, -50)]
)
def test_other_types_give_the_same_picture(teeth, dtype, white, black):
    small = teeth[64][190:380, 100:333]
    small = small.copy(data=np.round(small.values * (255 / small.values.max())).astype(np.uint8))
    restored = us.restore(small.copy(data=(black + small.values / 255 * (white - black)).astype(dtype)))
    assert restored.dtype == dtype
    assert abs((restored.values.astype(float) - black) / (white - black) * 255 - us.restore(small).values).mean() < 1


@pytest.mark.parametrize(("channels", "hint"), [(16, 64), (64, 16), (16, 128)])
def test_a_wrong_channel_count_is_only_a_hint(teeth, channels, hint):
    restored = us.restore(teeth[channels].drop_attrs(deep=False), us.Restoration(channels=hint))
    np.testing.assert_array_equal(restored, us.restore(teeth[channels]))
    assert f"from {channels} channels, not {hint}" in restoration_note(restored)


def test_a_dense_image_is_left_exactly_as_it_is(teeth):
    restored = us.restore(teeth[128], us.Restoration(channels=16))
    np.testing.assert_array_equal(restored, teeth[128])
    assert "left as it is" in restoration_note(restored)
    assert restored["uncertainty"].mean() < 0.5 * us.restore(teeth[16])["uncertainty"].mean()


def test_an_image_is_not_restored_twice(teeth):
    with pytest.raises(us.InputError, match="already restored"):
        us.restore(us.restore(teeth[16]))


@pytest.mark.parametrize("shape", [(256, 256), (1024, 1024), (512, 150), (700, 300)])
@pytest.mark.parametrize("calibrated", [True, False])
def test_other_pixel_sizes_are_restored_too(teeth, shape, calibrated):
    dense, sparse = (resized(teeth[channels], shape, calibrated) for channels in (128, 64))
    restored = us.restore(sparse)
    assert us.grid_of(restored) == us.grid_of(sparse)
    assert psnr(restored, dense) > psnr(sparse, dense) + (4 if calibrated or shape[0] == shape[1] else -0.5)


@pytest.mark.parametrize(("black", "white"), [(60, 255), (16, 235), (0, 140)])
def test_other_grey_ranges_give_the_same_picture(teeth, black, white):
    def in_range(image):
        return image.copy(data=(black + image.values / 255 * (white - black)).round().astype(np.uint8))

    assert psnr(us.restore(in_range(teeth[64])), in_range(us.restore(teeth[64]))) > 40


@pytest.mark.parametrize("channels", [64, 16])
def test_an_image_that_is_upside_down_gives_the_same_picture(teeth, channels):
    flipped = us.restore(teeth[channels].copy(data=teeth[channels].values[::-1]))
    np.testing.assert_array_equal(flipped.values[::-1], us.restore(teeth[channels]))


@given(st.integers(2, 70), st.integers(2, 70), st.sampled_from([0, 1, 255]), st.sampled_from([None, 0.004, 0.3]))
@settings(max_examples=10)
def test_tiny_and_blank_images_keep_their_size(rows, columns, most, pixel):
    values = np.random.default_rng(rows).integers(most + 1, size=(rows, columns), dtype=np.uint8)
    restored = us.restore(us.make_stack(values, ["z", "x"], pixel_mm=pixel and (pixel, pixel)))
    assert restored.shape == values.shape and np.isfinite(restored["uncertainty"]).all()


def test_real_images_are_not_harmed(shared):
    skin = us.read(shared / "outside/no-bubbles/skin.png")
    assert psnr(us.restore(skin, us.Restoration(channels=64)), skin) > 30
    disk = us.read(shared / "outside/channel/PWI_disk.mat").isel(time=0, drop=True)
    wires = us.calibrate(us.read(shared / "outside/channel/wires.mat"), us.Calibration(frequency_mhz=5))
    for data in (disk, wires):
        dense, *sparse = (us.bmode(us.compound(data, us.Compounding(channels=count))) for count in (None, 64, 16))
        for image in sparse:
            assert psnr(us.restore(image), dense) > psnr(image, dense) - 0.5


def test_a_folder_keeps_names_types_and_calibration_and_names_a_bad_file(teeth, tmp_path, cli):
    (tmp_path / "in").mkdir()
    pages = np.array([teeth[64].values[200:300, :150]] * 5)
    tifffile.imwrite(
        tmp_path / "in/a.tif", pages, imagej=True, resolution=(50, 25), metadata={"unit": "mm", "axes": "TYX"}
    )
    us.save(teeth[64], tmp_path / "in/b.png")
    (tmp_path / "in/bad.tif").write_text("no")
    cli(
        "restore",
        tmp_path / "in",
        "-o",
        tmp_path / "out",
        "--channels",
        64,
        "--uncertainty",
        tmp_path / "u",
        fails="bad.tif",
    )
    stack, picture = us.read(tmp_path / "out/a.tif"), us.read(tmp_path / "out/b.png")
    assert (stack.shape, stack.dtype, us.grid_of(stack).step) == (pages.shape, np.uint8, (0.04, 0.02))
    assert stack.attrs["restored"] and picture.attrs["restored"]
    assert us.read(tmp_path / "u/a.tif").shape == pages.shape
    cli("restore", tmp_path / "in", "-o", tmp_path / "in", "--channels", 64, fails="overwrite")
