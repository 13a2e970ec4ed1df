"""The images that the scanner reconstructed: IQData, or IData and QData, with a buffer's pages and frames."""

from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from ....data.errors import InputError
from ....data.geometry.acquisition import Acquisition
from ....data.metadata import with_metadata
from ...containers import mat
from ...images import pala
from .patterns import period_of
from .sequence import Sequence
from .streams import Stream
from .structures import Structures, numbers, resource, whole
from .timing import ring_order, with_times


def iq_buffers(variables: mat.Struct) -> list[Any]:
    parts = zip(*(mat.listed(mat.field(variables, name)) for name in ("IData", "QData")))
    joined = (i + np.complex64(1j) * q if mat.is_array(i, 2) and np.shape(i) == np.shape(q) else None for i, q in parts)
    return mat.listed(mat.field(variables, "IQData")) or list(joined)


def iq_data(variables: mat.Struct, values: Any, number: int, sequence: Sequence | None) -> xr.DataArray:
    """The images of one InterBuffer. The sequence says what its pages are, and gives their times."""
    buffer = resource(variables, "InterBuffer").get(number)
    recons = [recon for recon in Structures(variables, "Recon").items if numbers(recon, "IntBufDest")[:1] == [number]]
    pdata = _pixel_grid(variables, values, number, recons)
    axes = ["y", "x", "z"] if pala.is_volume(values.shape, pdata) else ["z", "x"]
    infos = _recon_infos(variables, recons)
    sources = _page_sources(infos)
    values = _without_margin(values, pdata, buffer, len(axes))
    values = _with_pages_and_frames(values, len(axes), whole(buffer, "pagesPerFrame") or len(sources) or 1)
    pages, count = values.shape[-2:]
    frames = ring_order(
        list(range(1, count + 1)), whole(buffer, "lastFrame"), lambda f: not values[..., 0, f - 1].any()
    )
    values = values if frames == list(range(1, count + 1)) else values[..., np.array(frames) - 1]
    stream, table, is_guess = _page_table(
        variables, pages, sources if len(sources) == pages else [], _streams(sequence, infos)
    )
    if not np.array_equal(table.transpose(2, 1, 0).ravel(), np.arange(pages)):
        values = values[..., table.transpose(2, 1, 0).ravel(), :]
    # Now the pages run through pulses first, then angles, then repeats.
    values = values.swapaxes(-1, -2).reshape(*values.shape[:-2], -1, table.shape[1], table.shape[0]).swapaxes(-1, -3)
    sizes = dict(zip(("pulse", "angle", "time"), values.shape[-3:]))
    values = values[(..., *(0 if size == 1 else slice(None) for size in sizes.values()))]
    dims = axes + [dim for dim, size in sizes.items() if size > 1]
    acquisition = Acquisition(
        frequency_mhz=mat.number(mat.field(variables, "Trans"), "frequency"),
        sound_speed_m_s=pala.sound_speed(variables),
    )
    stack = pala.on_pixel_grid(values, dims, pdata, acquisition, pala.frame_rate(variables))
    if stream:
        described = list(stream.frames)
        stack = stack.assign_coords(pulse=stream.pulse_names) if "pulse" in dims and stream.pulse_names else stack
        in_turn = [described[index % len(described)] for index in range(len(frames))]
        stack = with_times(stack, stream, in_turn, pala.frame_rate(variables))
    return with_metadata(stack, guessed_axes=is_guess)


def _pixel_grid(variables: mat.Struct, values: Any, number: int, recons: list[mat.Struct]) -> mat.Struct:
    grids = Structures(variables, "PData")
    if recons and (stated := whole(recons[0], "pdatanum")):
        return grids[stated]
    candidates = [grid for grid in (grids.get(number), *grids.items) if grid]
    return next((grid for grid in candidates if tuple(numbers(grid, "Size")[:2]) == values.shape[:2]), candidates[0])


def _without_margin(values: Any, pdata: mat.Struct, buffer: mat.Struct | None, axes: int) -> Any:
    """A script may reserve a buffer that is larger than the image, which then lies in its first corner."""
    size = numbers(pdata, "Size")
    reserved = [whole(buffer, name) for name in ("rowsPerFrame", "colsPerFrame", "sectionsPerFrame")[:axes]]
    return values[tuple(slice(used if room else None) for used, room in zip(size, reserved))]


def _with_pages_and_frames(values: Any, axes: int, stated_pages: int) -> Any:
    """Axes of length 1 are lost in the file, so one further axis may be either."""
    further = values.shape[axes:]
    is_pages = len(further) == 1 and further[0] == stated_pages
    return values[..., None] if is_pages else values[(slice(None),) * axes + (None,) * (2 - len(further))]


def _recon_infos(variables: mat.Struct, recons: list[mat.Struct]) -> list[mat.Struct]:
    infos = Structures(variables, "ReconInfo")
    if mat.field(variables, "Recon") is None:
        return infos.items
    return [info for recon in recons[:1] for info in map(infos.get, numbers(recon, "RINums")) if info]


def _streams(sequence: Sequence | None, infos: list[mat.Struct]) -> list[Stream]:
    """Those that the images may come from. Images open without them, so a faulty sequence gives none."""
    try:
        return sequence.streams_with(whole(infos[0], "rcvnum") if infos else 0) if sequence else []
    except InputError:
        return []


def _page_sources(infos: list[mat.Struct]) -> list[tuple[int, ...]]:
    """The TX numbers that are summed into each page."""
    pages = defaultdict(set)
    for info in infos:
        pages[whole(info, "pagenum", 1)].add(whole(info, "txnum"))
    return [tuple(sorted(pages[page])) for page in sorted(pages)]


def _page_table(
    variables: mat.Struct, pages: int, sources: list[tuple[int, ...]], streams: list[Stream]
) -> tuple[Stream | None, np.ndarray, bool]:
    """The stream that the pages come from, their numbers as (pulse, angle, repeat), and whether that is a guess."""
    different = period_of(np.array([sources.index(source) for source in sources])) if sources else None
    fitting = []
    for stream in streams:
        # The scanner may have summed the pulses, the angles, both or neither.
        for summed in ((0, 1), (0,), (1,), ()):
            first_shots = stream.pattern.min(axis=summed, keepdims=True)
            if first_shots.size == pages and different in (None, pages // stream.repeats):
                fitting.append((stream, first_shots.ravel().argsort().argsort().reshape(first_shots.shape)))
    if fitting:
        stream, table = fitting[0]
        is_only_stream = all(other is stream for other, _ in fitting)
        return stream if is_only_stream else None, table, len({table.shape for _, table in fitting}) > 1
    in_order = np.arange(pages).reshape(-1, different or 1, 1).transpose(2, 1, 0)
    return None, in_order, pages > 1 and not sources and not pala.frame_rate(variables)
