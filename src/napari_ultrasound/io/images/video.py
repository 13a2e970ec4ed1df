"""AVI and MP4, with ULTRA-SR's `metadata*.mat` where it lies beside them."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...data.errors import InputError
from ...data.frame_times import usual_interval
from ...data.geometry.acquisition import Acquisition
from ...data.geometry.imaged_region import with_captions_found
from ...data.metadata import with_metadata
from ...data.repeats import distinct_frames, in_rhythm, without_repeats
from ...data.stack import check_shape, make_stack
from ..containers import mat
from ..containers.lazy import open_array
from ..timestamps import timing
from .orientation import Orientation, with_pixel_aspect

SUFFIXES = (".avi", ".mp4", ".mov", ".mkv", ".m4v", ".webm")
#: A long video is decoded to its end only if this many frames at its start show repeats.
FIRST_FRAMES = 96


def read(path: Path) -> dict[str, xr.DataArray]:
    with _opened(path) as container:
        stream = container.streams.video[0]
        stamps = sorted(
            p.dts if p.pts is None else p.pts for p in container.demux(stream) if p.size and not p.is_discard
        )
        stored = stream.codec_context.height, stream.codec_context.width
        listed = stream.frames
        times = _timing(stamps, float(stream.time_base), float(stream.guessed_rate or 0))
        aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    check_shape((len(stamps), *stored))
    # AVI lists a frame for each tick of its clock, also where one was dropped.
    if path.suffix.lower() == ".avi" and len(stamps) > 1 and listed > np.ptp(stamps) + np.diff(stamps).min() + 2:
        raise InputError(f"The video is cut short: it has {len(stamps)} of its {listed} frames.")
    orientation = _orientation(path)
    shape = len(stamps), *orientation.sides(stored)
    facts = _ultra_sr(path, shape[1:])
    if rate := facts.pop("frame_rate_hz", None):
        times = _at_true_rate(times, rate)
    values = open_array(partial(_frames, path.resolve(), stamps, orientation), shape, np.uint8)
    stack = make_stack(values, ["time", "z", "x"], **times, **facts)
    stack = with_pixel_aspect(stack, 1 / aspect if orientation.swapped else aspect)
    return {"video": with_captions_found(_at_scanner_rate(stack))}


def _at_scanner_rate(stack: xr.DataArray) -> xr.DataArray:
    """A frame grabber that runs faster than the scanner stores each frame several times. Only one is kept."""
    start = stack[:FIRST_FRAMES]
    if not in_rhythm(distinct_frames(start), len(start)):
        return stack
    distinct = without_repeats(stack)[0]
    return with_metadata(distinct, repeated_frames=len(stack) - len(distinct))


def _timing(stamps: list[int], tick_s: float, stated_hz: float) -> dict[str, Any]:
    times = np.array(stamps, float) * tick_s
    if stated_hz and len(times):
        # The stated rate undoes the rounding to a coarse clock, if the times keep to it.
        slots = np.rint((times - times[0]) * stated_hz)
        for exact in (np.arange(len(times)) / stated_hz, slots / stated_hz):
            if np.ptp(times - exact) < 0.999 * tick_s:
                return timing(exact, tick_s)
    return timing(times, tick_s)


def _at_true_rate(times: dict[str, Any], rate_hz: float) -> dict[str, Any]:
    """A video in slow motion keeps its gaps."""
    if (played := times.get("frame_times_s")) is None:
        return {"frame_rate_hz": rate_hz}
    return {"frame_times_s": played / usual_interval(played) / rate_hz}


def _orientation(path: Path) -> Orientation:
    """From the display matrix, which shows the stored (x, y) at (a·x + c·y, b·x + d·y)."""
    with _opened(path) as container:
        first = next(container.decode(video=0), None)
        if first is None or (matrix := first.side_data.get("DISPLAYMATRIX")) is None:
            return Orientation()
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    return Orientation(True, b < 0, c < 0) if abs(b) > abs(a) else Orientation(False, d < 0, a < 0)


def _opened(path: Path) -> Any:
    import av

    # A playlist under a video's name could otherwise have FFmpeg open other files, or addresses.
    return av.open(
        str(path.resolve()),
        options={"format_whitelist": "avi,mov,mp4,matroska", "protocol_whitelist": "file"},
    )


def _frames(path: Path, stamps: list[int], orientation: Orientation, index: tuple) -> np.ndarray:
    wanted, frames = range(len(stamps))[index[0]], []
    with _opened(path) as container:
        stream = container.streams.video[0]
        # AVI keeps no display times, so reordered frames can be found only by counting from the start.
        seeks = wanted.start > 0 and not (container.format.name == "avi" and stream.codec_context.has_b_frames)
        if seeks:
            container.seek(stamps[wanted.start], stream=stream)
        for count, frame in enumerate(container.decode(stream)):
            if (np.searchsorted(stamps, frame.pts) if seeks else count) in wanted:
                frames.append(orientation.applied(frame.to_ndarray(format="gray"))[index[1:]])
            if len(frames) == len(wanted):
                return np.array(frames)
    raise InputError("The video is damaged: some of its frames cannot be decoded.")


def _ultra_sr(path: Path, shape: tuple[int, ...]) -> dict[str, Any]:
    beside = sorted(
        p
        for p in path.resolve().parent.iterdir()
        if p.name.lower().startswith("metadata") and p.suffix.lower() == ".mat"
    )
    named = [p for p in beside if (tag := p.stem[8:].strip("_- ").lower()) and path.stem.lower().endswith(tag)]
    if len(candidates := named or beside) > 1:
        raise InputError(f"It is unclear which of {', '.join(p.name for p in candidates)} describes this video.")
    for candidate in candidates:
        with mat.opened(candidate) as variables:
            pixels = mat.field(variables, "PxSet")
            sides, axes = (
                [mat.number(pixels, name, scale=1e3) for name in ("dz", "dx")],
                [mat.field(pixels, name) for name in ("mapZ", "mapX")],
            )
            # Metadata of another size belongs to another video, or to this one before it was resized.
            if all(axis is None or np.ndim(axis) != 1 or len(axis) == size for axis, size in zip(axes, shape)):
                frequency = mat.number(mat.field(variables, "SimSet"), "centre_frequency", scale=1e-6)
                return {
                    "pixel_mm": sides if all(sides) else None,
                    "origin_mm": [0 if axis is None else 1e3 * float(np.min(axis)) for axis in axes],
                    "frame_rate_hz": mat.number(mat.field(variables, "ImSet"), "frame_rate_Hz"),
                    "acquisition": Acquisition(frequency_mhz=frequency),
                }
    return {}
