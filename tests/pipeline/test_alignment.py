"""Blocks between which the probe has moved."""

import numpy as np
import pandas as pd
import pytest
import yaml
from phantoms import noise, vessel_block

import napari_ultrasound as us

GAUSSIAN = us.Localization(method="gaussian")
VESSELS = [[(8, 8), (36, 20)], [(34, 12), (12, 40)], [(10, 30), (38, 44)], [(22, 6), (26, 46)]]
OTHER_VESSELS = [[(6, 20), (40, 22)], [(8, 48), (14, 6)], [(42, 8), (30, 50)], [(8, 34), (40, 32)]]


def study(folder, second, tissue=300, recipe=(), **options):
    """Two blocks with unrelated speckle."""
    rng = np.random.default_rng(1)
    for name, vessels, changes in (("1", VESSELS, {}), ("2", second, options)):
        block = vessel_block(rng, vessels, 200, speckle=tissue * noise(rng, 48, 56), bubbles=8, **changes)
        us.save(block, folder / f"blocks/{name}.zarr")
    return us.run_ulm(folder / "blocks", folder / "out", us.UlmRecipe(GAUSSIAN, *recipe))


@pytest.mark.parametrize("tissue", [300, 0])
@pytest.mark.parametrize("shift_px", [(4.4, -3.3), (0, 0)])
def test_a_block_with_other_speckle_is_aligned_by_its_vessels(tmp_path, shift_px, tissue):
    assert study(tmp_path, VESSELS, tissue, shift_px=shift_px).failures == []
    row = yaml.safe_load((tmp_path / "out/recipe.yaml").read_text())["data"]["blocks"][1]
    assert row["aligned"] == "by vessels"
    assert row.get("shift_mm", [0, 0]) == pytest.approx(np.multiply(shift_px, (0.1, 0.125)), abs=0.025)
    assert row["correction"].startswith("none") == (shift_px == (0, 0))
    truth = np.vstack([np.linspace(*vessel, 500) for vessel in VESSELS]) * (0.1, 0.125) + (5, -2)
    for name in ("localizations", "tracks"):
        points = pd.read_csv(tmp_path / f"out/{name}.csv").query("block == 1")[["z_mm", "x_mm"]].to_numpy()
        assert np.median(np.linalg.norm(points[:, None] - truth, axis=2).min(axis=1)) < 0.03


@pytest.mark.parametrize("tissue", [300, 0])
def test_a_block_of_another_plane_is_left_out(tmp_path, tissue):
    (failure,) = study(tmp_path, OTHER_VESSELS, tissue).failures
    assert "2.zarr: It cannot be aligned" in failure
    assert "cannot be aligned" in (tmp_path / "out/report.html").read_text()
    assert pd.read_csv(tmp_path / "out/localizations.csv")["block"].max() == 0


@pytest.mark.parametrize(("shift_px", "left_out"), [((0, 0), 0), ((0, 3), 1)])
def test_parallel_vessels_show_that_a_block_moved_but_not_how_far(tmp_path, shift_px, left_out):
    rng, vessels = np.random.default_rng(2), [[(-9, x), (57, x)] for x in (9, 17, 30, 36, 48)]
    for name, shift in (("1", (0, 0)), ("2", shift_px)):
        us.save(vessel_block(rng, vessels, 300, shift_px=shift, bubbles=6), tmp_path / f"blocks/{name}.zarr")
    assert len(us.run_ulm(tmp_path / "blocks", tmp_path / "out", us.UlmRecipe(GAUSSIAN)).failures) == left_out


def test_speckle_that_changes_slowly_is_followed_from_block_to_block(tmp_path):
    rng = np.random.default_rng(0)
    speckle = 300 * noise(rng, 48, 56)
    for number in range(5):
        moved = np.roll(speckle, (number, -number), (0, 1))
        block = vessel_block(rng, VESSELS, 20, shift_px=(number, -number), speckle=moved, bubbles=2)
        us.save(block, tmp_path / f"blocks/{number}.zarr")
        speckle = 0.6 * speckle + 0.8 * 300 * noise(rng, 48, 56)
    us.run_ulm(tmp_path / "blocks", tmp_path / "out", us.UlmRecipe(GAUSSIAN))
    rows = yaml.safe_load((tmp_path / "out/recipe.yaml").read_text())["data"]["blocks"][1:]
    np.testing.assert_allclose([row["shift_mm"] for row in rows], np.outer([1, 2, 3, 4], (0.1, -0.125)), atol=0.015)


def test_without_motion_correction_blocks_are_merged_as_they_are(tmp_path):
    assert study(tmp_path, OTHER_VESSELS, recipe=[us.Motion(motion="off")]).blocks == 2
