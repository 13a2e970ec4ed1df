import av
import h5py
import numpy as np
import pytest
import tifffile
import xarray as xr
from matlab import write_mat
from phantoms import noise, stack
from PIL import Image

import napari_ultrasound as us
from napari_ultrasound.io.containers import lazy

RNG = np.random.default_rng(0)
PDATA = {"PDelta": np.array([1, 0, 0.5]), "Origin": np.array([-4, 0, 20]), "Size": np.array([6, 9, 1])}
UF = {"TwFreq": 15.4, "FrameRateUF": 800}


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_pala(tmp_path, version):
    iq = noise(RNG, 6, 9, 4)
    data = us.read(write_mat(tmp_path / "a.mat", {"IQ": iq, "PData": PDATA, "UF": UF}, version))
    np.testing.assert_array_equal(data.transpose("z", "x", "time"), iq)
    assert us.grid_of(data).step == pytest.approx((0.05, 0.1))
    assert us.grid_of(data).origin == pytest.approx((2, -0.4))
    assert us.frame_rate_of(data) == 800


def test_pala_simulated_set_with_its_truth(tmp_path):
    positions = np.full((2, 4, 4), np.nan)
    positions[1, :, 2] = (-1.5, 0, 21.25, 1)
    write_mat(tmp_path / "set_sequence.mat", {"PData": PDATA, "P": {"FrameRate": 500}, "Trans": {"frequency": 15.4}})
    found = us.read_all(write_mat(tmp_path / "set_IQ001.mat", {"IQ": noise(RNG, 6, 9, 4), "ListPos": positions}))
    assert us.frame_rate_of(found["IQ"]) == 500
    assert found["truth"].to_numpy() == pytest.approx(np.array([[2, 2.125, -0.15]]))


def test_a_grid_in_wavelengths_waits_for_the_frequency(tmp_path):
    data = us.read(write_mat(tmp_path / "a.mat", {"IQ": noise(RNG, 6, 9, 4), "PData": PDATA}))
    assert us.grid_of(data).unit == "px"
    first = us.calibrate(data, us.Calibration(frequency_mhz=15.4))
    assert us.grid_of(first).origin == pytest.approx((2, -0.4))
    assert us.grid_of(us.calibrate(first, us.Calibration(frequency_mhz=7.7))).step == pytest.approx((0.1, 0.2))


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_contrast_mat_in_any_unit(tmp_path, unit):
    variables = {"C": RNG.random((6, 9, 4)), "z_res": 0.05 * unit, "x_res": 0.1 * unit, "frame_rate": 30}
    assert us.grid_of(us.read(write_mat(tmp_path / "a.mat", variables))).step == pytest.approx((0.05, 0.1))


@pytest.mark.parametrize("time_axis", [0, 2])
@pytest.mark.parametrize("suffix", [".npy", ".mat", ".h5"])
def test_a_bare_recording_is_uncalibrated_with_time_found(tmp_path, recording, suffix, time_axis):
    values, path = np.moveaxis(recording.values[:40], 0, time_axis), tmp_path / f"a{suffix}"
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["deep/frames"] = values
    else:
        np.save(path, values) if suffix == ".npy" else write_mat(path, {"anything": values})
    data = us.read(path)
    np.testing.assert_array_equal(data, recording[:40])
    assert (us.grid_of(data).unit, us.frame_rate_of(data)) == ("px", None)


def test_several_bare_arrays_are_not_guessed_between(tmp_path):
    path = write_mat(tmp_path / "a.mat", {"one": np.ones((4, 5, 6)), "s": {"two": np.ones((4, 5, 7))}})
    with pytest.raises(us.InputError, match=r"s\.two, one"):
        us.read(path)
    renamed = us.calibrate(us.read(path, "one"), us.Calibration(axes="x, time, z"))
    assert dict(renamed.sizes) == {"time": 5, "z": 6, "x": 4}


def test_tiff_calibrations_with_unequal_sides(tmp_path):
    values = RNG.integers(255, size=(5, 6, 9), dtype=np.uint8)
    imagej = {"axes": "TYX", "unit": "um", "finterval": 0.002, "fps": 7}
    tifffile.imwrite(tmp_path / "ij.tif", values, imagej=True, resolution=(1 / 100, 1 / 50), metadata=imagej)
    ome = {"axes": "TYX", "PhysicalSizeY": 50, "PhysicalSizeX": 0.1, "PhysicalSizeXUnit": "mm", "TimeIncrement": 0.002}
    tifffile.imwrite(tmp_path / "a.ome.tif", values, metadata=ome)
    for name in ("ij.tif", "a.ome.tif"):
        data = us.read(tmp_path / name)
        assert (*us.grid_of(data).step, us.frame_rate_of(data)) == pytest.approx((0.05, 0.1, 500))


