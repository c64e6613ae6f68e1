import pytest

from ptarl_core.errors import TableError
from ptarl_core.tables import FileOptions, Limits, ReadOptions, RowSpec, load_table, read_page
from ptarl_core.tables.reader import retype
from ptarl_core.tables.rows import rows_from_file
from tests.ptarl_core.tables.reading import read
from tests.toys import as_file

HEAD = "@relation r\n@attribute k {1,2} % kinds\n@attribute n real\n@attribute s string\n@data\n"
ROWS = [{"k": "1", "n": 0, "s": "a, 5% {2}"}, {"k": "2", "n": None, "s": "it's"}]
A, B = "'a, 5% {2}'", "'it\\'s'"


def dated(form, *cells):
    rows = "".join(f"'{cell}',1\n" for cell in cells)
    return f"@relation r\n@attribute d date {form}\n@attribute n real\n@data\n{rows}"


def cells_of(table):
    return [row | {"k": str(row["k"])} for row in table.rows]


@pytest.mark.parametrize(
    "rows",
    [
        f"1,0,{A}\n2,,{B}",
        f"1\t0\t{A}\n2\t?\t{B}",
        f'1 0 "a, 5\\% \\173\\u0032}}"\n2 ,\t? , {B}',
        f"1,0,{A} % it's one, {{3}}\n2,?,{B}%two",
        f"{{2 {A}}} % sparse\n2,?,{B}",
        f"1,0,{A}\n{{0\t2,1 ?, 2 {B}}}",
    ],
)
def test_every_way_to_write_a_row(rows):
    table = read(HEAD + rows)
    assert (cells_of(table), table.warnings) == (ROWS, "")
    assert table.column("k").type == "categorical"


def test_a_percent_sign_that_ends_a_value_starts_no_comment():
    table = read(HEAD + "1,5%,x%\n2,6%,y % z\n1,7%,w%z\n")
    assert (table.cells("n"), table.cells("s")) == ([5, 6, 7], ["x%", "y", "w"])


@pytest.mark.parametrize(
    "first", [f"1,0,{A},{{0.5}}", f"1\t0\t{A} {{ 0.5 }} % half", f"{{2 {A}}}, {{0.5}}"]
)
def test_weights_are_a_column_that_is_no_feature(first):
    content = f"{HEAD}2,?,{B}\n{first}\n"
    table = read(content)
    weighed = [ROWS[1] | {"instance_weight": "1"}, ROWS[0] | {"instance_weight": "0.5"}]
    assert cells_of(table) == weighed
    assert table.column("instance_weight").type == "identifier"
    assert "`weight_column`" in table.warnings
    columns = retype(as_file(content), table.info, ReadOptions(), {"instance_weight": "numeric"})
    loaded = load_table(as_file(content), table.info, columns, ["instance_weight"])
    assert loaded.values["instance_weight"].tolist() == [1, 0.5]


@pytest.mark.parametrize(
    "row", ["1,0,a,b", "1,0,'a", "1,0,a,{x}", "{3 a}", "{1}", "{-1 a}", "1,0,{2}", "1,0,a b"]
)
def test_a_wrong_row_is_named(row):
    with pytest.raises(TableError, match="Line 7 is not an ARFF row of 3 values"):
        read(f"{HEAD}1,0,a\n{row}\n")


@pytest.mark.parametrize(
    ("form", "cell", "shown"),
    [
        ("", "2024-02-01T10:00:00", "2024-02-01T10:00:00"),
        ('"dd/MM/yyyy"', "01/02/2024", "2024-02-01"),
        ("MM.dd.yyyy % American", "01.02.2024", "2024-01-02"),
        ("yyyy-dd-MM", "2024-01-02", "2024-02-01"),
        ("yyyy-mm-dd", "2024-03-02", "2024-03-02"),
        ("ddMMyy", "010224", "2024-02-01"),
        ("yyyy", "2024", "2024-01-01"),
        ("\"d MMM yyyy 'at' h:mm a\"", "1 Feb 2024 at 1:05 PM", "2024-02-01T13:05:00"),
        (
            "\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"",
            "2024-02-01T10:00:00.000+0100",
            "2024-02-01T10:00:00+01:00",
        ),
        ('"EEE, d/M/yyyy HH:mm z"', "Thu, 1/2/2024 10:00 GMT", "2024-02-01T10:00:00+00:00"),
        ("HHmm", "1345", "13:45:00"),
    ],
)
def test_a_date_is_read_by_its_format(form, cell, shown):
    table = read(dated(form, cell, "?"))
    assert (table.cells("d"), table.warnings) == ([shown, None], "")


def test_a_date_that_breaks_its_format_is_named():
    with pytest.raises(TableError, match="Line 5, column 'd': '01/13/2024' is not a date"):
        read(dated("dd/MM/yyyy", "01/13/2024"))
    with pytest.raises(TableError, match="has 'ww', which is not read"):
        read(dated("yyyy-ww", "2024-05"))


def test_a_model_reads_other_files_in_the_order_of_the_format():
    columns = [read(dated("dd/MM/yyyy", "01/02/2024")).column("d").rules()]
    for content in ("d\n02/01/1970\n", dated("MM/dd/yyyy", "01/02/1970")):
        rows = rows_from_file(as_file(content), RowSpec(columns, columns), FileOptions(), Limits())
        assert rows.table.values["d"].tolist() == [86_400]


def test_a_dataset_of_version_2_keeps_its_rows():
    content = dated("dd/MM/yyyy", "01/02/2024")
    info = read(content.replace("date dd/MM/yyyy", "string")).info
    info = info.model_copy(update={"reading": info.reading.model_copy(update={"version": 2})})
    assert read_page(as_file(content), info, 0, 1) == [{"d": "2024-01-02", "n": 1}]
