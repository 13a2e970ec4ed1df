"""Tables with a row for each method and a column for each subject, turned upright."""

import re

import pandas as pd

from .columns import HEADERS, IDENTITY, role_of
from .names import matching, spelling_key
from .summaries import is_summary_name

#: The roles of rows that say whose readings stand below them.
HEADINGS = (*IDENTITY, "examiner", "replicate")


def is_sideways(cells: pd.DataFrame, header: list[str], wanted: list[str]) -> bool:
    """Tell whether the methods run down the first column and the subjects along the rows.

    Parameters
    ----------
    cells : pandas.DataFrame
        The whole sheet, as text.
    header : list of str
        The names that the columns have if the table is upright.
    wanted : list of str
        Methods A and B, or none.

    Returns
    -------
    bool
        False for a long table, even if its first column holds the methods.
    """
    labels = cells.iloc[:, 0]
    if not wanted:
        titled = labels.str.match(f"(?i){HEADERS['examiner']}").any()
        return cells.shape[1] > 4 and bool(titled and labels.isin(["128", "64", "16"]).any())
    if not all(matching(labels.unique(), name) for name in wanted):
        return False
    rows_of_a = labels.mask(labels == "").ffill().isin(matching(labels.unique(), wanted[0])).sum()
    return rows_of_a < cells.shape[1] and not any(role_of(name) in HEADINGS for name in header[1:])


def upright(cells: pd.DataFrame, wanted: list[str], notes: list[str]) -> pd.DataFrame:
    """Turn a sideways sheet into a wide table.

    Parameters
    ----------
    cells : pandas.DataFrame
        The whole sheet, as text. It may have several blocks, each with a title such as "Examiner 1".
    wanted : list of str
        Methods A and B, or none.
    notes : list of str
        Gets a sentence for each method that has several spellings, and for each summary row.

    Returns
    -------
    pandas.DataFrame
        One row per column of each block. The titles make one more column.
    """
    blocks: list[tuple[int, str, dict[str, list[str]]]] = []
    spellings: dict[str, str] = {}
    headings: dict[str, list[str]] = {}
    told_apart = len(set(map(spelling_key, wanted))) < len(wanted)
    title = ""
    corner = None
    for line, (label, *values) in zip(cells.index, cells.to_numpy()):
        is_wanted = any(matching([label], name) for name in wanted)
        if not any(values):
            title = title if is_wanted else label
            continue
        if blocks and not is_wanted and is_summary_name(label):
            notes.append(f"'{label}' (line {line}) was left out as a summary.")
            continue
        if corner is None and not is_wanted and not blocks:
            corner = label
        name = "Subject" if label == corner and role_of(label) not in HEADINGS else label or f"Line {line}"
        if not told_apart and (usual := spellings.setdefault(spelling_key(name), name)) != name:
            notes.append(f"'{name}' (line {line}) was read as '{usual}'.")
            name = usual
        if not blocks or title != blocks[-1][1] or name in blocks[-1][2]:
            blocks.append((line, title, {}))
        rows = blocks[-1][2]
        if label == corner or (role_of(label) in HEADINGS and not is_wanted):
            headings[name] = values
            rows[name] = values
        else:
            # A block without headings of its own stands under those above it.
            rows |= headings | {name: values}
    table = pd.concat(_turned(cells, *block) for block in blocks if set(block[2]) - set(headings)).fillna("")
    titles = table.pop("")
    if not headings:
        table.insert(0, "Subject", [place.split()[1] for place in table.index])
    if titles.nunique() > 1:
        table.insert(0, _kind_of(list(titles.unique()), list(table.columns)), titles)
    table.attrs = cells.attrs
    return table


def _turned(cells: pd.DataFrame, line: int, title: str, rows: dict[str, list[str]]) -> pd.DataFrame:
    index = [f"column {number + 1} of the block at line {line}" for number in cells.columns[1:]]
    block = pd.DataFrame(rows, index)
    return block[(block != "").any(axis=1)].assign(**{"": title})


def _kind_of(titles: list[str], taken: list[str]) -> str:
    """Blocks are examiners, or animals, only if their titles say so."""
    words = [{word.capitalize() for word in re.findall(r"[^\W\d_]+", title)} for title in titles]
    shared = sorted(set.intersection(*words) - set(taken))
    return next((word for word in shared if role_of(word) in HEADINGS), "Block")
