"""Compiled sums over every pair of a sent and a received plane wave.

A medium scatters the wave (kx₁, kz₁) into (kx₂, kz₂) by its spectrum at (kx₁ + kx₂, kz₁ + kz₂). Elements at even
spacing cannot tell waves apart whose kx differ by 2π / spacing, so these fold into one bin. Sending and receiving
are reciprocal, so each pair is visited once.

The matrix from sent to received bins is worked out one diagonal at a time. On a diagonal the two bins have one sum,
so it needs only a few lines of the spectrum, and these stay in the cache from one frequency to the next.
"""

from typing import Any, NamedTuple

import numpy as np

from ..beamforming import simd
from ..beamforming.compiled import CELL, CELL_VECTOR, F32, inlined, kernel

#: The real and the imaginary part, for each medium of the pair.
PARTS = 4
#: The weights of a run of pairs. The first is for a wave that pairs with itself, and would be counted twice.
SHARES = np.array([0.5, *[1] * CELL], F32)


class Waves(NamedTuple):
    """The plane waves of each frequency. Column `middle` goes straight down, and the last CELL columns are silent."""

    #: (frequency, wave): kz in steps of the spectrum, so that the sum of two is a place in it.
    kz: np.ndarray
    #: (frequency, wave): the element's directivity and the phase on the way to the medium's middle.
    real: np.ndarray
    imag: np.ndarray
    #: How many waves each frequency has to each side.
    counts: np.ndarray
    #: The bin of each wave.
    bins: np.ndarray
    middle: int
    widest: int


@inlined
def _totals(waves: Waves, frequency: int, diagonal: int, bins: int) -> range:
    """The sums of two waves' numbers that fold into this diagonal."""
    widest = min(waves.widest, 2 * waves.counts[frequency])
    return range(1 - widest + (diagonal - 1 + widest) % bins, widest, bins)


