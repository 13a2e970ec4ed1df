import json

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import napari_ultrasound as us


@pytest.fixture(scope="module")
def teeth(sample_data):
    return {channels: us.read(sample_data / f"teeth/{channels}/tooth.tif") for channels in (128, 64, 16)}


@pytest.mark.parametrize("channels", [64, 16])
def test_restoring_brings_an_image_closer_to_the_dense_one(teeth, channels):
    restored = us.restore(teeth[channels])
    before, after = (us.image_quality(image, reference=teeth[128]) for image in (teeth[channels], restored))
    assert after["psnr_db"] > before["psnr_db"] + 4
    assert after["ssim"] > before["ssim"]
    assert after["restored"]
    error = abs(restored.values.astype(float) - teeth[128].values)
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


def test_the_channel_count_is_never_guessed(teeth):
    for image, settings, message in (
        (teeth[64].drop_attrs(deep=False), us.Restoration(), "64 or 16"),
        (teeth[64], us.Restoration(channels=16), "beamformed with 64"),
        (us.restore(teeth[16]), us.Restoration(), "already restored"),
    ):
        with pytest.raises(us.InputError, match=message):
            us.restore(image, settings)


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


def test_a_proposal_is_marked_through_to_its_measurements(teeth, tmp_path, cli):
    us.save(us.segment(us.restore(teeth[64])), tmp_path / "mask.tif")
    values = json.loads(cli("thickness", tmp_path / "mask.tif", "--json"))
    assert (values["restored"], values["outline"]) == (True, "proposed")
    assert values["thickness_mm"] == pytest.approx(us.thickness(us.segment(teeth[128]))["thickness_mm"], abs=0.1)


def test_noise_and_blank_images_get_no_proposal(teeth):
    rng = np.random.default_rng(0)
    speckle = 20 * np.log10(abs(ndimage.gaussian_filter(rng.normal(size=(512, 512, 2)) @ [1, 1j], (1, 2))))
    for values in (np.zeros((512, 512)), rng.integers(255, size=(512, 512)), 255 + 5 * (speckle - speckle.max())):
        assert not us.segment(teeth[128].copy(data=values.clip(0, 255).astype(np.uint8))).any()


def test_snapping_finds_an_edge_that_straight_lines_miss():
    z, x = np.indices((512, 512))
    disc = np.hypot((z - 250) / 90, (x - 260) / 160) < 1
    image = us.make_stack(
        (disc * 120 + np.random.default_rng(0).normal(40, 20, disc.shape)).clip(0, 255).astype(np.uint8), ["z", "x"]
    )
    turn = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    for order in (1, -1):
        clicks = np.column_stack([250 + 90 * np.sin(turn), 260 + 160 * np.cos(turn)])[::order]
        snapped = us.snap_outline(image, us.Snapping(clicks=tuple(clicks.ravel()))).values > 0
        assert (snapped & disc).sum() / (snapped | disc).sum() > 0.97
