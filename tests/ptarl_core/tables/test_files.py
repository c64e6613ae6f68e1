import datetime
import gzip
import io
import json
import random
import zipfile

import openpyxl
import pandas as pd
import pytest

from ptarl_core.errors import LimitError, TableError
from ptarl_core.tables.files import delimited, json_lines
from ptarl_core.tables.options import Limits
from ptarl_core.tables.reader import inspect_table, read_page
from tests.ptarl_core.tables.reading import read
from tests.toys import as_file

ROWS = [
    {"town": "Zürich", "size": 1.5, "n": 30},
    {"town": "Bern", "size": None, "n": 20},
    {"town": "Bern", "size": -2.25, "n": 40},
]
HEADER, BODY = "town,size,n\n", "Zürich,1.5,30\nBern,,20\nBern,-2.25,40\n"
CSV = HEADER + BODY
FRAME = pd.DataFrame(ROWS)


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


SAME_TABLE = {
    **{
        name: CSV.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
    },
    **{f"delimiter {d!r}": CSV.replace(",", d) for d in (";", "\t", "|", ", ")},
    **{
        f"line end {e!r}": CSV.replace("\n", e)
        for e in ("\r\n", "\r", "\n\n", ",\n", "\n  \n", "\n,,\n")
    },
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped(**{"d/t.csv": CSV, "__MACOSX/._t.csv": "x", "README.txt": "x"}),
    "parquet": FRAME.to_parquet(),
    "parquet in gzip": gzip.compress(FRAME.to_parquet()),
    "jsonl": "\n".join(json.dumps({k: v for k, v in row.items() if v is not None}) for row in ROWS),
    "jsonl of mixed types": "\n".join(map(json.dumps, [ROWS[0] | {"n": "30"}, *ROWS[1:]])),
    "xlsx": workbook(data=[["Report"], [], [None, *ROWS[0]], *([None, *r.values()] for r in ROWS)]),
    "decimal comma": CSV.replace(",", ";").replace(".", ","),
    "sep hint": "sep=;\n" + CSV.replace(",", ";"),
    "title": "Towns of 2024\n\n" + CSV,
    "padded title": "Towns,,\nExported,2024-01-31,\n,,\n" + CSV,
    "two header rows": "place,measures,measures\n" + CSV,
    "units row": HEADER + "-,(ha),kg\n" + BODY,
    "padded names": " town , size,n \n" + BODY,
    "separator after rows only": HEADER + BODY.replace("\n", ",\n"),
    "separator after header only": "town,size,n,\n" + BODY,
    "quotes after spaces": '"town", "size", "n"\n"Zürich", "1.5", 30\n'
    '"Bern", "", 20\n"Bern", -2.25, 40\n',
    "single quotes": CSV.replace("Bern", "'Bern'"),
    "spaces": "town size n\nZürich 1.5  30\nBern NA 20\nBern -2.25 40 \n",
    "decomposed accent": CSV.replace("ü", "u\u0308"),
    "header again": HEADER + BODY.replace("Bern,,", HEADER + "Bern,,"),
    "footer": CSV + "\nSource: the census\n",
    "padded footer": CSV + "Source: the census,,\n",
    "totals": CSV + "Total,-0.75,90\n",
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_the_same_table_however_it_is_saved(name):
    assert read(SAME_TABLE[name]).rows == ROWS


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("cp1252", "`encoding`"),
        ("title", "line 1 ('Towns of 2024')"),
        ("two header rows", "line 1 ('place')"),
        ("header again", "header is repeated"),
        ("footer", "line 6: 'Source"),
        ("totals", "'Total'"),
    ],
)
def test_what_is_skipped_or_guessed_is_told(name, told):
    assert told in read(SAME_TABLE[name]).warnings


