import imagecodecs
import numpy as np
import pytest
import tifffile
from phantoms import stack
from PIL import Image, ImageOps

import napari_ultrasound as us
from napari_ultrasound.data.frame_times import uneven_times_of, with_frame_times
from napari_ultrasound.data.metadata import metadata_of
from napari_ultrasound.io.containers import lazy
from napari_ultrasound.io.images.pictures import read_picture

RAMP = (np.arange(12)[:, None] + 10 * np.arange(20)).astype(np.uint8)
SHUFFLED = np.random.default_rng(0).permutation(256).astype(np.uint8)
LABELS = np.zeros((12, 20), np.uint8)
LABELS[2:6, 3:9] = 1
LABELS[7:11, 10:18] = 2


def in_shuffled_palette(greys, order=SHUFFLED):
    picture = Image.fromarray(np.argsort(order).astype(np.uint8)[greys])
    picture.putpalette(np.repeat(order, 3).tobytes())
    return picture


@pytest.mark.parametrize("suffix", ["tif", "png", "bmp", "gif"])
def test_a_palette_gives_grey_levels(tmp_path, suffix):
    in_shuffled_palette(RAMP).save(path := tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(*read_picture(path).values(), RAMP)


@pytest.mark.parametrize("eager_bytes", [100, 2**20])
def test_each_page_has_its_own_palette(tmp_path, monkeypatch, eager_bytes):
    monkeypatch.setattr(lazy, "EAGER_BYTES", eager_bytes)
    pages = [in_shuffled_palette(RAMP + n, np.roll(SHUFFLED, n)) for n in range(5)]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    np.testing.assert_array_equal(us.read(tmp_path / "a.tif"), [RAMP + n for n in range(5)])


@pytest.mark.parametrize("suffix", ["tif", "png", "bmp"])
def test_labels_in_a_palette_keep_their_numbers(tmp_path, suffix):
    picture = Image.fromarray(LABELS)
    # These two colours have the same luminance.
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 130, 0])
    picture.save(path := tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(us.read(path), LABELS)


def test_imagej_s_lookup_tables_leave_the_values(tmp_path):
    fire = (257 * np.clip(3 * np.arange(256) - 255 * np.arange(3)[:, None], 0, 255)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "fire.tif", RAMP, imagej=True, colormap=fire)
    tifffile.imwrite(tmp_path / "inverted.tif", RAMP, description="ImageJ=1.54f\n", photometric=0, metadata=None)
    for name in ("fire.tif", "inverted.tif"):
        np.testing.assert_array_equal(us.read(tmp_path / name), RAMP)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_min_is_white(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", RAMP.astype(dtype), photometric="miniswhite")
    np.testing.assert_array_equal(us.read(tmp_path / "a.tif"), np.iinfo(dtype).max - RAMP.astype(dtype))


def test_masks_of_one_bit(tmp_path):
    tifffile.imwrite(tmp_path / "numpy.tif", LABELS > 0)
    tifffile.imwrite(tmp_path / "fax.tif", LABELS == 0, photometric="miniswhite", software="scanner")
    Image.fromarray(LABELS > 0).save(tmp_path / "a.png")
    for name in ("numpy.tif", "fax.tif", "a.png"):
        np.testing.assert_array_equal(us.read(tmp_path / name) != 0, LABELS > 0)


@pytest.mark.parametrize("colour", [0, 255])
def test_what_is_transparent_is_background(tmp_path, colour):
    Image.fromarray(np.dstack([np.full((12, 20, 3), colour), 255 * (LABELS > 0)]).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    np.testing.assert_array_equal(us.read(tmp_path / "a.png"), 255 * (LABELS > 0))


@pytest.mark.parametrize("samples", [1, 3])
def test_png_keeps_sixteen_bits(tmp_path, samples):
    grey = RAMP.astype(np.uint16) * 13
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([grey] * samples)))
    np.testing.assert_array_equal(us.read(tmp_path / "a.png"), grey)


@pytest.mark.parametrize("tag", range(2, 9))
def test_the_orientation_tag_is_followed(tmp_path, tag):
    exif = Image.Exif()
    exif[274] = tag
    Image.fromarray(RAMP).save(tmp_path / "a.png", exif=exif)
    tifffile.imwrite(
        tmp_path / "a.tif", RAMP, extratags=[(274, "H", 1, tag)], resolution=(100, 200), resolutionunit="centimeter"
    )
    with Image.open(tmp_path / "a.png") as picture:
        shown = np.array(ImageOps.exif_transpose(picture))
    for name in ("a.png", "a.tif"):
        np.testing.assert_array_equal(data := us.read(tmp_path / name), shown)
    assert us.grid_of(data).step == pytest.approx((0.1, 0.05) if tag > 4 else (0.05, 0.1))


@pytest.mark.parametrize(("suffix", "options"), [("gif", {}), ("png", {}), ("png", {"default_image": True})])
def test_an_animation_has_all_its_frames_and_no_rate(tmp_path, suffix, options):
    frames = [Image.fromarray(RAMP + 3 * n) for n in range(5)]
    frames[0].save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=frames[1:], duration=30, **options)
    (data,) = read_picture(path).values()
    np.testing.assert_array_equal(data, np.array(frames)[len(options) :])
    assert us.frame_rate_of(data) is None


@pytest.mark.parametrize(("unit", "per_ms"), [(None, 1e-3), ("ms", 1), ("µs", 1e3)])
@pytest.mark.parametrize("times_ms", [[10, 12, 14, 16, 18], [10, 12, 14, 18, 20]])
def test_ome_times_of_planes(tmp_path, unit, per_ms, times_ms):
    planes = {"DeltaT": [(time + late) * per_ms for time in times_ms for late in (0, 0.5)]}
    planes |= {"DeltaTUnit": [unit] * 10} if unit else {}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.tile(RAMP, (5, 2, 1, 1)), metadata={"axes": "TCYX", "Plane": planes})
    data = us.read(tmp_path / "a.ome.tif")
    assert us.frame_rate_of(data) == pytest.approx(500)
    assert 10 + 1e3 * data["time"].values == pytest.approx(times_ms)


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
def test_our_tiffs_keep_uneven_times_and_angles(tmp_path, name):
    times = np.array([0, 1, 2, 4, 5]) / 30
    data = with_frame_times(stack(np.ones((2, 5, 6, 9), np.float32)).rename(pulse="angle"), times)
    us.save(data, tmp_path / name)
    again = us.read(tmp_path / name)
    assert again.dims == data.dims
    assert uneven_times_of(again) == pytest.approx(times)
    assert not metadata_of(again).guessed_axes and not metadata_of(again).model_extra
