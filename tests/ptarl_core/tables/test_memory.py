"""What a file unpacks to never lies in memory at once. Each case has a process of its own."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from ptarl_core.tables.reader import inspect_table, read_page
from tests.ptarl_core.tables import packed

MOST_MB = 450
PROGRAM = """
import io, re, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30,) * 2)
from ptarl_core.errors import LimitError
from ptarl_core.tables import *
file, limits = io.BytesIO(sys.stdin.buffer.read()), Limits(2**24, max_shared_strings_bytes=2**20)
a = Column(name="a", type="numeric")
expected = RowSpec([a], [a])
try:
    print({})
except LimitError as error:
    print(error)
print(re.findall(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[0])
"""
UPLOAD = "inspect_table(file, None, limits).n_rows"
PREDICT = "rows_from_file(file, expected, FileOptions(), limits).table.n_rows"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


def outcome(expression, content):
    command = [sys.executable, "-c", PROGRAM.format(expression)]
    result = subprocess.run(command, input=content, capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr.decode()
    printed, kilobytes = result.stdout.decode().splitlines()
    assert int(kilobytes) < MOST_MB * 1000
    return printed


@pytest.mark.parametrize(
    "kind", ["dictionary", "categorical", "list", "struct", "prefixes", "fixed width"]
)
@pytest.mark.slow
def test_shared_text_counts_as_it_is_decoded(kind):
    content = packed.shared_text(kind, 16_384, a=1)
    assert len(content) < 50_000
    assert "max_unpacked_bytes" in outcome(UPLOAD, content)


def test_a_column_that_the_model_does_not_use_is_not_decoded():
    content = packed.shared_text("dictionary", 65_536, a=1)
    assert outcome(PREDICT, content) == outcome(PREDICT, gzip.compress(content)) == "65536"


@pytest.mark.server
def test_a_stored_file_is_read_again_in_pieces():
    expression = (
        "(info := inspect_table(file)).n_rows, "
        "sum(rows.table.n_rows for rows in stored_batches(file, info, expected)), "
        "len(read_page(file, info, 16_000, 10, 2**20)[0]['note'])"
    )
    content = packed.shared_text("dictionary", 16_384, a=1)
    assert outcome(expression, content) == "16384 16384 30000"
    page = "read_page(file, inspect_table(file), 0, 10_000, 2**26)"
    assert "max_page_bytes" in outcome(page, content)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: packed.workbook([packed.TEXT], 65_536, 1), "max_unpacked_bytes"),
        (lambda: packed.workbook(["x" * 500_000], 2, 5000), "Line 1 is longer than"),
        (lambda: packed.workbook(["x"] * 100_000, 2, 1), "max_shared_strings_bytes"),
        (lambda: packed.sparse_lines(100_000, 2000), "max_unpacked_bytes"),
        (lambda: packed.sparse_lines(100_000, 100_000), "max_columns"),
        (lambda: b'{"a": 1}\n{"a": "%b"}' % (b"x" * 41 * 2**20), "Line 2 is longer than"),
        (lambda: gzip.compress(b"a,b\n" + b"1,%b\n" % (b"x" * 999) * 20_000), "max_unpacked_bytes"),
        (lambda: packed.parquet({"a": [np.zeros(2_000_000, np.int8)]}), "max_cell_length"),
    ],
    ids=["sheet", "sheet row", "strings", "sparse", "keys", "json line", "gzip", "list"],
)
@pytest.mark.server
def test_other_small_files_that_stand_for_much_are_refused_by_name(make, named):
    assert named in outcome(UPLOAD, make())


def test_pieces_join_up_whatever_the_columns_are(monkeypatch):
    n = 600
    texts = [None if i % 7 == 0 else f"t{i % 50}" * (i % 9 + 1) for i in range(n)]
    columns = [
        pa.array([{"x": i, "y": [t, t]} for i, t in enumerate(texts)]),
        pa.array([[("k", t)] for t in texts], pa.map_(pa.string(), pa.string())),
        pa.array(texts).dictionary_encode(),
        pa.array(texts, pa.large_string()),
        pa.array(texts, pa.string_view()),
        pa.array(texts, pa.json_()),
        pa.array(range(n)),
    ]
    table = pa.table(columns, ["a.b", "map", "twice", "twice", "view", "json", "n"])
    file = io.BytesIO(packed.parquet(table, row_group_size=250))
    whole = read_page(file, inspect_table(file), 0, n)
    assert [(row["n"], row["twice"], row["twice_2"]) for row in whole] == [
        (i, text, text) for i, text in enumerate(texts)
    ]
    monkeypatch.setattr("ptarl_core.tables.files.parquet._PIECE_BYTES", 3000)
    assert read_page(file, inspect_table(file), 0, n) == whole
