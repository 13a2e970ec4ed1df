"""What a subject is: which rows of a table are readings of the same thing."""

from dataclasses import dataclass

import pandas as pd

from ....data.errors import InputError
from .columns import IDENTITY, Role
from .names import listed, places

#: Repeated names are taken for replicates only if their SD is below this fraction of the SD between subjects.
CLOSE = 0.5


@dataclass
class Design:
    """One row per reading: its labels, and its method and value."""

    labels: pd.DataFrame
    method: pd.Series
    value: pd.Series
    roles: dict[str, Role | None]
    wide: bool

    def having(self, *roles: Role | None) -> list[str]:
        """List the columns that have one of these roles."""
        return [name for name in self.labels.columns if self.roles[name] in roles]

    def groups(self, names: list[str]) -> list[pd.Series]:
        """Give the keys that group readings by these columns and by method."""
        return [*(self.labels[name] for name in names), self.method]

    def repeats(self, names: list[str]) -> pd.Series:
        """Mark the readings that share these columns and their method with another reading."""
        return self.value.groupby(self.groups(names)).transform("size") > 1

    def count(self, names: list[str]) -> int:
        """Count the different combinations of these columns."""
        return len(self.labels[names].drop_duplicates()) if names else 1

    def numbers_rows(self, name: str) -> bool:
        """Tell whether a column has a different entry in every row of the table."""
        return self.labels[name].nunique() == self.labels.index.nunique()


def likely_subject(design: Design) -> list[str]:
    """Choose the columns that seem to name a subject; `check_subject` then tests the choice.

    Parameters
    ----------
    design : Design
        The readings.

    Returns
    -------
    list of str
        The columns, or none if every row is a subject.
    """
    # A subject of a long table needs a row for each method, so a running number cannot name it.
    several_rows = not design.wide and design.method.nunique() > 1
    usable = [name for name in design.labels.columns if not (several_rows and design.numbers_rows(name))]
    if known := [name for name in usable if design.roles[name] in IDENTITY]:
        return known
    unknown = [name for name in usable if design.roles[name] is None and design.count([name]) > 1]
    if _counts_replicates(design):
        unknown = [name for name in unknown if not design.numbers_rows(name)]
    if not unknown and not design.wide:
        raise InputError(
            "It is not clear what a subject is. Name its column or columns with --subject. "
            f"The other columns are: {', '.join(design.labels.columns) or 'none'}."
        )
    return [max(unknown, key=lambda name: design.count([name]))] if unknown else []


def check_subject(design: Design, key: list[str], given: bool, notes: list[str]) -> None:
    """Make sure that the readings of one subject are replicates, and ask if that is not clear.

    Parameters
    ----------
    design : Design
        The readings.
    key : list of str
        The columns that name a subject.
    given : bool
        Whether the user named them. Most doubts are then notes and not questions.
    notes : list of str
        Gets a sentence for each doubt that does not stop the analysis.

    Raises
    ------
    InputError
        With the question, and the options that answer it.
    """
    if not key or not design.repeats(key).any():
        if not given:
            _check_single_rows(design, key)
        return
    name = " + ".join(key)
    unexplained = design.repeats([*key, *design.having("examiner", "replicate")])
    varying = _varying(design, key, bool(unexplained.any()))
    different_animals = any(design.roles[column] == "individual" for column in varying)
    if varying and (different_animals or not given):
        # A column with an entry for every row would make each row a subject, so it is the last to suggest.
        more = [column for column in varying if not design.numbers_rows(column)] or varying
        raise InputError(
            f"It is not clear what a subject is. Rows with the same {name} differ in {listed(varying)}. "
            f'If they are different subjects, use --subject "{", ".join([*key, *more])}". '
            f'If they are repeated readings of one subject, use --subject "{", ".join(key)}"'
            + (f' --replicate "{", ".join(varying)}".' if different_animals else ".")
        )
    if varying:
        notes.append(
            f"Rows with the same {name} differ in {listed(varying)}, and were used as replicates. "
            "If the true value differs between those rows, the limits of agreement are too wide."
        )
    elif unexplained.any():
        if not given and not _plainly_replicates(design, key):
            raise InputError(_repeated_names(design, key, unexplained))
        notes.append(f"Rows with the same {name} were used as replicates, although no column numbers them.")


