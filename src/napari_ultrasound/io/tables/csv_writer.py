"""Tables written as CSV that is safe to open in a spreadsheet."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def write_csv(table: pd.DataFrame, path: Path, append: bool = False) -> None:
    """Text that a spreadsheet would run as a formula is quoted with an apostrophe."""
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = table.assign(**{name: table[name].map(_as_text) for name in text})
    follows = append and path.exists()
    options: dict[str, Any] = {"index": False, "mode": "a" if follows else "w", "header": not follows}
    if text or len(table) < 1000 or table.isna().any(axis=None) or (table.dtypes == np.dtype(bool)).any():
        safe.rename(columns=_as_text).to_csv(path, float_format="%.9g", **options)
        return
    # pandas formats one cell at a time, and NumPy a row, which is twice as fast.
    table.head(0).rename(columns=_as_text).to_csv(path, **options)
    with path.open("a") as file:
        np.savetxt(file, table.to_numpy(float), ["%d" if kind.kind in "iu" else "%.9g" for kind in table.dtypes], ",")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
