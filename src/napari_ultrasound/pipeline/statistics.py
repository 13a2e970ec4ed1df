"""A study's statistics, from a table of measurements."""

from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.errors import InputError, damage_explained, naming
from ..data.report import Report
from ..io.measurements import Columns, read_measurements
from ..io.sheet import plain
from ..metrics.agreement import draw_agreement, paired_statistics
from ..metrics.power import Power, power

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def agreement(table: str | Path, settings: Columns = Columns()) -> Report:
    """Agreement of method A with B, descriptives, repeatability, examiner bias and power, from CSV or Excel.

    A subject's replicates and examiners are averaged before methods are compared. Without A and B, the
    other parts are still given.
    """
    path = Path(table)
    with naming(path):
        if bool(settings.a) != bool(settings.b):
            raise InputError("Name both methods to compare, or neither.")
        with damage_explained():
            rows = read_measurements(path, settings)
        # Replicates first, so that an examiner with more of them does not count for more.
        by_examiner = rows.groupby(["subject", "method", "examiner"], sort=False)["value"].mean()
        means = (
            by_examiner.groupby(["subject", "method"], sort=False)
            .mean()
            .unstack()
            .reindex(columns=rows["method"].unique())
        )
        sections = [_descriptives(means), *_replicates(rows), *_examiners(by_examiner)]
        report = (
            _compare(means, settings.a, settings.b)
            if settings.a and settings.b
            else Report("Statistics", {}, sections[0].table)
        )
        if rows.attrs["summary_rows"]:
            report.values["summary_rows_left_out"] = rows.attrs["summary_rows"]
    for section in sections:
        report.values |= section.values
    if (
        settings.a
        and (sd := float(means[[_method(means, settings.a), _method(means, str(settings.b))]].var().mean() ** 0.5)) > 0
    ):
        curves = power(Power(sd=sd, n=min(report["n"], 10_000)))
        curves.title = f"Power of a two-sample t-test, at the measured SD of {sd:.3g}"
        sections.append(curves)
    report.sections = sections
    history = [{"stage": "agreement", "settings": settings.model_dump(mode="json")}]
    report.attrs = {"inputs": [path.name], "source_paths": [str(path.resolve())], "history": history}
    return report


def _method(means: pd.DataFrame, name: str) -> str:
    found = [method for method in means.columns if method == name] or [
        m for m in means.columns if plain(m) == plain(name)
    ]
    if not found:
        raise InputError(f"No method is named '{name}'. The methods are: {', '.join(means.columns)}.")
    return found[0]


def _compare(means: pd.DataFrame, first: str, second: str) -> Report:
    names = _method(means, first), _method(means, second)
    if names[0] == names[1]:
        raise InputError("A and B are the same method.")
    measured = means[list(names)].dropna(how="all")
    pairs = measured.dropna()
    if len(pairs) < 2:
        raise InputError(f"Agreement needs at least 2 complete pairs, and there are {len(pairs)}.")
    a, b = pairs.to_numpy().T
    values = {"n": len(pairs), "dropped_pairs": len(measured) - len(pairs)} | paired_statistics(a, b)

    def draw(figure: "Figure") -> None:
        draw_agreement(figure, a, b, names, values)

    return Report(f"Agreement: {names[0]} − {names[1]}", values, draw=draw)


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
