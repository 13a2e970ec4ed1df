import json
import struct

import numpy as np
import pytest
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

import napari_ultrasound as us
from napari_ultrasound.data.tables.outline import shapes_of


def test_a_mask_with_a_hole_and_an_island_survives_a_roi_set(tmp_path):
    values = np.zeros((30, 40), np.uint8)
    values[5:20, 8:30], values[10:12, 15:20], values[25, 2] = 1, 0, 1
    mask = us.make_stack(values, ["z", "x"], pixel_mm=(0.1, 0.2))
    us.save(mask, tmp_path / "RoiSet.zip")
    assert us.overlap(mask, second=us.read(tmp_path / "RoiSet.zip"))["iou"] == pytest.approx(1)
    first = ImagejRoi.fromfile(tmp_path / "RoiSet.zip")[0]
    assert (first.top, first.left) == (5, 8)


def test_imagej_s_own_files(shared):
    folder = shared / "outside/imagej"
    for name in ("polygon", "polygon-left", "freehand", "polyline"):
        content = next(iter(json.loads((folder / f"{name}.json").read_text()).values()))
        (shape,) = shapes_of(us.read(folder / f"{name}.roi"))
        corner = 0.5 * (shape.kind == "polygon")
        np.testing.assert_allclose(shape.vertices + corner, np.column_stack([content["y"], content["x"]]))
    for name, share in (("rectangle", 1), ("oval", np.pi / 4)):
        content, outline = (
            next(iter(json.loads((folder / f"{name}.json").read_text()).values())),
            us.read(folder / f"{name}.roi"),
        )
        area = us.overlap(outline, second=outline)["area_a_px2"]
        assert area == pytest.approx(share * content["width"] * content["height"], rel=1e-3)
    assert [s.kind for s in shapes_of(us.read(folder / "composite-brush-donut.roi"))] == ["polygon", "hole"]


def read_back(roi, folder):
    (folder / "a.roi").write_bytes(roi.tobytes())
    return us.read(folder / "a.roi")


def area_of(outline):
    return us.overlap(outline, second=outline)["area_a_px2"]


def test_a_closed_spline_rounds_its_knots(tmp_path):
    turn = np.arange(8) * np.pi / 4
    roi = ImagejRoi.frompoints(np.column_stack([100 + 80 * np.cos(turn), 70 + 60 * np.sin(turn)]))
    roi.roitype = ROI_TYPE.POLYGON
    roi.options |= ROI_OPTIONS.SPLINE_FIT
    assert area_of(read_back(roi, tmp_path)) == pytest.approx(np.pi * 80 * 60, rel=0.005)


def test_an_open_spline_is_natural(tmp_path):
    roi = ImagejRoi.frompoints([[10, 20], [50, 50], [90, 20]])
    roi.roitype = ROI_TYPE.POLYLINE
    roi.options |= ROI_OPTIONS.SPLINE_FIT
    ((z, x),) = (shape.vertices.T for shape in shapes_of(read_back(roi, tmp_path)))
    # Half-way between its knots, a natural spline through 0, 1, 0 is at 11/16.
    assert np.interp([10, 30, 90], x, z) == pytest.approx([20, 20 + 30 * 11 / 16, 20], abs=0.01)


@pytest.mark.parametrize(("diameter", "cut"), [(20, 20 * 20), (50, 30 * 50)])
def test_a_rounded_rectangle_loses_its_corners(tmp_path, diameter, cut):
    roi = ImagejRoi(roitype=ROI_TYPE.RECT, top=5, left=8, bottom=35, right=68, rounded_rect_arc_size=diameter)
    assert area_of(read_back(roi, tmp_path)) == pytest.approx(30 * 60 - cut * (1 - np.pi / 4), rel=1e-3)


@pytest.mark.parametrize(
    ("subtype", "measure", "area"), [(ROI_SUBTYPE.ELLIPSE, 0.4, np.pi * 25 * 10), (ROI_SUBTYPE.ROTATED_RECT, 7.5, 375)]
)
def test_tilted_shapes_come_from_their_axis(tmp_path, subtype, measure, area):
    roi = ImagejRoi.frompoints([[10, 20], [50, 50], [50, 20]])
    roi.subtype = subtype
    roi.x1, roi.y1, roi.x2, roi.y2 = 10, 20, 50, 50
    fields = struct.unpack(">BBh", struct.pack(">f", measure))
    roi.arrow_style_or_aspect_ratio, roi.arrow_head_size, roi.rounded_rect_arc_size = fields
    outline = read_back(roi, tmp_path)
    assert area_of(outline) == pytest.approx(area, rel=1e-3)
    assert outline[["z_px", "x_px"]].mean().tolist() == pytest.approx([34.5, 29.5])
