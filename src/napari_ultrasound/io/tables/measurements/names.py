"""Names of methods, subjects and examiners, as people type them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from .. import sheet


def spelling_key(name: str) -> str:
    """Reduce a name to what matters in it.

    Parameters
    ----------
    name : str
        As it was typed.

    Returns
    -------
    str
        The same for "Dense", "dense." and "den-se", but different for "1.1" and "11", or "A+" and "A-".
    """
    text = unicodedata.normalize("NFKC", name).casefold()
    text = "".join(letter for letter in text if letter.isprintable() or letter.isspace())
    text = re.sub(r"[−–—‐]", "-", text).strip()
    text = re.sub(r"^(\d+)\.0$", r"\1", text)
    text = re.sub(r"(?<![\d.,])0+(?=\d)", "", text)

    def kept(gap: re.Match) -> str:
        before = text[: gap.start()][-1:]
        after = text[gap.end() :][:1]
        marks = gap[0].replace(" ", "")
        if after.isdigit() and (before.isdigit() or not before):
            return marks or " "
        # A hyphen joins two words, but at either end of a name it is a minus sign.
        return "" if before.isalnum() and after.isalnum() else "-" * ("-" in marks)

    return re.sub(r"[\s_.,;:-]+", kept, text)


def matching(names: Iterable[str], typed: str) -> list[str]:
    """Find the names that the user may mean: the exact one, or else those that are spelt nearly the same."""
    names = list(names)
    return (
        [name for name in names if name == typed]
        or [name for name in names if spelling_key(name) == spelling_key(typed)]
        or [name for name in names if sheet.plain(name) == sheet.plain(typed)]
    )


def one_spelling(labels: pd.DataFrame, column: str, notes: list[str]) -> pd.Series:
    """Merge the names in one column that differ only in letter case, spacing or punctuation.

    Parameters
    ----------
    labels : pandas.DataFrame
        One row per reading, with the columns that tell readings apart.
    column : str
        The column to merge.
    notes : list of str
        Gets a sentence for each decision.

    Returns
    -------
    pandas.Series
        The column, with the most frequent spelling of each name.
    """
    names = labels[column]
    spellings = defaultdict(list)
    for name in names.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        spellings[spelling_key(name)].append(name)
    for usual, *others in spellings.values():
        for other in others:
            merged = names.mask(names == other, usual)
            before = labels.assign(**{column: names}).duplicated()
            after = labels.assign(**{column: merged}).duplicated()
            # Where "a" and "A" each have a reading of their own in the same place, they are two things.
            if after.any() and not before.any():
                notes.append(f"'{other}' and '{usual}' were kept apart, because each has its own readings.")
            else:
                notes.append(f"'{other}' ({places(names.index[names == other])}) was read as '{usual}'.")
                names = merged
    return names


def filled_down(cells: pd.Series) -> pd.Series:
    """Repeat a name that is written only in the first row of its group, as merged cells leave it."""
    empty = cells == ""
    # Where names are written out row after row, or only one is missing, an empty cell is a slip.
    written_out = (~empty & (cells == cells.shift())).any()
    return cells if written_out or empty.sum() < 2 else cells.mask(empty).ffill().fillna("")


def places(index: Iterable[int | str]) -> str:
    """Say where rows are in the file, as in "lines 3 and 8"."""
    found = list(dict.fromkeys(index))
    if len(found) > 1 and not isinstance(found[0], str):
        return f"lines {listed(map(str, sorted(found)))}"
    return listed(map(sheet.place, found))


def listed(words: Iterable[str]) -> str:
    """Join words as a sentence does: "a, b and c"."""
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last
