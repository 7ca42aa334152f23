import numpy as np
import pandas as pd
import pytest

import gpsajax as gp
from gpsajax.tables import clocks
from gpsajax.tables.files import read_table
from gpsajax.tables.selection import parts_of, select
from gpsajax.tasks import task_named

ROWS = np.arange(250)
U, Y = np.random.default_rng(0).normal(size=(2, 250))


def kind_of(task):
    return task_named(task).data_kind


@pytest.fixture
def table_of(tmp_path):
    def made(**columns):
        pd.DataFrame(columns).to_csv(tmp_path / "d.csv", index=False)
        return read_table(tmp_path / "d.csv")

    return made


@pytest.mark.parametrize("task", ["identify", "regress", "classify"])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("k", ROWS + 1),
        ("id", np.random.default_rng(1).permutation(ROWS) + 1000),
        ("time (s)", np.cumsum(np.random.default_rng(2).uniform(0, 2, 250))),
        ("stamp", 1.7e9 + 60 * ROWS),
        ("when", pd.date_range("2020-01-01", periods=250, freq="s")),
        ("remark", [f"note {k}" for k in ROWS]),
        ("spare", [None] * 249 + [1]),
    ],
)
def test_bookkeeping_is_no_input(table_of, task, name, column):
    selection = select(table_of(**{name: column}, u=U, y=Y), kind_of(task), None, None)
    assert (selection.inputs, selection.targets) == (["u"], ["y"])


def test_a_grid_and_a_temperature_named_t_are_inputs(table_of):
    table = table_of(t=ROWS / 10, T=U, y=Y)
    assert select(table, kind_of("regress"), None, None).inputs == ["t", "T"]
    assert select(table, kind_of("identify"), None, None).inputs == ["T"]


@pytest.mark.parametrize("task", ["identify", "regress"])
@pytest.mark.parametrize("name", ["T (K)", "T_set", "t_wall", "time_constant", "f"])
def test_a_setting_that_only_ever_rises_is_an_input(table_of, task, name):
    table = table_of(**{name: 1.3e9 * 1.01**ROWS if name == "f" else ROWS // 50 + 300}, u=U, y=Y)
    assert select(table, kind_of(task), None, None).inputs == [name, "u"]


def test_rows_that_run_backwards_are_reported(table_of):
    table = table_of(load=["1,234"] * 250, time=-ROWS, y=Y)
    assert "runs backwards" in clocks.unevenness(*clocks.time_steps(table, ["load", "time"]))


def test_only_a_classifier_takes_categories_unasked(table_of):
    table = table_of(colour=["red", "blue"] * 125, u=U, y=["a", "b"] * 125)
    assert select(table, kind_of("classify"), None, None).texts == ["colour", "y"]
    assert select(table, kind_of("regress"), None, ["u"]).inputs == []
    assert select(table, kind_of("regress"), ["colour"], ["u"]).texts == ["colour"]


def test_amounts_that_are_text_are_left_out_with_a_note(table_of):
    table = table_of(load=[f"{k}%" for k in ROWS], u=U, y=Y)
    assert select(table, kind_of("regress"), None, None).inputs == ["u"]
    assert "'load' is not used, as it holds text such as '0%'" in table.notes[0]
    with pytest.raises(gp.DataError, match="Name the target"):
        select(table_of(y=Y, remark=["ok"] * 250), kind_of("regress"), None, None)


def test_half_of_a_qam_symbol_is_never_taken_for_a_received_signal(table_of):
    table = table_of(ri=U, rq=Y, si=np.sign(U), sq=np.sign(Y))
    assert select(table, kind_of("equalise"), None, None).targets == ["si", "sq"]
    assert select(table, kind_of("equalise"), None, ["si"]).inputs == ["ri", "rq"]


@pytest.mark.parametrize("stamps", [ROWS * 0.5, pd.date_range("2020", periods=250, freq="500ms")])
def test_a_clock_gives_the_sample_time_and_its_gaps_are_reported(table_of, stamps):
    even = clocks.time_steps(table_of(time=stamps, y=Y), ["time"])
    assert (clocks.sample_time(even[1]), clocks.unevenness(*even)) == (0.5, None)
    gapped = clocks.time_steps(table_of(time=np.delete(stamps, 99), y=Y[1:]), ["time"])
    assert "before row 100" in clocks.unevenness(*gapped)


def test_case_bad_cells(table_of):
    flow = U.astype(object)
    flow[[16, 89, 132]] = "", "inf", "12,5 l"
    table = table_of(flow=flow, y=ROWS)
    selection = select(table, kind_of("identify"), None, None)
    with pytest.raises(gp.DataError, match="column 'flow', row 17 is empty"):
        parts_of(table, selection, has_time=True, drops_bad_rows=False)
    (rows,) = parts_of(table, selection, has_time=False, drops_bad_rows=True)
    assert rows.targets["y"].tolist() == np.delete(ROWS, [16, 89, 132]).tolist()
    assert "dropped 3 row(s)" in table.notes.pop()
    parts = parts_of(table, selection, has_time=True, drops_bad_rows=True)
    spans = [range(17, 89), range(90, 132), range(133, 250)]
    assert [part.targets["y"].tolist() for part in parts] == list(map(list, spans))
    assert "dropped 3 row(s) with a bad cell, and 16 in stretches too short" in table.notes.pop()
