"""What the compiled parts of the beamformer share."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from . import simd

F32 = np.float32
#: Points that are beamformed side by side in one vector, as a cell.
CELL = 16
CELL_VECTOR = (0,) * CELL
CACHE_LINE = 64

kernel = njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
inlined = njit(inline="always", fastmath=True, error_model="numpy")


class Carrier(NamedTuple):
    cycles_per_sample: float
    cycles_at_start: float


@kernel
def aligned(count: int) -> np.ndarray:
    """Room for this many float32 values, which starts on a cache line."""
    memory = np.empty(count + CACHE_LINE // 4, F32)
    skip = (CACHE_LINE - np.int64(memory.ctypes.data) % CACHE_LINE) // 4
    return memory[skip : skip + count]


@inlined
def _cosine(square: Any) -> Any:
    """Of an angle up to π/2, from its square, to 1e-6."""
    tail = F32(1 / 24) + square * (F32(-1 / 720) + square * (F32(1 / 40320) + square * F32(-1 / 3628800)))
    return F32(1) + square * (F32(-0.5) + square * tail)


@inlined
def turn(cycles: Any) -> tuple[Any, Any]:
    """Cosine and sine of 2π × a vector of cycles, to 1e-5."""
    half = (cycles - simd.floor(cycles + F32(0.5))) * F32(np.pi)
    square = half * half
    tail = F32(1 / 120) + square * (F32(-1 / 5040) + square * F32(1 / 362880))
    sin = half * (F32(1) + square * (F32(-1 / 6) + square * tail))
    cos = _cosine(square)
    return cos * cos - sin * sin, F32(2) * sin * cos


@inlined
def hann(offset: Any) -> Any:
    """cos²(π/2 × offset), for a number or a vector from −1 to 1."""
    cos = _cosine(offset * offset * F32(np.pi**2 / 4))
    return cos * cos
