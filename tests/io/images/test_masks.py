import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import napari_ultrasound as us
from napari_ultrasound.io.images.masks import labels_in

Z, X = np.mgrid[:120, :200]
DEPTH = 11 - abs(Z - 40 - 0.2 * X - 5 * np.sin(X / 25))
BAND = DEPTH > 0


def image(values):
    return us.make_stack(values, ["z", "x"], pixel_mm=(0.02, 0.03))


@pytest.mark.parametrize("quality", [30, 75, 95, 100])
@pytest.mark.parametrize(("paper", "ink"), [("black", "white"), ("white", "black"), ("black", "red")])
def test_a_jpeg_mask_agrees_with_its_source_everywhere(tmp_path, quality, paper, ink):
    picture = Image.composite(*(Image.new("RGB", (200, 120), c) for c in (ink, paper)), Image.fromarray(BAND))
    picture.save(tmp_path / "a.jpg", quality=quality)
    mask = image(us.read(tmp_path / "a.jpg").values)
    report = us.overlap(image(BAND), second=mask)
    assert report["iou"] > 0.99
    assert (
        np.mean(report.overlays["overlap"].values != us.overlap(mask, second=mask).overlays["overlap"].values) < 0.002
    )
    us.save(mask, tmp_path / "RoiSet.zip")
    assert us.overlap(image(BAND), second=us.read(tmp_path / "RoiSet.zip"))["iou"] > 0.99


@pytest.mark.parametrize(
    "soft",
    [(DEPTH + 0.5).clip(0, 1), (4 * (DEPTH + 0.5).clip(0, 1)).round() / 4, gaussian_filter(1.0 * BAND, 3)],
    ids=["anti-aliased", "supersampled", "blurred"],
)
@pytest.mark.parametrize("white", [1, 255, 65535])
def test_soft_edges_are_cut_half_way(soft, white):
    values = soft if white == 1 else (white * soft).round().astype(np.min_scalar_type(white))
    assert us.overlap(image(BAND), second=image(values))["iou"] > 0.985


@pytest.mark.parametrize("levels", [(1, 2, 3, 4), (1, 2, 254, 255), (60, 120, 180, 240), (0.25, 0.5, 0.75, 1.0)])
def test_labels_stay(levels):
    labels = BAND * np.array(levels)[X // 50]
    labels[5, 10:60] = levels[1]
    np.testing.assert_array_equal(labels_in(labels), labels)


def test_ones_are_inside_however_many():
    for mask in (~BAND, np.uint8(~BAND), np.full((6, 9), 255, np.uint8)):
        np.testing.assert_array_equal(labels_in(mask), mask)


def test_images_are_not_masks(recording):
    speckle = abs(recording.values[0])
    decibels = (255 + 100 * np.log10(speckle / speckle.max())).clip(0, 255).astype(np.uint8)
    spot = np.uint8(255 * np.exp(-((Z - 60) ** 2 + (X - 70) ** 2) / 50))
    for values in (speckle, decibels, decibels // 8 * 8, spot):
        with pytest.raises(us.InputError, match="not a mask"):
            labels_in(values)


@pytest.mark.parametrize("quality", [75, 100])
def test_several_labels_in_a_jpeg_are_refused(tmp_path, quality):
    Image.fromarray(np.uint8(BAND * np.where(X < 100, 128, 255))).save(tmp_path / "a.jpg", quality=quality)
    with pytest.raises(us.InputError, match="not a mask"):
        labels_in(us.read(tmp_path / "a.jpg").values)
