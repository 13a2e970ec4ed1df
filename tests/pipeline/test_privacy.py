"""No patient's name in any result: neither from a DICOM file's name, nor from the captions on the screen."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from dicoms import region, screen, write
from matplotlib.figure import Figure
from phantoms import vessel_block

import napari_ultrasound as us
from napari_ultrasound.cli.main import main
from napari_ultrasound.pipeline.gingiva_study.study import Record

NAMES = ("Mueller_1970-01-31", "Öztürk Ayşe")
SECRETS = re.compile(r"mueller|1970-01|zt.{1,6}rk|clinic-nord", re.IGNORECASE)


def leaks(folder):
    """The files with a secret in them. ImageJ's TIFF holds its text in UTF-16."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    texts = (re.sub(r"base64,[^\"]*", "", path.read_bytes().replace(b"\0", b"").decode("latin1")) for path in files)
    return [path.name for path, text in zip(files, texts) if SECRETS.search(text)]


def cine(seed):
    frames = vessel_block(
        np.random.default_rng(seed), [[(8, 8), (36, 20)], [(34, 12), (12, 40)]], 40, speckle=0, bubbles=3
    )
    return np.clip(8 * abs(frames.values), 0, 255)


def test_a_folder_of_cines_without_extensions(tmp_path):
    folder, whole = tmp_path / "Clinic-Nord", [region((0, 0, 47, 55), (0.01, 0.0125))]
    write(folder / "A still", cine(0)[0], whole)
    for seed, name in enumerate((*NAMES, "1.2.840.17", "1.2.840.18")):
        write(folder / name, cine(seed), whole, FrameTime=20)
    (folder / "Mueller cut").write_bytes((folder / NAMES[0]).read_bytes()[:5000])
    result = CliRunner().invoke(main, ["ulm", str(folder), "-o", str(tmp_path / "out"), "--method", "radial"])
    assert us.read(tmp_path / "out/localizations.csv")["block"].nunique() == 4
    assert leaks(tmp_path / "out") == []
    assert "Mueller cut" in result.stderr
    (pseudonym,) = re.findall(rf"(\S+) stands for {NAMES[0]}", result.stderr)
    assert pseudonym in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_folder_of_several_cines_is_not_read_as_its_first(tmp_path):
    for seed in (0, 1):
        write(tmp_path / f"IM{seed}", cine(seed), [])
    with pytest.raises(us.InputError, match="Name the array"):
        us.read(tmp_path)


@pytest.fixture
def teeth(sample_data, tmp_path):
    for channels in (128, 64):
        image = us.read(sample_data / f"teeth/{channels}/tooth.tif").values[150:310, 150:350]
        for name, suffix in zip(NAMES, (".dcm", "")):
            path = tmp_path / f"Clinic-Nord/{channels}/{name}{suffix}"
            write(path, screen(image), [region((44, 12, 203, 211), (0.002, 0.003))])
    return tmp_path / "Clinic-Nord"


def test_restored_images_and_masks_still_pair_up(teeth, tmp_path, cli):
    out = tmp_path / "out"
    cli("restore", teeth / "64", "-o", out / "restored", "--channels", 64, "--uncertainty", out / "doubt")
    quality = cli("quality", out / "restored", "--reference", teeth / "128", "-o", out / "quality.html", "--json")
    assert json.loads(quality)["images"] == 2
    cli("segment", out / "restored", "-o", out / "a")
    cli("segment", teeth / "128", "-o", out / "b")
    assert json.loads(cli("iou", out / "a", out / "b", "-o", out / "iou.csv", "--json"))["pairs"] == 2
    assert leaks(out) == []
    assert not any(SECRETS.search(path.name) for path in out.rglob("*"))


def test_captions_are_not_scored(teeth):
    sparse, dense = (us.read(teeth / f"{channels}/{NAMES[1]}") for channels in (64, 128))
    bare = [us.make_stack(image.values[44:204, 12:212], ["z", "x"]) for image in (sparse, dense)]
    assert us.image_quality(sparse, reference=dense).values == us.image_quality(bare[0], reference=bare[1]).values


def outline_all(study):
    for case in study.cases("A", 1, False):
        grid = us.grid_of(us.read(study.folder / case.image))
        mask = np.zeros(grid.shape)
        mask[80:130, 40:] = 1
        study.store(Record(**vars(case), examiner="A", replicate=1, grid=grid, edges=Record.edges_of(mask)))


def shown_images(report):
    report.draw(figure := Figure())
    return [image.get_array() for axes in figure.axes for image in axes.images]


def test_a_gingiva_study(teeth):
    outline_all(us.GingivaStudy(teeth))
    study = us.GingivaStudy(teeth)
    report = study.export()
    assert report.table.groupby("method")["specimen"].nunique().to_dict() == {"128": 2, "64": 2}
    assert report.table["iou"].dropna().tolist() == [1, 1]
    assert leaks(teeth / "gingiva-study") == []
    assert not any(SECRETS.search(path.name) for path in (teeth / "gingiva-study").rglob("*"))
    assert study.load(f"64/{NAMES[1]}", "A", 1, False).image == f"64/{NAMES[1]}"
    assert [image.shape for image in shown_images(report.sections[0])] == [(160, 200)] * 2


def test_records_that_hold_names_give_pseudonyms_in_the_results(teeth):
    study = us.GingivaStudy(teeth)
    outline_all(study)
    for path in (teeth / "gingiva-study").glob("*.json"):
        record = json.loads(path.read_bytes())
        image = study.names.file_of(record["image"])
        if record["method"] == "64":
            path.write_text(json.dumps(record | {"image": image, "specimen": image[3:].removesuffix(".dcm")}))
    old_mask = teeth / f"gingiva-study/masks/A-1/64/{NAMES[1]}.tif"
    old_mask.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "io/released/0.2.0/study/gingiva-study/masks/A-1/tooth.tif", old_mask)
    table = study.export().table
    assert leaks(teeth / "gingiva-study") == [] and not old_mask.exists()
    assert table["iou"].dropna().tolist() == [1, 1]
    assert not SECRETS.search(table.to_csv())


@pytest.mark.parametrize("regions", [[region((44, 12, 203, 211), (0.002, 0.003))], []], ids=["tagged", "untagged"])
def test_a_figure_leaves_out_the_captions(tmp_path, regions):
    speckle = np.random.default_rng(0).rayleigh(50, (160, 200))
    image = us.read(write(tmp_path / "a.dcm", screen(speckle), regions))
    us.save(us.calibrate(image, us.Calibration(pixel_z_mm=0.05, pixel_x_mm=0.04)), tmp_path / "a.tif")
    us.save(us.make_stack(image.values, ["z", "x"]), tmp_path / "a.png")
    for one in (image, us.read(tmp_path / "a.tif"), us.read(tmp_path / "a.png")):
        (shown,) = shown_images(us.figure(one))
        assert shown.max() < 255
        assert shown.sum() == np.minimum(speckle, 250).astype(int).sum()


def test_an_image_without_captions_is_shown_whole(sample_data):
    for channels in (128, 64, 16):
        assert shown_images(us.figure(us.read(sample_data / f"teeth/{channels}/tooth.tif")))[0].shape == (512, 512)
