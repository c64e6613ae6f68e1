import pandas as pd
import pytest

from ptarl_core.errors import ConfigError
from ptarl_core.tables import ReadOptions
from ptarl_core.tables.profiling import survey
from ptarl_core.tables.reader import retype
from tests.ptarl_core.tables.reading import read, read_column
from tests.toys import as_file, prepare

MANY = [f"{i}.5" for i in range(100)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "+3", " 4 ", "1e3", ".5"], [1, -2, 3, 4, 1000, 0.5]),
        (["1,5", "-2,25", "3"], [1.5, -2.25, 3]),
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1 234,5", "1\u00a0234", "1\u202f000"], [1234.5, 1234, 1000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.50", "-$3", "$-4", "($5.25)"], [1200.5, -3, -4, -5.25]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["3 kg", "4.5 kg"], [3, 4.5]),
        (["\u22125", "6-", "(7)", "８"], [-5, -6, -7, 8]),
        (["1", "?", "NA", "n/a", "", " ", "#DIV/0!", "NaN", "-", "2"], [1, *[None] * 8, 2]),
    ],
)
def test_numbers(cells, values):
    table = read_column(cells)
    assert (table.column("x").type, table.cells("x")) == ("numeric", values)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["2024-01-31", "2024/2/1", "NA"], ["2024-01-31", "2024-02-01", None]),
        (["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"]),
        (["01/02/2024", "2/13/24"], ["2024-01-02", "2024-02-13"]),
        (["31.12.1999", "01.02.99"], ["1999-12-31", "1999-02-01"]),
        (
            ["5 March 2024", "6-Mar-24", "Thu, Mar 7th, 2024"],
            ["2024-03-05", "2024-03-06", "2024-03-07"],
        ),
        (["2024-01", "Feb 2024"], ["2024-01-01", "2024-02-01"]),
        (
            ["2024-01-31 13:45", "2024-01-31T00:00:01.5"],
            ["2024-01-31T13:45:00", "2024-01-31T00:00:01.500000"],
        ),
        (
            ["1/31/2024 12:05 AM", "1/31/2024 1:05:09 pm"],
            ["2024-01-31T00:05:00", "2024-01-31T13:05:09"],
        ),
        (
            ["2024-01-01T01:00:00+02:00", "2024-01-01T01:00Z"],
            ["2023-12-31T23:00:00+00:00", "2024-01-01T01:00:00+00:00"],
        ),
        (["9:30", "23:59:59"], ["09:30:00", "23:59:59"]),
    ],
)
def test_dates(cells, values):
    table = read_column(cells)
    assert (table.column("x").type, table.cells("x"), table.warnings) == ("datetime", values, "")


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "012", "120"],
        ["12345678901234567891", "12345678901234567892"],
        ["0", "1", "2", "3+"],
        ["5A", "3B"],
        ["1.2.10", "1.3.11"],
        ["2023-02-30", "2023-02-31"],
        ["$5", "€5"],
        ["Yes", "No"],
        ["NA", "None", "Gravel", "Nan"],
    ],
)
def test_what_only_looks_like_something_else_stays_as_written(cells):
    table = read_column(cells)
    assert (table.column("x").type, table.cells("x")) == ("categorical", cells)


def test_booleans():
    assert read_column(["TRUE", "false", "", "True"]).cells("x") == [True, False, None, True]


@pytest.mark.parametrize(
    ("cells", "guessed", "option", "settled"),
    [
        (["1,234", "12"], 1234, {"decimal": ","}, 1.234),
        (["1.234", "12"], 1.234, {"decimal": ","}, 1234),
        (["01/02/2024", "03/04/2024"], "2024-01-02", {"date_order": "dmy"}, "2024-02-01"),
    ],
)
def test_true_ambiguity_names_the_column_and_the_option(cells, guessed, option, settled):
    table = read_column(cells)
    assert table.cells("x")[0] == guessed
    assert "Column 'x'" in table.warnings
    assert f"`{next(iter(option))}`" in table.warnings
    table = read_column(cells, **option)
    assert (table.cells("x")[0], table.warnings) == (settled, "")


def test_one_column_settles_another():
    table = read("a|b|c|d\n1.234|0,5|01/02/2024|13/02/2024\n12|1|01/03/2024|14/02/2024\n")
    assert (table.rows[0]["a"], table.rows[0]["c"], table.warnings) == (1234, "2024-02-01", "")


