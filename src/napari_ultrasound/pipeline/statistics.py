"""A study's statistics, from a table of measurements."""

from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.errors import InputError, damage_explained, naming
from ..data.metadata import with_metadata
from ..data.report import Report
from ..data.stage import history_step
from ..io.tables.measurements import Columns, read_measurements
from ..io.tables.measurements.names import listed, matching, places
from ..metrics.agreement import Scatter, draw_agreement, paired_statistics, single_reading_limits
from ..metrics.power import Power, power

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVELS = ["subject", "method", "examiner"]


def agreement(table: str | Path, settings: Columns = Columns()) -> Report:
    """Agreement of method A with B, descriptives, repeatability, examiner bias and power, from CSV or Excel.

    The bias, Pearson's r, the t-test and the ICC compare each subject's means: its replicates are averaged,
    and then its examiners. The limits of agreement are for single readings, by any examiner.

    Parameters
    ----------
    table : str or pathlib.Path
        A wide, long or sideways table of measurements.
    settings : Columns
        The methods, and any columns that cannot be told from their headers. Without A and B, the parts
        other than agreement are still given.

    Returns
    -------
    Report
        `subject` says what a subject is, `subjects` counts them, and `n` counts those with both methods.
        With replicates, the keys that end in `_of_means` give the limits for subjects' means.
        `summary_rows`, `unpaired_readings` and `notes` name all that was left out or changed.

    Raises
    ------
    InputError
        If the table cannot be read, or if it is not clear what a subject is.
    """
    path = Path(table)
    with naming(path):
        if bool(settings.a) != bool(settings.b):
            raise InputError("Name both methods to compare, or neither.")
        with damage_explained():
            found = read_measurements(path, settings)
        rows = found.readings
        # Replicates first, so that an examiner with more of them does not count for more.
        by_examiner = rows.groupby(LEVELS, sort=False)["value"].mean()
        means = by_examiner.groupby(["subject", "method"], sort=False).mean().unstack()
        means = means.reindex(columns=rows["method"].unique())
        sections = [_descriptives(means), *_replicates(rows), *_examiners(by_examiner)]
        names = [_method(means, name) for name in (settings.a, settings.b) if name]
        report = _compare(rows, means, names, found.subject) if names else Report("Statistics", {}, sections[0].table)
    about: dict[str, Any] = {"subject": found.subject, "subjects": len(means)}
    if notes := [*found.notes, *_other_methods(rows, names), *_uneven(rows, names)]:
        about["notes"] = " ".join(notes)
    if found.summary_rows:
        about |= {"summary_rows_left_out": len(found.summary_rows), "summary_rows": found.summary_rows}
    if rows["examiner"].nunique() > 1:
        about["examiners"] = sorted(name or "(no name)" for name in rows["examiner"].unique())
    report.values = about | report.values
    for section in sections:
        report.values |= section.values
    if names and (sd := float(means[names].var().mean() ** 0.5)) > 0:
        curves = power(Power(sd=sd, n=min(report["n"], 10_000)))
        curves.title = f"Power of a two-sample t-test, at the measured SD of {sd:.3g}"
        sections.append(curves)
    report.sections = sections
    history = [history_step("agreement", settings)]
    return with_metadata(report, inputs=[path.name], source_paths=[str(path.resolve())], history=history)


def _method(means: pd.DataFrame, name: str) -> str:
    found = matching(means.columns, name)
    if not found:
        raise InputError(f"There is no reading by '{name}'. The methods with readings are: {', '.join(means.columns)}.")
    if len(found) > 1:
        raise InputError(f"'{name}' could mean several methods: {listed(found)}. Type one of them exactly.")
    return found[0]


def _compare(rows: pd.DataFrame, means: pd.DataFrame, names: list[str], subject: str) -> Report:
    first, second = names
    if first == second:
        raise InputError("A and B are the same method.")
    measured = means[names].dropna(how="all")
    pairs = measured.dropna()
    if len(pairs) < 2:
        raise InputError(f"Agreement needs at least 2 subjects ({subject}) with both methods, and has {len(pairs)}.")
    rows = rows[rows["method"].isin(names)]
    paired = rows["subject"].isin(pairs.index)
    a, b = pairs.to_numpy().T
    values: dict[str, Any] = {"n": len(pairs), "dropped_pairs": len(measured) - len(pairs)}
    if not paired.all():
        values["unpaired_readings"] = [_unpaired(*group) for group in rows[~paired].groupby("subject", sort=False)]
    values |= {"readings": int(paired.sum()), "limits_for": "single readings"} | paired_statistics(a, b)
    # Both averages, over replicates and then over examiners, removed variance that a single reading has.
    readings = rows[paired].set_index(LEVELS)["value"]
    scatters = _scatters(readings, ["subject", "examiner"]) + _scatters(readings.groupby(LEVELS).mean(), ["subject"])
    if scatters:
        limits = single_reading_limits(a - b, scatters)
        values |= {f"{name}_of_means": values[name] for name in limits} | limits
        values["limits_for"] += (
            f"{', each by any of the examiners' * (rows['examiner'].nunique() > 1)}. "
            "The bias, r, the t-test, the ICC and the values 'of means' use the mean of each subject."
        )
        values |= _same_examiner(readings, names)

    def draw(figure: Figure) -> None:
        draw_agreement(figure, a, b, (first, second), values)

    return Report(f"Agreement: {first} − {second}", values, draw=draw)


