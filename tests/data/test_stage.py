import inspect

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import stack

import napari_ultrasound as us
from napari_ultrasound.data.piecewise import split
from napari_ultrasound.pipeline.stages import STAGES


def test_every_setting_has_a_title_and_help():
    fields = [field for stage in STAGES.values() for field in stage.settings.model_fields.values()]
    assert all(field.title and field.description for field in fields)


def test_a_stage_records_itself_and_leaves_its_input_alone(recording):
    before = dict(recording.attrs)
    (step,) = us.history_of(us.declutter(recording, us.Declutter(cutoff=4)))
    assert (step["stage"], step["settings"]["cutoff"], step["found"]) == ("declutter", 4, {"cutoffs": [4]})
    assert recording.attrs == before


def test_the_wrong_kind_of_input_is_named(found):
    with pytest.raises(us.InputError, match="needs beamformed images, not localizations"):
        us.declutter(found)


def test_slicing_keeps_geometry_true():
    part = stack(np.zeros((8, 10, 10)))[::2, 4::3]
    assert us.frame_rate_of(part) == 250
    assert (us.grid_of(part).origin[0], us.grid_of(part).step[0]) == pytest.approx((5.4, 0.3))


def test_one_pixel_side_is_not_enough_for_an_uncalibrated_image():
    with pytest.raises(us.InputError, match="both"):
        us.calibrate(stack(np.zeros((4, 4)), pixel=None), us.Calibration(pixel_z_mm=0.1))


@given(st.integers(1, 500), st.integers(1, 100))
def test_runs_cover_everything_evenly(count, most):
    runs = [range(count)[run] for run in split(count, most)]
    assert [index for run in runs for index in run] == list(range(count))
    assert min(map(len, runs)) + 1 >= max(map(len, runs)) <= most


def test_a_report_s_signature_can_be_inspected():
    assert "draw" in inspect.signature(us.Report).parameters
