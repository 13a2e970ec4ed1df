"""Compiled sums over every pair of a sent and a received plane wave.

A medium scatters the wave (kx₁, kz₁) into (kx₂, kz₂) by its spectrum at (kx₁ + kx₂, kz₁ + kz₂). Elements at even
spacing cannot tell waves apart whose kx differ by 2π / spacing, so these fold into one bin. Sending and receiving
are reciprocal, so each pair is visited once.
"""

from typing import NamedTuple

import numpy as np

from ..beamforming import simd
from ..beamforming.compiled import CELL, CELL_VECTOR, F32, inlined, kernel

#: One complex number for each medium of the pair.
ENTRY = (0,) * 4
#: Rows whose length is a power of two would compete for the same few lines of the cache.
PADDING = 4


class Waves(NamedTuple):
    """The plane waves of each frequency. Column `middle` goes straight down."""

    #: (frequency, wave): kz in steps of the spectrum, so that the sum of two is a place in it.
    kz: np.ndarray
    #: (frequency, wave): the element's directivity and the phase on the way to the medium's middle.
    factors: np.ndarray
    #: How many waves each frequency has to each side.
    counts: np.ndarray
    #: The bin of each wave.
    bins: np.ndarray
    middle: int
    widest: int


class _Pairs(NamedTuple):
    """The pairs whose kx have one sum: where each reads the spectrum, where it adds up, and by what factor."""

    sources: np.ndarray
    fractions: np.ndarray
    targets: np.ndarray
    real: np.ndarray
    imag: np.ndarray


@inlined
def _new_matrix(bins: int) -> np.ndarray:
    return np.empty((bins, bins + PADDING, 2), np.complex64)


@inlined
def _new_pairs(size: int) -> _Pairs:
    return _Pairs(
        np.empty(size, np.uint32),
        np.empty(size, F32),
        np.empty(size, np.uint32),
        np.empty(size, F32),
        np.empty(size, F32),
    )


@kernel
def _list_pairs(waves: Waves, frequency: int, total: int, bins: int, pairs: _Pairs) -> int:
    """Fill in the pairs (j, total − j) with j ≥ total − j, and return how many there are."""
    first = waves.middle + (total + 1) // 2
    count = waves.middle + min(waves.counts[frequency], waves.counts[frequency] + total) + 1 - first
    # Wave total − j mirrors wave j − total, so both lists are read forwards.
    kz_1, kz_2 = waves.kz[frequency, first:], waves.kz[frequency, first - total :]
    factors_1, factors_2 = waves.factors[frequency, first:], waves.factors[frequency, first - total :]
    bins_1, bins_2 = waves.bins[0, first:], waves.bins[1, first - total :]
    sources, fractions, targets, real, imag = pairs
    for pair in range(count):
        place = kz_1[pair] + kz_2[pair]
        whole = np.int32(place)
        sources[pair] = 4 * whole
        fractions[pair] = place - F32(whole)
    for pair in range(count):
        targets[pair] = 4 * (bins_1[pair] * (bins + PADDING) + bins_2[pair])
    for pair in range(count):
        factor = factors_1[pair] * factors_2[pair]
        real[pair] = factor.real
        imag[pair] = factor.imag
    if total % 2 == 0:
        # A wave that pairs with itself would be counted twice.
        real[0] /= 2
        imag[0] /= 2
    return count


@kernel
def _add_transpose(matrix: np.ndarray) -> None:
    flat, size, like = matrix.reshape(-1).view(F32), len(matrix), simd.zeros(ENTRY)
    for row in range(size):
        for column in range(row + 1):
            here, there = 4 * (row * (size + PADDING) + column), 4 * (column * (size + PADDING) + row)
            both = simd.load(flat, here, like) + simd.load(flat, there, like)
            simd.store(flat, here, both)
            simd.store(flat, there, both)


@inlined
def _add_scaled(target: np.ndarray, factor: complex, source: np.ndarray) -> None:
    """For rows (bin, 2) of complex numbers."""
    sums, terms, like = target.reshape(-1).view(F32), source.reshape(-1).view(F32), simd.zeros(CELL_VECTOR)
    whole = len(sums) // CELL * CELL
    for at in range(0, whole, CELL):
        term = simd.load(terms, at, like)
        simd.store(sums, at, simd.load(sums, at, like) + term * factor.real + simd.times_i(term) * factor.imag)
    for entry in range(whole // 4, len(target)):
        target[entry, 0] += factor * source[entry, 0]
        target[entry, 1] += factor * source[entry, 1]


@kernel
def scatter(
    spectrum: np.ndarray, waves: Waves, sent: np.ndarray, frequencies: np.ndarray, received: np.ndarray
) -> None:
    """Add to the received waves (frequency, transmit, bin, 2), from those sent (frequency, transmit, bin)."""
    transmits, bins = sent.shape[1:]
    matrix, pairs, like = _new_matrix(bins), _new_pairs(len(waves.bins[0])), simd.zeros(ENTRY)
    flat, (sources, fractions, targets, real, imag) = matrix.reshape(-1).view(F32), pairs
    for frequency in frequencies:
        flat[:] = 0
        widest = min(waves.widest, 2 * waves.counts[frequency])
        for total in range(1 - widest, widest):
            line = spectrum[total].reshape(-1).view(F32)
            for pair in range(_list_pairs(waves, frequency, total, bins, pairs)):
                below = simd.load(line, sources[pair], like)
                value = below + (simd.load(line, sources[pair] + np.uint32(4), like) - below) * fractions[pair]
                so_far = simd.load(flat, targets[pair], like)
                simd.store(flat, targets[pair], so_far + value * real[pair] + simd.times_i(value) * imag[pair])
        _add_transpose(matrix)
        for row in range(bins):
            for transmit in range(transmits):
                _add_scaled(received[frequency, transmit], sent[frequency, transmit, row], matrix[row, :bins])


@kernel
def scatter_adjoint(
    received: np.ndarray, waves: Waves, sent: np.ndarray, frequencies: np.ndarray, spectrum: np.ndarray
) -> None:
    """Add the adjoint of `scatter` to the spectrum."""
    transmits, bins = sent.shape[1:]
    matrix, pairs, like = _new_matrix(bins), _new_pairs(len(waves.bins[0])), simd.zeros(ENTRY)
    flat, (sources, fractions, targets, real, imag) = matrix.reshape(-1).view(F32), pairs
    for frequency in frequencies:
        flat[:] = 0
        for row in range(bins):
            for transmit in range(transmits):
                weight = np.conj(sent[frequency, transmit, row])
                _add_scaled(matrix[row, :bins], weight, received[frequency, transmit])
        _add_transpose(matrix)
        widest = min(waves.widest, 2 * waves.counts[frequency])
        for total in range(1 - widest, widest):
            line = spectrum[total].reshape(-1).view(F32)
            for pair in range(_list_pairs(waves, frequency, total, bins, pairs)):
                value = simd.load(flat, targets[pair], like)
                value = value * real[pair] - simd.times_i(value) * imag[pair]
                upper, above = value * fractions[pair], sources[pair] + np.uint32(4)
                simd.store(line, sources[pair], simd.load(line, sources[pair], like) + (value - upper))
                simd.store(line, above, simd.load(line, above, like) + upper)
