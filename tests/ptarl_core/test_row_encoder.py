import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.preprocessing.row_encoder import RowEncoder
from ptarl_core.tables.rows import Expected, rows_from_json
from tests.toys import json_rows, mixed_csv, prepare

CONTENT = mixed_csv("regression")
ROWS = json_rows(CONTENT)
CELLS = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.floats(-5, 5),
    st.integers(),
    st.sampled_from([7, "7", "", " red ", "RED", "TRUE", 1.0, "?", "c1", [], "2024-02-30"]),
    st.datetimes().map(lambda moment: moment.isoformat(timespec="seconds")),
    st.dates().map(str),
)


@pytest.fixture(scope="module", params=["robust", "quantile", None])
def readers(request):
    table, config = prepare(CONTENT)
    plan = make_plan(table, config, 0)
    encoder = Encoder.fit(table, plan.features, plan.rows["train"], request.param)
    features = [table.column(name) for name in plan.features]
    return encoder, RowEncoder(encoder, features), Expected(table.columns, features)


def agree(readers, rows):
    encoder, row_encoder, expected = readers
    if (cells := row_encoder.read(rows)) is None:
        return False
    table = rows_from_json(rows, expected).table
    assert [*table.warnings, *encoder.news(table)] == []
    one, other = row_encoder.encoded(cells, len(rows)), encoder.encode(table)
    np.testing.assert_array_equal(one.numbers, other.numbers)
    np.testing.assert_array_equal(one.categories, other.categories)
    return True


def test_ordinary_rows_take_the_quick_way(readers):
    assert sum(agree(readers, ROWS[i : i + 2]) for i in range(0, 400, 2)) > 180


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(list(ROWS[0])), CELLS)
def test_what_it_takes_it_reads_as_the_long_way_does(readers, name, cell):
    agree(readers, [ROWS[0] | {name: cell}])
