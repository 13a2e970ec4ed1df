import numpy as np
import pytest
from phantoms import stack
from scipy import stats
from skimage import metrics

import napari_ultrasound as us

RNG = np.random.default_rng(0)


def test_ssim_mse_and_psnr_equal_scikit_image_s():
    a, b = RNG.integers(255, size=(2, 40, 50), dtype=np.uint8)
    ssim = metrics.structural_similarity(a, b, gaussian_weights=True, use_sample_covariance=False)
    expected = {"ssim": ssim, "mse": metrics.mean_squared_error(a, b), "psnr_db": metrics.peak_signal_noise_ratio(a, b)}
    assert us.image_quality(stack(a), reference=stack(b)).values == pytest.approx(expected, rel=1e-5)


def test_gcnr_of_two_normal_distributions():
    values = RNG.normal(size=(200, 400)) + 2 * (np.arange(400) >= 200)
    settings = us.Contrast(target=(0, 205, 0, 399, 199, 399, 199, 205), background=(0, 0, 0, 195, 199, 195, 199, 0))
    report = us.contrast(stack(values, pixel=None), settings)
    assert (report["gcnr"], report["contrast_grey"]) == pytest.approx((2 * stats.norm.cdf(1) - 1, 2), abs=0.02)


def test_fwhm_is_the_same_in_iq_and_in_decibels_with_unequal_pixels():
    z, x = np.indices((80, 80))
    iq = stack(np.exp(-0.5 * (((z - 40) / 4) ** 2 + ((x - 40) / 6) ** 2)) + 0j)
    for image in (iq, us.bmode(iq)):
        assert us.line_profile(image, us.Profile(line=(6, 3, 12, 3)))["fwhm_mm"] == pytest.approx(2.355 * 0.4, rel=0.01)
        assert us.line_profile(image, us.Profile(line=(9, -1, 9, 7)))["fwhm_mm"] == pytest.approx(
            2.355 * 0.75, rel=0.01
        )


def test_a_test_set_gets_a_paired_t_test_and_unpaired_files_are_named(tmp_path):
    for number in range(4):
        dense = RNG.random((20, 20), np.float32)
        for name, level in (("dense", 0), ("good", 0.05), ("poor", 0.2)):
            us.save(stack(dense + level * RNG.random((20, 20), np.float32)), tmp_path / name / f"{number}.tif")
    report = us.quality_of_folders(tmp_path / "good", tmp_path / "dense", tmp_path / "poor")
    assert report["ssim_t_test_p"] == pytest.approx(
        stats.ttest_rel(report.table["ssim"], report.table["baseline_ssim"]).pvalue
    )
    us.save(report, tmp_path / "plot.svg")
    (tmp_path / "good/2.tif").unlink()
    with pytest.raises(us.InputError, match=r"no partner.*2\.tif"):
        us.quality_of_folders(tmp_path / "good", tmp_path / "dense")
