"""Which lines are rows: headers, units, totals, stray quotes and encodings."""

import io

import numpy as np
import pytest

from ptarl_core.tables.files import decoding, delimited
from tests.ptarl_core.tables.making import xlsx
from tests.ptarl_core.tables.reading import read


def sales(north, south, grand=""):
    return f"region,n\nnorth,1\nnorth,2\n{north}\nsouth,4\nsouth,6\n{south}\n{grand}"


@pytest.mark.parametrize(
    "content",
    [
        sales("north Total,3", "south Total,10", "Grand Total,13"),
        sales("Total north,3", "Total south,10", "Total,13"),
        sales("Subtotal,3", "Subtotal,10"),
        sales("Total,3", "TOTAL:,10", "Total,13\nSource: us,"),
        sales("north Ergebnis,3", "south Ergebnis,10", "Gesamtergebnis,13"),
    ],
)
def test_totals_and_subtotals_are_skipped_and_named(content):
    table = read(content)
    assert table.cells("n") == [1, 2, 4, 6]
    assert repr(content.splitlines()[3].partition(",")[0]) in table.warnings
    assert read(content, total_rows="keep").info.n_rows >= 6


def test_a_label_alone_makes_no_total():
    brands = "brand,n\nTotal,5\nBlue,1\nRed,2\nTotal,3\n"
    brands += "Colgate,4\nColgate Total,9\nsubtotal resection,2\nTotal,7\n"
    assert (read(brands).info.n_rows, read(brands).warnings) == (8, "")
    last = "brand,n\nBlue,10\nRed,20\nTotal,50\n"
    assert read(last).info.n_rows == 3
    assert "`total_rows=skip`" in read(last).warnings
    assert read(last, total_rows="skip").info.n_rows == 2


def test_totals_in_a_long_file_stay_out_whatever_its_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_LENGTH", 300)
    groups = "".join(f"g{g},2\n" * 70 + f"g{g} Total,140\n" for g in range(5))
    assert read(f"group,n\n{groups}Total,700\n").cells("n") == [2] * 350


@pytest.mark.parametrize("units", [",-,-", "-,-,-", "----,---,--", ",min,kg", ",(s),"])
def test_a_row_of_units_is_skipped_and_named(units):
    table = read(f"plan,a,b\n{units}\nbasic,1,2\nplus,3,4\nplus,5,6\n")
    assert table.rows[0] == {"plan": "basic", "a": 1, "b": 2}
    assert "line 2" in table.warnings


def test_a_first_row_of_missing_values_is_a_row():
    assert read("plan,a,b\n,-,-\nbasic,1,-\nplus,3,4\nplus,5,6\n").info.n_rows == 4


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("age,churn\n45,churn\n49,stay\n35,churn\n", ["age", "churn"]),
        ("time,n\n2024-01-01,5,0\n2024-01-02,5,1\n", ["time", "n", "column_3"]),
        ("id,price\n1,5.5,0\n2,6.5,1\n", ["id", "price", "column_3"]),
        ("mpg,cyl\nFiat,32.4,4\nVolvo,21.4,4\n", ["column_1", "mpg", "cyl"]),
        ("# of rooms,price\n1,2\n3,4\n", ["# of rooms", "price"]),
        ("#,price\n1,2\n2,4\n", ["#", "price"]),
    ],
)
def test_names_stay_over_their_columns(content, names):
    assert [column.name for column in read(content).info.columns] == names


@pytest.mark.parametrize("names", ["xy", "xyz"])
@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_numpys_commented_header(names, delimiter):
    values, file = np.arange(4.0 * len(names)).reshape(4, -1) / 8, io.BytesIO()
    np.savetxt(file, values, delimiter=delimiter, header=delimiter.join(names))
    table = read(file.getvalue())
    assert table.rows == [dict(zip(names, row, strict=True)) for row in values.tolist()]
    assert table.warnings == ""


def test_stray_quotes_swallow_no_rows_in_silence():
    assert read('a,b,n\nx,p,1\nx,",2\nx,q,3\nx,",4\n').cells("n") == [1, 2, 3, 4]
    strays = 'a,b,n\nx,"p, q",1\nx,"big,2\nx,q,3\nx,12",4\n'
    assert "Row 2, column 'b': a quoted cell holds what look like 3 rows" in read(strays).warnings
    assert read("n,address\n" + '1,"5 Elm St\nTroy, NY"\n' * 5).warnings == ""


def test_blank_rows_are_named():
    assert "row 2 of" in read("a,b\n1,2\n,\n3,4\n").warnings
    assert "row 2 of" in read("a\n1\n\n3\n").warnings
    assert "row 2 of" in read(xlsx([["a", "b"], [1, 2], [], [3, 4]])).warnings
    assert read("a\n1\n3\n\n\n").warnings == ""


def test_one_bad_byte_shows_in_the_warning_however_late_it_comes(monkeypatch):
    monkeypatch.setattr(decoding, "_BLOCK", 100)
    content = "town,n\nZürich,1\n".encode() + b"Bern,2\n" * 100
    assert read(content).warnings == ""
    assert "'ZÃ¼rich'" in read(content + b"Gen\xe8ve,3\n").warnings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_no_block_ends_inside_a_character(monkeypatch, encoding):
    content = ("town,n\r" + "東京😀é,1\rBern,2\r" * 30).encode(encoding)
    for size in range(96, 140, 4):
        monkeypatch.setattr(decoding, "_BLOCK", size)
        assert decoding.guess_encoding(io.BytesIO(content), []) == encoding


def test_padding_does_not_hide_a_windows_file():
    content = b"town,n\n" + (b"Z\xfcrich\0\0,1\n" + b"Bern,2\n" * 9) * 5 + b"\x1a"
    assert read(content).cells("town") == ["Zürich", *["Bern"] * 9] * 5


@pytest.mark.parametrize("zero", [" $ -   ", "$-", "- €", "£ \u2013"])
def test_an_accounting_dash_in_the_first_row_is_a_number(zero):
    sign = zero.strip(" -\u2013")
    table = read(f"item,fee\nrent,{zero}\n" + "".join(f"i{i},{sign}{i}.50\n" for i in range(9)))
    assert (table.rows[0], table.warnings) == ({"item": "rent", "fee": 0}, "")


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("a#b\n1#x\n2#y\n", {"a": 1, "b": "x"}),
        ("a#b\n1,5#2,5\n3,5#4,5\n", {"a": 1.5, "b": 2.5}),
        ("Sales\na~b~c\n1~x y~2\n3~z~4\n5~z~6\n", {"a": 1, "b": "x y", "c": 2}),
        ("Order #\n#1001\n#1002\n", {"Order #": "#1001"}),
        ("flat\nA#1\nB#2\nC#3\nD#4\n", {"flat": "A#1"}),
        ("no#x,n\nA#1,1\nB#2,2\n", {"no#x": "A#1", "n": 1}),
    ],
)
def test_a_rare_delimiter_must_part_every_line_alike(content, first):
    assert read(content).rows[0] == first
