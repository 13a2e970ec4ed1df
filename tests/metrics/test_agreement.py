import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import napari_ultrasound as us
from napari_ultrasound.metrics.agreement import icc

A, B = np.array([1.2, 1.85, 0.9, 1.45, 1.02]), np.array([1.25, 1.8, 0.98, 1.41, 1.1])
PAIR = us.Columns(a="Dense", b="sparse")
EXPECTED = {"n": 5, "bias": (A - B).mean(), "loa_high": (A - B).mean() + 1.96 * (A - B).std(ddof=1)}
EXPECTED |= {"pearson_r": stats.pearsonr(A, B)[0], "t_test_p": stats.ttest_rel(A, B).pvalue}


def assert_expected(report):
    assert {name: report[name] for name in EXPECTED} == pytest.approx(EXPECTED)


@given(
    separator=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    above=st.sampled_from(["", "Gingiva, in µm or mm\n\n", "Title\nOperator: AB\n"]),
    below=st.sampled_from([[], [["Mean", "1.284", "1.308"]], [["", "", ""]]]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_tables_as_people_save_them(tmp_path, separator, decimal, above, below, encoding, newline):
    rows = [[str(n), str(a), str(b)] for n, (a, b) in enumerate(zip(A, B))] + [["9", "1.5", ""]] + below
    table = pd.DataFrame(rows, columns=["tooth", " dense ", "SPARSE"]).map(lambda cell: cell.replace(".", decimal))
    (tmp_path / "a.csv").write_text(above + table.to_csv(sep=separator, index=False), encoding, newline=newline)
    report = us.agreement(tmp_path / "a.csv", PAIR)
    assert_expected(report)
    assert report["dropped_pairs"] == 1


def test_a_long_excel_table_with_examiners_and_replicates(tmp_path):
    rows = [
        (tooth, method, examiner, value + lean + wobble)
        for method, values in (("dense", A), ("sparse", B))
        for tooth, value in enumerate(values)
        for examiner, lean in (("P", 0.02), ("Q", -0.02))
        for wobble in (-0.01, 0, 0.01)
    ]
    table = pd.DataFrame(rows, columns=["Specimen", "Method", "Examiner", "Thickness (mm)"]).sample(
        frac=1, random_state=0
    )
    table.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    report = us.agreement(tmp_path / "a.xlsx", PAIR)
    # Averaging removed the variance of the examiners, 0.02², and of the replicates, ⅔ × 0.01², from each method.
    single = (A - B).var(ddof=1) + 2 * (0.02**2 + 2 / 3 * 0.01**2)
    assert report["loa_high"] == pytest.approx((A - B).mean() + 1.96 * single**0.5)
    assert_expected(report.values | {"loa_high": report["loa_high_of_means"]})
    assert report["bias of Q − P on dense"] == pytest.approx(-0.04)
    assert report["largest_rsd_percent"] == pytest.approx(100 * 0.01 / 0.88)


@pytest.mark.parametrize(
    ("text", "message"), [("a,b\n1,2\n3,x\n4,5\n", "Line 3: 'x'"), ('a,b\n"1,234",2\n"2,345",3\n', "thousands")]
)
def test_doubtful_cells_are_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(us.InputError, match=message):
        us.agreement(tmp_path / "a.csv", us.Columns(a="a", b="b"))


def test_icc_of_shrout_and_fleiss_s_example():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert icc(ratings) == pytest.approx(0.29, abs=0.005)


def test_the_paper_s_power(cli):
    values = json.loads(cli("power", "--sd", 0.375, "--n", 10, "--json"))
    assert (values["power_0.3"], values["power_0.5"]) == pytest.approx((0.395, 0.805), abs=5e-4)


def test_users_text_stays_text_in_exports(tmp_path):
    pd.DataFrame({"<script>$x_": A, "=cmd()": B}).to_csv(tmp_path / "a.csv", index=False)
    report = us.agreement(tmp_path / "a.csv", us.Columns(a="<script>$x_", b="=cmd()"))
    for suffix in ("html", "csv", "png", "svg"):
        us.save(report, tmp_path / f"report.{suffix}")
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "data:image/png" in page
    assert not any(cell.startswith("=") for cell in (tmp_path / "report.csv").read_text().replace("\n", ",").split(","))


def test_the_paper_s_own_measurements(shared):
    path = shared / "outside/thickness/Gingival thickness of 10 teeth.xlsx"
    for other, mean, bias, p in (("64-predicted", 1.42, -0.0075, 0.63), ("16-predicted", 1.40, 0.015, 0.34)):
        report = us.agreement(path, us.Columns(a="128-g", b=other))
        assert report["bias"] == pytest.approx(bias)
        shown = [report[name] for name in ("mean of 128-g", f"mean of {other}", "pearson_r", "t_test_p")]
        assert shown == pytest.approx([1.41, mean, 0.99, p], abs=0.005)
    report = us.agreement(shared / "outside/thickness/10 teeth gingival thickness.xlsx")
    biases = [report[f"bias of Examiner 2 − Examiner 1 on {method}"] for method in (128, 64, 16)]
    assert biases == pytest.approx([-0.03, -0.04, -0.04], abs=0.005)
