"""The Gram matrix of a block of frames, which is most of an SVD filter's work, on the CPU or a GPU."""

import shutil
from typing import Any

import numpy as np

from ...data.piecewise import split
from ...data.stage import Progress, silent

#: Values that are multiplied at a time. This bounds a GPU's memory, whatever the block's size.
PIECE_VALUES = 2**22
#: With fewer multiplications than this, the CPU is done before a GPU has the data.
WORTH_A_GPU = 2**32


def gpu_for(frames: np.ndarray, device: str) -> Any:
    """The torch device for these frames (time, pixel), or None for NumPy."""
    # Asking torch whether there is a GPU takes seconds, so the driver is looked for first.
    promising = frames.size * len(frames) >= WORTH_A_GPU and shutil.which("nvidia-smi")
    if device == "cpu" or (device == "auto" and not promising):
        return None
    from ...networks.device import choose_device

    chosen = choose_device(device)
    return None if chosen.type == "cpu" else chosen


def gram_matrix(frames: np.ndarray, scale: float = 1, gpu: Any = None, progress: Progress = silent) -> np.ndarray:
    """F·Fᴴ in double precision, for F = frames (time, pixel) / scale.

    With F = A + iB, it all follows from (A + B)·(A + B)ᵀ and B·Aᵀ: three quarters of the usual work.
    """

    def placed(part: np.ndarray) -> Any:
        values = part * np.float32(1 / scale)
        if gpu is None:
            return values
        import torch

        return torch.from_numpy(values).to(gpu)

    def fetched(product: Any) -> np.ndarray:
        return product if gpu is None else product.cpu().numpy()

    square, cross = np.zeros((2, len(frames), len(frames)))
    for run in split(frames.shape[1], max(PIECE_VALUES // len(frames), 2048)):
        progress(run.start / frames.shape[1])
        summed = placed(frames[:, run].real)
        if frames.dtype.kind == "c":
            imaginary = placed(frames[:, run].imag)
            cross += fetched(imaginary @ summed.T)
            summed += imaginary
        square += fetched(summed @ summed.T)
    if frames.dtype.kind != "c":
        return square
    gram = np.empty(square.shape, complex)
    gram.real, gram.imag = square - cross - cross.T, cross - cross.T
    return gram
