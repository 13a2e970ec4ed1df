"""Compiled sums over every pair of a sent and a received plane wave.

A medium scatters the wave (kx₁, kz₁) into (kx₂, kz₂) by its spectrum at (kx₁ + kx₂, kz₁ + kz₂). Elements at even
spacing cannot tell waves apart whose kx differ by 2π / spacing, so these fold into one bin. Sending and receiving
are reciprocal, so each pair is visited once.

The matrix from sent to received bins is worked out one diagonal at a time. On a diagonal the two bins have one sum,
so it needs only a few lines of the spectrum, and these stay in the cache from one frequency to the next.
"""

from typing import NamedTuple

import numpy as np

from ..beamforming import simd
from ..beamforming.compiled import CELL, CELL_VECTOR, F32, inlined, kernel

#: One complex number for each medium of the pair.
ENTRY = (0,) * 4


class Waves(NamedTuple):
    """The plane waves of each frequency. Column `middle` goes straight down, and the last CELL columns are spare."""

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


class _Pairs(NamedTuple):
    """The pairs whose kx have one sum: where each reads the spectrum, and by what factor."""

    sources: np.ndarray
    fractions: np.ndarray
    real: np.ndarray
    imag: np.ndarray


@inlined
def _new_pairs(size: int) -> _Pairs:
    return _Pairs(np.empty(size, np.int32), np.empty(size, F32), np.empty(size, F32), np.empty(size, F32))


@inlined
def _totals(waves: Waves, frequency: int, diagonal: int, bins: int) -> range:
    """The sums of two waves' numbers that fold into this diagonal."""
    widest = min(waves.widest, 2 * waves.counts[frequency])
    return range(1 - widest + (diagonal - 1 + widest) % bins, widest, bins)


@inlined
def _list_pairs(waves: Waves, frequency: int, total: int, pairs: _Pairs) -> tuple[int, int]:
    """Fill in the pairs (j, total − j) with j ≥ total − j. Returns the first j's column, and how many there are."""
    first = waves.middle + (total + 1) // 2
    count = waves.middle + min(waves.counts[frequency], waves.counts[frequency] + total) + 1 - first
    like = simd.zeros(CELL_VECTOR)
    for at in range(0, count, CELL):
        one = frequency * len(waves.bins) + first + at
        # Wave total − j mirrors wave j − total, so both lists are read forwards.
        other = one - total
        place = simd.load(waves.kz, one, like) + simd.load(waves.kz, other, like)
        simd.store(pairs.sources, at, simd.floor(place) * F32(4))
        simd.store(pairs.fractions, at, place - simd.floor(place))
        real_1, imag_1 = simd.load(waves.real, one, like), simd.load(waves.imag, one, like)
        real_2, imag_2 = simd.load(waves.real, other, like), simd.load(waves.imag, other, like)
        simd.store(pairs.real, at, real_1 * real_2 - imag_1 * imag_2)
        simd.store(pairs.imag, at, real_1 * imag_2 + imag_1 * real_2)
    # A wave that pairs with itself would be counted twice.
    share = F32(0.5) * F32(1 + total % 2)
    pairs.real[0] *= share
    pairs.imag[0] *= share
    return first, count


@inlined
def _add_transpose(entries: np.ndarray, diagonal: int, both: np.ndarray) -> None:
    """For one diagonal's entries (bin, 2)."""
    bins = len(entries)
    for here in range(bins):
        there = diagonal - here + bins * (here > diagonal)
        both[here, 0] = entries[here, 0] + entries[there, 0]
        both[here, 1] = entries[here, 1] + entries[there, 1]


def in_reverse_twice(sent: np.ndarray) -> np.ndarray:
    """The sent waves (frequency, transmit, bin) as the kernels take them: each diagonal then reads a run of them."""
    return sent.take(-np.arange(2 * sent.shape[-1]), axis=-1, mode="wrap")


@kernel
def scatter(
    spectrum: np.ndarray, waves: Waves, sent: np.ndarray, frequencies: np.ndarray, received: np.ndarray
) -> None:
    """Add to the received waves (frequency, transmit, 2, bin), for a few neighbouring frequencies."""
    transmits, _, bins = received.shape[1:]
    entries, both = np.empty((bins, 2), np.complex64), np.empty((2, bins), np.complex64)
    sums, values = entries.reshape(-1).view(F32), spectrum.reshape(-1).view(F32)
    pairs, like = _new_pairs(len(waves.bins)), simd.zeros(ENTRY)
    sources, fractions, real, imag = pairs
    for diagonal in range(bins):
        for frequency in frequencies:
            sums[:] = 0
            for total in _totals(waves, frequency, diagonal, bins):
                line = total % len(spectrum) * 4 * spectrum.shape[1]
                first, count = _list_pairs(waves, frequency, total, pairs)
                for pair in range(count):
                    source, target = line + sources[pair], 4 * waves.bins[np.uint32(first + pair)]
                    below = simd.load(values, source, like)
                    value = below + (simd.load(values, source + 4, like) - below) * fractions[pair]
                    so_far = simd.load(sums, target, like)
                    simd.store(sums, target, so_far + value * real[pair] + simd.times_i(value) * imag[pair])
            _add_transpose(entries, diagonal, both.T)
            for transmit in range(transmits):
                for medium in range(2):
                    for at in range(bins):
                        wave = sent[frequency, transmit, np.uint32(bins - diagonal + at)]
                        received[frequency, transmit, medium, at] += both[medium, at] * wave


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
    transmits, _, bins = received.shape[1:]
    entries, both = np.empty((2, bins), np.complex64), np.empty((bins, 2), np.complex64)
    sums, values = both.reshape(-1).view(F32), spectrum.reshape(-1).view(F32)
    pairs, like = _new_pairs(len(waves.bins)), simd.zeros(ENTRY)
    sources, fractions, real, imag = pairs
    for diagonal in diagonals:
        for frequency in frequencies:
            entries[:] = 0
            for transmit in range(transmits):
                for medium in range(2):
                    for at in range(bins):
                        wave = sent[frequency, transmit, np.uint32(bins - diagonal + at)]
                        entries[medium, at] += received[frequency, transmit, medium, at] * np.conj(wave)
            _add_transpose(entries.T, diagonal, both)
            for total in _totals(waves, frequency, diagonal, bins):
                line = total % len(spectrum) * 4 * spectrum.shape[1]
                first, count = _list_pairs(waves, frequency, total, pairs)
                for pair in range(count):
                    value = simd.load(sums, 4 * waves.bins[np.uint32(first + pair)], like)
                    value = value * real[pair] - simd.times_i(value) * imag[pair]
                    upper, source = value * fractions[pair], line + sources[pair]
                    simd.store(values, source, simd.load(values, source, like) + (value - upper))
                    simd.store(values, source + 4, simd.load(values, source + 4, like) + upper)
