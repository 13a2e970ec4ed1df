"""The way in for a DataFrame of the user's own making."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import xarray as xr

from ..acquisition import acquisition_of
from ..errors import InputError
from ..stack import frame_rate_of, sample_digest
from .rescale_table import retimed
from .table import check_table, frame_count, known_grid, positions, table_attrs, unit_of, with_attrs


def make_table(
    rows: pd.DataFrame | Sequence[pd.DataFrame],
    *,
    like: xr.DataArray | pd.DataFrame | None = None,
    frequency_mhz: float | None = None,
    frame_rate_hz: float | None = None,
) -> pd.DataFrame:
    """Attach what is known about the recording to a plain DataFrame of localizations or tracks.

    pandas drops this knowledge when it merges or joins tables.

    Parameters
    ----------
    rows
        A table with the columns ``frame``, ``z_mm`` and ``x_mm`` (or ``z_px`` and ``x_px``). Several tables
        are joined as consecutive blocks, with their frames and tracks numbered on.
    like
        The recording, or another table of it, whose field of view, frequency and frame rate apply.
    frequency_mhz, frame_rate_hz
        The centre frequency, which gives the wavelength, and the frame rate. They take precedence over `like`,
        and the speeds of tracks follow a new frame rate.

    Returns
    -------
    pandas.DataFrame
        The rows, ready for `track`, `density_map` and the other steps.

    Examples
    --------
    >>> rows = pd.DataFrame({"frame": [0, 1], "z_mm": [5.0, 5.1], "x_mm": [0.0, 0.1]})
    >>> frame_rate_of(make_table(rows, frequency_mhz=15.6, frame_rate_hz=500))
    500.0
    """
    table = rows if isinstance(rows, pd.DataFrame) else _joined(list(rows))
    check_table(table)
    if like is not None:
        table = with_attrs(table, table_attrs(like) if isinstance(like, xr.DataArray) else like.attrs)
        if "grid" in table.attrs and known_grid(table) is None:
            raise InputError(f"The table is in {unit_of(table)}, but the data that it should be like is not.")
    if frame_rate_hz is not None and not 0 < frame_rate_hz < float("inf"):
        raise InputError(f"A frame rate of {frame_rate_hz} Hz is not possible.")
    acquisition = acquisition_of(table)
    if frequency_mhz is not None:
        acquisition = acquisition.changed(frequency_mhz=frequency_mhz)
    attrs: dict[str, Any] = {"source_digest": sample_digest(positions(table))} | table.attrs
    attrs["acquisition"] = acquisition.model_dump(mode="json")
    counters = {name: int for name in ("frame", "track") if name in table}
    table = with_attrs(table.astype(counters).reset_index(drop=True), attrs)
    return retimed(table, frame_rate_hz and float(frame_rate_hz))


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        raise InputError("Give at least one table.")
    kinds = {(frame_rate_of(t), acquisition_of(t).frequency_mhz, frozenset(t.columns) - {"block"}) for t in tables}
    if len(kinds) > 1:
        raise InputError("The tables differ in their columns, frame rate or frequency, so they cannot be joined.")
    blocks = []
    firsts = dict.fromkeys(("frame", "track", "block"), 0)
    for table in tables:
        check_table(table)
        block = table.assign(block=table.get("block", 0))
        for name in firsts.keys() & set(block.columns):
            count = frame_count(table) if name == "frame" else int(block[name].to_numpy().max(initial=0)) + 1
            block[name] += firsts[name]
            firsts[name] += count
        blocks.append(block)
    attrs = tables[0].attrs | {"frames": firsts["frame"]}
    for name in ("inputs", "source_paths"):
        attrs[name] = list(dict.fromkeys(item for table in tables for item in table.attrs.get(name, [])))
    if len({known_grid(table) for table in tables}) > 1:
        attrs.pop("grid", None)
    return with_attrs(pd.concat(blocks, ignore_index=True), attrs)
