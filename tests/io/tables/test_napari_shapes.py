import numpy as np
import pytest
from napari_builtins.io import napari_write_shapes

import napari_ultrasound as us
from napari_ultrasound.data.tables.outline import shapes_of

BOX = np.array([[10.0, 20], [10, 80], [40, 80], [40, 20]])


def write(folder, shapes, kinds):
    return napari_write_shapes(str(folder / "a.csv"), shapes, {"shape_type": kinds})


@pytest.mark.parametrize(("kind", "share"), [("rectangle", 1), ("polygon", 1), ("ellipse", np.pi / 4)])
def test_areas_lie_on_the_pixels_of_a_calibrated_mask(tmp_path, kind, share):
    values = np.zeros((50, 90), bool)
    values[10:40, 20:80] = True
    mask = us.make_stack(values, ["z", "x"], pixel_mm=(0.1, 0.2))
    assert us.overlap(mask, second=us.read(write(tmp_path, [BOX - 0.5], [kind])))["iou"] == pytest.approx(share, 1e-3)


def test_lines_paths_and_frames(tmp_path):
    drawn = [np.insert(BOX[:2], 0, 3, axis=1), np.insert(BOX[:3], 0, 0, axis=1)]
    line, path = shapes_of(us.read(write(tmp_path, drawn, ["line", "path"])))
    assert (line.kind, line.frame, path.kind, path.frame) == ("line", 3, "path", 0)
    np.testing.assert_array_equal(path.vertices, BOX[:3])


def test_a_shape_across_frames_is_refused(tmp_path):
    with pytest.raises(us.InputError, match="one frame"):
        us.read(write(tmp_path, [np.insert(BOX, 0, [0, 0, 1, 1], axis=1)], ["polygon"]))
