import numpy as np
import pytest
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, UltrasoundMultiFrameImageStorage, generate_uid

import napari_ultrasound as us


def region(box, cm, spatial=1):
    item = Dataset()
    item.RegionLocationMinY0, item.RegionLocationMinX0, item.RegionLocationMaxY1, item.RegionLocationMaxX1 = box
    item.RegionSpatialFormat, (item.PhysicalDeltaY, item.PhysicalDeltaX) = spatial, cm
    item.PhysicalUnitsYDirection, item.PhysicalUnitsXDirection = 3, 3 if spatial == 1 else 4
    return item


def write(path, pixels, regions, **tags):
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    data.SOPClassUID, data.PatientName, data.PatientID = UltrasoundMultiFrameImageStorage, "Quill^Zeb", "PX90417"
    data.set_pixel_data(pixels.astype(np.uint8), "MONOCHROME2", 8)
    data.SOPInstanceUID, data.SequenceOfUltrasoundRegions = generate_uid(), regions
    data.update(tags)
    data.save_as(path, enforce_file_format=True)
    return path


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
    from napari_ultrasound.plugin.contributions import read_layers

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