def test_grey_saved_as_rgb_at_print_resolution_is_grey_and_uncalibrated(tmp_path):
    grey = RNG.integers(255, size=(6, 9), dtype=np.uint8)
    Image.fromarray(grey).convert("RGB").save(tmp_path / "a.tif", dpi=(300, 300))
    np.testing.assert_array_equal(data := us.read(tmp_path / "a.tif"), grey)
    assert us.grid_of(data).unit == "px"


def test_folder_of_frames_counts_like_people_and_skips_litter(tmp_path):
    for number in (1, 2, 9, 10):
        Image.fromarray(np.full((6, 9), number, np.uint8)).save(tmp_path / f"Frame{number}.PNG")
    for litter in ("._Frame1.png", "Thumbs.db", ".DS_Store", "~$a.png"):
        (tmp_path / litter).write_text("x")
    assert us.read(tmp_path)[:, 0, 0].values.tolist() == [1, 2, 9, 10]
    Image.fromarray(np.zeros((5, 9), np.uint8)).save(tmp_path / "Frame11.png")
    with pytest.raises(us.InputError, match=r"Frame11\.png differs"):
        us.read(tmp_path)


def write_video(path, frames, codec):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, width=frames.shape[2], height=frames.shape[1])
        stream.codec_context.pix_fmt = "gray" if codec == "ffv1" else "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())


@pytest.mark.parametrize("name", ["a.npy", "a.h5", "a.mat", "a.tif", "packed.tif", "a.avi", "a.mp4"])
def test_large_stacks_open_lazily_with_the_right_frames(tmp_path, monkeypatch, name):
    monkeypatch.setattr(lazy, "EAGER_BYTES", 1000)
    monkeypatch.setattr(lazy, "CHUNK_BYTES", 9000)
    values, path = np.repeat(np.arange(40, dtype=np.uint8) * 6, 48 * 64).reshape(40, 48, 64), tmp_path / name
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["a"] = values
    elif path.suffix == ".mat":
        write_mat(path, {"a": values.transpose(1, 2, 0)}, "7.3")
    elif path.suffix == ".tif":
        tifffile.imwrite(path, values, compression="zlib" if "packed" in name else None)
    else:
        write_video(path, values, "ffv1" if path.suffix == ".avi" else "h264")
    data = us.read(path)
    assert data.chunks is not None
    np.testing.assert_allclose(data.values, values, atol=2)


def test_ultra_sr_video_is_calibrated_cropped_and_linearised(tmp_path):
    write_video(tmp_path / "a.avi", np.tile(np.array([255, 204, 153, 0], np.uint8), (3, 16, 4)), "ffv1")
    write_mat(tmp_path / "metadata.mat", {"PxSet": {"dz": 5e-5, "dx": 1e-4}, "SimSet": {"centre_frequency": 7e6}})
    data = us.read(tmp_path / "a.avi")
    assert (us.frame_rate_of(data), us.acquisition_of(data).frequency_mhz) == (25, 7)
    linear = us.prepare_video(data, us.Video(crop=(0.1, 0.4, 0.5, 0.7), linearise_db=50))
    assert us.grid_of(linear).origin == pytest.approx((0.1, 0.4))
    assert linear[0, 0].values == pytest.approx([1, 10**-0.5, 0.1, 0], rel=1e-5)


@pytest.mark.parametrize("name", ["é 图.zarr", "a.tif", "a.ome.tif"])
@pytest.mark.parametrize("pixel", [(0.1, 0.125), None])
def test_saved_stacks_come_back_whole(tmp_path, name, pixel):
    values = noise(RNG, 2, 5, 6, 9)
    data = stack(values if "zarr" in name else abs(values), pixel).assign_coords(pulse=["AM-2", "PI-2"])
    data = us.declutter(data, us.Declutter(filter="difference"))
    for _ in range(2):
        us.save(data, tmp_path / name)
    again = us.read(tmp_path / name)
    xr.testing.assert_allclose(again, data)
    assert us.grid_of(again).matches(us.grid_of(data))
    assert (us.history_of(again), us.acquisition_of(again)) == (us.history_of(data), us.acquisition_of(data))


def test_ome_tiff_has_standard_calibration(tmp_path):
    us.save(stack(np.ones((6, 9), np.float32)), tmp_path / "a.ome.tif")
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert (pixels["PhysicalSizeY"], pixels["PhysicalSizeX"], pixels["PhysicalSizeXUnit"]) == (100, 125, "µm")


def test_saved_tables_come_back_whole(tmp_path, found):
    tracks = us.track(found)
    us.save(tracks, tmp_path / "a.csv")
    again = us.read(tmp_path / "a.csv")
    np.testing.assert_allclose(again, tracks, rtol=1e-7)
    assert us.history_of(again) == us.history_of(tracks)
    assert us.grid_of(again) == us.grid_of(tracks)
    assert "sample_data" not in (tmp_path / "a.recipe.yaml").read_text()
