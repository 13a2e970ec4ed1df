"""Agreement between paired measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np

#: Of the limits of agreement, in standard deviations of the differences, as Bland and Altman and Prism use.
LIMITS = 1.96


@dataclass(frozen=True)
class Scatter:
    """How one method's readings scatter within subjects."""

    #: The pooled variance within subjects, and its degrees of freedom.
    variance: float
    freedom: int
    #: The fraction of that variance that averaging removes: 1 − 1/m for m readings, as a mean over subjects.
    averaged_out: float


def paired_statistics(a: np.ndarray, b: np.ndarray) -> dict[str, Any]:
    """Bland-Altman analysis of a − b with 95% confidence intervals, Pearson's r, the paired t-test and ICC(2,1)."""
    from scipy import stats

    n, difference = len(a), a - b
    bias, sd, t = difference.mean(), difference.std(ddof=1), stats.t.ppf(0.975, n - 1)
    # Equal differences leave only rounding in their spread.
    sd = 0.0 if sd < 1e-12 * max(abs(a).max(), abs(b).max()) else sd
    low, high = bias - LIMITS * sd, bias + LIMITS * sd
    of_bias, of_limit = t * sd / n**0.5, t * sd * (1 / n + LIMITS**2 / (2 * (n - 1))) ** 0.5
    pearson = stats.pearsonr(a, b) if np.ptp(a) and np.ptp(b) else (None, None)
    return {
        "n": n,
        "bias": bias,
        "bias_ci": [bias - of_bias, bias + of_bias],
        "sd": sd,
        "loa_low": low,
        "loa_low_ci": [low - of_limit, low + of_limit],
        "loa_high": high,
        "loa_high_ci": [high - of_limit, high + of_limit],
        "pearson_r": pearson[0],
        "pearson_p": pearson[1],
        "t_test_p": 2 * stats.t.sf(abs(bias) / sd * n**0.5, n - 1) if sd else None,
        "icc": icc(np.column_stack([a, b])),
    }


def single_reading_limits(difference: np.ndarray, scatters: list[Scatter]) -> dict[str, Any]:
    """Give the limits of agreement between single readings, from subjects that have replicates.

    The variance that averaging removed is added back (Bland and Altman 1999, sections 5.1 and 5.2).
    Their confidence intervals use Student's t in place of 1.96, as `paired_statistics` does.

    Parameters
    ----------
    difference : numpy.ndarray
        Each subject's mean by method A minus its mean by method B.
    scatters : list of Scatter
        One for each average that was taken: of each method, over replicates or over examiners.

    Returns
    -------
    dict
        `sd`, `loa_low` and `loa_high`, and the 95% intervals `loa_low_ci` and `loa_high_ci`.
    """
    from scipy import stats

    n = len(difference)
    parts = [(difference.var(ddof=1), n - 1), *((s.averaged_out * s.variance, s.freedom) for s in scatters)]
    variance = sum(part for part, _ in parts)
    variance_of_sd = sum(part**2 / freedom for part, freedom in parts) / (2 * variance) if variance else 0.0
    margin = stats.t.ppf(0.975, n - 1) * (variance / n + LIMITS**2 * variance_of_sd) ** 0.5
    values = {"sd": variance**0.5}
    for name, sign in (("loa_low", -1), ("loa_high", 1)):
        limit = difference.mean() + sign * LIMITS * variance**0.5
        values |= {name: limit, f"{name}_ci": [limit - margin, limit + margin]}
    return values


def icc(ratings: np.ndarray) -> float | None:
    """ICC(2,1) of (subject, rater) values: two-way random effects, absolute agreement, single measures."""
    n, k = ratings.shape
    centred = ratings - ratings.mean()
    subjects, raters = k * centred.mean(axis=1).var(ddof=1), n * centred.mean(axis=0).var(ddof=1)
    error = (np.square(centred).sum() - (n - 1) * subjects - (k - 1) * raters) / ((n - 1) * (k - 1))
    total = subjects + (k - 1) * error + k * (raters - error) / n
    return (subjects - error) / total if total > 0 else None


def draw_agreement(figure: Any, a: np.ndarray, b: np.ndarray, names: tuple[str, str], values: dict[str, Any]) -> None:
    """Draw the Bland-Altman plot, and A against B.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        An empty figure.
    a, b : numpy.ndarray
        Each subject's reading, or its mean, by the two methods.
    names : tuple of str
        The names of the methods.
    values : dict
        The bias and the limits. With replicates, it also has the limits of the means.
    """
    left, right = figure.subplots(1, 2)
    (points,) = left.plot((a + b) / 2, a - b, "o", markersize=4)
    for name, style in (("bias", "-"), ("loa_low", "--"), ("loa_high", "--")):
        single = left.axhline(values[name], color="C1", linestyle=style)
        left.axhspan(*values[f"{name}_ci"], color="C1", alpha=0.12, linewidth=0)
    if "loa_low_of_means" in values:
        for name in ("loa_low_of_means", "loa_high_of_means"):
            of_means = left.axhline(values[name], color="C0", linestyle=":")
        labels = ["Mean of each subject", "Limits for single readings", "Limits for subjects' means"]
        figure.legend([points, single, of_means], labels, loc="outside lower center", frameon=False)
    left.set(xlabel="Mean", ylabel=f"{names[0]} − {names[1]}", title=f"Bland-Altman, {len(a)} subjects")
    right.plot(b, a, "o", markersize=4)
    right.axline((b.mean(), b.mean()), slope=1, color="grey", linewidth=0.8)
    right.set(
        xlabel=names[1],
        ylabel=names[0],
        title="" if values["pearson_r"] is None else f"r = {values['pearson_r']:.3f}",
    )