def _unpaired(subject: Any, readings: pd.DataFrame) -> str:
    where = places(readings.index)
    return f"{where} (only {readings['method'].iloc[0]}{f' for {subject}' * (subject != where)})"


def _scatters(values: pd.Series, unit: list[str]) -> list[Scatter]:
    """For each method, the scatter of the values that share these levels of the index."""
    scatters = []
    for _, readings in values.groupby("method"):
        groups = readings.groupby(unit)
        counts = groups.size()
        if freedom := len(readings) - len(counts):
            scatters.append(Scatter((groups.var() * (counts - 1)).sum() / freedom, freedom, 1 - (1 / counts).mean()))
    return scatters


def _same_examiner(readings: pd.Series, names: list[str]) -> dict[str, float]:
    """An examiner's own bias cancels when one person takes both readings, so these limits can be narrower."""
    pairs = readings.groupby(LEVELS).mean().unstack("method").dropna()
    if not pairs.index.get_level_values("subject").has_duplicates:
        return {}
    scatters = _scatters(readings[readings.index.droplevel("method").isin(pairs.index)], ["subject", "examiner"])
    limits = single_reading_limits((pairs[names[0]] - pairs[names[1]]).to_numpy(), scatters)
    return {f"{name}_same_examiner": limits[name] for name in ("loa_low", "loa_high")}


def _other_methods(rows: pd.DataFrame, names: list[str]) -> list[str]:
    """A method with few readings may be a misspelling of A or B, so its lines are named."""
    counts = rows["method"].value_counts(sort=False)
    return [
        f"The method '{method}' ({places(rows.index[rows['method'] == method])}) was not compared. "
        f"If it means '{names[0]}' or '{names[1]}', correct its spelling."
        if count <= counts[names].max() / 2
        else f"The method '{method}' ({count} readings) was not compared."
        for method, count in counts.items()
        if names and method not in names
    ]


def _uneven(rows: pd.DataFrame, names: list[str]) -> list[str]:
    """A misspelt name shows as an examiner or a subject with too few readings."""
    counts = rows["examiner"].value_counts()
    notes = [
        f"The examiner '{name}' has few readings ({places(rows.index[rows['examiner'] == name])}). Check the name."
        for name in counts.index[counts < counts.max() / 4]
    ]
    for method in names:
        counts = rows[rows["method"] == method].groupby("subject").size()
        usual = counts.mode().max()
        if 0 < len(odd := counts[counts != usual]) < len(counts) / 2:
            exceptions = listed(f"'{subject}' has {count}" for subject, count in odd.items())
            notes.append(f"Most subjects have {usual} reading{'s' * int(usual > 1)} by {method}, but {exceptions}.")
    return notes


def _descriptives(means: pd.DataFrame) -> Report:
    table = (
        means.agg(["count", "mean", "std", "min", "max"])
        .T.rename(columns={"count": "n", "std": "sd"})
        .astype({"n": int})
    )
    values = {f"{name} of {method}": table.loc[method, name] for method in table.index for name in ("mean", "sd")}
    return Report("Descriptives", values, table.reset_index())


def _replicates(rows: pd.DataFrame) -> list[Report]:
    table = rows.groupby(["examiner", "method", "subject"], sort=False)["value"].agg(n="count", mean="mean", sd="std")
    table = table[table["n"] > 1].assign(rsd_percent=lambda t: 100 * t["sd"] / t["mean"].abs()).reset_index()
    return [Report("Replicates", {"largest_rsd_percent": table["rsd_percent"].max()}, table)] if len(table) else []


def _examiners(by_examiner: pd.Series) -> list[Report]:
    rows: list[dict[str, Any]] = []
    for method, values in by_examiner.groupby("method", sort=False):
        wide = values.droplevel("method").unstack()
        for first, second in combinations(wide.columns, 2):
            if len(pairs := wide[[second, first]].dropna()) >= 2:
                statistics = paired_statistics(*pairs.to_numpy().T)
                rows.append({"method": method, "examiners": f"{second} − {first}"})
                rows[-1] |= {name: statistics[name] for name in ("n", "bias", "loa_low", "loa_high", "icc")}
    biases = {f"bias of {row['examiners']} on {row['method']}": row["bias"] for row in rows}
    return [Report("Between examiners", biases, pd.DataFrame(rows))] if rows else []
