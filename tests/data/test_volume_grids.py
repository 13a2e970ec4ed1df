import numpy as np
import pytest
import tifffile
from phantoms import noise

import napari_ultrasound as us
from napari_ultrasound.pipeline.stages import STAGES

PIXEL, ORIGIN = (0.05, 0.2, 0.125), (4, -1, -2.5)
VALUES = noise(np.random.default_rng(0), 7, 6, 5, 3)
VOLUMES = us.make_stack(VALUES, ["z", "x", "y", "time"], pixel_mm=PIXEL, origin_mm=ORIGIN, frame_rate_hz=50)


def test_the_grid_has_three_axes():
    assert VOLUMES.dims == ("time", "z", "y", "x")
    assert us.describe(VOLUMES.isel(y=slice(None, None, 2)))["pixel_mm"] == pytest.approx([0.05, 0.4, 0.125])
    assert us.grid_of(VOLUMES.isel(y=2)).step == pytest.approx((0.05, 0.125))
    assert us.grid_of(us.calibrate(VOLUMES, us.Calibration(pixel_y_mm=0.3))).step == pytest.approx((0.05, 0.3, 0.125))


@pytest.mark.parametrize("name", ["a.zarr", "a.tif", "a.ome.tif"])
@pytest.mark.parametrize("frames", [slice(None), 1])
def test_a_volume_is_saved_whole(tmp_path, name, frames):
    levels = us.bmode(VOLUMES.isel(time=frames), us.BMode(depth_gain_db_cm=30))
    us.save(levels, tmp_path / name)
    again = us.read(tmp_path / name)
    np.testing.assert_array_equal(again, levels)
    assert again.dims == levels.dims
    assert us.grid_of(again).matches(us.grid_of(levels))


def test_imagej_gets_the_voxel_size(tmp_path):
    us.save(us.bmode(VOLUMES), tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.series[0].axes, file.series[0].shape) == ("TZYX", (3, 7, 5, 6))
        assert file.imagej_metadata["spacing"] == 0.05
        assert file.pages[0].resolution == pytest.approx((8, 5))


@pytest.mark.parametrize(
    "stage", [s for s in STAGES.values() if "images" in s.takes and not s.volumes], ids=lambda s: s.name
)
def test_stages_for_planes_refuse_a_volume(stage):
    with pytest.raises(us.InputError, match="3-D volume"):
        stage.run(abs(VOLUMES), **dict.fromkeys(stage.other_inputs, abs(VOLUMES)))
