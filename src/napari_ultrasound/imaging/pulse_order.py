"""The order of a recording's basis pulses, from the way that tissue answers them."""

from itertools import permutations

import numpy as np
import xarray as xr

from ..data.errors import InputError
from ..data.piecewise import load

Order = tuple[str, ...]
#: The paper's firing order, with each pulse's amplitude.
BASIS = {"half_a": 0.5, "full": 1.0, "inverted": -1.0, "half_b": 0.5}
#: An order fits if it leaves less than this fraction of the echoes' energy unexplained.
FITS = 0.25
#: One order is clearly better than another if it leaves this fraction of what the other does, or less.
CLEARLY_BETTER = 0.3
#: The pulses share an echo if one mixture of them holds this fraction of what stands above the noise.
SHARED = 0.8
#: Two half pulses are unlike if their difference holds this fraction of the energy of their sum.
UNLIKE_HALVES = 1e-3
#: Of each pulse, at most 8 frames are looked at, and fewer if they hold more values than this.
SAMPLE_VALUES = 2**16


def choose_order(stack: xr.DataArray, gram: np.ndarray, stated: Order | None) -> tuple[Order, str]:
    """The order of the stack's pulses, and how it is known. A stated order is checked against the data."""
    count = stack.sizes["pulse"]
    labels = tuple(map(str, stack["pulse"].values))
    named = labels if set(labels) <= set(BASIS) else None
    # Recipes up to 0.2.0 state the paper's order also where the recording's own names were used.
    stated = None if named and stated == tuple(BASIS) else stated
    if stated and len(stated) != count:
        raise InputError(f"The pulse order names {len(stated)} pulses, but there are {count}.")
    if not 2 <= count <= len(BASIS) and not stated:
        raise InputError(f"There are {count} pulses, but two to {len(BASIS)} can be combined.")
    expected = stated or named
    left = _unexplained(gram)
    if not left:
        if expected is None and count != len(BASIS):
            raise InputError(f"The {count} pulses share no tissue echo that shows their order. Set the pulse order.")
        return (expected, "as stated") if expected else (tuple(BASIS), "assumed, because no tissue shows it")
    best = min(left, key=left.__getitem__)
    if expected and not (left[best] < FITS and left[best] < CLEARLY_BETTER * left.get(expected, 1)):
        return expected, "as stated"
    if stated:
        raise InputError(
            f"The pulse order {', '.join(stated)} does not cancel the tissue, but {', '.join(best)} does. "
            "Correct the order, or leave it empty."
        )
    if left[best] >= FITS or not _has_its_halves(gram, best):
        raise InputError(
            "No order of these pulses cancels the tissue, so they are not the basis pulses. "
            "Check the axis order, or set the pulse order."
        )
    return best, "from the tissue"


def halves_differ(gram: np.ndarray, order: Order) -> bool:
    """Whether tissue answers the two half pulses differently, as it does when each comes from half of the elements."""
    whole = next((name for name in ("full", "inverted") if name in order), None)
    if whole is None or not {"half_a", "half_b"} <= set(order):
        return False

    def energy(**weights: float) -> float:
        mixture = np.array([weights.get(name, 0) for name in order])
        return float(mixture @ gram @ mixture)

    total, difference = energy(half_a=1, half_b=1), energy(half_a=1, half_b=-1)
    left = energy(half_a=1, half_b=1, **{whole: -BASIS[whole]})
    # Noise alone leaves more in what should cancel than in the difference.
    return left < FITS * total and difference > max(left, UNLIKE_HALVES * total)


def _has_its_halves(gram: np.ndarray, order: Order) -> bool:
    """Whether the pulses that an order calls halves are clearly weaker than the strongest."""
    shared = abs(np.linalg.eigh(gram)[1][:, -1])
    return all(level < 0.8 * shared.max() for name, level in zip(order, shared) if abs(BASIS[name]) < 1)


def pulse_products(stack: xr.DataArray) -> np.ndarray:
    """(pulse, pulse): the Gram matrix of a sample of the echoes."""
    count = stack.sizes["pulse"]
    most_frames = max(SAMPLE_VALUES // (stack.size // count // stack.sizes.get("time", 1)), 1)
    step = -(-stack.sizes.get("time", 1) // min(most_frames, 8))
    sample = load(stack.isel(time=slice(step // 2, None, step), missing_dims="ignore").data)
    # Unsigned RF rides on an offset, which is the same for every pulse.
    sample = sample if sample.dtype.kind == "c" else sample - sample.mean(axis=-2, keepdims=True)
    echoes = sample.reshape(count, -1).view(np.float32).astype(float)
    return echoes @ echoes.T


def _unexplained(gram: np.ndarray) -> dict[Order, float]:
    """For each order, the fraction of the energy that linear tissue would not explain. Empty without tissue."""
    count = len(gram)
    energies = np.linalg.eigvalsh(gram)
    above_noise = energies - energies[0]
    if count < 2 or not energies[-1] > 2 * energies[0] or above_noise[-1] < SHARED * above_noise.sum():
        return {}
    gram = gram - energies[0] * np.eye(count)
    left = {}
    for order in permutations(BASIS, count):
        if {"full", "inverted"} & set(order):
            amplitudes = np.array([BASIS[name] for name in order])
            explained = amplitudes @ gram @ amplitudes / (amplitudes @ amplitudes) / np.trace(gram)
            # Orders that the data cannot tell apart tie exactly, and then the one nearest the paper's wins.
            left[order] = round(max(1 - explained, 1e-4), 9)
    return left
