"""AVI and MP4, with ULTRA-SR's `metadata*.mat` where it lies beside them."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..data.acquisition import Acquisition
from ..data.errors import InputError
from ..data.stack import check_shape, make_stack
from . import mat
from .lazy import open_array

SUFFIXES = (".avi", ".mp4", ".mov", ".mkv")


def read(path: Path) -> dict[str, xr.DataArray]:
    with _opened(path) as container:
        stream = container.streams.video[0]
        stamps = sorted(
            p.dts if p.pts is None else p.pts for p in container.demux(stream) if p.size and not p.is_discard
        )
        shape = len(stamps), stream.codec_context.height, stream.codec_context.width
        listed, tick = stream.frames, float(stream.time_base)
    check_shape(shape)
    steps = np.diff(stamps) * tick
    if (
        listed > len(stamps) + 2
        and steps.size
        and np.ptp(steps) < 0.25 * steps.mean()
        and path.suffix.lower() == ".avi"
    ):
        raise InputError(f"The video is cut short: it has {len(stamps)} of its {listed} frames.")
    rate = float(f"{1 / steps.mean():.6g}") if steps.size and np.ptp(steps) < 0.25 * steps.mean() else None
    values = open_array(partial(_frames, path.resolve(), stamps), shape, np.uint8)
    return {"video": make_stack(values, ["time", "z", "x"], frame_rate_hz=rate, **_ultra_sr(path, shape[1:]))}


def _opened(path: Path) -> Any:
    import av

    # A playlist under a video's name could otherwise have FFmpeg open other files, or addresses.
    return av.open(
        str(path.resolve()),
        options={"format_whitelist": "avi,mov,mp4,matroska", "protocol_whitelist": "file"},
    )


def _frames(path: Path, stamps: list[int], index: tuple) -> np.ndarray:
    wanted, frames = range(len(stamps))[index[0]], []
    with _opened(path) as container:
        stream = container.streams.video[0]
        # AVI keeps no display times, so reordered frames can be found only by counting from the start.
        seeks = wanted.start > 0 and not (container.format.name == "avi" and stream.codec_context.has_b_frames)
        if seeks:
            container.seek(stamps[wanted.start], stream=stream)
        for count, frame in enumerate(container.decode(stream)):
            if (np.searchsorted(stamps, frame.pts) if seeks else count) in wanted:
                frames.append(frame.to_ndarray(format="gray")[index[1:]])
            if len(frames) == len(wanted):
                return np.stack(frames)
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
            if all(sides) and all(
                axis is None or np.ndim(axis) != 1 or len(axis) == size for axis, size in zip(axes, shape)
            ):
                frequency = mat.number(mat.field(variables, "SimSet"), "centre_frequency", scale=1e-6)
                origin = [0 if axis is None else 1e3 * float(np.min(axis)) for axis in axes]
                return {
                    "pixel_mm": sides,
                    "origin_mm": origin,
                    "acquisition": Acquisition(frequency_mhz=frequency),
                }
    return {}
