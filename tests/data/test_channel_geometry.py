"""The geometry of channel data stays true when it is sliced, stored or corrected."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scenes import SPEED, channel_data, focused, peak_near, plane

import napari_ultrasound as us

PROBE, POINT = us.Probe.linear(64, 0.4), (21, 0, 3)
ANGLES = (-9, 2, 11)
DATA = channel_data(PROBE, [plane(PROBE, angle) for angle in ANGLES], [POINT], depth_mm=28)
BY_PITCH = us.Acquisition(frequency_mhz=3, sampling_mhz=12, pitch_mm=0.4, angles_deg=ANGLES)
STATED = us.make_stack(DATA.values, DATA.dims, acquisition=BY_PITCH)


def assert_in_place(data):
    assert peak_near(us.compound(data), POINT, 4) == pytest.approx(POINT, abs=SPEED / 3 / 5)


@given(
    data=st.sampled_from([DATA, STATED]),
    first_sample=st.integers(0, 200),
    elements=st.builds(slice, st.integers(0, 24), st.integers(52, 64), st.integers(1, 2)),
    angles=st.sampled_from([0, 2, [2, 0], slice(1, None)]),
)
def test_any_slice_keeps_the_point_in_its_place(data, first_sample, elements, angles):
    part = data.isel(sample=slice(first_sample, None), element=elements, angle=angles)
    assert_in_place(part)
    assert_in_place(us.make_stack(part.values, part.dims, acquisition=us.acquisition_of(part)))


def test_every_third_sample_is_band_pass_sampling():
    assert us.describe(DATA.isel(sample=slice(7, None, 3)))["sampling_mhz"] == 4
    assert_in_place(DATA.isel(sample=slice(7, None, 3)))


def test_a_slice_of_the_channels_keeps_the_whole_transmit():
    data = channel_data(PROBE, [focused(PROBE, (12, 0, 2.5), slice(28, 50))], [POINT], depth_mm=28)
    region = us.Compounding(top_mm=19, bottom_mm=23, left_mm=1, right_mm=5)
    silenced = us.compound(data.where(data["element"] % 3 == 1, 0), region)
    np.testing.assert_allclose(us.compound(data.isel(element=slice(1, None, 3)), region), silenced, atol=1e-5)


@pytest.mark.parametrize("data", [DATA, STATED], ids=["delays", "angles"])
def test_a_slice_is_saved_and_calibrated_as_it_is(data, tmp_path):
    us.save(data.isel(sample=slice(90, None), element=slice(20, None), angle=[2]), tmp_path / "part.zarr")
    us.save(part := us.read(tmp_path / "part.zarr"), tmp_path / "again.zarr")
    facts = us.describe(part)
    assert facts["angles_deg"] == pytest.approx([11])
    typed = {name: facts[name] for name in ("sampling_mhz", "pitch_mm", "frequency_mhz")}
    assert_in_place(us.calibrate(us.read(tmp_path / "again.zarr"), us.Calibration(angles_deg=[11], **typed)))


def test_facts_that_are_typed_after_slicing_apply_to_the_whole_recording():
    part = us.make_stack(DATA.values, DATA.dims).isel(sample=slice(60, None), element=slice(16, None))
    assert_in_place(us.calibrate(part, us.Calibration(**BY_PITCH.model_dump(exclude_defaults=True))))


def test_a_corrected_pitch_keeps_the_array_s_depth():
    wrong = us.Probe.linear(64, 0.3).model_copy(update={"z_mm": (1.5,) * 64})
    stated = us.make_stack(DATA.values, DATA.dims, acquisition=BY_PITCH.changed(probe=wrong, pitch_mm=None))
    image = us.compound(us.calibrate(stated, us.Calibration(pitch_mm=0.4)))
    assert peak_near(image, POINT, 4) == pytest.approx(np.add(POINT, (1.5, 0, 0)), abs=SPEED / 3 / 5)


def test_what_has_lost_its_geometry_is_refused():
    for data, cause in [
        (DATA.isel(sample=[0, 1, 5, 6]), "equal steps"),
        (xr.concat([DATA, DATA], "angle"), "transmit coordinate"),
        (DATA.isel(element=slice(30)).drop_vars("element"), "lost its element numbers"),
        (DATA.sum("angle"), "3 transmit angles"),
    ]:
        with pytest.raises(us.InputError, match=cause):
            us.compound(data)


def test_contradictions_are_refused():
    with pytest.raises(ValidationError, match=r"pitch is 0\.3 mm, but the elements are 0\.4 mm apart"):
        us.Acquisition(probe=PROBE, pitch_mm=0.3)
    with pytest.raises(ValidationError, match="63 or 64"):
        us.Acquisition(probe=PROBE, transmits=[us.Transmit.of(np.zeros(63))])
    with pytest.raises(us.InputError, match="60 channels"):
        us.make_stack(np.ones((9, 60)), ["sample", "element"], acquisition=us.Acquisition(probe=PROBE))