@inlined
def _columns(waves: Waves, frequency: int, total: int) -> range:
    """For the pairs (j, total − j) with j ≥ total − j: the column of each run's first j."""
    last = min(waves.counts[frequency], waves.counts[frequency] + total)
    return range(waves.middle + (total + 1) // 2, waves.middle + last + 1, CELL)


@inlined
def _run_of_pairs(waves: Waves, frequency: int, total: int, column: int, sources: np.ndarray) -> tuple[Any, Any, Any]:
    """Fills in where each pair reads the spectrum. Returns the fractions for interpolating, and the complex factors."""
    like, one = simd.zeros(CELL_VECTOR), frequency * len(waves.bins) + column
    # Wave total − j mirrors wave j − total, so both lists are read forwards.
    other = one - total
    place = simd.load(waves.kz, one, like) + simd.load(waves.kz, other, like)
    simd.store(sources, 0, simd.floor(place) * F32(PARTS))
    shares = simd.load(SHARES, 2 * (column - waves.middle) != total, like)
    real_1, imag_1 = simd.load(waves.real, one, like) * shares, simd.load(waves.imag, one, like) * shares
    real_2, imag_2 = simd.load(waves.real, other, like), simd.load(waves.imag, other, like)
    return place - simd.floor(place), real_1 * real_2 - imag_1 * imag_2, real_1 * imag_2 + imag_1 * real_2


@inlined
def _between(below: Any, above: Any, fraction: Any) -> Any:
    return below + (above - below) * fraction


@inlined
def _times(parts: tuple, real: Any, imag: Any) -> tuple:
    """Both media's values, times one complex factor."""
    a, b, c, d = parts
    return a * real - b * imag, b * real + a * imag, c * real - d * imag, d * real + c * imag


@inlined
def _add_transpose(entries: np.ndarray, diagonal: int, bins: int, both: np.ndarray) -> None:
    """For one part of one diagonal's entries."""
    for here in range(diagonal + 1):
        both[here] = entries[here] + entries[np.uint64(diagonal - here)]
    for here in range(diagonal + 1, bins):
        both[np.uint64(here)] = entries[np.uint64(here)] + entries[np.uint64(diagonal + bins - here)]


def in_reverse_twice(sent: np.ndarray) -> np.ndarray:
    """The sent waves (frequency, transmit, bin) as the kernels take them: each diagonal then reads a run of them."""
    return as_parts(sent.take(-np.arange(2 * sent.shape[-1]), axis=-1, mode="wrap"))


def as_parts(values: np.ndarray) -> np.ndarray:
    """Complex (..., bin) as real (..., 2, bin), which the compiler can vectorize."""
    return np.stack([values.real, values.imag], axis=-2)


def as_complex(parts: np.ndarray) -> np.ndarray:
    values = np.empty(parts[..., 0, :].shape, np.complex64)
    values.real, values.imag = parts[..., 0, :], parts[..., 1, :]
    return values


@inlined
def _add_products(total: np.ndarray, first: np.ndarray, sent: np.ndarray, start: int, sign: np.float32) -> None:
    """For parts (2, bin): add first × sent[start:], or with a negative sign, first × its conjugate."""
    for at in range(total.shape[1]):
        real, imag = sent[0, np.uint64(start + at)], sign * sent[1, np.uint64(start + at)]
        total[0, at] += first[0, at] * real - first[1, at] * imag
        total[1, at] += first[1, at] * real + first[0, at] * imag


@kernel
def scatter(
    spectrum: np.ndarray, waves: Waves, sent: np.ndarray, frequencies: np.ndarray, received: np.ndarray
) -> None:
    """Add to the received waves (frequency, transmit, medium, 2, bin), for a few neighbouring frequencies."""
    transmits, _, _, bins = received.shape[1:]
    # A run of pairs may reach past the last bin. What lands there is wrapped round afterwards.
    sums, both = np.empty((PARTS, bins + CELL), F32), np.empty((2, 2, bins), F32)
    values, sources = spectrum.reshape(-1).view(F32), np.empty(CELL, np.int32)
    for diagonal in range(bins):
        for frequency in frequencies:
            sums[:] = 0
            for total in _totals(waves, frequency, diagonal, bins):
                line = total % len(spectrum) * PARTS * spectrum.shape[1]
                for column in _columns(waves, frequency, total):
                    fraction, real, imag = _run_of_pairs(waves, frequency, total, column, sources)
                    below = simd.gather_fours(values, line, sources, 0)
                    above = simd.gather_fours(values, line + PARTS, sources, 0)
                    a, b = _between(below[0], above[0], fraction), _between(below[1], above[1], fraction)
                    c, d = _between(below[2], above[2], fraction), _between(below[3], above[3], fraction)
                    target = waves.bins[column]
                    for part in _times((a, b, c, d), real, imag):
                        simd.store(sums, target, simd.load(sums, target, real) + part)
                        target += bins + CELL
            for row in range(PARTS):
                for past in range(CELL - 1, -1, -1):
                    sums[row, past] += sums[row, bins + past]
                _add_transpose(sums[row], diagonal, bins, both[row // 2, row % 2])
            for transmit in range(transmits):
                for medium in range(2):
                    total_so_far = received[frequency, transmit, medium]
                    _add_products(total_so_far, both[medium], sent[frequency, transmit], bins - diagonal, F32(1))


@kernel
def scatter_adjoint(
    received: np.ndarray,
    waves: Waves,
    sent: np.ndarray,
    frequencies: np.ndarray,
    diagonals: np.ndarray,
    spectrum: np.ndarray,
) -> None:
    """Add the adjoint of `scatter` to the spectrum. Different diagonals write to different lines of it."""
    transmits, _, _, bins = received.shape[1:]
    entries, sums = np.empty((2, 2, bins), F32), np.empty((PARTS, bins + CELL), F32)
    values, sources = spectrum.reshape(-1).view(F32), np.empty(CELL, np.int32)
    for diagonal in diagonals:
        for frequency in frequencies:
            entries[:] = 0
            for transmit in range(transmits):
                for medium in range(2):
                    echoes = received[frequency, transmit, medium]
                    _add_products(entries[medium], echoes, sent[frequency, transmit], bins - diagonal, F32(-1))
            for row in range(PARTS):
                _add_transpose(entries[row // 2, row % 2], diagonal, bins, sums[row])
                for past in range(CELL):
                    sums[row, bins + past] = sums[row, past]
            for total in _totals(waves, frequency, diagonal, bins):
                line = total % len(spectrum) * PARTS * spectrum.shape[1]
                for column in _columns(waves, frequency, total):
                    fraction, real, imag = _run_of_pairs(waves, frequency, total, column, sources)
                    start, row = waves.bins[column], bins + CELL
                    a, b = simd.load(sums, start, real), simd.load(sums, start + row, real)
                    c, d = simd.load(sums, start + 2 * row, real), simd.load(sums, start + 3 * row, real)
                    a, b, c, d = _times((a, b, c, d), real, F32(0) - imag)
                    up = (a * fraction, b * fraction, c * fraction, d * fraction)
                    simd.add_fours(values, line, sources, 0, (a - up[0], b - up[1], c - up[2], d - up[3]))
                    simd.add_fours(values, line + PARTS, sources, 0, up)
