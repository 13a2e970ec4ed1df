"""Rows that sum up other rows, told from readings that only have such a name."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....data.errors import InputError
from .. import sheet
from .names import places

#: These words are nobody's name.
CERTAIN = (
    r"means?|averages?|avg|mittelwert|moyenne|promedio|(sub)?totals?|minimum|maximum|variance|count"
    r"|st(an)?d?(ard)? ?(dev|err)\w*"
)
#: Each word, and what a row with that word may hold.
STATISTICS: dict[str, Callable[[np.ndarray], list[float]]] = {
    r"means?|averages?|avg|ave|mittelwert|mw|moyenne|promedio|m[eé]dia": lambda x: [x.mean()],
    r"median": lambda x: [float(np.median(x))],
    r"(sub)?totals?|sum|overall|all": lambda x: [x.sum(), x.mean()],
    r"min|minimum": lambda x: [x.min()],
    r"max|maximum": lambda x: [x.max()],
    r"range": lambda x: [np.ptp(x)],
    r"s ?d|std|st(an)?d?(ard)? ?dev\w*": lambda x: [x.std(ddof=1), x.std()],
    r"se|s ?e ?m|st(an)?d?(ard)? ?err\w*": lambda x: [x.std(ddof=1) / len(x) ** 0.5],
    r"var|variance": lambda x: [x.var(ddof=1), x.var()],
    r"c ?v|rsd": lambda x: [k * x.std(ddof=d) / (abs(x.mean()) or np.nan) for k in (1, 100) for d in (0, 1)],
    r"n|count": lambda x: [len(x)],
}
ANY_WORD = "|".join(STATISTICS)
#: Beside other words, these are usually part of a name: "Max. PM2", "Min-Ji", "N 12".
ONLY_ALONE = r"min|max|n|all|se|ave|mw"
#: What the last rows are checked against, whatever their names.
FOOT_WORDS = ["mean", "sum", "sd", "sem"]
#: Words that add nothing, as in "Grand mean" and "Max. thickness".
FILLER = r"\b(grand|group|of|the|values?|thickness|[cmµμu]m)\b"


@dataclass
class _Label:
    """A text in one column that may mark summary rows."""

    column: str
    text: str
    rows: np.ndarray
    words: list[str]
    alone: bool


def summary_rows(
    table: pd.DataFrame, values: list[str], naming: list[str], methods: pd.Series | None, notes: list[str]
) -> dict[int | str, str]:
    """Find the rows such as "Mean" and "SD", by their names and by their numbers.

    Parameters
    ----------
    table : pandas.DataFrame
        The cells, as text.
    values : list of str
        The columns that hold readings.
    naming : list of str
        The columns that name subjects, examiners, replicates or methods.
    methods : pandas.Series or None
        Each row's method, in a long table.
    notes : list of str
        Gets a sentence for each doubtful row.

    Returns
    -------
    dict
        The name of each summary row, by its index.
    """
    check = _Check(table, values, methods)
    labels = sorted(_labels(table), key=lambda label: (not _certain(label), label.rows[0]))
    suspects = np.isin(np.arange(len(table)), [row for label in labels if label.alone for row in label.rows])
    found = np.zeros(len(table), bool)
    names: dict[int, str] = {}
    for label in labels:
        numbered = [row for row in label.rows if check.has_numbers(row)]
        own = np.isin(np.arange(len(table)), label.rows)
        # "Average" in a column of image quality does not name its row.
        names_row = label.column in naming or bool((check.written[label.rows].sum(axis=1) <= 1).all())
        masks = [found | own, found | own | suspects]
        if found[label.rows].all():
            continue
        if numbered and all(check.sums_up(row, label.words, label.column, masks) for row in numbered):
            pass
        elif not names_row:
            continue
        elif _certain(label) or (label.alone and (not numbered or all(row and found[row - 1] for row in label.rows))):
            if numbered:
                notes.append(
                    f"'{label.text}' ({places(table.index[numbered])}) was left out as a summary, "
                    "but its numbers do not match the other rows."
                )
        else:
            _keep(label, check, found, notes)
            continue
        found |= own
        names |= dict.fromkeys(label.rows.tolist(), label.text)
    # Formulas are often put under a table without any name, or with one in another language.
    for row in range(max(3, len(table) - 4), len(table)):
        above = ~found & (np.arange(len(table)) < row)
        unnamed = check.written.any() and not check.written[row].any() and check.has_numbers(row)
        if (unnamed or _follows_the_readings(check, row, found)) and check.matches(row, FOOT_WORDS, above):
            found[row] = True
            names.setdefault(row, " ".join(filter(None, check.labels.iloc[row])) or "no name")
        elif (
            row == len(table) - 1 and not found[row] and check.has_numbers(row) and check.matches(row, ["mean"], above)
        ):
            notes.append(
                f"The last row ({places(table.index[[row]])}) was used as a reading, but it equals the mean of "
                "the rows above it. Delete it if it is a summary."
            )
    return {table.index[row]: names[row] for row in sorted(names)}


def _follows_the_readings(check: _Check, row: int, found: np.ndarray) -> bool:
    """Whether the row lies under a summary, over an SD, or has a word where all rows above have numbers."""
    if not check.has_numbers(row):
        return False
    above = ~found & (np.arange(len(found)) < row)
    over_sd = row + 1 < len(found) and check.has_numbers(row + 1) and check.matches(row + 1, ["sd", "sem"], above)
    numbered = check.labels.apply(lambda cells: cells.str.fullmatch(sheet.NUMBER)).to_numpy(bool)
    has_word = (numbered[above].all(axis=0) & ~numbered[row] & check.written[row]).any()
    return bool(found[row - 1] or over_sd or has_word)


def is_summary_name(text: str) -> bool:
    """Tell whether a text names a statistic and nothing else, as "Mean (mm)" does."""
    words, alone = _words(text)
    return bool(words) and alone


def _words(text: str) -> tuple[list[str], bool]:
    """The statistics that a text names, and whether it says nothing else."""
    plain = " ".join(re.sub(FILLER, " ", re.sub(r"\(.*?\)|[\W_]", " ", text.casefold())).split())
    words = [match[0] for match in re.finditer(rf"\b({ANY_WORD})\b", plain)]
    alone = not re.sub(rf"\b({ANY_WORD})\b", "", plain).strip()
    return [word for word in words if alone or not re.fullmatch(ONLY_ALONE, word)], alone


def _labels(table: pd.DataFrame) -> Iterator[_Label]:
    for column in table.columns:
        cells = table[column]
        for text in cells[~cells.str.fullmatch(sheet.NUMBER)].unique():
            words, alone = _words(text)
            if words and text.lower() not in sheet.MISSING:
                yield _Label(column, text, np.flatnonzero(cells == text), words, alone)


def _certain(label: _Label) -> bool:
    return label.alone and any(re.fullmatch(CERTAIN, word) for word in label.words)


def _keep(label: _Label, check: _Check, found: np.ndarray, notes: list[str]) -> None:
    """Only a name at the foot of the table is in doubt: an examiner SD appears all through it."""
    others = ~found & ~np.isin(np.arange(len(found)), label.rows)
    if others[label.rows[0] :].any() or not others.any():
        return
    where = places(check.table.index[label.rows])
    readings = pd.DataFrame(check.numbers[others])
    own = check.numbers[label.rows]
    spread = (readings.max() - readings.min()).to_numpy() / 2
    if label.alone and ((own < readings.min().to_numpy() - spread) | (own > readings.max().to_numpy() + spread)).all():
        raise InputError(
            f"'{label.text}' ({where}) looks like a summary, but its numbers do not match the rows above it. "
            "Delete it if it is a summary, or give it another name if it is a reading."
        )
    notes.append(f"'{label.text}' ({where}) was used as a reading, because it does not sum up the rows above it.")


class _Check:
    """Compares the numbers of a row with statistics of other rows."""

    def __init__(self, table: pd.DataFrame, values: list[str], methods: pd.Series | None) -> None:
        self.table = table
        text = table[values].apply(lambda cells: cells.str.replace(",", ".").str.replace("−", "-").str.rstrip("% "))
        self.numbers = text.apply(pd.to_numeric, errors="coerce").to_numpy(float)
        self.text = text.to_numpy()
        self.labels = table.drop(columns=values)
        self.written = (self.labels != "").to_numpy(bool)
        self.filled = self.labels.mask(self.labels == "").ffill()
        self.methods = [] if methods is None else [(methods == name).to_numpy() for name in methods.unique()[:20]]

    def has_numbers(self, row: int) -> bool:
        return bool(np.isfinite(self.numbers[row]).any())

    def sums_up(self, row: int, words: list[str], column: str, left_out: list[np.ndarray]) -> bool:
        """A summary may be of the rows above, of its own block or of the whole table, or of one group in those."""
        position = np.arange(len(self.table))
        cells = self.labels.iloc[row].drop(column, errors="ignore")
        cells = cells[cells != ""]
        alike = (self.filled[cells.index] == cells).all(axis=1).to_numpy()
        for mask in left_out:
            above = ~mask & (position < row)
            last = position[above].max(initial=0)
            block = above & (position > position[mask & (position < last)].max(initial=-1))
            for scope in (above, block, ~mask):
                if any(self.matches(row, words, scope & group) for group in (scope, alike, *self.methods)):
                    return True
        return False

    def matches(self, row: int, words: list[str], rows: np.ndarray) -> bool:
        formulas = [f for pattern, f in STATISTICS.items() if any(re.fullmatch(pattern, word) for word in words)]
        for column in np.flatnonzero(np.isfinite(self.numbers[row])):
            readings = self.numbers[rows, column]
            readings = readings[np.isfinite(readings)]
            if len(readings) < 2:
                return False
            # The summary was rounded to the digits that it shows.
            shown = self.numbers[row, column]
            rounding = 0.51 * 10.0 ** -len(self.text[row, column].partition(".")[2])
            tolerance = max(min(rounding, 0.05 * abs(shown) + 0.005), 1e-9 * abs(shown))
            if not any(abs(value - shown) <= tolerance for formula in formulas for value in formula(readings)):
                return False
        return True
