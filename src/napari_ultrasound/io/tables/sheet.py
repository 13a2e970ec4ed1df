"""CSV and Excel tables, as people save them."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from ...data.errors import InputError

MAX_BYTES = 2**31
#: The header is looked for among this many rows.
TOP_ROWS = 200
NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
MISSING = ["", "na", "n/a", "nan", "#n/a", "null", "none", "-", "–", "—", "."]


def read_sheet(path: Path, sheet: str | None = None) -> pd.DataFrame:
    """The cells under the header row: as text, or as floats if a program wrote nothing but numbers."""
    table = _only_numbers(path)
    return with_header(read_cells(path, sheet)) if table is None else table


def _only_numbers(path: Path) -> pd.DataFrame | None:
    """Localizations run to millions of rows, which as text take twenty times the time and memory."""
    with suppress(OSError, ValueError), path.open(encoding="ascii") as file:
        names = file.readline(2**12).strip().split(",")
        if path.stat().st_size in range(2**16, MAX_BYTES) and all(name.isidentifier() for name in names):
            values = np.loadtxt(file, delimiter=",", comments=None, ndmin=2)
            table = pd.DataFrame(values, pd.RangeIndex(2, len(values) + 2), names)
            return table if np.isfinite(values).all() else None
    return None


def read_cells(path: Path, sheet: str | None = None) -> pd.DataFrame:
    """All cells as stripped text, indexed by their line in the file, without empty rows and columns."""
    if not path.is_file():
        raise InputError("There is no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The table is past the limit of {MAX_BYTES // 2**30} GB.")
    cells, separator = _excel(path, sheet) if path.suffix.lower() in (".xlsx", ".xlsm") else _text(path)
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if cells.empty:
        raise InputError("The table is empty.")
    cells.attrs["separator"] = separator
    return cells


def with_header(cells: pd.DataFrame) -> pd.DataFrame:
    line = _header_line(cells.head(TOP_ROWS))
    names = [name or f"column {index + 1}" for index, name in enumerate(cells.loc[line])]
    table = cells.loc[line + 1 :].set_axis(names, axis=1)
    return table[(table != names).any(axis=1)]


def has_column(table: pd.DataFrame, name: str) -> bool:
    return plain(name) in map(plain, table.columns)


def find_column(table: pd.DataFrame, name: str) -> str:
    """The column of this name, whatever its letter case, spaces and underscores."""
    names = list(table.columns)
    matches = [n for n in names if n == name] or [n for n in names if plain(n) == plain(name)]
    if len(matches) != 1:
        problem = "Several columns are" if matches else "No column is"
        raise InputError(f"{problem} named '{name}'. The columns are: {', '.join(names)}.")
    return matches[0]


def numbers(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as floats, with NaN for empty cells. Decimal commas are understood."""
    text = table[find_column(table, name)]
    if text.dtype == float:
        return text
    text = text.mask(text.str.lower().isin(MISSING)).str.replace("−", "-")
    commas = text[text.str.contains(",", regex=False, na=False)]
    if len(commas):
        grouped = commas.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?").all()
        if grouped and text.str.contains(".", regex=False, na=False).any():
            text = text.str.replace(",", "")
        elif grouped and table.attrs.get("separator") != ";":
            raise InputError(
                f"{place(commas.index[0]).capitalize()}: '{commas.iloc[0]}' in '{name}' could have a decimal comma "
                "or a thousands separator. Save the table with decimal points."
            )
        else:
            text = text.str.replace(",", ".")
    values = pd.to_numeric(text, errors="coerce").astype(float)
    if (wrong := text.notna() & ~(values.abs() < float("inf"))).any():
        raise InputError(f"{place(wrong.idxmax()).capitalize()}: '{text[wrong].iloc[0]}' in '{name}' is not a number.")
    return values


def place(index: int | str) -> str:
    """Where a row is in its file. The index is a line number, or already a description."""
    return index if isinstance(index, str) else f"line {index}"


def plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()


def _excel(path: Path, sheet: str | None) -> tuple[pd.DataFrame, str]:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False)
    filled = {name: cells for name, cells in sheets.items() if not cells.empty}
    if sheet not in filled and (sheet or len(filled) != 1):
        raise InputError(f"Name the sheet to read. Those with data are: {', '.join(filled) or 'none'}.")
    return filled[sheet or next(iter(filled))], ""


def _text(path: Path) -> tuple[pd.DataFrame, str]:
    decoded = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=1).best()
    if decoded is None:
        raise InputError("This is not a text table.")
    text = re.sub(r"\A\ufeff?(sep=.\s*?(?=[\r\n]))?", "", str(decoded))
    top = text[: 2**16].splitlines()[:TOP_ROWS]

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(top, delimiter=separator) if len(row) > 1)
        return max(widths.values(), default=0)

    # On a tie the comma loses, as it may be a decimal sign.
    separator = max("\t;|,", key=agreement)
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    columns = list(zip_longest(*rows))
    return pd.DataFrame(dict(enumerate(columns)), dtype=str), separator


def _header_line(top: pd.DataFrame) -> int:
    """The first row that is nearly as full as the fullest: titles and notes fill only a cell or two."""
    filled = (top != "").sum(axis=1)
    numeric = top.map(lambda cell: bool(NUMBER.fullmatch(cell))).sum(axis=1)
    usual = int(filled.mode().max())
    line = int((filled >= max(usual - 1, min(usual, 2))).idxmax())
    # Lines such as "Operator, AB" may stand above the header, set off by an empty row; a row of units does not.
    for below in filled.loc[line : (numeric * 2 >= filled).loc[line:].idxmax()].index[1:-1]:
        # Empty rows also set off groups of readings, but those have numbers in them.
        set_off = below - 1 not in filled.index and numeric[below] <= numeric[line]
        if filled[below] > filled[line] or (filled[below] == filled[line] and set_off):
            line = int(below)
    return line
