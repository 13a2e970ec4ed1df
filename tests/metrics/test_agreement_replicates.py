"""Limits of agreement for single readings, from subjects that have replicates."""

import json

import numpy as np
import pandas as pd
import pytest

import napari_ultrasound as us

PAIR = us.Columns(a="A", b="B")
#: Bland and Altman's (1999) example with unequal replicates: two methods, RV and IC, on 12 subjects.
RV = """7.83 7.42 7.89 7.12 7.88, 6.16 7.26 6.71 6.54, 4.75 5.24 4.86 4.78 6.05 5.42, 4.21 3.61 3.72 3.87 3.92,
3.13 2.98 2.85 3.17 3.09 3.12, 5.92 6.42 5.92 6.27, 7.13 6.62 6.58 6.93, 4.54 4.81 5.11 5.29 5.39 5.57,
4.48 4.92 3.97, 4.22 4.65 4.74 4.44 4.5, 6.78 6.07 6.52 6.42 6.41 5.76, 5.06 4.72 4.9 4.8 4.9 5.1"""
IC = """6.57 5.62 6.9 6.57 6.35, 4.06 4.29 4.26 4.09, 4.71 5.5 5.08 5.02 6.01 5.67, 4.14 4.2 4.61 4.68 5.04,
3.03 2.86 2.77 2.46 2.32 2.43, 5.9 5.81 5.7 5.76, 5.09 4.63 4.61 5.09, 4.72 4.61 4.36 4.2 4.36 4.2,
3.17 3.12 2.96, 4.35 4.62 3.16 3.53 3.53, 7.2 6.09 7.0 7.1 7.4 6.8, 4.5 4.2 3.8 3.8 4.2 4.5"""


def analyse(tmp_path, rows, header=("subject", "method", "replicate", "value")):
    pd.DataFrame(rows, columns=header).to_csv(tmp_path / "a.csv", index=False)
    return us.agreement(tmp_path / "a.csv", PAIR)


def test_bland_and_altman_s_example(tmp_path):
    rows = [
        (subject, method, replicate, value)
        for method, text in (("A", RV), ("B", IC))
        for subject, values in enumerate(text.split(","))
        for replicate, value in enumerate(values.split())
    ]
    report = analyse(tmp_path, rows)
    bias = 0.7092361
    sd = 1.0518506
    assert [report["n"], report["bias"], report["sd"]] == pytest.approx([12, bias, sd])
    assert [report["loa_low"], report["loa_high"]] == pytest.approx([bias - 1.96 * sd, bias + 1.96 * sd])
    assert report["loa_high_of_means"] == pytest.approx(bias + 1.96 * 0.91269114**0.5)
    assert report["limits_for"].startswith("single readings")
    us.save(report, tmp_path / "a.svg")
    assert "Limits for single readings" in (tmp_path / "a.svg").read_text()


def test_replicates_of_one_method_only(tmp_path):
    rows = [(s, "A", r, s + r) for s in (10, 20, 30) for r in (-1, 1)] + [(s, "B", 1, 1.1 * s) for s in (10, 20, 30)]
    # The differences of the means have variance 1, and averaging removed half of A's variance of 2.
    assert analyse(tmp_path, rows)["sd"] == pytest.approx(2**0.5)


def test_the_intervals_cover_the_true_limits():
    from napari_ultrasound.metrics.agreement import Scatter, single_reading_limits

    rng = np.random.default_rng(0)
    true = 1.96 * (0.1**2 + 2 * 0.1**2) ** 0.5
    covered = []
    for _ in range(1000):
        a, b = rng.normal(0, 0.1, (2, 20, 3))
        difference = rng.normal(0, 0.1, 20) + a.mean(axis=1) - b.mean(axis=1)
        scatters = [Scatter(x.var(axis=1, ddof=1).mean(), 40, 2 / 3) for x in (a, b)]
        low, high = single_reading_limits(difference, scatters)["loa_high_ci"]
        covered.append(low < true < high)
    assert 0.93 < np.mean(covered) < 0.99


def test_examiners_count_as_replicates(tmp_path):
    rng = np.random.default_rng(0)
    rows = []
    for subject in range(600):
        for examiner, count in (("P", 1 + subject % 3), ("Q", 2)):
            seen = subject % 7 + rng.normal(0, 0.2)
            rows += [(subject, m, examiner, r, seen + rng.normal(0, 0.1)) for m in "AB" for r in range(count)]
    report = analyse(tmp_path, rows, ["subject", "method", "examiner", "replicate", "value"])
    # Half of all pairs of readings are by different examiners.
    assert report["loa_high"] == pytest.approx(1.96 * (0.2**2 + 2 * 0.1**2) ** 0.5, rel=0.05)
    assert report["loa_high_same_examiner"] == pytest.approx(1.96 * (2 * 0.1**2) ** 0.5, rel=0.05)


@pytest.mark.parametrize(
    ("name", "a", "b", "expected"),
    [
        ("wide_replicates", "GT128", "Pred64", {"n": 10, "t_test_p": 0.214}),
        ("pig_tooth", "US", "Probe", {"n": 20, "pearson_r": 0.896}),
        ("maxillary", "US", "Probe", {"n": 10}),
        ("replicates", "A", "B", {"loa_low": -0.27, "loa_high": 0.28}),
    ],
)
def test_reported_tables(shared, cli, name, a, b, expected):
    values = json.loads(cli("agreement", shared / f"cases/tables/{name}.csv", "--a", a, "--b", b, "--json"))
    assert {key: values[key] for key in expected} == pytest.approx(expected, abs=0.005)


def test_the_paper_s_limits_are_those_of_the_means(shared):
    folder = shared / "outside/thickness"
    paper = us.agreement(folder / "Gingival thickness of 10 teeth.xlsx", us.Columns(a="128-g", b="64-predicted"))
    report = us.agreement(folder / "10 teeth gingival thickness.xlsx", us.Columns(a="128", b="64"))
    for name in ("loa_low", "loa_high"):
        assert report[f"{name}_of_means"] == pytest.approx(paper[name])
    assert report["mean of 16"] == pytest.approx(1.40, abs=0.005)
    report = us.agreement(folder / "3 replicates on tooth A B C - Examiner 1.xlsx", us.Columns(a="128", b="64"))
    assert (report["n"], report["readings"]) == (3, 18)
