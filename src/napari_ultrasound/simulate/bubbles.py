"""How strongly a microbubble answers pulses of different amplitudes."""

import numpy as np


def responses(rng: np.random.Generator, count: int, amplitudes: np.ndarray, spread_db: float = 3.0) -> np.ndarray:
    """(bubble, pulse) complex echo strengths: a + β·a² + γ·a³, times the bubble's own strength.

    The even term survives pulse inversion, and both survive amplitude modulation. Small bubbles are
    fainter but closer to resonance, so they are the more nonlinear.
    """
    size = rng.normal(size=(count, 1)).clip(-2.5, 2.5)
    strength = 10 ** (size * spread_db / 20) * np.exp(1j * rng.uniform(-1, 1, (count, 1)))
    phases = np.exp(2j * np.pi * rng.random((2, count, 1)))
    even, odd = np.array([0.2, 0.35])[:, None, None] * np.exp(-0.3 * size) * phases
    return strength * (amplitudes + even * amplitudes**2 + odd * amplitudes**3)