def test_the_reply_says_how_the_file_was_read():
    info = read(gzip.compress(("Title\n" + CSV.replace(",", ";")).encode("utf-16"))).info
    expected = {
        "format": "csv",
        "compression": "gzip",
        "encoding": "utf-16",
        "delimiter": ";",
        "first_data_line": 3,
    }
    assert expected.items() <= dict(info.reading).items()
    assert read(CSV).info.warnings == []


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(),
        FRAME.reset_index(names="Unnamed: 0").to_csv(index=False),
        '"town","size","n"\n"1","Zürich",1.5,30\n"2","Bern",NA,20\n"3","Bern",-2.25,40\n',
        pd.concat({"all": FRAME}, axis=1).rename_axis("row").to_csv(),
    ],
    ids=["pandas", "pandas twice", "R", "pandas with two header rows"],
)
def test_an_index_column_is_an_identifier(content):
    table = read(content)
    assert table.info.columns[0].type == "identifier"
    assert [dict(list(row.items())[1:]) for row in table.rows] == ROWS


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 3),
        ("junk line\n" + BODY, ["column_1", "column_2", "column_3"], 3),
        ("a,x\nb,y\na,y\nb,x\n", ["column_1", "column_2"], 4),
        ("colour,shape\nred,round\nblue,round\n", ["colour", "shape"], 2),
        ("0,1,2\n5.5,6,7\n8.5,9,1\n", ["0", "1", "2"], 2),
        ("country,2020,2021\nPeru,5,6\nChad,7,8\n", ["country", "2020", "2021"], 2),
        ("a,a,,a_2,\n1,2,3,4,\n5,6,7,8,\n", ["a", "a_3", "column_3", "a_2"], 2),
        ("a,empty,b\n1,,2\n3,,4\n", ["a", "empty", "b"], 2),
        ("x,kind\noops,a\n1,a\n2,b\n3,b\n4,a\n", ["x", "kind"], 5),
        ("x,y\n,\nNA,NA\n1,2\n3,4\n", ["x", "y"], 3),
        ("Report,,,\nPeriod,2024,,\nname,a,b,c\nx,1,2,3\ny,4,5,6\n", ["name", "a", "b", "c"], 2),
        ("who,who\ncity,job\nOslo,vet\nOslo,cook\nRome,vet\n", ["city", "job"], 3),
        ("1,2,3,y\n0.5,0.6,0.7,a\n0.1,0.2,0.3,a\n", ["1", "2", "3", "y"], 2),
        ("a,b\n1,2\n\x1a", ["a", "b"], 1),
        ("weight\n1,5\n2,25\n", ["weight"], 2),
        ("full name\nAda King\nAlan Kay\n", ["full name"], 2),
    ],
)
def test_headers_and_names(content, names, n_rows):
    info = read(content).info
    assert ([column.name for column in info.columns], info.n_rows) == (names, n_rows)


def test_quoted_cells_keep_what_they_hold():
    table = read('t,n\n"a,b",1\n"two\nlines",2\n"say ""hi""",3\n5" nail,4\n"C:\\",5\n')
    assert table.cells("t") == ["a,b", "two\nlines", 'say "hi"', '5" nail', "C:\\"]
    assert read('t,n\n"say \\"hi\\", Bo",1\nb,2\n').cells("t") == ['say "hi", Bo', "b"]


def test_each_guess_can_be_overridden():
    assert read(CSV, has_header=False).rows[0] == {
        "column_1": "town",
        "column_2": "size",
        "column_3": "n",
    }
    assert read("1,2\n3,4\n", has_header=True).rows == [{"1": 3, "2": 4}]
    assert read(BODY, column_names=list(ROWS[0])).rows == ROWS
    assert read("9,9,9\n" + CSV, skip_lines=1).rows == ROWS
    assert read(CSV.replace(",", "~"), delimiter="~").rows == ROWS
    assert read("t,n\n東京,1\n".encode("shift_jis"), encoding="shift_jis").cells("t") == ["東京"]
    assert read('t,n\n"a,1\nb,2\n', quote="none").cells("t") == ['"a', "b"]


def test_a_workbook_with_several_sheets():
    book = workbook(
        one=[["d", "ok"], [datetime.date(2024, 2, 1), True]], two=[["x", "y"], [1.234, 2]]
    )
    assert read(book).rows == [{"d": "2024-02-01", "ok": True}]
    assert "'two'" in read(book).warnings
    assert read(book, sheet="two").rows == [{"x": 1.234, "y": 2}]


