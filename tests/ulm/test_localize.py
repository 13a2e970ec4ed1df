import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import noise, spots, stack, table

import napari_ultrasound as us
from napari_ultrasound.ulm.localization.merge_modes import count_once

METHODS = ["gaussian", "radial", "correlation", "srusnet"]


def drifting(sigma=(0.9, 1.3), size=48, level=40):
    rng = np.random.default_rng(0)
    points = (
        np.array([[0.25, 0.3], [0.7, 0.6]]) * size + np.arange(24)[:, None, None] * np.array([0.13, 0.21]) * size / 48
    )
    return points, level * spots(points, (size, size), sigma) + noise(rng, 24, size, size)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("sigma", "size"), [((0.9, 1.3), 48), ((3, 5), 150)])
def test_positions_are_in_the_file_s_coordinates_at_any_psf_size(method, sigma, size):
    points, frames = drifting(sigma, size)
    found = us.localize(stack(frames), us.Localization(method=method)).sort_values(["frame", "z_mm"])
    error_px = (found[["z_mm", "x_mm"]].to_numpy() - (5, -2)) / (0.1, 0.125) - points.reshape(-1, 2)
    assert np.sqrt(np.mean((error_px / sigma) ** 2)) < 0.08
    assert found.attrs["psf_px"] == pytest.approx(2.355 * np.array(sigma), rel=0.15)


@pytest.mark.parametrize("method", METHODS)
def test_noise_that_grows_with_depth_holds_no_bubbles(method):
    frames = noise(np.random.default_rng(0), 60, 64, 64) * np.geomspace(1, 5, 64)[:, None]
    assert len(us.localize(stack(frames), us.Localization(method=method))) <= 2


@given(scale=st.floats(-12, 12))
def test_the_unit_of_the_values_does_not_matter(scale):
    frames, settings = drifting()[1], us.Localization(method="gaussian")
    np.testing.assert_allclose(
        us.localize(stack(frames * 10**scale), settings), us.localize(stack(frames), settings), atol=1e-3
    )


def test_overlapping_bubbles_are_rejected_by_the_reference_and_separated_by_srusnet():
    time = np.arange(24)[:, None, None]
    points = np.array([[12, 14], [12, 18], [30, 10], [8, 36], [36, 32]]) + time * np.array([0.2, 0.1])
    frames = stack(40 * spots(points, (48, 48)) + noise(np.random.default_rng(0), 24, 48, 48))
    assert len(us.localize(frames, us.Localization(method="correlation"))) == 3 * 24
    assert len(us.localize(frames)) == 5 * 24


def test_srusnet_beats_the_gaussian_fit_and_knows_its_error(recording, found, truth):
    learned = us.localize(us.declutter(recording))
    quarter = us.Evaluation(reach=0.2464 / 4, border=2)
    errors = [1 - us.evaluate(one, quarter, truth=truth)["jaccard"] for one in (learned, found)]
    assert errors[0] < 0.65 * errors[1]
    assert learned["confidence"].between(0.5, 1).all()
    assert learned["sigma_x_mm"].median() < 0.03


def test_the_paper_preset_takes_frames_with_tissue_in_them(recording, truth):
    scores = us.evaluate(us.localize(recording[:30], us.Localization(preset="paper")), truth=truth[truth["frame"] < 30])
    assert scores["precision"] > 0.7
    assert scores["recall"] > 0.35
    with pytest.raises(us.InputError, match="raw or difference-filtered"):
        us.localize(us.declutter(recording), us.Localization(preset="paper"))


def test_maps_count_each_localization_in_its_place():
    density = us.density_map(table(np.array([[[6.01, 1.01], [6.01, 1.01], [9.01, -1.49], [99, 0]]])))
    assert us.grid_of(density).step == (0.025, 0.025)
    assert (density.sum(), density.sel(z=6.01, x=1.01, method="nearest")) == (4, 2)


def test_composites_sum_the_modes_or_count_a_bubble_once():
    points = np.array([[[6, 1], [6.02, 1], [6.04, 1], [6.0, 1.06], [8, 3]]])
    rows = table(points, mode=["PI-2", "AM-2", "B-mode", "PI-2", "AM-2"])
    assert [us.density_map(rows, us.Density(composite=c)).sum() for c in ("once", "summed", "separate")] == [3, 5, 5]
    assert count_once(rows).query("modes == 3")["z_mm"].item() == pytest.approx(6.02)


def test_evaluation_pairs_one_to_one():
    truth = table(np.array([[[6, 1], [6, 1.12], [8, 3]]]))
    report = us.evaluate(table(np.array([[[6, 1.05], [6, 0.93], [9, 0]]])), truth=truth)
    assert (report["hits"], report["missed"], report["false"], report["jaccard"]) == (2, 1, 1, 0.5)
    assert report["rmse_mm"] == pytest.approx(0.07)
    assert report.overlays["hits and misses"]["outcome"].tolist() == ["hit", "hit", "missed", "false"]


@pytest.mark.parametrize(
    ("case", "gaussian", "srusnet", "link_recall"),
    [("brain-15mhz", 0.45, 0.88, 0.8), ("limb-6mhz", 0.88, 0.95, 0.8), ("limb-6mhz-dense", 0.68, 0.85, 0.7)],
)
def test_reference_acquisitions(shared, monkeypatch, case, gaussian, srusnet, link_recall):
    monkeypatch.syspath_prepend(shared / "reference")
    from score_ulm import score

    path = shared / f"reference/ulm/{case}.mat"
    bubbles = us.declutter(us.read(path))
    assert score(path, us.localize(bubbles, us.Localization(method="gaussian")))["jaccard_quarter"] >= gaussian
    scores = score(path, learned := us.localize(bubbles), us.track(learned))
    assert scores["jaccard_quarter"] >= srusnet
    assert scores["gridding"] <= (0.1 if "brain" in case else 0.05)
    assert scores["speed_error"] <= 0.05
    assert scores["link_precision"] >= 0.95
    assert scores["link_recall"] >= link_recall


@pytest.mark.parametrize("method", ["gaussian", "srusnet"])
def test_reference_without_bubbles(shared, method):
    found = us.localize(us.declutter(us.read(shared / "reference/ulm/no-bubbles.mat")), us.Localization(method=method))
    assert len(found) <= 12
    assert us.track(found).empty
