"""What a subject is, and that every reading of a table is used or named."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import napari_ultrasound as us

US = np.array([1.2, 1.85, 0.9, 1.45, 1.02, 1.66])
PROBE = np.array([1.25, 1.8, 0.98, 1.41, 1.1, 1.75])
TEETH = pd.DataFrame({"Tooth": list("123456"), "US": US, "Probe": PROBE})
layouts = pytest.mark.parametrize("layout", ["wide", "long", "sideways"])


@pytest.fixture
def run(tmp_path):
    def run(table, layout="wide", **options):
        if layout == "long":
            table = table.set_index([name for name in table if name not in ("US", "Probe")]).rename_axis(
                columns="Method"
            )
            table = table.stack().rename("Thickness").reset_index()
        if not isinstance(table, str):
            table = table.T.to_csv(header=False) if layout == "sideways" else table.to_csv(index=False)
        (tmp_path / "a.csv").write_text(table, encoding="utf-8")
        return us.agreement(tmp_path / "a.csv", us.Columns(a="US", b="Probe", **options))

    return run


def repeated(column, names, table=TEETH):
    """Each row several times, with the same means."""
    offsets = dict(zip(names, np.linspace(-0.02, 0.02, len(names))))
    rows = table.merge(pd.DataFrame({column: names}), how="cross")
    shift = rows[column].map(offsets)
    readings = {"US": (rows.pop("US") + shift).round(3), "Probe": (rows.pop("Probe") - shift).round(3)}
    return rows.assign(**readings)


def nested(outer, inner):
    return pd.DataFrame({outer: list("111222"), inner: list("xyzxyz"), "US": US, "Probe": PROBE})


def assert_six(report, subject="Tooth"):
    assert (report["subject"], report["subjects"], report["n"]) == (subject, 6, 6)
    assert report["bias"] == pytest.approx((US - PROBE).mean())
    assert report["t_test_p"] == pytest.approx(stats.ttest_rel(US, PROBE).pvalue)


@layouts
@pytest.mark.parametrize("name", ["Tooth", "PatientID", "animal_no", "Ferret"])
def test_replicates_are_not_subjects(run, layout, name):
    table = repeated("Rep #", [1, 2, 3], repeated("Examiner", ["SD", "CV"])).rename(columns={"Tooth": name})
    report = run(table, layout)
    assert_six(report, "Subject" if (layout, name) == ("sideways", "Ferret") else name)
    assert report["readings"] == 72


@layouts
@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("names", [("Pig", "Tooth"), ("Mouse", "Side")])
def test_several_columns_name_a_subject(run, layout, names, merged):
    table = repeated("Replicate", [1, 2], nested(*names))
    if merged and layout != "long":
        table = table.assign(**{name: table[name].mask(table[name] == table[name].shift(), "") for name in names})
    report = run(table, layout)
    assert_six(report, " + ".join(names))
    assert "independent" in report["notes"]


def test_merged_cells_in_a_long_workbook(tmp_path):
    table = nested("Pig", "Tooth").set_index(["Pig", "Tooth"]).rename_axis(columns="Method").stack()
    table.rename("Depth").to_excel(tmp_path / "a.xlsx")
    assert_six(us.agreement(tmp_path / "a.xlsx", us.Columns(a="US", b="Probe")), "Pig + Tooth")


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize("names", [("Ferret", "Tooth"), ("Patient", "Visit"), ("Herd", "Hoof"), ("Group", "Mouse")])
def test_an_unknown_column_is_asked_about(run, layout, names):
    with pytest.raises(us.InputError, match="not clear what a subject is") as question:
        run(nested(*names), layout)
    assert all(name in str(question.value) for name in names)
    assert_six(run(nested(*names), layout, subject=", ".join(names)), " + ".join(names))


def test_the_user_s_answer_is_taken_but_animals_are_not_replicates(run):
    report = run(repeated("Visit", [1, 2]), subject="tooth")
    assert_six(report)
    assert "differ in Visit" in report["notes"]
    with pytest.raises(us.InputError, match="differ in Pig"):
        run(nested("Pig", "Tooth"), subject="Tooth")
    assert run(nested("Pig", "Tooth"), subject="Tooth", replicate="Pig")["n"] == 3


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize("teeth", ["123123", "123455"])
def test_repeated_names_are_asked_about(run, layout, teeth):
    table = TEETH.assign(Tooth=list(teeth))
    with pytest.raises(us.InputError, match="appears more than once"):
        run(table, layout)
    assert_six(run(table, subject="row"), "each row")


@layouts
def test_close_readings_under_one_name_are_replicates(run, layout):
    report = run(repeated("drop", [1, 2, 3]).drop(columns="drop"), layout)
    assert_six(report)
    assert "used as replicates" in report["notes"]


@pytest.mark.parametrize("column", ["Replicate", "Examiner"])
def test_a_running_number_does_not_hide_replicates(run, column):
    table = repeated(column, [1, 2])
    assert_six(run(table.assign(No=range(12))))
    with pytest.raises(us.InputError, match="not clear"):
        run(table.assign(ID=range(12)))


def test_other_columns_raise_no_question(run):
    table = TEETH.assign(Sex=list("MFMFMF"), Caliper=US + 0.1, Quality="average", Notes=["mean of two", *[""] * 5])
    assert_six(run(table))
    assert_six(run(table.drop(columns="Tooth")), "each row")
    assert_six(run(repeated("Replicate", [1, 2], table).assign(Date=["May 1", "May 2"] * 6), "long"))


@layouts
@pytest.mark.parametrize(
    "names",
    [
        ["Max. PM2", "Max. M1", "Min-Ji", "Total knee", "Median nerve", "Mean Kim"],
        ["SD", "Max", "CV", "Min", "N", "Sem"],
        ["1.1", "11", "A+", "A-", "1 1", "A"],
        ["a", "A", "1.1", "1.10", "-1", "1"],
    ],
)
def test_names_that_are_subjects(run, layout, names):
    assert_six(run(TEETH.assign(Tooth=names), layout))


@layouts
def test_summaries_are_named(run, layout):
    feet = TEETH[["US", "Probe"]].agg(["mean", "std", "max", "median", "count"]).round(2)
    feet["Tooth"] = ["Mean of all teeth", "S.D.", "Max. (mm)", "Median", "n"]
    report = run(pd.concat([TEETH, feet]), layout)
    assert_six(report)
    assert all(f"({name})" in " ".join(report["summary_rows"]) for name in feet["Tooth"])


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_each_subject_s_summary_beside_an_examiner_called_max(run, layout):
    table = repeated("Examiner", ["BQ", "CL", "Max"])
    feet = [table.groupby("Tooth")[["US", "Probe"]].agg(f).reset_index().assign(Examiner=f) for f in ("std", "mean")]
    report = run(pd.concat([table, *feet]).round(4).sort_values("Tooth", kind="stable"), layout)
    assert_six(report)
    assert report["examiners"] == ["BQ", "CL", "Max"]


def test_doubtful_summaries(run):
    text = TEETH.to_csv(index=False)
    assert run(text + f",1.347,1.382\n,{US.std(ddof=1):.3f},{PROBE.std(ddof=1):.3f}\n")["summary_rows"] == [
        "line 8 (no name)",
        "line 9 (no name)",
    ]
    assert run(text + "Mean ± SD,1.3 ± 0.4,1.4 ± 0.3\n")["summary_rows"] == ["line 8 (Mean ± SD)"]
    assert run(text + "Keskiarvo,1.35,1.38\n")["summary_rows"] == ["line 8 (Keskiarvo)"]
    assert "equals the mean" in run(text + "99,1.35,1.38\n")["notes"]
    assert "do not match" in run(text + "Mean,1.5,1.5\n")["notes"]
    with pytest.raises(us.InputError, match="looks like a summary"):
        run(text + "SD,0.2,0.21\n")


def long_text():
    return "Method,Tooth,Depth\n" + "".join(f"US,T{t},{a}\nProbe,T{t},{b}\n" for t, a, b in TEETH.to_numpy())


@pytest.mark.parametrize(("right", "typed"), [("US,T2", "U.S.,T2"), ("Probe,T3", "probe.,t-3"), ("US,T1", "us,T 01")])
def test_spellings_are_merged_and_named(run, right, typed):
    report = run(long_text().replace(right, typed))
    assert_six(report)
    assert f"'{typed.split(',')[0]}' (line" in report["notes"]


def test_a_misspelt_reading_is_named(run, cli, tmp_path):
    report = run(long_text().replace("Probe,T2", "Prboe,T2").replace("US,T4", "US,TT4"))
    assert "'Prboe' (line 5)" in report["notes"]
    unpaired = ["line 4 (only US for T2)", "line 8 (only US for TT4)", "line 9 (only Probe for T4)"]
    arguments = ["agreement", tmp_path / "a.csv", "--a", "US", "--b", "Probe"]
    assert json.loads(cli(*arguments, "--json"))["unpaired_readings"] == unpaired
    assert unpaired[0] in cli(*arguments, "-o", tmp_path / "a.html")
    assert unpaired[0] in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_misspelt_examiner_or_replicated_subject_is_named(run):
    table = repeated("Replicate", [1, 2, 3]).assign(Examiner=["QB", *["BQ"] * 17])
    table.loc[4, "Tooth"] = "22"
    notes = run(table)["notes"]
    assert "'QB' has few readings (line 2)" in notes and "'22' has 1" in notes


def test_empty_rows_between_groups_do_not_move_the_header(run):
    assert_six(run(long_text().replace("US,T", "\nUS,T") + "Mean,,1.36\n"))


def blocks(titles, tables):
    return "".join(f"{title}\n{table.T.to_csv(header=False)}\n" for title, table in zip(titles, tables))


def test_sideways_blocks(run):
    halves = [TEETH[:3], TEETH[3:].assign(Tooth=list("123"))]
    assert_six(run(blocks(["Pig 1", "Pig 2"], halves)), "Pig + Tooth")
    assert_six(run(blocks(["", ""], [TEETH[:3], TEETH[3:]])))
    with pytest.raises(us.InputError, match="differ in Block"):
        run(blocks(["Before", "After"], halves))
    report = run(blocks(["Examiner 1", "Examiner 2"], [TEETH, TEETH.rename(columns={"US": "us.", "Probe": "Prboe"})]))
    assert_six(report)
    assert report["readings"] == 18 and "'Prboe' (column 2 of the block at line 7" in report["notes"]
    assert_six(run(TEETH[["US", "Probe"]], "sideways"), "Subject")


def test_replicates_under_a_merged_header_are_named(run):
    assert "after 'US' has no name" in run("Tooth,US,,Probe\n1,1.1,1.2,1.0\n2,2.1,2.2,2.0\n3,1.5,1.6,1.4\n")["notes"]


def test_a_gingiva_study_needs_only_a_and_b(run):
    table = repeated("replicate", [1, 2], repeated("examiner", ["SD", "BQ"])).rename(columns={"Tooth": "specimen"})
    table = table.melt(["specimen", "examiner", "replicate"], var_name="method", value_name="thickness_mm")
    table["image"] = table["method"] + "/" + table["specimen"]
    table = table.assign(outline=["drawn", "proposed"] * 24, biotype=["thin", "thick"] * 24, iou=[1, 0] * 24)
    assert_six(run(table), "specimen")


@given(
    layout=st.sampled_from(["wide", "long", "sideways"]),
    order=st.permutations(range(12)),
    missing=st.sets(st.integers(0, 5)),
)
def test_order_and_layout_change_nothing_and_no_reading_is_lost(run, layout, order, missing):
    table = repeated("Replicate", [1, 2], nested("Pig", "Tooth"))
    table.loc[sorted(missing), "Probe"] = np.nan
    report = run(table.iloc[order], layout)
    teeth = table.groupby(["Pig", "Tooth"])[["US", "Probe"]]
    means = teeth.mean().dropna()
    counts = teeth.count().loc[means.index]
    within = (teeth.var().loc[means.index] * (counts - 1)).sum() / (counts - 1).sum()
    variance = (means["US"] - means["Probe"]).var() + (within * (1 - (1 / counts).mean())).sum()
    assert (report["n"], report["sd"]) == pytest.approx((len(means), variance**0.5))
    # Each subject without a partner has two readings by US.
    named = 2 * len(report.values.get("unpaired_readings", []))
    assert report["readings"] + named == table[["US", "Probe"]].count().sum()


@pytest.mark.parametrize("names", [("Mean", "Stdv"), ("Durchschnitt", "Standardabweichung"), ("x̄", "σ")])
def test_summaries_under_other_names_are_known_by_their_numbers(tmp_path, names):
    values = np.random.default_rng(0).normal(1.4, 0.3, (12, 2)).round(3)
    rows = [*enumerate(values), (names[0], values.mean(axis=0)), (names[1], values.std(axis=0, ddof=1))]
    lines = ["Specimen,US,Probe", *(f"{name},{a:.3f},{b:.3f}" for name, (a, b) in rows)]
    (tmp_path / "a.csv").write_text("\n".join(lines), encoding="utf-8")
    report = us.agreement(tmp_path / "a.csv", us.Columns(a="US", b="Probe"))
    assert report["n"] == 12
    assert names[1] in str(report["summary_rows"])


def test_a_running_id_does_not_turn_replicates_into_subjects(tmp_path):
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(1.4, 0.3, 12), 3)[:, None] + rng.normal(0, 0.03, (36, 2))
    lines = [f"{row},{row // 9},M{row // 3 % 3},{a:.3f},{b:.3f}" for row, (a, b) in enumerate(values)]
    (tmp_path / "a.csv").write_text("\n".join(["ID,Pig,Tooth,US,Probe", *lines]))
    with pytest.raises(us.InputError, match='--subject "Pig, Tooth"'):
        us.agreement(tmp_path / "a.csv", us.Columns(a="US", b="Probe"))
    assert us.agreement(tmp_path / "a.csv", us.Columns(a="US", b="Probe", subject="Pig, Tooth"))["n"] == 12