def test_a_ragged_row_is_refused_or_mended_with_its_line_number():
    content = 'a,b,c\n1,"x\ny",3\n\n4,z\n5,z,6\n'
    with pytest.raises(TableError, match=r"Line 5 has 2 fields, but the table has 3.*ragged_rows"):
        read(content)
    skipped, padded = read(content, ragged_rows="skip"), read(content, ragged_rows="pad")
    assert (skipped.cells("a"), padded.cells("c")) == ([1, 5], [3, None, 6])
    assert "skipped: line 5" in skipped.warnings
    assert "padded with missing values: line 5" in padded.warnings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b"\xef\xbb\xbf", "empty"),
        (HEADER, "header but no rows"),
        (random.Random(0).randbytes(3000), "binary"),
        (bytes(500), "binary"),
        (b"%PDF-1.7\n", "PDF"),
        ('a,b\n1,2\n3,"x\n4,y\n', "Line 3 has an unclosed quote"),
        ('a,b\n1,"x"\n2,"y\n3,"z"\n4,"w\n5,"v"\n', "Line 3 has an unclosed quote"),
        ('"a,b\n1,2\n', "Line 1 has an unclosed quote"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 fields"),
        ("a,b,c\n1,2\n3,4\n", "Line 2 has 2 fields"),
        ("a,b\n1,2\nstray\n3,4\n5,6\n", "Line 3 has 1 field,"),
        (gzip.compress(CSV.encode())[:-12], "cut short"),
        (zipped(a=CSV, b=CSV), "2 files"),
        (zipped(a=CSV)[:-30], "damaged"),
        (zipped(**{"xl/workbook.xml": "<"}), "workbook is damaged"),
        (FRAME.to_parquet()[:-20], "Parquet file is damaged"),
        ('{"a": 1}\n{"a": \n', "Line 2 is not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("content", "limits", "named"),
    [
        (
            gzip.compress(b"a,b\n" + b"1,2\n" * 10_000),
            Limits(max_unpacked_bytes=9000),
            "max_unpacked_bytes",
        ),
        (
            zipped(t="a,b\n" + "1,2\n" * 10_000),
            Limits(max_unpacked_bytes=9000),
            "max_unpacked_bytes",
        ),
        (CSV, Limits(max_columns=2), "3 columns.*max_columns"),
        (FRAME.to_parquet(), Limits(max_columns=2), "max_columns"),
        (CSV, Limits(max_cell_length=5), "Row 1, column 'town'.*max_cell_length"),
    ],
    ids=range(5),
)
def test_limits(content, limits, named):
    with pytest.raises(LimitError, match=named):
        read(content, limits)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_LENGTH", 5000)
    monkeypatch.setattr(json_lines, "BLOCK_LENGTH", 5000)


@pytest.mark.usefixtures("small_blocks")
def test_what_comes_late_in_a_long_file_still_counts():
    start = "n,t,d\r\n" + "".join(
        f'{i + 5},"a\r\n{i % 3}{"x" * 50}",01/02/2024\r\n' for i in range(3000)
    )
    table = read((start + "0.5,é,13/02/2024\r\n").encode("cp1252"))
    assert table.rows[0]["d"] == "2024-02-01"
    assert table.rows[-1] == {"n": 0.5, "t": "é", "d": "2024-02-13"}
    assert table.cells("n")[:-1] == list(range(5, 3005))
    with pytest.raises(TableError, match="Line 6002 has 2 fields"):
        read(start + "1,2\r\n")
    file = as_file(start)
    assert [row["n"] for row in read_page(file, inspect_table(file), 1000, 200)] == list(
        range(1005, 1205)
    )


@pytest.mark.usefixtures("small_blocks")
def test_a_key_that_appears_late_in_json_lines():
    table = read('{"a": 1}\n' * 2000 + '{"b": [1], "a": "2"}\n')
    assert (table.rows[0], table.rows[-1]) == ({"a": 1, "b": None}, {"a": 2, "b": "[1]"})
