import json

import numpy as np
import pytest
from roifile import ImagejRoi

import napari_ultrasound as us
from napari_ultrasound.data.outline import shapes_of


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
