"""Only our own earlier result of the same job on the same input is replaced."""

import os
import shutil
import stat
import subprocess
import sys

import numpy as np
import pytest
import tifffile
import zarr
from phantoms import noise, slab, stack
from PIL import Image
from scipy.io import savemat

import napari_ultrasound as us
from napari_ultrasound.io.results import atomic
from napari_ultrasound.restoration import from_images


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def here(tmp_path, monkeypatch, sample_data):
    """Two recordings of one name, and small images of a tooth."""
    monkeypatch.chdir(tmp_path)
    for seed, mouse in enumerate(("mouse1", "mouse2")):
        us.save(stack(noise(np.random.default_rng(seed), 12, 16, 20)), f"{mouse}/a.zarr")
        us.save(slab(lambda along, seed=seed: 1 + seed / 5)[0], f"{mouse}/mask.tif")
    for channels in (128, 64, 16):
        us.save(us.read(sample_data / f"teeth/{channels}/tooth.tif")[200:264, 200:280], f"teeth/{channels}/t.tif")
    return tmp_path


@pytest.mark.parametrize("name", ["b.zarr", "b.tif", "b.ome.tif", "b.yaml"])
def test_a_rerun_replaces_its_result_and_nothing_else_does(here, cli, name):
    cli("project", "mouse1/a.zarr", "-o", name)
    cli("project", "mouse1/a.zarr", "-o", name, "--image", "mip")
    before = contents(here)
    cli("project", "mouse2/a.zarr", "-o", name, fails="another job or another input")
    cli("bmode", "mouse1/a.zarr", "-o", name, fails="--overwrite")
    with pytest.raises(us.InputError, match="overwrite=True"):
        us.save(us.project(us.read("mouse2/a.zarr")), name)
    assert contents(here) == before
    us.save(us.project(us.read("mouse1/a.zarr")), name)
    cli("project", "mouse2/a.zarr", "-o", name, "--overwrite")
    assert contents(here) != before


@pytest.mark.parametrize("suffix", [".csv", ".json", ".html", ".png", ".svg"])
def test_reports_follow_the_rule(here, cli, suffix):
    for distance in (2, 1.5):
        cli("thickness", "mouse1/mask.tif", "-o", f"a{suffix}", "--distance-mm", distance)
    cli("thickness", "mouse2/mask.tif", "-o", f"a{suffix}", fails="not replaced")
    (here / f"a{suffix}").write_text("mine")
    cli("thickness", "mouse1/mask.tif", "-o", f"a{suffix}", fails="not replaced")
    assert (here / f"a{suffix}").read_text() == "mine"


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".jpg", ".roi", ".zip"])
def test_masks_and_outlines_follow_the_rule(here, suffix):
    first, second = (us.read(f"{mouse}/mask.tif") for mouse in ("mouse1", "mouse2"))
    for _ in range(2):
        us.save(first * np.uint8(255), f"a{suffix}")
    assert us.overlap(us.read(f"a{suffix}"), second=first)["iou"] > 0.99
    with pytest.raises(us.InputError, match="not replaced"):
        us.save(second, f"a{suffix}")


def test_other_arrays_are_other_inputs(here, cli):
    pre, post = noise(np.random.default_rng(0), 2, 16, 20, 12)
    savemat("two.mat", {"pre": pre, "post": post})
    for command, output in ((["project"], "a.tif"), (["ulm", "--method", "radial"], "out")):
        for _ in range(2):
            cli(*command, "two.mat", "--array", "pre", "-o", output)
        cli(*command, "two.mat", "--array", "post", "-o", output, fails="another input")
    for _ in range(2):
        us.save(us.project(stack(pre.copy())), "b.tif")
    with pytest.raises(us.InputError, match="another input"):
        us.save(us.project(stack(post)), "b.tif")


def test_an_outline_is_not_taken_for_the_image_that_it_was_drawn_on(here):
    image = us.read("teeth/64/t.tif")
    us.save(image, "a.tif")
    with pytest.raises(us.InputError, match="another job"):
        us.save(image.copy(data=np.uint8(image > 90)).rename("mask"), "a.tif")


def test_a_mask_that_was_corrected_in_another_program_is_kept(here, cli):
    cli("segment", "teeth/128", "-o", "masks")
    mask = tifffile.memmap("masks/t.tif")
    mask[:5] = 255 - mask[:5]
    mask.flush()
    cli("segment", "teeth/128", "-o", "masks", fails="changed after it was saved")


def test_a_user_s_zarr_groups_are_kept(here, cli):
    zarr.open_group("lab.zarr", mode="w").create_array("raw", data=np.arange(3))
    cli("declutter", "mouse1/a.zarr", "-o", "ours.zarr")
    zarr.open_group("ours.zarr", mode="a", use_consolidated=False).create_group("notes")
    before = contents(here)
    for name in ("lab.zarr", "ours.zarr"):
        cli("declutter", "mouse1/a.zarr", "-o", name, fails="not replaced")
    assert contents(here) == before


