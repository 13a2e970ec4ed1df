"""Workspaces with the settings of the vendor's example scripts and of common research sequences."""

import json

import numpy as np
import pytest

import napari_ultrasound as us


def test_every_workspace_shows_its_point(shared):
    folder = shared / "cases/verasonics"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = list(us.read_all(folder / name).values())
        assert len(found) == expected.get("streams", 1), name
        assert found[0].sizes.get("pulse", 1) >= expected.get("pulses", 1), name
        if "frame_rate_hz" in expected:
            assert us.frame_rate_of(found[0]) == pytest.approx(expected["frame_rate_hz"], rel=1e-4), name
        z, x, wavelength = (expected[key] for key in ("z_mm", "x_mm", "wavelength_mm"))
        near = {"top_mm": z - 1, "bottom_mm": z + 1, "left_mm": x - 1, "right_mm": x + 1}
        fine = us.Compounding(step_z_mm=wavelength / 10, step_x_mm=wavelength / 10, **near)
        for data in found:
            first = data.isel(time=0, pulse=0, missing_dims="ignore")
            image = abs(us.compound(first, fine))
            assert np.hypot(image["z"] - z, image["x"] - x).isel(image.argmax(...)) < wavelength / 3, name
            image = abs(us.compound(first))
            far = image.where(np.hypot(image["z"] - z, image["x"] - x) > 8 * wavelength)
            assert 20 * np.log10(far.max() / image.max()) < (-10 if data.sizes["angle"] == 1 else -20), name


@pytest.mark.parametrize(
    ("name", "sizes", "rate"),
    [("iqall_no_rcv", {"angle": 7, "time": 3}, None), ("iq_rate", {"time": 3}, 50), ("iq_1024_rows", {}, None)],
)
def test_iq_workspaces(shared, name, sizes, rate):
    images = us.read(shared / f"cases/verasonics/{name}.mat", "IQData")
    assert dict(images.sizes) == sizes | {"z": 374, "x": 128}
    assert us.frame_rate_of(images) == rate
