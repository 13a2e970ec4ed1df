import numpy as np
import pandas as pd
import pytest

import napari_ultrasound as us


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"frame": np.arange(5000) * 10**6, "z_mm": rng.random(5000), "x_mm": rng.normal(size=5000)})


def test_a_long_table_is_written_as_pandas_would(table, tmp_path):
    us.save(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == table.to_csv(index=False, float_format="%.9g", lineterminator="\n")


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"encoding": "utf-8-sig"}, {"quoting": 1}])
def test_a_long_table_reads_the_same_however_it_was_saved(table, tmp_path, style):
    table.to_csv(tmp_path / "a.csv", index=False, **style)
    pd.testing.assert_frame_equal(us.read(tmp_path / "a.csv"), table)


@pytest.mark.parametrize("cell", ["", "nan", "inf", "1.5", "x"])
def test_a_fault_in_a_long_table_is_named_by_its_line(table, tmp_path, cell):
    table = table.astype({"frame": object})
    table.loc[4000, "frame"] = cell
    table.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(us.InputError, match="Line 4002"):
        us.read(tmp_path / "a.csv")
