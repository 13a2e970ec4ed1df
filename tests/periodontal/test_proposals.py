import json

import numpy as np
import pytest
from click.testing import CliRunner
from phantoms import resized, slab
from scipy import ndimage

import napari_ultrasound as us
from napari_ultrasound.cli.main import main
from napari_ultrasound.data.metadata import OutlineDoubt, with_metadata
from napari_ultrasound.io.results.record import mask_checksum
from napari_ultrasound.periodontal.segment import proposal_note
from napari_ultrasound.periodontal.thickness import measure_gingiva
from napari_ultrasound.simulate.sparse import as_bmode, image_all
from napari_ultrasound.simulate.sparse_setups import Setup, phantom


@pytest.fixture(scope="module")
def tooth():
    """Images of a tooth that no network has trained on, its true mask, and its true thickness."""
    setup = Setup()
    scene, anatomy = phantom(np.random.default_rng(10**9 + 7), setup, "usual")
    images = as_bmode(image_all(setup, scene, exact=False))
    mask = images[128].copy(data=anatomy.mask(setup.grid))
    return images, mask, us.thickness(mask, us.Thickness(margin=tuple(anatomy.margin)))["thickness_mm"]


@pytest.mark.parametrize("channels", [128, 64])
@pytest.mark.parametrize(
    ("shape", "flips"), [((1000, 1000), ()), ((128, 128), (1,)), ((512, 140), (0,)), ((300, 620), (0, 1))]
)
def test_thickness_is_right_at_any_pixel_size_and_either_way_up(tooth, channels, shape, flips):
    images, mask, true_mm = tooth
    image = resized(images[channels], shape)
    proposal = us.segment(image.copy(data=np.flip(image.values, flips)))
    assert us.overlap(proposal.copy(data=np.flip(proposal.values, flips)), second=mask)["iou"] > 0.88
    report = us.thickness(proposal)
    assert report["thickness_mm"] == pytest.approx(true_mm, abs=0.1)
    assert (
        true_mm - 0.15
        < report["thickness_low_mm"]
        < report["thickness_mm"]
        < report["thickness_high_mm"]
        < true_mm + 0.15
    )


@pytest.mark.parametrize(("shade", "at_tip"), [(0, False), (255, False), (0, True)])
def test_a_blank_border_is_not_taken_for_the_margin(tooth, shade, at_tip):
    images, mask, true_mm = tooth
    flip = np.s_[:, :: -1 if mask.values[:, 0].any() else 1]
    first = np.flatnonzero(mask.values[flip].any(axis=0))[0] + 8 if at_tip else 0
    values = np.pad(images[128].values[flip][:, first:], ((0, 0), (0, 45)), constant_values=shade)
    report = measure_gingiva(us.segment(us.make_stack(values, ["z", "x"], pixel_mm=us.grid_of(mask).step)), {}, 2)
    if at_tip:
        assert "Mark the gingival margin" in report["note"]
    else:
        assert report["thickness_mm"] == pytest.approx(true_mm, abs=0.1)


def test_a_drawn_outline_whose_tip_touches_the_edge_needs_its_margin_marked():
    z, x = np.indices((200, 400))
    wedge = (x < 350) & (z < 150) & (z > 140 - 0.25 * x)
    with pytest.raises(us.InputError, match="Mark the gingival margin"):
        us.thickness(us.make_stack(wedge.astype(np.uint8), ["z", "x"], pixel_mm=(0.02, 0.015)))


def test_frames_without_a_proposal_are_named(teeth):
    values = np.stack([teeth[128].values, 0 * teeth[128].values, teeth[128].values])
    mask = us.segment(us.make_stack(values, ["time", "z", "x"], pixel_mm=us.grid_of(teeth[128]).step))
    assert "counted from 0: 1." in proposal_note(mask)


def as_proposal(mask, edges_px, margin_px=0):
    doubt = OutlineDoubt(edges_px=edges_px, margin_px=margin_px)
    return with_metadata(mask, outline="proposed", outline_doubts={mask_checksum(mask): doubt})


