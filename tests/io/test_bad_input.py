"""Whatever goes wrong, the user gets a right result or a clear error, and loses nothing."""

import errno
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from formats import WRITTEN, write_each_format
from hypothesis import given, settings
from hypothesis import strategies as st
from matlab import write_mat
from phantoms import brightest, noise, stack
from PIL import Image
from workspaces import workspace

import napari_ultrasound as us

GAUSSIAN = us.UlmRecipe(us.Localization(method="gaussian"))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_each_format(tmp_path_factory.mktemp("formats"))


@settings(max_examples=120)
@given(name=st.sampled_from(WRITTEN), share=st.floats(0, 0.99))
def test_truncated_files(files, tmp_path, name, share):
    whole, cut = (files / name).read_bytes(), tmp_path / name
    cut.write_bytes(whole[: int(share * len(whole))])
    try:
        data = us.read(cut).load()
    except us.InputError as error:
        assert name in str(error)
    else:
        np.testing.assert_array_equal(data, us.read(files / name))


@settings(max_examples=40)
@given(st.data())
def test_missing_fields(tmp_path, data):
    variables = workspace(angles=(0,))
    struct = data.draw(st.sampled_from(list(variables)))
    items = variables[struct] if type(variables[struct]) is list else [variables[struct]]
    field = data.draw(st.sampled_from([None, *(items[0] if struct != "RcvData" else [])]))
    for holder in items if field else [variables]:
        del holder[field or struct]
    try:
        image = us.compound(us.read(write_mat(tmp_path / "a.mat", variables)))
    except us.InputError as error:
        assert "damaged" not in str(error)
    else:
        # Without the lens or the pulse's peak, the point lies up to 1.2 mm too deep.
        # Without the connector, the channels are taken in their stored order, and nothing comes to a focus.
        assert field in ("Connector", "ConnectorES") or brightest(image) == pytest.approx((14, 2.5), abs=1.2)


@given(value=st.sampled_from([np.nan, np.inf, -np.inf]), at=st.integers(0, 10 * 16 * 16 - 1))
def test_values_that_are_not_finite_are_named(tmp_path, value, at):
    values = noise(np.random.default_rng(0), 10, 16, 16)
    values.flat[at] = value
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(us.InputError, match=r"a\.npy.*NaN or infinite"):
        us.run_ulm(tmp_path / "a.npy", tmp_path / "out", GAUSSIAN)
    assert not (tmp_path / "out").exists()


def test_a_sector_s_surround_of_nan_is_blank(recording, found):
    masked = recording.where(recording["z"] > 9)
    again = us.localize(us.declutter(masked), us.Localization(method="gaussian"))
    assert len(again) == pytest.approx((found["z_mm"] > 9).sum(), rel=0.05)


@settings(max_examples=8)
@given(
    level=st.sampled_from([0, 7, -3, 1e-20, 1e15]),
    frames=st.integers(3, 9),
    method=st.sampled_from(["gaussian", "srusnet"]),
)
def test_constant_frames_hold_no_bubbles(tmp_path, level, frames, method):
    np.save(tmp_path / "ü 气泡.npy", np.full((frames, 12, 20), level, np.float32))
    study = us.run_ulm(tmp_path / "ü 气泡.npy", tmp_path / "résultats", us.UlmRecipe(us.Localization(method=method)))
    assert (study.localizations, study.tracks, study.failures) == (0, 0, [])
    assert (tmp_path / "résultats/localizations.csv").read_text().count("\n") == 1


def test_one_frame_needs_the_filter_off(tmp_path, cli):
    np.save(tmp_path / "a.npy", noise(np.random.default_rng(0), 20, 20))
    cli("ulm", tmp_path / "a.npy", "-o", tmp_path / "out", fails="at least 3 frames")
    cli("ulm", tmp_path / "a.npy", "-o", tmp_path / "out", "--filter", "none")


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}], object))
    with pytest.raises(us.InputError, match=r"a\.npy"):
        us.read(tmp_path / "a.npy")


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failed_write_keeps_the_earlier_file(tmp_path, monkeypatch, code):
    us.save(stack(np.ones((4, 4), np.float32)), tmp_path / "a.tif")
    before = (tmp_path / "a.tif").read_bytes()

    def fail(path, *args, **kwargs):
        path.write_bytes(b"half")
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(tifffile, "imwrite", fail)
    with pytest.raises(us.InputError, match=os.strerror(code)):
        us.save(stack(np.zeros((4, 4), np.float32)), tmp_path / "a.tif", overwrite=True)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("a.tif", before)]


def test_inputs_and_foreign_folders_are_never_overwritten(tmp_path):
    us.save(stack(np.ones((4, 4), np.float32)), tmp_path / "a.tif")
    (tmp_path / "link.tif").symlink_to(tmp_path / "a.tif")
    image = us.bmode(us.read(tmp_path / "a.tif"))
    for name in ("a.tif", "link.tif"):
        with pytest.raises(us.InputError, match="overwrite the input"):
            us.save(image, tmp_path / name)
    (tmp_path / "mine.zarr/notes").mkdir(parents=True)
    with pytest.raises(us.InputError, match="other files"):
        us.save(image, tmp_path / "mine.zarr")


def run_capped(code):
    script = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, (4 << 30,) * 2)\n{code}"
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=True
    ).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's memory limits")
def test_absurd_headers_are_refused_and_huge_stacks_open_in_little_memory(tmp_path):
    for name, shape in (("absurd", (10**7, 10**5, 10**5)), ("huge", (10_000, 512, 512))):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.create_dataset("a", shape, "f4", chunks=(1, 512, 512))
        zarr.create_array(tmp_path / f"{name}.zarr", shape=shape, dtype="f4", chunks=(1, 512, 512))
    tifffile.imwrite(tmp_path / "huge.tif", shape=(10_000, 512, 512), dtype="f4", bigtiff=True)
    with (tmp_path / "absurd.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**5,) * 3})
    Image.new("L", (8, 8)).save(tmp_path / "absurd.tif")
    with tifffile.TiffFile(tmp_path / "absurd.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(200_000, dtype=4)
    output = run_capped(f"""
import pathlib, napari_ultrasound as us
for path in sorted(pathlib.Path({str(tmp_path)!r}).iterdir()):
    try:
        print(us.read(path)[0].values.shape)
    except us.InputError:
        print("refused")
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))""")
    *outcomes, peak_kb = output.splitlines()
    assert outcomes == ["refused"] * 4 + ["(512, 512)"] * 3
    assert int(peak_kb) < 1e6
