import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from phantoms import noise, spots, stack
from scipy import ndimage, signal

import napari_ultrasound as us
from napari_ultrasound.ulm.clutter import gram


def cutoffs(result):
    return us.history_of(result)[-1]["found"]["cutoffs"]


def moving_bubbles(rng, frames=150):
    return 10 * spots(
        (rng.uniform(0, 32, (6, 2)) + np.arange(frames)[:, None, None] * rng.normal(0, 0.4, (6, 2))) % 32, (32, 32)
    )


@given(low=st.integers(0, 8), high=st.none() | st.integers(9, 25), real=st.booleans())
def test_equals_numpy_s_svd(low, high, real):
    rng = np.random.default_rng(0)
    values = (noise(rng, 20, 20) * np.geomspace(30, 1, 20)) @ noise(rng, 20, 120)
    values = values.real if real else values
    u, s, vh = np.linalg.svd(values, full_matrices=False)
    ours = us.declutter(stack(values.reshape(20, 10, 12)), us.Declutter(cutoff=low, noise_cutoff=high))
    np.testing.assert_allclose(ours.values.reshape(20, -1), (u * s)[:, low:high] @ vh[low:high], atol=0.05)


@given(rank=st.integers(0, 9), scale=st.sampled_from([1e-25, 1, 1e15]))
def test_the_automatic_cutoff_is_the_tissue_s_rank(rank, scale):
    rng = np.random.default_rng(rank)
    tissue = (noise(rng, 150, rank) * np.geomspace(200, 3, rank)) @ noise(rng, rank, 1024)
    assert cutoffs(us.declutter(stack(scale * (tissue.reshape(150, 32, 32) + noise(rng, 150, 32, 32))))) == [rank]


def test_tissue_that_moves_far_is_removed_too():
    rng = np.random.default_rng(0)
    spectrum = ndimage.fourier_gaussian(noise(rng, 48, 48), 1.2)
    frames = np.array([np.fft.ifft2(ndimage.fourier_shift(spectrum, (shift, 0))) for shift in np.linspace(0, 25, 150)])
    left = us.declutter(stack(100 * frames / frames.std() + noise(rng, 150, 48, 48)))
    assert abs(left).std() < 1


@pytest.mark.parametrize("kind", ["iq", "envelope", "thresholded"])
def test_filtered_data_is_left_alone(kind):
    rng = np.random.default_rng(1)
    iq = moving_bubbles(rng) * np.exp(1j * np.arange(150))[:, None, None] + noise(rng, 150, 32, 32)
    values = {"iq": iq, "envelope": abs(iq), "thresholded": abs(iq) * (abs(iq) > 3)}[kind]
    np.testing.assert_allclose(us.declutter(stack(values)), values, rtol=1e-6)


@pytest.fixture
def shaken():
    """Tissue, a vessel with fast flow, and in that vessel a strong slow echo, which the knee takes for tissue."""
    rng = np.random.default_rng(0)
    values = 300 * noise(rng, 20, 30) + noise(rng, 120, 20, 30)
    values[:, 5:7] += 2 * noise(rng, 120, 2, 30) + 60 * np.exp(0.3j * np.arange(120))[:, None, None]
    return stack(values)


def test_the_cnr_rule_takes_the_cutoff_with_the_best_contrast_to_noise_ratio(shaken):
    _, s, vh = np.linalg.svd(shaken.values.reshape(120, -1).astype(complex), full_matrices=False)
    dopplers = [s[cutoff:] ** 2 @ abs(vh[cutoff:]) ** 2 for cutoff in range(60)]
    (knee,) = cutoffs(us.declutter(shaken))
    vessels, background = (
        dopplers[knee] >= np.quantile(dopplers[knee], 0.95),
        dopplers[knee] <= np.median(dopplers[knee]),
    )
    best = np.argmax([(d[vessels].mean() - d[background].mean()) / d[background].std() for d in dopplers])
    assert cutoffs(us.declutter(shaken, us.Declutter(rule="cnr"))) == [best] != [knee]


def test_difference_and_butterworth():
    values = noise(np.random.default_rng(0), 60, 4, 4) + 50
    np.testing.assert_allclose(
        us.declutter(stack(values), us.Declutter(filter="difference"))[1:], np.diff(values, axis=0)
    )
    expected = signal.filtfilt(*signal.butter(2, 0.2, "highpass"), values, axis=0)
    ours = us.declutter(stack(values), us.Declutter(filter="butterworth", high_pass=0.1))
    np.testing.assert_allclose(ours[20:40], expected[20:40], atol=2e-3)


def test_blocks_are_filtered_each_by_itself(recording):
    whole = us.declutter(recording, us.Declutter(block_frames=70))
    np.testing.assert_array_equal(whole[60:], us.declutter(recording[60:]))


def test_projections():
    frames = stack(np.array([3, 4j, 0])[:, None, None] * np.ones((3, 2, 2)))
    assert us.project(frames)[0, 0] == pytest.approx(25 / 3)
    assert us.project(frames, us.Projection(image="mip"))[0, 0] == 4


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("device", [None, torch.device("cpu")], ids=["numpy", "torch"])
def test_the_gram_matrix_is_summed_in_pieces(monkeypatch, real, device):
    monkeypatch.setattr(gram, "PIECE_VALUES", 1)
    frames, fractions = noise(np.random.default_rng(0), 12, 5000), []
    frames = (frames.real if real else frames).astype("f4" if real else "c8")
    ours = gram.gram_matrix(frames, 2, device, fractions.append)
    np.testing.assert_allclose(ours, frames.astype(complex) @ frames.conj().T / 4, atol=0.01)
    assert len(fractions) == 3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_declutters_as_the_cpu_does(recording):
    on_cpu, on_gpu = (us.declutter(recording, us.Declutter(device=device)) for device in ("cpu", "cuda"))
    assert cutoffs(on_gpu) == cutoffs(on_cpu)
    assert np.linalg.norm(on_gpu - on_cpu) < 0.01 * np.linalg.norm(on_cpu)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs there to be no GPU")
def test_a_missing_gpu_is_named(recording):
    with pytest.raises(us.InputError, match="no CUDA"):
        us.declutter(recording, us.Declutter(device="cuda"))