def test_a_doubtful_thickness_is_withheld_until_the_outline_is_corrected(tmp_path, cli):
    mask, margin = slab(lambda along: 1.4 + 0 * along, tilt_deg=8)
    doubtful = as_proposal(mask, [0, 0, 20, 20, 20, 0])
    us.save(doubtful, tmp_path / "a.png")
    cli("thickness", tmp_path / "a.png", "--margin", *margin, fails="withheld")
    assert us.thickness(doubtful, us.Thickness(margin=margin, distance_mm=6))["thickness_high_mm"] < 1.45
    corrected = doubtful.copy()
    corrected[0, 0] = 1
    assert "thickness_low_mm" not in us.thickness(corrected, us.Thickness(margin=margin)).values


def test_doubt_about_the_margin_counts_where_the_thickness_changes():
    for slope, is_given in ((0, True), (0.5, False)):
        mask, margin = slab(lambda along, slope=slope: 0.6 + slope * along)
        report = measure_gingiva(as_proposal(mask, [0], margin_px=25), {"margin": margin}, 2)
        assert ("thickness_mm" in report.values) == is_given


def test_no_biotype_is_named_if_the_interval_holds_the_limit():
    for thickness, biotype in ((0.85, "thin"), (1.02, "borderline"), (1.15, "thick")):
        mask, margin = slab(lambda along, thickness=thickness: thickness + 0 * along, tilt_deg=-11)
        assert us.thickness(as_proposal(mask, [3]), us.Thickness(margin=margin))["biotype"] == biotype


@pytest.mark.parametrize("side", [1, -1])
def test_an_outline_that_is_upside_down_measures_the_same(side):
    mask, _ = slab(lambda along: 0.5 + 0.3 * np.sqrt(along), tilt_deg=13, side=side)
    flipped = with_metadata(mask.copy(data=mask.values[::-1]), upside_down=True)
    assert us.thickness(flipped)["thickness_mm"] == pytest.approx(0.5 + 0.3 * 2**0.5, abs=0.03)


def test_an_empty_mask_comes_with_its_reason(teeth, tmp_path):
    us.save(us.calibrate(teeth[128], us.Calibration(pixel_z_mm=0.3, pixel_x_mm=0.3)), tmp_path / "a.tif")
    result = CliRunner().invoke(main, ["segment", str(tmp_path / "a.tif"), "-o", str(tmp_path / "mask.tif")])
    assert result.exit_code == 0 and "too coarse" in result.stderr
    assert not us.read(tmp_path / "mask.tif").any()


def test_a_proposal_is_marked_through_to_its_measurements(teeth, tmp_path, cli):
    us.save(us.segment(us.restore(teeth[64])), tmp_path / "mask.tif")
    values = json.loads(cli("thickness", tmp_path / "mask.tif", "--json"))
    assert (values["restored"], values["outline"]) == (True, "proposed")
    assert values["thickness_low_mm"] < values["thickness_mm"] < values["thickness_high_mm"]
    assert values["thickness_mm"] == pytest.approx(us.thickness(us.segment(teeth[128]))["thickness_mm"], abs=0.1)


def test_noise_and_blank_images_get_no_proposal(teeth):
    rng = np.random.default_rng(0)
    speckle = 20 * np.log10(abs(ndimage.gaussian_filter(rng.normal(size=(512, 512, 2)) @ [1, 1j], (1, 2))))
    for values in (np.zeros((512, 512)), rng.integers(255, size=(512, 512)), 255 + 5 * (speckle - speckle.max())):
        assert not us.segment(teeth[128].copy(data=values.clip(0, 255).astype(np.uint8))).any()


def test_snapping_finds_an_edge_that_straight_lines_miss():
    z, x = np.indices((512, 512))
    disc = np.hypot((z - 250) / 90, (x - 260) / 160) < 1
    image = us.make_stack(
        (disc * 120 + np.random.default_rng(0).normal(40, 20, disc.shape)).clip(0, 255).astype(np.uint8), ["z", "x"]
    )
    turn = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    for order in (1, -1):
        clicks = np.column_stack([250 + 90 * np.sin(turn), 260 + 160 * np.cos(turn)])[::order]
        snapped = us.snap_outline(image, us.Snapping(clicks=tuple(clicks.ravel()))).values > 0
        assert (snapped & disc).sum() / (snapped | disc).sum() > 0.97
