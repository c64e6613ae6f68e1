import numpy as np
import pandas as pd
import pytest

from ptarl_core.tables import (
    Column,
    Columns,
    FileOptions,
    Limits,
    ReadOptions,
    RowSpec,
    inspect_table,
    rows_from_file,
    rows_from_json,
    stored_batches,
)
from ptarl_core.tables.cells.conversion import to_cells
from ptarl_core.tables.frames import rows_from_frame
from ptarl_core.tables.plain_cells import plain_reader
from tests.toys import as_file

SHOP = Column(name="shop", type="categorical", optional=True)
COLUMNS = [SHOP, Column(name="a", type="numeric"), Column(name="b", type="numeric")]
SPEC = RowSpec(COLUMNS, COLUMNS)


def from_json(rows):
    return rows_from_json(rows, SPEC).table


def from_file(text):
    return rows_from_file(as_file(text), SPEC, FileOptions(), Limits()).table


def from_dataset(text):
    (rows,) = stored_batches(as_file(text), inspect_table(as_file(text), ReadOptions()), SPEC)
    return rows.table


def from_frame(frame):
    return rows_from_frame(frame, COLUMNS, COLUMNS, "model")


@pytest.mark.parametrize(
    ("read", "rows", "shops"),
    [
        (from_json, [{"a": 1, "b": 2}, {"a": 3, "b": 4}], [None, None]),
        (from_json, [{"a": 1, "b": 2}, {"shop": 17.0, "a": 3, "b": 4}], [None, "17"]),
        (from_json, Columns({"a": [1, 3], "b": [2, 4]}), [None, None]),
        (from_json, Columns({"shop": [17, "17"], "a": [1, 3], "b": [2, 4]}), ["17", "17"]),
        *(
            (read, *case)
            for read in (from_file, from_dataset)
            for case in (
                ("a,b\n1,2\n3,4\n", [None, None]),
                ("1,2\n3,4\n", [None, None]),
                ("17.0,1,2\n17,3,4\n", ["17", "17"]),
                ("a,b,SHOP\n1,2,17.0\n3,4,\n", ["17", None]),
            )
        ),
        (from_frame, pd.DataFrame({"a": [1, 3], "b": [2, 4]}), [None, None]),
        (from_frame, np.array([[1, 2], [3, 4]]), [None, None]),
        (from_frame, np.array([[17.0, 1, 2], [np.nan, 3, 4]]), ["17", None]),
    ],
)
def test_rows_may_leave_out_an_optional_feature(read, rows, shops):
    table = read(rows)
    assert [to_cells(table.values[c.name], c) for c in COLUMNS] == [shops, [1, 3], [2, 4]]
    assert not [warning for warning in table.warnings if "header" not in warning]


def test_an_id_is_one_label_however_it_is_typed():
    assert set(map(plain_reader(SHOP), [17, 17.0, "17", " 17.0"])) == {"17"}
