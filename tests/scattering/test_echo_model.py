import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import noise

from napari_ultrasound.scattering.echo_model import EchoModel
from napari_ultrasound.scattering.medium import Medium

ELEMENTS, PITCH, FILL, SPEED = 40, 0.27, 0.9, 1.54
X = 1.3 + PITCH * np.arange(ELEMENTS)
FREQUENCIES = np.linspace(3.5, 7, 50)
K = 2 * np.pi * FREQUENCIES / SPEED


def medium(period=128):
    return Medium(X[0], PITCH, period, (K[0], K[-1]), (3, 13), (X[0] - 1, X[-1] + 1))


@pytest.mark.parametrize(
    ("senders", "receivers"), [(np.s_[:], np.s_[:]), (np.s_[3::4], np.s_[3::4]), (np.s_[3:30], np.s_[1::3])]
)
def test_echoes_equal_the_sum_of_cylindrical_waves(senders, receivers):
    rng = np.random.default_rng(0)
    points, strengths = rng.uniform([7, X[10]], [12, X[30]], (12, 2)), rng.normal(size=12)
    delays = np.outer([-0.2, 0.1], X) / SPEED + 0.05 * rng.random((2, ELEMENTS))
    firing = np.zeros((len(K), 2, ELEMENTS), complex)
    firing[..., senders] = np.exp(-2j * np.pi * FREQUENCIES[:, None, None] * delays)[..., senders]
    across = points[:, 1:] - X
    distance, k = np.hypot(points[:, :1], across), K[:, None, None]
    directivity = points[:, :1] / distance * np.sinc(k * FILL * PITCH * across / distance / 2 / np.pi)
    waves = directivity * np.exp(-1j * k * distance) / np.sqrt(distance)
    expected = np.einsum("fts,fps,p,fpr->ftr", firing, waves, strengths, waves[..., receivers], optimize=True)

    grid = medium(256)
    scatterers = grid.gridded(points, strengths)[..., None] * np.complex64([1, -2j])
    echoes = EchoModel(grid, K, firing, np.arange(ELEMENTS)[receivers], FILL).echoes(scatterers)
    assert np.linalg.norm(echoes[..., 0] - expected) < 0.07 * np.linalg.norm(expected)
    np.testing.assert_allclose(echoes[..., 1], -2j * echoes[..., 0], atol=1e-4 * abs(echoes).max())


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 5, 8]), st.sampled_from([90, 96, 125]))
def test_the_adjoint_is_exact(seed, spacing, period):
    rng, grid = np.random.default_rng(seed), medium(period)
    firing = noise(rng, len(K), 3, ELEMENTS) * (np.arange(ELEMENTS) % spacing == seed % spacing)
    receivers = np.arange(rng.integers(2) * (seed % spacing), ELEMENTS, spacing)
    model = EchoModel(grid, K, firing, receivers, FILL)
    scatterers, echoes = noise(rng, *grid.shape, 2), noise(rng, len(K), 3, len(receivers), 2)
    forward = model.echoes(scatterers)
    scale = np.linalg.norm(forward) * np.linalg.norm(echoes) / echoes.size**0.5
    assert abs(np.vdot(echoes, forward) - np.vdot(model.adjoint(echoes), scatterers)) < 1e-3 * scale
