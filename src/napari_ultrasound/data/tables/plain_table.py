"""The way in for a DataFrame of the user's own making."""

from collections.abc import Sequence

import pandas as pd
import xarray as xr

from ..errors import InputError
from ..frame_times import frame_rate_of
from ..geometry.channels import acquisition_of
from ..metadata import described_like, metadata_of, with_metadata
from ..stack import sample_digest
from .rescale_table import retimed
from .table import check_table, found_in, frame_count, known_grid, positions, unit_of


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
        table = found_in(table, like) if isinstance(like, xr.DataArray) else described_like(table, like)
        if metadata_of(table).grid and known_grid(table) is None:
            raise InputError(f"The table is in {unit_of(table)}, but the data that it should be like is not.")
    if frame_rate_hz is not None and not 0 < frame_rate_hz < float("inf"):
        raise InputError(f"A frame rate of {frame_rate_hz} Hz is not possible.")
    acquisition = acquisition_of(table)
    if frequency_mhz is not None:
        acquisition = acquisition.changed(frequency_mhz=frequency_mhz)
    digest = metadata_of(table).source_digest or sample_digest(positions(table))
    counters = {name: int for name in ("frame", "track") if name in table}
    table = with_metadata(table.astype(counters).reset_index(drop=True), acquisition=acquisition, source_digest=digest)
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
    known = [metadata_of(table) for table in tables]
    return described_like(
        pd.concat(blocks, ignore_index=True),
        tables[0],
        frames=firsts["frame"],
        inputs=list(dict.fromkeys(name for one in known for name in one.inputs)),
        source_paths=list(dict.fromkeys(path for one in known for path in one.source_paths)),
        grid=known[0].grid if len({known_grid(table) for table in tables}) == 1 else None,
    )