def without_redundant(design: Design, key: list[str]) -> list[str]:
    """Leave out the columns that add nothing to the others, such as the jaw of a numbered tooth."""
    for name in reversed(key):
        rest = [other for other in key if other != name]
        if rest and design.count(rest) == design.count(key):
            key = rest
    return key


def _counts_replicates(design: Design) -> bool:
    return any(design.count([name]) > 1 and design.repeats([name]).any() for name in design.having("replicate"))


def _check_single_rows(design: Design, key: list[str]) -> None:
    """A running number headed "ID" would hide the replicates and examiners of the real subjects."""
    rest = [name for name in key if design.repeats([name]).any()]
    counters = design.having("examiner", "replicate")
    hidden = rest and rest != key and design.repeats(rest).any() and not design.repeats([*rest, *counters]).any()
    if rest and rest != key and not counters and design.repeats(rest).any() and _plainly_replicates(design, rest):
        raise InputError(
            f"It is not clear what a subject is. Rows with the same {' + '.join(rest)} have much the same readings. "
            f'If they are repeated readings of one subject, use --subject "{", ".join(rest)}". '
            f'If they are different subjects, use --subject "{", ".join(key)}".'
        )
    if hidden or _counts_replicates(design):
        raise InputError(
            f"It is not clear what a subject is. The table has {listed(f'a column {name}' for name in counters)}, "
            f"but no {' + '.join(key) or 'subject'} is named twice. Name the columns of a subject with --subject, "
            f'or use --subject "{", ".join(key) or "row"}" if nothing was measured twice.'
        )


def _varying(design: Design, key: list[str], unexplained: bool) -> list[str]:
    names = [name for name in design.labels.columns if name not in key]
    names = [name for name in names if design.roles[name] not in ("examiner", "replicate", "remark")]
    if not unexplained:
        # Numbered replicates may well each have their own date, file or running number.
        names = [name for name in names if design.roles[name] != "circumstance" and not design.numbers_rows(name)]
    labels = design.labels[names].mask(design.labels[names] == "")
    return [name for name in names if labels[name].groupby(design.groups(key)).nunique().max() > 1]


def _plainly_replicates(design: Design, key: list[str]) -> bool:
    """Most subjects are repeated, and their readings lie much closer together than different subjects do."""
    if _counts_replicates(design) or any(design.roles[name] not in IDENTITY for name in key):
        return False
    sizes = design.value.groupby(design.groups([*key, *design.having("examiner")])).size()
    repeated = (sizes > 1).groupby(level=list(range(len(key)))).any()
    subjects = design.value.groupby(design.groups(key))
    within = subjects.var().groupby(level=-1).mean().dropna()
    between = subjects.mean().groupby(level=-1).var()[within.index].dropna()
    return bool(repeated.mean() > 0.5 and len(between) and (within[between.index] < CLOSE**2 * between).all())


def _repeated_names(design: Design, key: list[str], unexplained: pd.Series) -> str:
    labels = design.labels.loc[unexplained.to_numpy(), [*key, *design.having("examiner", "replicate")]]
    methods = design.method[unexplained.to_numpy()]
    same = (labels == labels.iloc[0]).all(axis=1).to_numpy() & (methods == methods.iloc[0]).to_numpy()
    example = ", ".join(f"{name} '{text}'" for name, text in labels.iloc[0].items())
    apart = "use --subject row" if design.wide else "give them different names in the table"
    return (
        f"It is not clear what a subject is. {example} appears more than once ({places(labels.index[same][:6])}), "
        f'and no column says why. If these are repeated readings of one subject, use --subject "{", ".join(key)}". '
        f"If they are different subjects, {apart}."
    )
