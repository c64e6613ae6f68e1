import io

import numpy as np
import openpyxl
import pytest

from ptarl_core.errors import LimitError, RowsError
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.tables.options import FileOptions, Limits
from ptarl_core.tables.rows import RowSpec, rows_from_file, rows_from_json
from tests.ptarl_core.tables.making import xlsx
from tests.toys import as_file, prepare

TRAINING = "id;price;day;code;ok;y\n" + "".join(
    f"u{i};{i},5;{i + 1:02}/03/2024;00{i % 3 + 6};{'TRUE' if i % 2 else 'FALSE'};{i % 2}\n"
    for i in range(25)
)
TABLE = prepare(TRAINING)[0]
FEATURES = TABLE.columns[1:5]
ENCODER = Encoder.fit(TABLE, [column.name for column in FEATURES], np.arange(25), "standard")
ROW = {"price": 1.5, "day": "2024-03-02", "code": "007", "ok": True}


def parse(rows, keep=(), max_rows=None, **options):
    expected = RowSpec(TABLE.columns, FEATURES, keep, max_rows)
    if isinstance(rows, list):
        return rows_from_json(rows, expected)
    return rows_from_file(as_file(rows), expected, FileOptions(**options), Limits())


@pytest.mark.parametrize(
    "rows",
    [
        [ROW],
        [
            {
                "y": "ignored",
                "extra": [1],
                "ok": "true",
                "code": 7,
                "day": "02/03/2024",
                "price": "1,5",
            }
        ],
        [{"PRICE ": "1.5", "Day": "2 Mar 2024", "code": 7.0, "ok": 1}],
        "price,day,code,ok\n1.5,02/03/2024,007,TRUE\n",
        "ok\tcode\textra\tday\tprice\r\ntrue\t7\tx\t2024-03-02\t1,50\r\n".encode("utf-16"),
        "Title\n\nprice;day;code;ok\n1,5;02/03/2024;007;TRUE",
        "u1;1,5;02/03/2024;007;TRUE;1",
        "u1;1,5;02/03/2024;007;TRUE;;",
        '{"price": 1.5, "day": "2024-03-02", "code": "007", "ok": true}\n',
    ],
)
def test_a_row_means_the_same_however_it_is_sent(rows):
    table = parse(rows).table
    encoded, expected = ENCODER.encode(table), ENCODER.encode(TABLE, slice(1, 2))
    np.testing.assert_array_equal(encoded.numbers, expected.numbers)
    np.testing.assert_array_equal(encoded.categories, expected.categories)
    assert ENCODER.warnings(table) == []


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"price": None}, "'price' is missing"),
        ({"price": "NA"}, "'price' is missing"),
        ({"price": float("nan")}, "'price' is missing"),
        ({"price": -1e308}, "'price' is outside the training range"),
        ({"price": 10**400}, "'price' is outside the training range"),
        ({"day": "9999-12-31"}, "'day' is outside the training range"),
        ({"code": "new"}, "did not see ('new')"),
        ({"code": None}, "'code' is missing"),
    ],
)
def test_odd_values_give_finite_inputs_and_a_warning(change, told):
    table = parse([ROW, ROW | change]).table
    assert np.abs(ENCODER.encode(table).numbers).max() < 3
    (warning,) = ENCODER.warnings(table)
    assert warning.startswith("Row 2:")
    assert told in warning


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([ROW, ROW | {"price": "cheap"}], "Row 2, column 'price': 'cheap' is not a number"),
        ([ROW | {"price": "3 kg"}], "'3 kg' is not a number"),
        ([ROW | {"price": [1]}], "Row 1, column 'price': send one value"),
        ([ROW | {"code": {"a": 1}}], "Row 1, column 'code': send one value"),
        ([ROW | {"day": "03/25/2024"}], "Row 1, column 'day'.*order dmy"),
        ([{"price": 1, "day": None, "ok": None}], "lacks the feature 'code'"),
        ([], "no rows"),
        ("price,day,code,ok\n1,,,\nx,,,\n", "Row 2, column 'price': 'x'"),
        ("price,day,ok\n1,2024-01-01,true\n", "lacks the feature 'code'"),
        ("1.5,02/03/2024,007,TRUE\n", "all 6 columns"),
    ],
)
def test_bad_rows_name_the_row_and_the_column(rows, cause):
    with pytest.raises(RowsError, match=cause):
        parse(rows)


