import numpy as np
import pytest
import xarray as xr
from phantoms import noise, stack

import napari_ultrasound as us
from napari_ultrasound.data.metadata import with_metadata


def test_wrong_facts_are_refused_and_a_user_s_own_are_kept(tmp_path):
    images = stack(noise(np.random.default_rng(0), 9, 8, 12))
    with pytest.raises(us.InputError, match="frame_rate_hz"):
        us.declutter(images.assign_attrs(frame_rate_hz=-3))
    with pytest.raises(TypeError, match="restord"):
        with_metadata(images, restord=True)
    us.save(us.declutter(images.assign_attrs(animal="rat 3")), tmp_path / "a.zarr")
    assert us.read(tmp_path / "a.zarr").attrs["animal"] == "rat 3"


@pytest.mark.parametrize(("dtype", "quantity"), [("u1", "grey"), ("c8", "iq"), ("f4", "unstated"), ("?", "mask")])
def test_the_type_gives_the_quantity_unless_it_is_stated(dtype, quantity):
    assert us.quantity_of(us.make_stack(np.ones((4, 5), dtype), "zx")) == quantity


def test_a_stated_quantity_decides_the_treatment():
    levels = np.tile(np.uint8([200, 20]), (30, 2))
    assert us.bmode(us.make_stack(levels, "zx", quantity="amplitude"))[0, 1] == pytest.approx(-20)
    assert us.bmode(us.make_stack(levels, "zx", quantity="power"))[0, 1] == pytest.approx(-10)
    for quantity, cause in [("db", "in dB"), ("mask", "a mask"), ("grey", "log-compressed")]:
        with pytest.raises(us.InputError, match=cause):
            us.bmode(us.make_stack(levels * 1.0, "zx", quantity=quantity))


@pytest.mark.parametrize("suffix", [".zarr", ".tif"])
def test_the_quantity_outlasts_a_new_name_and_a_file(tmp_path, suffix):
    us.save(us.bmode(stack(noise(np.random.default_rng(0), 8, 12))).rename("kidney"), tmp_path / f"a{suffix}")
    assert us.quantity_of(us.read(tmp_path / f"a{suffix}")) is us.Quantity.DECIBELS


def test_decibels_that_xarray_opened_are_not_compressed_again(tmp_path):
    us.save(us.bmode(stack(noise(np.random.default_rng(0), 8, 12))), tmp_path / "a.zarr")
    with pytest.raises(us.InputError, match="in dB"):
        us.bmode(xr.open_zarr(tmp_path / "a.zarr")["bmode_db"])
