"""What the first release stored is read as it was."""

import json
from pathlib import Path

import pytest

from ptarl_core.tables import FileOptions, Limits, ReadOptions, RowSpec, TableInfo, stored_batches
from ptarl_core.tables.cells.conversion import to_cells
from ptarl_core.tables.reader import inspect_table, read_page, retype
from ptarl_core.tables.rows import rows_from_file
from tests.ptarl_core.tables.reading import read
from tests.ptarl_core.tables.version_1 import FILES
from tests.toys import as_file

RECORDED = json.loads(Path(__file__).with_name("version_1.json").read_text())


def stored(name):
    return as_file(FILES[name]), TableInfo(**RECORDED[name]["info"])


def as_rows(table):
    cells = {name: to_cells(values, table.column(name)) for name, values in table.values.items()}
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


@pytest.mark.parametrize("name", FILES)
def test_a_dataset_keeps_its_rows_though_a_new_upload_gives_others(name):
    file, info = stored(name)
    assert read_page(file, info, 0, 999) == RECORDED[name]["rows"] != read(FILES[name]).rows
    columns = [column.rules() for column in info.columns]
    (scored,) = stored_batches(file, info, RowSpec(columns, columns))
    assert as_rows(scored.table) == RECORDED[name]["rows"]


@pytest.mark.parametrize("name", ["years", "codes", "strays", "workbook", "parquet", "json lines"])
def test_a_model_reads_the_spellings_that_it_was_trained_on(name):
    file, info = stored(name)
    columns = [column.rules() for column in info.columns]
    expected = RowSpec(columns, [column for column in columns if column.name != "region"])
    then = [{k: v for k, v in row.items() if k != "region"} for row in RECORDED[name]["rows"]]
    assert as_rows(rows_from_file(file, expected, FileOptions(), Limits()).table) == then
    (scored,) = stored_batches(file, inspect_table(file), expected)
    assert as_rows(scored.table) == then


def test_a_new_model_reads_an_old_dataset_by_its_own_rules():
    file, info = stored("workbook")
    columns = [column.rules() for column in inspect_table(file).columns]
    (scored,) = stored_batches(file, info, RowSpec(columns, columns[1:3]))
    assert as_rows(scored.table)[1] == {"rate": 12.5, "worked": 30 * 3600}


def test_a_retyped_column_stays_with_its_datasets_version():
    columns = retype(*stored("workbook"), ReadOptions(), {"rate": "categorical"})
    assert {column.reading_version for column in columns} == {1}
