"""DICOM files as a scanner writes them."""

import numpy as np
from PIL import Image, ImageDraw
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, UltrasoundMultiFrameImageStorage, generate_uid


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
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def screen(image, top=44, bottom=30, side=12):
    """The image between two caption bands with white text. The image itself stays below white."""
    padded = Image.fromarray(np.pad(np.minimum(image, 250).astype(np.uint8), ((top, bottom), (side, side))))
    draw = ImageDraw.Draw(padded)
    draw.fontmode = "1"
    draw.text((side, 4), "QUILL, ZEBEDEE\n1970-01-31", fill=255, font_size=12)
    draw.text((side, padded.height - 20), "ID 90417 Clinic", fill=255, font_size=12)
    return np.array(padded)
