"""What a release wrote, on part of the sample recording, still opens whole."""

from pathlib import Path

import numpy as np
import pytest

import napari_ultrasound as us

RELEASES = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_results_and_recipes(folder, recording):
    table, density = us.read(folder / "localizations.csv"), us.read(folder / "density.ome.tif")
    assert len(table) == density.sum() == 65
    assert us.frame_rate_of(table) == 200
    assert us.grid_of(density).step == pytest.approx((0.1232, 0.1232))
    again = us.replay(us.load_recipe(folder / "density.ome.tif"), recording[:20, :30, 40:])
    np.testing.assert_array_equal(again, density)


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_gingiva_study(folder):
    assert us.GingivaStudy(folder / "study").results().table["thickness_mm"].tolist() == [1.2]
