"""A wide, long or sideways table, read into one row per reading."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pandas as pd

from ....data.errors import InputError
from .. import sheet
from .columns import READING, Columns, find, is_each_row, other_readings, role_of, roles_in
from .names import filled_down, matching, one_spelling, places, spelling_key
from .sideways import HEADINGS, is_sideways, upright
from .subjects import Design, check_subject, likely_subject, without_redundant
from .summaries import summary_rows

VALUE = re.compile(r"thickness.*|value", re.IGNORECASE)
#: These columns mark a gingiva study's results. Its other columns describe outlines, not subjects.
STUDY = ["image", "specimen", "method", "examiner", "replicate"]


@dataclass
class Measurements:
    """The readings of a table, and all that was decided in reading it."""

    #: One row per reading, with method, subject, examiner and value. The index is its place in the file.
    readings: pd.DataFrame
    #: What a subject is, such as "Pig + Tooth".
    subject: str
    summary_rows: list[str]
    notes: list[str]


def read_measurements(path: Path, columns: Columns) -> Measurements:
    """Read a table of measurements, so that every reading is either used or named.

    Parameters
    ----------
    path : pathlib.Path
        A CSV or Excel file.
    columns : Columns
        The methods, and any columns that cannot be told from their headers.

    Returns
    -------
    Measurements
        The readings of all methods; but of a wide table, only those of A and B if they are named.

    Raises
    ------
    InputError
        If a cell is not a number, or if it is not clear what a subject is.
    """
    notes: list[str] = []
    wanted = [name for name in (columns.a, columns.b) if name]
    table, method, values = _layout(sheet.read_cells(path, columns.sheet), columns, wanted, notes)
    summaries = _summaries(table, method, values, columns, wanted, notes)
    table = table.drop(index=list(summaries))
    if table.empty:
        raise InputError("The table has no readings under its header.")
    design = _design(table, method, values, columns, notes)
    key = _subject(design, table, columns, notes)
    subjects = _joined(design.labels, key, True) if key else [sheet.place(line) for line in design.labels.index]
    readings = pd.DataFrame(
        {
            "method": design.method.to_numpy(),
            "subject": subjects,
            "examiner": _joined(design.labels, design.having("examiner"), False),
            "value": design.value.to_numpy(),
        },
        design.labels.index,
    )
    named = [f"{sheet.place(line)} ({name})" for line, name in summaries.items()]
    return Measurements(readings, " + ".join(key) or "each row", named, notes)


def _layout(
    cells: pd.DataFrame, columns: Columns, wanted: list[str], notes: list[str]
) -> tuple[pd.DataFrame, str | None, list[str]]:
    """The upright table, its method column if it is long, and its columns of readings."""
    table = sheet.with_header(cells)
    if table.empty:
        raise InputError("The table has no rows under its header.")
    method = sheet.find_column(table, columns.method) if columns.method else None
    wide = bool(wanted) and all(matching(table.columns, name) for name in wanted)
    if not method and not wide:
        method = _method_column(table, wanted)
        long = method and (columns.value or (role_of(method) == "method" and any(map(VALUE.fullmatch, table.columns))))
        if not long and is_sideways(cells, list(table.columns), wanted):
            table = upright(cells, wanted, notes)
            values = _method_columns(table, columns, wanted)
            others = [name for name in other_readings(table, values) if name in _numeric(table, columns)]
            return table, None, values + others
    values = [_value_column(table, method, columns)] if method else _method_columns(table, columns, wanted)
    if not method:
        notes += _unnamed(table, values)
    seen: Counter[str] = Counter()
    names = []
    for name in table.columns:
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return table.set_axis(names, axis=1), method, values


def _method_column(table: pd.DataFrame, wanted: list[str]) -> str | None:
    found = [str(name) for name, cells in table.items() if all(matching(cells.unique(), one) for one in wanted)]
    named = [name for name in found if role_of(name) == "method"]
    if not wanted:
        return next(iter(named or [name for name in found if name.casefold() == "group"]), None)
    # If A or B is mistyped, the method column still gives the list of methods for the message.
    return next(iter(named or found or [name for name in table.columns if role_of(name) == "method"]), None)


def _numeric(table: pd.DataFrame, columns: Columns) -> list[str]:
    """The columns with numbers in them, except those that label rows."""
    subject = [] if is_each_row(table, columns.subject) else find(table, columns.subject)
    labels = [*subject, *find(table, columns.examiner), *find(table, columns.replicate)]
    return [
        str(name)
        for name, cells in table.items()
        if name not in labels and role_of(str(name)) not in HEADINGS and cells.str.fullmatch(sheet.NUMBER).any()
    ]


def _value_column(table: pd.DataFrame, method: str, columns: Columns) -> str:
    if columns.value:
        return sheet.find_column(table, columns.value)
    found = [name for name in table.columns if VALUE.fullmatch(name)]
    if not found:
        found = [name for name in table.columns if re.fullmatch(rf"(?i)({READING})s?\s*(\(.*\))?", name)]
        found += [name for name in _numeric(table, columns) if name != method]
    if len(found) != 1:
        raise InputError(f"Name the value column (--value). It may be one of: {', '.join(found or table.columns)}.")
    return sheet.find_column(table, found[0])


def _method_columns(table: pd.DataFrame, columns: Columns, wanted: list[str]) -> list[str]:
    names = []
    for typed in wanted or _numeric(table, columns):
        found = matching(table.columns, typed)
        names.append(found[0] if len(found) == 1 else sheet.find_column(table, typed))
    if not names:
        raise InputError("The table has no column of numbers.")
    return list(dict.fromkeys(names))


def _unnamed(table: pd.DataFrame, values: list[str]) -> list[str]:
    """A header that is merged over several columns leaves all but the first without a name."""
    return [
        f"The column after '{name}' has no name of its own, and was not used."
        for position, (name, after) in enumerate(pairwise(table.columns), 1)
        if name in values
        and after not in values
        and (re.fullmatch(r"column \d+", after) or spelling_key(after) == spelling_key(name))
        and table.iloc[:, position].str.fullmatch(sheet.NUMBER).any()
    ]


def _summaries(
    table: pd.DataFrame, method: str | None, values: list[str], columns: Columns, wanted: list[str], notes: list[str]
) -> dict[int | str, str]:
    roles = roles_in(table.drop(columns=values), columns)
    others = [name for name in other_readings(table, values) if roles[name] not in HEADINGS and name != method]
    table = table.drop(columns=others)
    naming = [name for name, role in roles.items() if role in HEADINGS or name == method]
    if not method:
        return summary_rows(table, values, naming, None, notes)
    # A method that the user asks for is no summary, whatever its name.
    methods = filled_down(table[method])
    asked = {spelling_key(name): f"method {number}" for number, name in enumerate(wanted)}
    table = table.assign(**{method: table[method].map(lambda name: asked.get(spelling_key(name), name))})
    return summary_rows(table, values, naming, methods, notes)


def _design(table: pd.DataFrame, method: str | None, values: list[str], columns: Columns, notes: list[str]) -> Design:
    numbers = pd.DataFrame({name: sheet.numbers(table, name) for name in values})
    if (empty := numbers.isna().all(axis=1)).all():
        raise InputError("The table has no readings under its header.")
    if empty.any():
        notes.append(f"There is no reading in {places(table.index[empty])}.")
    labels = table.drop(columns=[*values, *filter(None, [method])])
    roles = roles_in(labels, columns)
    unused = other_readings(table, values)
    if set(STUDY) <= set(table.columns):
        unused += [name for name in labels.columns if name not in STUDY]
        if "distance_mm" in labels and labels["distance_mm"][~empty].nunique() > 1:
            notes.append("The readings were taken at different distances from the margin (column distance_mm).")
    labels = labels[[name for name in labels.columns if roles[name] in HEADINGS or name not in unused]]
    labels = labels.apply(filled_down) if labels.shape[1] else labels
    if method:
        readings = pd.DataFrame({"method": filled_down(table[method]), "value": numbers[values[0]]}).dropna()
    else:
        readings = pd.concat(pd.DataFrame({"method": name, "value": numbers[name]}) for name in values).dropna()
    if (nameless := readings["method"] == "").any():
        raise InputError(f"There is no {method} in {places(readings.index[nameless][:6])}. Write it in the table.")
    return Design(labels.loc[readings.index], readings["method"], readings["value"], roles, wide=not method)


def _subject(design: Design, table: pd.DataFrame, columns: Columns, notes: list[str]) -> list[str]:
    """Settle the spellings in the design, and give the columns that name a subject."""
    if is_each_row(table, columns.subject):
        if not design.wide:
            raise InputError("In a long table a subject has a row for each method. Name its columns with --subject.")
        return []
    key = find(design.labels, columns.subject) or likely_subject(design)
    for name in key:
        if (nameless := design.labels[name] == "").any():
            raise InputError(
                f"There is no {name} in {places(design.labels.index[nameless].unique()[:6])}. Write it in the table, "
                f"or name other subject columns with --subject{', or use --subject row' * design.wide}."
            )
    used = list(dict.fromkeys([*key, *design.having("examiner", "replicate")]))
    notes += [
        f"Each empty cell in the column {name} was given the name above it."
        for name in used
        if (design.labels[name] != table[name].loc[design.labels.index]).any()
    ]
    # No header is empty, so the method can go by that name.
    labels = design.labels[used].assign(**{"": design.method})
    for name in used if design.wide else ["", *used]:
        labels[name] = one_spelling(labels, name, notes)
    design.method = labels.pop("")
    design.labels = design.labels.assign(**{name: labels[name] for name in used})
    check_subject(design, key, bool(columns.subject), notes)
    individuals = [name for name in design.having("individual") if (design.labels[name] != "").all()]
    if key and individuals and 1 < design.count(individuals) < design.count(key):
        notes.append(
            f"Several subjects have the same {' + '.join(individuals)}. "
            "The confidence intervals and p-values assume that subjects are independent."
        )
    return key if columns.subject else without_redundant(design, key)


def _joined(labels: pd.DataFrame, names: list[str], with_headers: bool) -> list[str]:
    """One name for each row from several columns, such as "Pig 1 / Tooth PM2"."""
    headers = [f"{name} " * (with_headers and len(names) > 1) for name in names]
    return [" / ".join(header + cell for header, cell in zip(headers, row)) for row in labels[names].to_numpy()]
