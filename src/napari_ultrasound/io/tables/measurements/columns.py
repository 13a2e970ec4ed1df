"""What each column of a table of measurements is for: as the user says, or as its header says."""

import re
from typing import Annotated, Literal

import pandas as pd
from pydantic import BeforeValidator, Field

from ....data.stage import Settings
from .. import sheet

#: One column, or several with commas between them.
Names = Annotated[str | None, BeforeValidator(lambda v: ", ".join(v) if isinstance(v, list | tuple) else v)]
Role = Literal["individual", "specimen", "examiner", "replicate", "method", "trait", "circumstance", "remark"]
#: The roles of the columns that together name a subject.
IDENTITY = ("individual", "specimen")
#: Headers that may stand over the readings or over their running numbers.
READING = "reading|measurement|measure"
#: A header that is not listed here is never trusted to mean replicates: the user is asked instead.
HEADERS: dict[Role, str] = {
    "individual": "subject|patient|participant|volunteer|person|donor|cadaver|animal|pig|swine|mouse|mice|rat|rabbit"
    "|dog|sheep",
    "specimen": "id|name|specimen|sample|case|phantom|tooth|teeth|implant|jaw|arch|quadrant|site|side|surface"
    "|location|region|eye|kidney|limb|vessel|lesion|tumou?r",
    "examiner": "examiner|rater|observer|reader|operator|assessor|sonographer",
    "replicate": f"replicate|replication|repeat|repetition|rep|trial|run|attempt|take|round|scan|{READING}",
    "method": "method|channel",
    "trait": "sex|gender|age|weight|group|treatment|diagnosis|biotype|phenotype|unit",
    "circumstance": "date|time|timestamp|image|file|filename|quality",
    "remark": "note|comment|remark",
}


class Columns(Settings):
    a: str | None = Field(None, title="Method A", description="A column; or in a long table, a method.")
    b: str | None = Field(None, title="Method B", description="Differences are A − B.")
    value: str | None = Field(None, title="Value column", description="Of a long table. Auto: thickness, or value.")
    method: str | None = Field(None, title="Method column", description="Of a long table. Auto: the one with A in it.")
    subject: Names = Field(
        None,
        title="Subject columns",
        description="The columns that together name a subject, such as: Pig, Tooth. Write 'row' if every row is a "
        "different subject. Auto: columns such as patient, specimen, tooth and site.",
    )
    examiner: Names = Field(
        None, title="Examiner column", description="Who took each reading. Auto: examiner, rater or observer."
    )
    replicate: Names = Field(
        None,
        title="Replicate column",
        description="It numbers the repeated readings of one subject. Auto: replicate, repeat or trial.",
    )
    sheet: str | None = Field(None, title="Sheet", description="Of a workbook with several.")


def role_of(header: str) -> Role | None:
    """Tell what a header stands for, so that "PatientID" and "Patient no." both mean a patient.

    Parameters
    ----------
    header : str
        The name of a column.

    Returns
    -------
    str or None
        The role, or None for a header that is not known.
    """
    text = re.sub(r"\(.*?\)", "", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)).casefold()
    words = "".join(re.findall(r"[^\W_]+", text))
    for role, pattern in HEADERS.items():
        if re.fullmatch(f"({pattern})s?(id|no|nr|num|number|name|code|label|initials|fdi)?", words):
            return role
    return None


def roles_in(labels: pd.DataFrame, columns: Columns) -> dict[str, Role | None]:
    """Give each column its role.

    Parameters
    ----------
    labels : pandas.DataFrame
        The columns that hold neither the readings nor the method.
    columns : Columns
        What the user said, which comes before any header.

    Returns
    -------
    dict
        The role of each column, or None where it is not known.
    """
    roles = {name: role_of(name) for name in labels.columns}
    for name in labels.columns:
        # A column "Measurement" may count 1, 2, 3, but it may also say "width" and "height".
        counts = labels[name].str.fullmatch(r"(?i)\D*\d{1,3}(\.0|st|nd|rd|th)?|[a-z]|[ivx]+|first|second|third|")
        if roles[name] == "replicate" and not name.casefold().startswith("rep") and counts.mean() <= 0.5:
            roles[name] = None
    if not is_each_row(labels, columns.subject):
        roles |= {
            name: roles[name] if roles[name] in IDENTITY else "specimen" for name in find(labels, columns.subject)
        }
    if columns.examiner:
        roles = {name: None if role == "examiner" else role for name, role in roles.items()}
    roles.update(dict.fromkeys(find(labels, columns.examiner), "examiner"))
    roles.update(dict.fromkeys(find(labels, columns.replicate), "replicate"))
    return roles


def find(table: pd.DataFrame, typed: str | None) -> list[str]:
    """Find the columns that the user typed, with commas or plus signs between them."""
    if not typed:
        return []
    names = [typed] if sheet.has_column(table, typed) else re.split(r"[,;+]", typed)
    return list(dict.fromkeys(sheet.find_column(table, name.strip()) for name in names if name.strip()))


def is_each_row(table: pd.DataFrame, typed: str | None) -> bool:
    """Tell whether the user said that every row is a different subject."""
    return sheet.plain(typed or "") in ("row", "rows", "eachrow") and not sheet.has_column(table, str(typed))


def other_readings(table: pd.DataFrame, values: list[str]) -> list[str]:
    """Find the columns that hold other measurements, and so say nothing about what a subject is.

    Parameters
    ----------
    table : pandas.DataFrame
        The cells, as text.
    values : list of str
        The columns of the readings in use.

    Returns
    -------
    list of str
        The columns of numbers that show two of three signs: they have decimals, they seldom repeat, and
        they stand to the right of a column of readings.
    """
    first = min(map(list(table.columns).index, values))
    found = []
    for position, name in enumerate(table.columns):
        cells = table[name][~table[name].str.lower().isin(sheet.MISSING)]
        if name not in values and cells.str.fullmatch(sheet.NUMBER).mean() > 0.5:
            signs = [cells.str.contains(r"[.,]\d*[1-9]").any(), cells.nunique() > len(cells) / 2, position > first]
            found += [name] if sum(signs) >= 2 else []
    return found