def test_a_number_that_reads_two_ways_is_told_or_settled():
    content = "price,day,code,ok\n1.234,2024-03-02,007,true\n"
    assert "`decimal`" in parse(content).table.warnings[0]
    assert parse(content, decimal=".").table.values["price"].tolist() == [1.234]
    assert parse([ROW | {"price": 1.234}, ROW | {"price": "2,5"}]).table.values[
        "price"
    ].tolist() == [1.234, 2.5]


def test_a_model_with_no_date_order_takes_dates_that_show_theirs():
    columns = prepare("day,y\n2024-01-01,0\n2024-01-02,1\n")[0].columns

    def days(*cells):
        rows = rows_from_json([{"day": cell} for cell in cells], RowSpec(columns, columns[:1]))
        return rows.table.values["day"].tolist()

    assert days("01/02/2024", "13/02/2024") == days("2024-02-01", "2024-02-13")
    with pytest.raises(RowsError, match="`date_order`"):
        days("01/02/2024")


def test_a_file_in_another_convention_shows_it_but_a_lone_comma_is_told():
    columns = prepare("a,b,y\n1.5,2.5,0\n2.5,3.5,1\n")[0].columns

    def read(content):
        return rows_from_file(
            as_file(content), RowSpec(columns, columns[:2]), FileOptions(), Limits()
        ).table

    table = read("a;b\n1,5;1,234\n")
    assert (table.values["b"].tolist(), table.warnings) == ([1.234], [])
    assert "'2,125'" in read("a;b\n1.5;1.25\n2.5;2,125\n").warnings[0]


def test_a_workbook_gives_a_model_its_sheet_and_its_kind_of_percentage():
    book = openpyxl.load_workbook(as_file(xlsx([["a", "b"], [0.4, 0.4]], {0: "0%", 1: "0%"})))
    book.create_sheet("Read me", 0).append(["Exported today"])
    book.save(file := io.BytesIO())
    columns = prepare("a,b,y\n10%,0.1,0\n20%,0.2,1\n")[0].columns
    values = rows_from_file(
        file, RowSpec(columns, columns[:2]), FileOptions(), Limits()
    ).table.values
    assert (values["a"].tolist(), values["b"].tolist()) == ([40], [0.4])


def test_kept_columns_pass_through_untouched():
    assert parse([ROW | {"id": 12}, ROW], ["id"]).kept == {"id": [12, None]}
    assert parse("n,price,day,code,ok\n0012,1,,,\n", ["n"]).kept == {"n": ["0012"]}
    with pytest.raises(RowsError, match="`keep` names 'id'"):
        parse([ROW], ["id"])


def test_the_number_of_rows_is_limited():
    for rows in ([ROW] * 3, TRAINING):
        with pytest.raises(LimitError, match="max_predict_rows"):
            parse(rows, max_rows=2)


def test_a_date_becomes_its_parts():
    table = prepare("t,y\n2023-12-31 06:00,0\n2024-02-29 18:30,1\n2024-01-01 00:00,1\n")[0]
    encoder = Encoder.fit(table, ["t"], np.arange(3), "quantile")
    parts = {
        feature.part: knots.x.tolist()
        for feature, knots in zip(encoder.numbers, encoder.knots, strict=True)
    }
    del parts["value"]
    assert parts == {
        "year": [2023, 2024],
        "month": [1, 2, 12],
        "day": [1, 29, 31],
        "weekday": [0, 3, 6],
        "day_of_year": [1, 60, 365],
        "hour": [0, 6, 18.5],
    }


def test_many_categories_cost_a_bounded_embedding():
    table = prepare("c,y\n" + "".join(f"k{i % 15_000},{i % 2}\n" for i in range(45_000)))[0]
    assert Encoder.fit(table, ["c"], np.arange(45_000), "standard").cardinalities == [10_002]