def test_markers_are_judged_for_each_column():
    table = read("n,kind,country,job\n1,aaa,US,?\nNA,NA,NA,cook\n3,bbb,DE,cook\n")
    assert table.rows[:2] == [
        {"n": 1, "kind": "aaa", "country": "US", "job": None},
        {"n": None, "kind": None, "country": "NA", "job": "cook"},
    ]


def test_stated_markers_add_to_the_detected_ones_unless_those_are_dropped():
    content, markers = "n,job\n-999.0,?\n2.5,none\n3,cook\n?,NULL\n", ["-999", " none"]
    table = read(content, missing_values=markers)
    assert table.cells("n") == [None, 2.5, 3, None]
    assert table.cells("job") == [None, None, "cook", None]
    assert table.column("n").min == 2.5
    table = read(content, missing_values=markers, detect_missing_values=False)
    assert table.cells("n") == [None, 2.5, 3, None]
    assert table.cells("job") == ["?", None, "cook", "NULL"]


def test_a_marker_for_one_column_retypes_no_other():
    content = pd.DataFrame({"zip": ["10115", "75001"], "level": [-200, 5]}).to_parquet()
    assert read(content, missing_values=["-200"]).rows[0] == {"zip": "10115", "level": None}


def test_a_dataset_of_version_2_detects_no_markers_beside_its_stated_ones():
    content, options = "job\n?\ncook\nx\n", ReadOptions(missing_values=["x"])
    info = read(content, missing_values=["x"]).info
    old = info.model_copy(update={"reading": info.reading.model_copy(update={"version": 2})})
    for stored, markers in ((info, ["?", "x"]), (old, ["x"])):
        (column,) = retype(as_file(content), stored, options, {"job": "text"})
        assert column.missing_values == markers


def test_a_slip_among_many_numbers_is_missing_and_told():
    table = read_column([*MANY, "about 5"])
    assert (table.column("x").type, table.cells("x")[-1]) == ("numeric", None)
    assert "'about 5'" in table.warnings
    table = read_column([*MANY, *["low"] * 10])
    assert table.cells("x")[-1] == "low"
    assert "mostly numbers" in table.warnings


def test_a_slip_with_the_other_decimal_mark_hides_no_true_value():
    table = read_column([*(cell.replace(".", ",") for cell in MANY), "1.5"])
    assert (table.cells("x")[1], table.cells("x")[-1]) == (1.5, None)


def test_identifiers_and_free_text():
    rows = (
        f"{i + 1},{i * 7 + 100},u{i}x,said thing {i} here,{i * 13 + 5},{i % 3},{i % 25:03}"
        for i in range(100)
    )
    table = read("\n".join(["Order,customerId,token,comment,price,store_id,zip", *rows]))
    assert [column.type for column in table.info.columns] == [
        *["identifier"] * 3,
        "text",
        "numeric",
        "numeric",
        "categorical",
    ]


def test_profiles():
    table = read("n,c,d\n3,a,2024-01-02\n3.0,b,2024-01-01\n-1,a,\n")
    n, c, d = table.info.columns
    assert (n.n_distinct, n.min, n.max) == (2, -1, 3)
    assert [(top.value, top.count) for top in c.top_values] == [("a", 2), ("b", 1)]
    assert (d.min, d.max, d.n_missing) == ("2024-01-01", "2024-01-02", 1)


def test_counting_stops_but_the_rest_of_the_profile_is_exact(monkeypatch):
    monkeypatch.setattr(survey, "_MAX_DISTINCT", 200)
    monkeypatch.setattr("ptarl_core.tables.files.delimited.BLOCK_LENGTH", 2000)
    rows = [f"{i}.5,u{i}" for i in range(2000)] + ["NA,?", "-7,"]
    x, key = read("\n".join(["x,key", *rows])).info.columns
    assert (x.type, x.min, x.max, x.n_distinct_is_exact) == ("numeric", -7, 1999.5, False)
    assert (key.type, key.n_missing, key.n_distinct_is_exact) == ("identifier", 2, False)


def test_a_job_can_retype_a_column_with_nothing_lost():
    content = "zip,day,grade,y\n" + "".join(
        f"00{i},2024010{i},{i}.50,{i % 2}\n" for i in range(1, 10)
    )
    types = {"zip": "numeric", "day": "datetime", "grade": "categorical"}
    table = prepare(content, column_types=types)[0]
    assert (table.values["zip"][0], table.values["day"][0]) == (1, 1_704_067_200)
    assert table.values["grade"].labels[0] == "1.50"
    with pytest.raises(ConfigError, match="'zip' cannot be numeric, for it holds 'n1'"):
        prepare(content + "n1,20240101,1,0\n", column_types=types)
