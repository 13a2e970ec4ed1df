"""Tables of measurements, wide, long or sideways, as rows of method, subject, examiner and value."""

import re
from pathlib import Path

import pandas as pd
from pydantic import Field

from ..data.errors import InputError
from ..data.stage import Settings
from . import sheet

SUBJECT = re.compile(r"(specimen|subject|sample|patient|tooth|teeth|id)\b[\w .#]*", re.IGNORECASE)
EXAMINER = re.compile(r"examiner|rater|observer", re.IGNORECASE)
METHOD = re.compile(r"method|group|channels", re.IGNORECASE)
VALUE = re.compile(r"thickness.*|value", re.IGNORECASE)
#: Rows that sum up the others, which spreadsheets often have at the bottom.
SUMMARY = (
    r"(?i)(mean|average|avg|median|total|sum|min|max"
    r"|sd|s\.d\.|std|stdev|std\.? ?dev\w*|standard deviation|sem|rsd|cv)\b.*"
)


class Columns(Settings):
    a: str | None = Field(None, title="Method A", description="A column; or in a long table, a method.")
    b: str | None = Field(None, title="Method B", description="Differences are A − B.")
    value: str | None = Field(None, title="Value column", description="Of a long table. Auto: thickness, or value.")
    method: str | None = Field(None, title="Method column", description="Of a long table. Auto: the one with A in it.")
    subject: str | None = Field(
        None, title="Subject column", description="Auto: specimen, tooth or the like; else the row."
    )
    sheet: str | None = Field(None, title="Sheet", description="Of a workbook with several.")


def read_measurements(path: Path, columns: Columns) -> pd.DataFrame:
    """A missing value is NaN. attrs["summary_rows"] counts rows such as "Mean" that were left out."""
    cells = sheet.read_cells(path, columns.sheet)
    table, wanted = sheet.with_header(cells), [name for name in (columns.a, columns.b) if name]
    summary = table.apply(lambda column: column.str.fullmatch(SUMMARY)).any(axis=1) & ~table.iloc[:, 0].str.fullmatch(
        r"[\d.,]+"
    )
    table = table[~summary]
    if table.empty:
        raise InputError("The table has no rows under its header.")
    method = sheet.find_column(table, columns.method) if columns.method else _method_column(table, wanted)
    if wanted and not columns.method and sheet.has_column(table, wanted[0]):
        rows = _wide(table, columns, wanted)
    elif _is_sideways(cells, wanted) and not (method and METHOD.fullmatch(method) and _named(table, VALUE)):
        rows = _sideways(cells)
    else:
        rows = _long(table, method, columns) if method else _wide(table, columns, wanted)
    rows.attrs = {"summary_rows": int(summary.sum())}
    return rows


def _named(table: pd.DataFrame, pattern: re.Pattern, given: str | None = None) -> str | None:
    if given:
        return sheet.find_column(table, given)
    found = [name for name in table.columns if pattern.fullmatch(name.replace("_", " "))]
    if len(found) > 1 and pattern is VALUE:
        raise InputError(f"Name the value column (--value): {', '.join(found)}.")
    return sheet.find_column(table, found[0]) if found else None


def _method_column(table: pd.DataFrame, wanted: list[str]) -> str | None:
    if not wanted:
        return _named(table, METHOD)
    names = set(map(sheet.plain, wanted))
    holding = [name for name, column in table.items() if names <= set(map(sheet.plain, column.unique()))]
    return next((str(name) for name in holding if METHOD.fullmatch(str(name))), str(holding[0]) if holding else None)


def _wide(table: pd.DataFrame, columns: Columns, wanted: list[str]) -> pd.DataFrame:
    """Each row is a subject of its own, unless a subject column is named."""
    labels = [name for name in table.columns if SUBJECT.fullmatch(name) or EXAMINER.fullmatch(name)]
    numeric = [
        name for name, column in table.items() if name not in labels and column.str.fullmatch(sheet.NUMBER).any()
    ]
    methods = list(dict.fromkeys(sheet.find_column(table, name) for name in wanted or map(str, numeric)))
    if not methods:
        raise InputError("The table has no column of numbers.")
    subject = table[sheet.find_column(table, columns.subject)] if columns.subject else table.index.astype(str)
    examiner = table[name] if columns.subject and (name := _named(table, EXAMINER)) else ""
    return pd.concat(
        pd.DataFrame({"method": m, "subject": subject, "examiner": examiner, "value": sheet.numbers(table, m)})
        for m in methods
    )


def _long(table: pd.DataFrame, method: str, columns: Columns) -> pd.DataFrame:
    subject, examiner = _named(table, SUBJECT, columns.subject), _named(table, EXAMINER)
    others = [name for name in table.columns if name not in (method, subject, examiner)]
    value = _named(table, VALUE, columns.value) or (others[0] if len(others) == 1 else None)
    if subject is None or value is None:
        missing = "subject" if subject is None else "value"
        raise InputError(f"Name the {missing} column (--{missing}). The columns are: {', '.join(table.columns)}.")
    if (blank := (table[[method, subject]] == "").any(axis=1)).any():
        raise InputError(f"Line {blank.idxmax()} has no {method} or no {subject}.")
    rows = {
        "method": table[method],
        "subject": table[subject],
        "examiner": table[examiner] if examiner not in (None, method) else "",
    }
    return _one_spelling(pd.DataFrame(rows).assign(value=sheet.numbers(table, value)))


def _one_spelling(rows: pd.DataFrame) -> pd.DataFrame:
    labels = ["method", "subject", "examiner"]
    return rows.assign(**{name: rows[name].groupby(rows[name].map(sheet.plain)).transform("first") for name in labels})


def _is_sideways(cells: pd.DataFrame, wanted: list[str]) -> bool:
    """Methods down the first column and subjects along the rows, perhaps in a titled block for each examiner."""
    labels = cells.iloc[:, 0]
    if wanted:
        return set(map(sheet.plain, wanted)) <= set(map(sheet.plain, labels))
    return cells.shape[1] > 4 and bool(labels.str.match(EXAMINER).any()) and labels.isin(["128", "64", "16"]).any()


def _sideways(cells: pd.DataFrame) -> pd.DataFrame:
    rows, examiner, subjects = [], "", None
    for line, (label, *values) in zip(cells.index, cells.to_numpy()):
        if not any(values):
            examiner, subjects = label, None
        elif subjects is None:
            # A name over several columns stands over a subject's replicates.
            subjects = pd.Series(values).replace("", None).ffill().fillna("").tolist()
        elif not re.fullmatch(SUMMARY, label):
            rows += [(line, label, s, examiner, v) for s, v in zip(subjects, values) if not re.fullmatch(SUMMARY, s)]
    table = pd.DataFrame(rows, columns=["line", "method", "subject", "examiner", "value"]).set_index("line")
    table.attrs = cells.attrs
    return _one_spelling(table.assign(value=sheet.numbers(table, "value").to_numpy()))
