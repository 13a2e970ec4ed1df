import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import slab

import napari_ultrasound as us
from napari_ultrasound.data.tables.outline import Shape, outline_table


def box(top, left, bottom, right, **details):
    return Shape("polygon", np.array([[top, left], [top, right], [bottom, right], [bottom, left]], float), **details)


def mask(values, pixel=(0.1, 0.2), origin=(0, 0)):
    return us.make_stack(values.astype(np.uint8), ["time", "z", "x"][-values.ndim :], pixel_mm=pixel, origin_mm=origin)


@given(st.integers(0, 1000))
def test_masks_on_one_grid_are_compared_by_counting_pixels(seed):
    a, b = np.random.default_rng(seed).random((2, 3, 12, 15)) < 0.4
    report = us.overlap(mask(a), second=mask(255 * b))
    assert report["iou"] == pytest.approx((a & b).sum() / (a | b).sum())
    assert report["dice"] == pytest.approx(2 * (a & b).sum() / (a.sum() + b.sum()))
    assert report.table["area_a_mm2"].tolist() == pytest.approx(a.sum(axis=(1, 2)) * 0.02)


def test_different_grids_and_drawn_shapes_meet_in_millimetres():
    coarse = mask(np.ones((10, 10)), origin=(0.05, 0.1))
    fine = mask(np.ones((50, 40)), (0.02, 0.05), origin=(0.01, 0.525))
    for other in (fine, outline_table([box(0, 0.5, 1, 2.5)], "mm")):
        report = us.overlap(coarse, second=other)
        assert (report["iou"], report["hausdorff_mm"]) == pytest.approx((1.5 / 2.5, 0.5), abs=1e-3)


def test_boundary_distance_of_concentric_circles():
    turn = np.linspace(0, 2 * np.pi, 500)
    a, b = (
        outline_table([Shape("polygon", r * np.column_stack([np.sin(turn), np.cos(turn)]))], "mm") for r in (2, 2.3)
    )
    assert us.overlap(a, second=b)["mean_distance_mm"] == pytest.approx(0.3, abs=1e-3)


def test_empty_outlines_are_undefined_only_together():
    empty = mask(np.zeros((5, 5)))
    assert us.overlap(empty, second=empty)["iou"] is None
    assert us.overlap(empty, second=mask(np.ones((5, 5))))["iou"] == 0


def test_labels_are_compared_each_by_itself():
    a, b = np.array([[1, 1, 2, 2]] * 2), np.array([[1, 2, 2, 2]] * 2)
    assert us.overlap(mask(a), us.Overlap(per_label=True), second=mask(b)).table["iou"].tolist() == pytest.approx(
        [1 / 2, 2 / 3]
    )


def test_an_image_is_not_taken_for_a_mask():
    with pytest.raises(us.InputError, match="not a mask"):
        us.overlap(mask(np.arange(200).reshape(10, 20)), second=mask(np.ones((10, 20))))


@given(
    depth=st.floats(0.5, 2),
    tilt=st.floats(-30, 30),
    side=st.sampled_from([1, -1]),
    pixel=st.sampled_from([(0.02, 0.02), (0.015, 0.02)]),
    distance=st.floats(1, 3),
    marked=st.booleans(),
)
def test_thickness_at_any_tilt_and_orientation(depth, tilt, side, pixel, distance, marked):
    def profile(along):
        return depth * np.sqrt(1 - np.exp(-along / 0.6))

    outline, margin = slab(profile, tilt, side, pixel, (640, 450))
    report = us.thickness(outline, us.Thickness(margin=margin if marked else None, distance_mm=distance))
    assert report["thickness_mm"] == pytest.approx(profile(distance), abs=0.025)
    assert report["biotype"] == ("thin" if report["thickness_mm"] <= 1 else "thick")


def test_distance_runs_along_a_curved_tooth():
    arc = np.linspace(0, 4, 300)
    rays = np.column_stack([-np.cos(arc / 3 - 0.6), np.sin(arc / 3 - 0.6)])
    tooth, outer = 8 + 3 * rays, 8 + (3 + 0.5 * arc[:, None]) * rays
    outline = outline_table([Shape("polygon", np.vstack([tooth, outer[::-1]]))], "mm")
    for surface in (None, tuple(tooth[::-1].ravel())):
        assert us.thickness(outline, us.Thickness(margin=tuple(tooth[0]), surface=surface))["thickness_mm"] == 1


def test_what_cannot_be_measured_is_refused():
    outline, margin = slab(lambda along: 1 + 0 * along)
    cases = {
        "Calibrate": (us.make_stack(outline.values, ["z", "x"]), us.Thickness()),
        "from the outline": (outline, us.Thickness(margin=margin[::-1])),
        "does not reach": (outline, us.Thickness(margin=margin, distance_mm=7)),
        "empty": (outline.copy(data=0 * outline.values), us.Thickness(margin=margin)),
    }
    for message, arguments in cases.items():
        with pytest.raises(us.InputError, match=message):
            us.thickness(*arguments)


def test_landmark_distances():
    report = us.distances(mask(np.ones((9, 9))), us.Distances(margin=(0, 0), crest=(3, 4), line=(1, 1, 1, 1.5)))
    assert report.values == {"margin_to_crest_mm": 5, "length_mm": 0.5}


def test_reference_thickness(shared, cli):
    for path in sorted((shared / "reference/sparse/gingiva").glob("*.json")):
        true = json.loads(path.read_text())
        output = cli(
            "thickness", path.with_suffix(".tif"), "--margin", true["margin_z_mm"], true["margin_x_mm"], "--json"
        )
        assert json.loads(output)["thickness_mm"] == pytest.approx(true["thickness_mm"], abs=0.02)
