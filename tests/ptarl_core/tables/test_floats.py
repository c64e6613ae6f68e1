"""Binary floats are read as the numbers that were meant."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.api.protocols.tensors import read_request
from ptarl_core.errors import LimitError
from ptarl_core.tables import Column, Columns, FileOptions, Limits, RowSpec, frames, read_page
from ptarl_core.tables.rows import rows_from_file, rows_from_json
from ptarl_core.tables.schema import READING_VERSION
from tests.ptarl_core.tables.making import json_lines, xls, xlsx
from tests.ptarl_core.tables.reading import read
from tests.toys import as_file

IDS = [7, 9_999_999_999, 10**10, 12_345_678_901, -123_456_789_012_345, 4_111_111_111_111_111]
ROWS = [{"id": float(number), "x": 1} for number in IDS] + [{"id": None, "x": 1}]
X, GRADE = (
    Column(name="x", type="numeric"),
    Column(name="grade", type="categorical", reading_version=READING_VERSION),
)


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def as_java_writes_it(workbook):
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b">12345678901<", b">1.2345678901E10<"))
        file = new.fp
    return file.getvalue()


SHEET = [["id", "x"], *(list(row.values()) for row in ROWS)]
FILES = {
    "parquet": pd.DataFrame(ROWS).to_parquet(),
    "parquet with NaN": parquet(id=np.array([*IDS, np.nan]), x=[1] * 7),
    "json": json.dumps(ROWS),
    "json lines": json_lines(ROWS),
    "xlsx": as_java_writes_it(xlsx(SHEET)),
    "xls": xls(SHEET),
}


@pytest.mark.parametrize("name", FILES)
def test_a_long_id_keeps_its_digits(name):
    rows = rows_from_file(as_file(FILES[name]), RowSpec([X], [X], ["id"]), FileOptions(), Limits())
    assert rows.kept["id"] == [*map(str, IDS), None]
    assert read(FILES[name], column_types={"id": "text"}).cells("id") == [*map(str, IDS), None]


def test_large_quantities_stay_numbers():
    masses = [5.97e24, 6.4e23, 1e16, 12_345_678_901.5]
    assert read(parquet(mass=masses)).cells("mass") == masses


@pytest.mark.parametrize("n_copies", [1, 20])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_narrow_float_is_the_category_that_was_meant(dtype, n_copies):
    grades, labels = np.array([0.1, 2.7, 3, np.nan] * n_copies, dtype), ["0.1", "2.7", "3"]
    assert read(parquet(g=grades), column_types={"g": "text"}).cells("g")[:4] == [*labels, None]
    frame = pd.DataFrame({"grade": grades})
    fitted = frames.table_from_frame(frames.as_frame(frame), {"grade": "categorical"}, named=True)
    for table in (fitted, frames.rows_from_frame(frame, [GRADE], [GRADE], "model")):
        assert table.values["grade"].labels == labels


def test_version_2_keeps_every_digit_of_a_16_bit_float():
    content, digits = parquet(grade=np.array([0.1], "float16")), 0.0999755859375
    info = read(content).info
    info = info.model_copy(update={"reading": info.reading.model_copy(update={"version": 2})})
    assert read_page(as_file(content), info, 0, 1) == [{"grade": digits}]
    old = [GRADE.model_copy(update={"reading_version": 2})]
    rows = rows_from_file(as_file(content), RowSpec(old, old), FileOptions(), Limits())
    assert rows.table.values["grade"].labels == [str(digits)]


def test_a_frames_category_of_long_floats_keeps_its_digits():
    frame = pd.DataFrame({"grade": pd.Categorical([12_345_678_901.0, None, 0.5])})
    table = frames.rows_from_frame(frame, [GRADE], [GRADE], "model")
    assert table.values["grade"].labels == ["12345678901", "0.5"]


@pytest.mark.parametrize("n_copies", [1, 20])
@pytest.mark.parametrize("bits", [16, 32])
def test_a_narrow_tensor_holds_what_was_meant(bits, n_copies):
    meant = [0.1, -2.7, 3, 32_768] * n_copies
    values = np.array(meant, f"<f{bits // 8}")
    tensor = {"name": "a", "shape": [len(meant)], "datatype": f"FP{bits}"}

    def cells(fields, tail=b""):
        head = json.dumps({"inputs": [tensor | fields]}).encode()
        return [row["a"] for row in read_request(head + tail, str(len(head)), 32, 1000)[1]]

    assert cells({"parameters": {"binary_data_size": values.nbytes}}, values.tobytes()) == meant
    assert cells({"data": values.tolist()}) == meant
    written = [0.123456789012, None, "x", 1e300] * n_copies
    assert cells({"data": written}) == written


@pytest.mark.parametrize("name", ["x", "grade", "id"])
def test_json_cells_are_held_to_the_limit(name):
    spec = RowSpec([X, GRADE], [X, GRADE], may_keep=("id",), max_cell_length=5)
    row = {"x": "12345", "grade": "ééééé", "id": "abcde", "unused": "y" * 9}
    assert rows_from_json([row], spec).kept == {"id": ["abcde"]}
    rows = [row, row | {name: "123456"}]
    for form in (rows, Columns({key: [r[key] for r in rows] for key in row})):
        with pytest.raises(LimitError, match=f"Row 2, column '{name}'.*max_cell_length"):
            rows_from_json(form, spec)
