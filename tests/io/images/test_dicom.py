import imagecodecs
import numpy as np
import pydicom
import pytest
from dicoms import region, write
from pydicom.encaps import encapsulate
from pydicom.uid import ExplicitVRLittleEndian

import napari_ultrasound as us


def test_side_by_side_panels_split_and_keep_their_own_scales(tmp_path):
    pixels = np.tile(np.arange(80), (3, 60, 1))
    regions = [region((0, 40, 39, 79), (0.02, 0.03)), region((0, 0, 39, 39), (0.01, 0.015))]
    regions += [region((5, 5, 20, 20), (0.01, 0.015)), region((45, 0, 59, 79), (0.5, 0.004), spatial=3)]
    left, right = us.read_all(write(tmp_path / "a.dcm", pixels, regions, FrameTime=40)).values()
    assert (left.shape, right[0, 0, 0], us.frame_rate_of(left)) == ((3, 40, 40), 40, 25)
    assert us.grid_of(left).step + us.grid_of(right).step == pytest.approx((0.1, 0.15, 0.2, 0.3))


def test_a_series_splits_where_the_zoom_changes(tmp_path):
    for name, number, cm in (("c", 1, 0.01), ("a", 2, 0.01), ("b", 3, 0.02)):
        write(tmp_path / name, np.full((20, 30), number), [region((0, 0, 19, 29), (cm, cm))], InstanceNumber=number)
    first, second = us.read_all(tmp_path).values()
    assert first[:, 0, 0].values.tolist() == [1, 2]
    assert (us.grid_of(first).step[0], us.grid_of(second).step[0]) == pytest.approx((0.1, 0.2))


def test_the_patient_appears_in_no_output(tmp_path, cli):
    from napari_ultrasound.plugin.bridge.contributions import read_layers

    pixels = np.random.default_rng(0).integers(255, size=(8, 40, 40))
    path = write(tmp_path / "QUILL_PX90417.dcm", pixels, [region((0, 0, 39, 39), (0.01, 0.01))])
    cli("ulm", path, "-o", tmp_path / "out", "--method", "gaussian")
    cli("restore", path, "-o", tmp_path / "out", "--channels", "64")
    texts = [cli("info", path, "--json").encode(), read_layers(path)[0][1]["name"].encode()]
    texts += [file.name.encode() + file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert len(texts) > 12
    assert not any(word in text for text in texts for word in (b"QUILL", b"Quill", b"PX90417"))


@pytest.mark.parametrize(
    ("name", "shape", "pixel"),
    [
        ("OBXXXX1A_rle_2frame", (2, 600, 800), 0.2623),
        ("examples_palette", (350, 800), 0.2623),
        ("US1_J2KR", (480, 640), None),
        ("examples_ybr_color", (30, 240, 320), None),
    ],
)
def test_scanner_files(shared, name, shape, pixel):
    data = us.read(shared / f"outside/dicom/{name}.dcm")
    assert data.shape == shape
    assert data.max() > 150
    assert us.describe(data)["pixel_mm"] == (pixel and pytest.approx([pixel, pixel], abs=1e-4))


CINE = np.random.default_rng(0).integers(20, 235, size=(5, 12, 20), dtype=np.uint8)


@pytest.mark.parametrize(
    ("tags", "times_ms"),
    [
        ({"FrameTimeVector": [0, 50, 100, 50, 50]}, [0, 50, 150, 200, 250]),
        ({"FrameTimeVector": [50, 100, 50, 50]}, [0, 50, 150, 200, 250]),
        ({"FrameTimeVector": [0] * 5, "FrameTime": 20}, [0, 20, 40, 60, 80]),
        ({"FrameTimeVector": None, "FrameTime": None, "CineRate": 25}, [0, 40, 80, 120, 160]),
        ({"FrameTime": 20, "CineRate": 25}, [0, 20, 40, 60, 80]),
        ({"FrameTime": 0, "CineRate": None, "RecommendedDisplayFrameRate": 30}, None),
    ],
)
def test_frame_times(tmp_path, tags, times_ms):
    data = us.read(write(tmp_path / "a.dcm", CINE, [], **tags))
    assert us.frame_rate_of(data) == (times_ms and pytest.approx(1000 / times_ms[1]))
    assert times_ms is None or 1000 * data["time"].values == pytest.approx(times_ms)


@pytest.mark.parametrize("tag", ["TransducerFrequency", "PhysicalDeltaX", "RegionLocationMaxX1"])
def test_an_empty_tag_of_a_region_is_unknown(tmp_path, tag):
    item = region((0, 0, 11, 19), (0.01, 0.02))
    setattr(item, tag, None)
    data = us.read(write(tmp_path / "a.dcm", CINE, [item]))
    assert us.grid_of(data).unit == ("mm" if tag == "TransducerFrequency" else "px")


@pytest.mark.parametrize("spacing", [None, [0, 0], ["", ""]])
def test_without_a_spacing_pixels_keep_their_aspect(tmp_path, spacing):
    grid = us.grid_of(us.read(write(tmp_path / "a.dcm", CINE, [], PixelSpacing=spacing, PixelAspectRatio=[4, 5])))
    assert (grid.unit, grid.step) == ("px", (1, 1.25))


def rewritten(folder, syntax, pixels, colours="MONOCHROME2"):
    data = pydicom.dcmread(write(folder / "a.dcm", CINE, []))
    data.file_meta.TransferSyntaxUID = syntax
    data.PhotometricInterpretation = colours
    data.PixelData = encapsulate(pixels) if syntax.is_compressed else pixels
    if colours != "MONOCHROME2":
        data.update({"SamplesPerPixel": 3, "PlanarConfiguration": 0})
    data.save_as(folder / "a.dcm")
    return us.read(folder / "a.dcm")


@pytest.mark.parametrize("pixels", [1, 2])
def test_subsampled_colour(tmp_path, pixels):
    stored = np.pad(CINE.reshape(-1, pixels), [(0, 0), (0, 2)], constant_values=128)
    np.testing.assert_array_equal(rewritten(tmp_path, ExplicitVRLittleEndian, stored.tobytes(), "YBR_FULL_422"), CINE)


@pytest.mark.parametrize("syntax", [pydicom.uid.JPEGLosslessSV1, pydicom.uid.JPEGLSLossless])
@pytest.mark.parametrize("colours", ["MONOCHROME2", "RGB", "YBR_FULL"])
def test_lossless_jpeg(tmp_path, syntax, colours):
    grey = np.full_like(CINE, 128)
    frames = {"RGB": np.stack([CINE] * 3, -1), "YBR_FULL": np.stack([CINE, grey, grey], -1)}.get(colours, CINE)
    if syntax == pydicom.uid.JPEGLSLossless:
        encoded = [imagecodecs.jpegls_encode(frame) for frame in frames]
    else:
        space = None if colours == "MONOCHROME2" else "RGB"
        encoded = [imagecodecs.jpeg8_encode(f, lossless=True, colorspace=space, outcolorspace=space) for f in frames]
        # Components are named R, G and B only if they are that.
        for names in (b"R\x11\0G\x11\0B", b"\3R\0G\0B") if colours == "YBR_FULL" else ():
            encoded = [one.replace(names, names.translate(bytes.maketrans(b"RGB", b"\1\2\3")), 1) for one in encoded]
    np.testing.assert_array_equal(rewritten(tmp_path, syntax, encoded, colours), CINE)


def test_deflated(tmp_path):
    np.testing.assert_array_equal(rewritten(tmp_path, pydicom.uid.DeflatedExplicitVRLittleEndian, CINE.tobytes()), CINE)
