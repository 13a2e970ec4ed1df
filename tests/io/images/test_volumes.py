import numpy as np
import pytest
import tifffile
import zarr
from matlab import write_mat

import napari_ultrasound as us
from napari_ultrasound.data.metadata import metadata_of
from napari_ultrasound.io.containers.ome_zarr import refuse_volume


def pala(path, shape, size, delta):
    grid = {"PDelta": np.array(delta)} | ({"Size": np.array(size)} if size else {})
    return write_mat(path / "a.mat", {"IQ": np.ones(shape, np.complex64), "PData": grid, "UF": {"TxFreq": 15.4}})


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_tiff_with_slices_and_frames_is_refused(tmp_path, kind):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((5, 2, 6, 9), np.uint8), metadata={"axes": "TZYX"}, **{kind: True})
    with pytest.raises(us.InputError, match="3-D volume"):
        us.read(tmp_path / "a.tif")


def test_imagej_s_slices_are_frames(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((5, 2, 6, 9), np.uint8), metadata={"axes": "ZCYX"}, imagej=True)
    assert dict(us.read(tmp_path / "a.tif").sizes) == {"pulse": 2, "time": 5, "z": 6, "x": 9}


@pytest.mark.parametrize("shape", [(6, 9, 4), (6, 9, 4, 7), (6, 9, 4, 2, 7)])
def test_a_pala_volume_has_three_spatial_axes(tmp_path, shape):
    volume = us.read(pala(tmp_path, shape, (6, 9, 4), (1, 2, 0.5)))
    assert volume.shape[-3:] == (6, 4, 9)
    assert us.grid_of(volume).step == pytest.approx((0.05, 0.2, 0.1))


def test_pala_with_frames_in_its_size_is_a_plane_at_the_transmit_frequency(tmp_path):
    data = us.read(pala(tmp_path, (6, 9, 4), (6, 9, 4), (1, 0, 0.5)))
    assert data.sizes["time"] == 4
    assert us.grid_of(data).step == pytest.approx((0.05, 0.1))


def test_a_contrast_volume_is_refused(tmp_path):
    with pytest.raises(us.InputError, match="3-D volume"):
        us.read(write_mat(tmp_path / "a.mat", {"C": np.ones((6, 9, 4, 7)), "frame_rate": 30}))


def test_a_guessed_angle_axis_is_marked(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((2, 5, 6, 9)))
    tifffile.imwrite(tmp_path / "a.tif", np.ones((2, 5, 6, 9)))
    for path in (tmp_path / "a.npy", tmp_path / "a.tif", pala(tmp_path, (6, 9, 4, 7), None, (1, 0, 0.5))):
        assert us.read(path).attrs["guessed_axes"]
    assert not metadata_of(us.read(pala(tmp_path, (6, 9, 4, 7), (6, 9, 1), (1, 0, 0.5)))).guessed_axes


def test_an_ome_zarr_volume_is_refused():
    group = zarr.create_group({})
    group.attrs["ome"] = {"multiscales": [{"axes": [{"name": name} for name in "tzyx"], "datasets": [{"path": "0"}]}]}
    group.create_array("0", shape=(5, 1, 6, 9), dtype="u1")
    refuse_volume(group)
    group.create_array("0", shape=(5, 2, 6, 9), dtype="u1", overwrite=True)
    with pytest.raises(us.InputError, match="3-D volume"):
        refuse_volume(group)
