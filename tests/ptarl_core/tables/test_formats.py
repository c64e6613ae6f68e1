"""Typed formats: workbooks, Parquet, JSON and ARFF."""

import gzip
import io
import json
import uuid
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pytest

from ptarl_core.errors import LimitError, TableError
from ptarl_core.tables import Limits
from ptarl_core.tables.files import json_documents
from ptarl_core.tables.files.decoding import guess_encoding
from tests.ptarl_core.tables import packed
from tests.ptarl_core.tables.making import json_lines, xls, xlsx
from tests.ptarl_core.tables.reading import read

ROWS = [
    {"town": "Zürich", "size": 1.5, "n": 30},
    {"town": "St Gallen", "size": None, "n": 20},
    {"town": "Bern", "size": -2.25, "n": 0},
]
FRAME = pd.DataFrame(ROWS)
ARFF = (
    "% Towns\n@RELATION towns\n\n@attribute town {Zürich, 'St Gallen', Bern}\n"
    "@ATTRIBUTE 'size' integer\n@attribute n NUMERIC\n@data\n"
)
SAME_TABLE = {
    **{o: FRAME.to_json(orient=o) for o in ("records", "columns", "index", "split")},
    "indented": FRAME.to_json(indent=2),
    "indented records": json.dumps(FRAME.to_dict("records"), indent=2),
    "with a schema": FRAME.to_json(orient="table", index=False),
    "lists": json.dumps(FRAME.to_dict("list")),
    "wrapped": json.dumps({"data": ROWS}),
    "utf-16 in gzip": gzip.compress(json.dumps(ROWS, ensure_ascii=False).encode("utf-16")),
    "xls": xls([list(ROWS[0]), *(list(row.values()) for row in ROWS)]),
    "arff": ARFF + "Zürich,1.5,30\n% more\n'St Gallen', ?, 20\n\"Bern\",-2.25,0\n",
    "sparse arff": ARFF + "{1 1.5, 2 30}\n{0 'St Gallen', 1 ?, 2 20}\n{0 Bern, 1 -2.25}\n",
}
each_workbook = pytest.mark.parametrize("save", [xlsx, xls])


@pytest.mark.parametrize("name", SAME_TABLE)
def test_the_same_table_with_no_warning(name):
    table = read(SAME_TABLE[name])
    assert (table.rows, table.warnings) == (ROWS, "")


def test_an_array_is_read_whatever_block_an_item_ends_in(monkeypatch):
    rows = [{"n": i, "text": "é]}, " * (i % 7) + "x"} for i in range(40)]
    for size in range(5, 25):
        monkeypatch.setattr(json_documents, "_BLOCK", size)
        assert read(json.dumps(rows, indent=size % 2 or None)).rows == rows


def test_one_object_is_one_row_and_an_index_of_labels_is_kept():
    assert read('{\n "a": 1,\n "b": [2]\n}').rows == [{"a": 1, "b": "[2]"}]
    assert read(FRAME.set_index("town").to_json()).cells("index") == list(FRAME.town)


@pytest.mark.parametrize("save", [json_lines, json.dumps])
def test_json_keeps_long_ids_and_strings_that_look_like_dates(save):
    rows = [{"id": 10**19 + i, "tag": f"2024-01-0{i + 1}T10:00:00Z"} for i in range(3)]
    table = read(save(rows), column_types={"tag": "categorical"})
    assert table.rows == [row | {"id": str(row["id"])} for row in rows]


def test_parquet_durations_uuids_and_text():
    keys = [uuid.UUID(int=2**127 + i) for i in range(2)]
    columns = {
        "took": pa.array([timedelta(hours=26), timedelta(milliseconds=5)], pa.duration("ns")),
        "key": pa.array([key.bytes for key in keys], pa.uuid()),
        "zip": ["10115", "75001"],
        "gaps": ["130", "?"],
    }
    table = read(packed.parquet(columns))
    assert table.rows[0] == {"took": 93_600, "key": str(keys[0]), "zip": "10115", "gaps": 130}
    assert (table.cells("took")[1], table.warnings) == (0.005, "")
    assert "'v' stores numbers as text" in read(packed.parquet({"v": ["1.2", "1.3"]})).warnings


@each_workbook
def test_a_cell_is_read_as_its_format_shows_it(save):
    rows = [["rate", "zip", "worked", "day", "text"], [0.07, 7, 1.25, date(2024, 2, 1), 0.5]]
    formats = {0: "0.0%", 1: "00000", 2: "[h]:mm", 3: "dd/mm/yyyy", 4: '0.0" %"'}
    table = read(save(rows, formats))
    assert table.rows == [
        {"rate": 7, "zip": "00007", "worked": 108_000, "day": "2024-02-01", "text": 0.5}
    ]
    assert (table.column("rate").unit, table.warnings) == ("%", "")


@each_workbook
def test_merged_cells_fill_their_rows_but_a_title_stays_one(save):
    rows = [["Sales"], ["region", "n"], ["north", 1], [None, 2], ["south", 3], [None, None]]
    table = read(save(rows, merged=["A1:B1", "A3:A4", "A5:A6", "B5:B6"]))
    assert (table.cells("region"), table.cells("n")) == (["north", "north", "south"], [1, 2, 3])
    assert "merged in row 3, 5" in table.warnings


def test_formulas_with_no_result_are_told():
    table = read(xlsx([["a", "twice"], [1, "=A2*2"], [2, "=A3*2"]]))
    assert "2 formulas, the first in cell B2" in table.warnings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"a": 1}, {"a": ', "item 2"),
        ('[{"a": 1} {"a": 2}]', "no comma follows item 1"),
        ('[{"a": 1}]\n[{"a": 2}]', "text follows"),
        ('[{"a": 1}, 2]', "Item 2 of the JSON array is not an object"),
        ('[{"a": ' + "[" * 5000, "item 1"),
        ("[[1, 2], [3, 4]]", "Item 1"),
        ("[]", "no rows"),
        ('[{"a": 1},]', "a comma follows the last item"),
        ('```json\n[{"a": 1}]\n```', "code fence"),
        ('{"a": [1, 2], "b": [1]}', "not columns of one length"),
        ('{"a": {"0": 1}', "not a valid JSON table"),
        (ARFF + "Bern,1\n", "Line 8 is not an ARFF row of 3 values"),
        ("@relation r\n@attribute a relational\n@data\n", "Line 2 is no ARFF attribute"),
        ("@relation r\n@attribute a real\n", "no line `@data`"),
        (SAME_TABLE["xls"][:1500], "workbook is damaged"),
    ],
    ids=range(15),
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


@pytest.mark.parametrize("name", ["columns", "records", "xls", "arff"])
def test_limits_hold_for_every_format(name):
    with pytest.raises(LimitError, match="max_columns"):
        read(SAME_TABLE[name], Limits(max_columns=2))
    if name in ("records", "arff"):  # streamed
        assert read(SAME_TABLE[name], Limits(max_document_bytes=50)).rows == ROWS
    else:
        with pytest.raises(LimitError, match="max_document_bytes"):
            read(SAME_TABLE[name], Limits(max_document_bytes=50))


@pytest.mark.parametrize("start", ["x", "xy", "xyz"])
def test_long_utf8_is_known_wherever_a_block_ends(start):
    content = (start + "\n" + "日本語" * 500_000).encode()
    assert guess_encoding(io.BytesIO(content), []) == "utf-8"