def test_a_user_s_file_with_the_name_of_a_table_s_recipe_is_kept(here, cli):
    (here / "a.recipe.yaml").write_text("mine")
    cli("localize", "mouse1/a.zarr", "-o", "a.csv", "--method", "radial", fails="a.recipe.yaml was not replaced")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "teeth/128"], "not replaced"),
        (["-o", "teeth/64", "--overwrite"], "holds the inputs"),
        (["-o", "out", "--uncertainty", "out"], "both be saved"),
        (["-o", "out", "--uncertainty", "teeth/16"], "not replaced"),
        (["-o", "teeth/16/t.tif/out"], "Cannot write"),
    ],
)
def test_a_folder_job_is_refused_before_the_work(here, cli, monkeypatch, arguments, message):
    monkeypatch.setattr(from_images, "network_for", lambda *_: pytest.fail("The work started."))
    before = contents(here), set(here.iterdir())
    cli("restore", "teeth/64", "--channels", 64, *arguments, fails=message)
    assert (contents(here), set(here.iterdir())) == before


def test_two_inputs_never_share_an_output(here, cli):
    Image.fromarray(us.read("teeth/64/t.tif").values).save("teeth/64/T.jpg")
    cli("segment", "teeth/64", "-o", "masks", fails="would both be saved as")
    assert not (here / "masks").exists()


def test_a_folder_job_reruns_but_keeps_another_folder_s_results(here, cli):
    for _ in range(2):
        cli("restore", "teeth/64", "-o", "out", "--channels", 64, "--uncertainty", "doubt")
    cli("restore", "teeth/16", "-o", "out", "--channels", 16, fails="another input")
    cli("restore", "teeth/64", "-o", "doubt", "--channels", 64, fails="another job")


def test_weights_and_samples_follow_the_rule(here, cli):
    (here / "mine.safetensors").write_text("mine")
    cli("train", "runet", "teeth/64", "teeth/128", "-o", "mine.safetensors", fails="not replaced")
    cli("sample", "wires", "-o", "mouse1/a.zarr", fails="not replaced")
    shutil.copy("teeth/128/t.tif", "teeth/128/tooth.tif")
    cli("sample", "tooth", "-o", "teeth", fails="not replaced")


def test_a_killed_run_s_partial_files_are_cleared_and_a_live_run_s_are_not(here):
    code = "import pathlib, sys; from napari_ultrasound.io.results.atomic import atomic\n"
    code += "with atomic(pathlib.Path('out/big.bin')) as path:\n path.write_text('half'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        us.save(us.read("mouse1/mask.tif"), "out/a.tif")
        assert len(list((here / "out").rglob("big.bin"))) == 1
        run.kill()
    us.save(us.read("mouse1/mask.tif"), "out/a.tif")
    assert [path.name for path in (here / "out").iterdir()] == ["a.tif"]


def test_a_result_that_a_killed_run_had_moved_aside_comes_back(here):
    aside = here / f"mouse1/{atomic.SCRATCH_PREFIX}killed/old"
    aside.mkdir(parents=True)
    (here / "mouse1/a.zarr").rename(aside / "a.zarr")
    atomic.require_writable(here / "mouse1")
    assert sorted(path.name for path in (here / "mouse1").iterdir()) == ["a.zarr", "mask.tif"]


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX permissions")
def test_results_and_their_scratch_folders_take_the_usual_permissions(here, cli):
    from napari_ultrasound.networks.runet import RUNet
    from napari_ultrasound.networks.store import write_weights

    earlier = os.umask(0o002)
    try:
        cli("declutter", "mouse1/a.zarr", "-o", "out/a.zarr")
        with atomic.atomic(here / "out/a.safetensors") as scratch:
            write_weights(RUNet(16, 2, "outline"), scratch, {})
            # Windows hands a folder's access rights down to what is made in it.
            assert {stat.S_IMODE(folder.stat().st_mode) for folder in scratch.parents[:2]} == {0o775}
    finally:
        os.umask(earlier)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (here / "out").rglob("*")} == {0o664, 0o775}


def test_a_zarr_store_is_one_input_in_any_letter_case(here, cli):
    us.save(us.read("teeth/64/t.tif"), "T.ZARR")
    before = contents(here / "T.ZARR")
    with pytest.raises(us.InputError, match="into the input"):
        us.save(us.read("T.ZARR"), "T.ZARR/inner/copy.tif")
    assert contents(here / "T.ZARR") == before
    cli("restore", "T.ZARR", "--channels", "64", "-o", "restored.tif")
    assert us.read("restored.tif").shape == (64, 80)
