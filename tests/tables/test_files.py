"""One sample table, saved as people save it."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import gpsajax as gp
from gpsajax.tables import files
from gpsajax.tables.files import read_table

NAMES = ["time", "Δp", "flow rate"]
VALUES = np.round(np.random.default_rng(0).normal(size=(12, 3)) * [1, 3000, 0.01], 5)
FRAME = pd.DataFrame(VALUES, columns=NAMES)


def text(separator=",", spell=repr, header=NAMES):
    rows = [header, *([spell(value) for value in row] for row in VALUES.tolist())]
    return "".join(separator.join(row) + "\n" for row in rows if row)


def with_commas(value):
    return repr(value).replace(".", ",")


def read(tmp_path, content, name="d.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path)


QUOTED = [f'"{name}"' for name in NAMES]
SAVINGS = {
    "plain": text(),
    "tabs": text("\t"),
    "bars": text("|"),
    "spaces around cells": text(" , "),
    "aligned": text("   ", "{:12.5f}".format, QUOTED),
    "semicolons and decimal commas": text(";", with_commas),
    "tabs and decimal commas": text("\t", with_commas),
    "spaces and decimal commas": text(" ", with_commas, QUOTED),
    "quoted decimal commas": text(",", lambda value: f'"{with_commas(value)}"', QUOTED),
    "thousands": text(",", '"{:,.5f}"'.format),
    "German thousands": text(";", lambda v: f"{v:,.5f}".translate(str.maketrans(",.", ".,"))),
    "French thousands": text(";", lambda v: f"{v:,.5f}".translate(str.maketrans(",.", "\u202f,"))),
    "Fortran": text(",", lambda value: f"{value:+.12E}".replace("E", "D")),
    "typeset minus": text().replace("-0", "\N{MINUS SIGN}0").replace("e\N{MINUS SIGN}", "e-"),
    "byte-order mark": "\ufeff" + text(),
    "UTF-16": text("\t").encode("utf-16"),
    "CRLF": text().replace("\n", "\r\n"),
    "CR": text().replace("\n", "\r"),
    "no last line end": text().rstrip(),
    "title": "Pump test, run 3\nRate,100\n\n" + text(),
    "padded title": "Pump test,,\n,,\n" + text(),
    "Excel's hint": "sep=;\n" + text(";", with_commas),
    "comments": "# one, two, three\n" + text().replace("\n", "\n# a, b, c\n% d\n", 3),
    "NumPy's header": "# " + text(),
    "units": text().replace("\n", "\n[s],[Pa],[l/s]\n", 1),
    "double spaced": text().replace("\n", "\n\n"),
    "empty rows": text().replace("\n", "\n,,\n  \n", 4) + ",,\n\n",
    "trailing separator": text().replace("\n", ",\n"),
    "trailing separator below the header": text().replace("\n", ",\n").replace(",\n", "\n", 1),
    "index": FRAME.to_csv(),
    "notes": FRAME.assign(note='a; b, "c"\nd e').to_csv(index=False),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_saved_table_reads_as_the_clean_one(tmp_path, saving):
    np.testing.assert_array_equal(read(tmp_path, SAVINGS[saving]).numbers(NAMES), VALUES)


def test_windows_own_encoding_keeps_its_names(tmp_path):
    assert read(tmp_path, "T °C;µ\n1,5;2\n".encode("cp1252")).numbers(["T °C", "µ"]).tolist() == [
        [1.5, 2]
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda file: FRAME.set_axis(FRAME.index * 2).assign(when=pd.Timestamp(0)).to_parquet(file),
        lambda file: FRAME.to_excel(file, index=False, startrow=2, startcol=1),
        lambda file: np.savez(file, rate=100, **FRAME),
        lambda file: np.save(file, FRAME.set_axis(list("abc"), axis=1).to_records(index=False)),
        lambda file: savemat(
            file, {"a": VALUES[:, 0], "data": {"b": VALUES[:, [1]], "c": VALUES[:, 2]}}
        ),
    ],
    ids=["parquet", "xlsx", "npz", "npy", "mat"],
)
def test_binary_formats_are_read_from_a_file_or_a_pipe(tmp_path, monkeypatch, save):
    save(file := io.BytesIO())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(file.getvalue())))
    for table in (read(tmp_path, file.getvalue()), read_table(files.Path("-"))):
        names = NAMES if "time" in table.names else list("abc")
        np.testing.assert_array_equal(table.numbers(names), VALUES)
    with pytest.raises(gp.DataError, match="cannot be read"):
        read(tmp_path, file.getvalue()[:150])


def test_with_no_header_the_columns_are_numbered_and_no_row_is_lost(tmp_path):
    np.save(file := io.BytesIO(), VALUES)
    for content in (
        text(header=[]),
        text(";", with_commas, []),
        text(" ", header=[]),
        file.getvalue(),
    ):
        table = read(tmp_path, content)
        np.testing.assert_array_equal(table.numbers(["c1", "c2", "c3"]), VALUES)
        with pytest.raises(gp.DataError, match="no header"):
            table.numbers(["time"])
    assert read(tmp_path, pd.DataFrame(VALUES).to_csv(index=False)).names == ["0", "1", "2"]


def test_complex_numbers_become_two_columns(tmp_path):
    np.savez(file := io.BytesIO(), r=[1 + 2j, -3j], s=[1.0, 2])
    for content in (file.getvalue(), "r,s\n(1+2j),1\n0-3i,2\n"):
        table = read(tmp_path, content)
        assert table.numbers(table.resolved(["r", "s"])).tolist() == [[1, 2, 1], [0, -3, 2]]


def test_a_cell_that_is_only_a_mark_starts_no_comment(tmp_path):
    table = read(tmp_path, "#,y\n1,2\n%,3\n#,4\n2,5\n3,6\n")
    assert table.numbers(["y"]).ravel().tolist() == [2, 3, 4, 5, 6]


def test_what_is_passed_over_is_said(tmp_path):
    notes = " ".join(read(tmp_path, "Title\n" + SAVINGS["empty rows"]).notes)
    assert "1 line(s) of text" in notes
    assert "9 empty or comment row(s)" in notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("y\n", "no rows"),
        ("u;y\n# none\n", "no rows"),
        ("y\n1\n\n2\n", "row 2 is empty"),
        ("u,y\n1,2\n3,\n4,5\n", "row 2 is empty"),
        ("u,y\n1,2\n3,#N/A\n4,5\n", "'#N/A'"),
        ("y,u\n1,2\n#N/A,3\n4,5\n", "'#N/A'"),
        ('u,y\n1,2.5\n3,"12,5"\n4,5.25\n', "'12,5'"),
        ("u,y\n1,2\n3,5%\n4,5\n", "'5%'"),
        ('u,y\n1,"1,234"\n2,"5,678"\n', "decimal mark or a separator of thousands"),
        ("u,y\n1,2\n3,4,5\n6,7\n8,9\n1,2\n", "row 2 .* has 3 cell"),
        ("u y\n1 2\n3\n6 7\n8 9\n1 2\n", "row 2 .* has 1 cell"),
        ("u,y\n1,2,3\n4,5,6\n", "2 name.*3 cells"),
        ("u,y\nV,A\n1,2\n4,5\n", "could be the header"),
        ("0,1\n0.5,0.6\n1.5,0.2\n", "names or data"),
        ("u;y\n1;1.234\n2;5.678\n", "decimal mark or a separator of thousands"),
        ("u,y\n" + "1,2\n" * 998 + '1,"1,234"\n1,2\n', "decimal mark or a separator"),
        ("y,y\n1,2\n", "two columns named"),
        ("u,y\n1,2\n3,4\nu,y\n5,6\n7,8\n", "row 3 holds 'y'"),
        ("k,y\na,2\nb,4\nc,1\nTotal,7\n", "'Total'"),
        ('y,k\n1,a\n2,"b\n3,c\n4,d\n', "quotation mark"),
        (b"\x7fELF\0\0\1", "known format"),
        ("y" + ",a" * 10_001 + "\n", "the limit"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(gp.DataError, match=cause):
        read(tmp_path, content).numbers(["y"])


def test_nothing_is_unpickled_and_a_huge_file_is_refused_unread(tmp_path, monkeypatch):
    np.save(file := io.BytesIO(), np.array([print, 1]), allow_pickle=True)
    with pytest.raises(gp.DataError, match="allow_pickle"):
        read(tmp_path, file.getvalue())
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(gp.DataError, match="the limit"):
        read(tmp_path, text())


@given(st.text(',;\t "#\n\r-.e12uy\xa0\x0c', max_size=60))
def test_any_text_gives_numbers_or_a_data_error(tmp_path_factory, content):
    try:
        table = read(tmp_path_factory.getbasetemp(), content)
        values = table.numbers(table.names)
    except gp.DataError:
        return
    assert values.shape == (table.rows, len(table.names))
