"""Frames that only repeat the one before, as when a 30 Hz scanner is recorded at 60 Hz, or is frozen."""

import math
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage

from .frame_times import frame_rate_of
from .piecewise import READ_VALUES, series, split

#: A still scene is not a recording with repeats.
FEWEST_DISTINCT = 3
#: Compression alters a repeat a little. It changes less than this fraction of what the frames around it do.
COMPRESSED_REPEAT = 0.5
#: How many frames on either side count as around it. This is also the most copies of a compressed frame.
AROUND = 8
#: Large IQ files take long to read, and a copied frame is rare in them, so only their start is searched at first.
FIRST_FRAMES = 64
#: The pixels of each frame that are compared first. Grey levels need enough of them to catch a few moving bubbles.
EXACT_SAMPLE, GREY_SAMPLE = 2**7, 2**15


def distinct_frames(stack: xr.DataArray) -> np.ndarray:
    """The numbers of the frames that are not repeats."""
    frames = next(series(stack))[1]
    everything = np.arange(len(frames))
    is_large_iq = frames.dtype.kind == "c" and not isinstance(frames, np.ndarray)
    if len(frames) <= FEWEST_DISTINCT or (is_large_iq and not _repeats(frames[:FIRST_FRAMES]).any()):
        return everything
    distinct = everything[~_repeats(frames)]
    return distinct if len(distinct) >= FEWEST_DISTINCT else everything


def without_repeats(stack: xr.DataArray) -> tuple[xr.DataArray, np.ndarray]:
    """The stack with each frame once, at its true time; and the numbers that these frames had."""
    distinct = distinct_frames(stack)
    if len(distinct) == stack.sizes.get("time", 1):
        return stack, distinct
    stored = stack["time"].values if frame_rate_of(stack) else np.arange(stack.sizes["time"])
    times = np.interp(_true_frames(distinct), np.arange(len(stored)), stored)
    return stack.isel(time=distinct).assign_coords(time=stack["time"].variable[distinct].copy(data=times)), distinct


def repeats_found(stack: xr.DataArray, distinct: xr.DataArray) -> dict[str, Any]:
    """What a step's history says about the repeats that it counted once."""
    repeats = stack.sizes.get("time", 1) - distinct.sizes.get("time", 1)
    rate = frame_rate_of(distinct) if repeats else None
    return ({"repeated_frames": repeats} if repeats else {}) | ({"true_rate_hz": round(rate, 3)} if rate else {})


def _repeats(frames: Any) -> np.ndarray:
    changes = np.full(len(frames), np.inf)
    for run in split(len(frames), READ_VALUES // (frames.shape[1] * frames.shape[2])):
        start = max(run.start - 1, 0)
        changes[start + 1 : run.stop] = _changes(np.asarray(frames[start : run.stop]))
    if frames.dtype != np.uint8:
        return changes == 0
    # Both sides must show real change, so that the still frames next to a flash or a breath are not taken.
    real = np.where(np.isfinite(changes), changes, 0)
    before = ndimage.maximum_filter1d(real, AROUND, origin=(AROUND - 1) // 2, mode="reflect")
    after = ndimage.maximum_filter1d(real, AROUND, origin=-(AROUND // 2), mode="reflect")
    nearly = changes < COMPRESSED_REPEAT * np.minimum(before, after)
    # The calm phase of a heartbeat changes little too, but it does not come in a recorder's rhythm.
    return (changes == 0) | (nearly & in_rhythm(np.flatnonzero(~nearly & (changes > 0)), len(changes)))


def in_rhythm(distinct: np.ndarray, count: int) -> bool:
    """Whether a tenth or more of the frames are repeats that follow each frame alike, give or take one."""
    copies = np.diff(distinct, append=count)
    usual = abs(copies - np.median(copies)) <= 1
    return bool(len(distinct) >= 8 and usual.mean() > 0.9 and (copies[usual] - 1).sum() >= 0.1 * count)


def _changes(frames: np.ndarray) -> np.ndarray:
    """From each frame to the next: 0 for an exact copy, for grey levels a measure of the change, and else infinity."""
    step = math.isqrt(frames[0].size // (GREY_SAMPLE if frames.dtype == np.uint8 else EXACT_SAMPLE)) + 1
    sample = np.ascontiguousarray(frames[:, ::step, ::step]).reshape(len(frames), -1)
    if frames.dtype == np.uint8:
        steps = np.maximum(sample[1:], sample[:-1]) - np.minimum(sample[1:], sample[:-1])
        # Fourth powers weigh a moving bubble far above the faint, wide changes of compression.
        squares = np.square(steps, dtype=np.float32)
        changes = np.einsum("tp,tp->t", squares, squares).astype(float) ** 0.25
    else:
        differs = (sample[1:] != sample[:-1]) & ~np.isnan(sample[1:])
        changes = np.where(differs.any(axis=1), np.inf, 0)
    for index in np.flatnonzero(changes == 0):
        before, after = frames[index : index + 2]
        # Two blank frames are not copies of each other.
        if (before == before.flat[0]).all():
            changes[index] = np.inf
        elif not np.array_equal(before, after, equal_nan=True):
            changes[index] = 1 if frames.dtype == np.uint8 else np.inf
    return changes


def _true_frames(distinct: np.ndarray) -> np.ndarray:
    """When each distinct frame was taken, counted in stored frames.

    A 25 Hz scanner recorded at 30 Hz shows every fifth frame twice, yet its frames are evenly spaced.
    A much longer run of copies is a pause, and the frames on either side of it are spaced separately.
    """
    copies = np.diff(distinct)
    pauses = np.flatnonzero(copies > np.median(copies) + 1) + 1
    stretches = []
    for shown in np.split(distinct, pauses):
        taken = shown.astype(float)
        steps = np.diff(shown)
        if len(shown) > 2 and min(np.sum(steps == steps.min()), np.sum(steps > steps.min())) >= 3:
            even = np.polyval(np.polyfit(np.arange(len(shown)), shown, 1), np.arange(len(shown)))
            # Frames that were dropped at random stray further than the recorder's clock explains.
            if np.ptp(shown - even) < 1.5:
                taken = np.linspace(shown[0], shown[-1], len(shown))
        stretches.append(taken)
    return np.concatenate(stretches)
