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


def test_ordinary_rows_are_taken(readers):
    assert sum(agree(readers, ROWS[i : i + 2]) for i in range(0, 400, 2)) > 180


def test_what_it_takes_it_reads_as_the_long_way_does(readers):
    taken = []

    @settings(derandomize=True, database=None, deadline=None, max_examples=300)
    @given(st.sampled_from([column.name for column in readers[2].features]), CELLS)
    def check(name, cell):
        taken.append(agree(readers, [ROWS[0] | {name: cell}]))

    check()
    assert 20 < sum(taken) < len(taken) - 20


@pytest.mark.parametrize(
    "cells",
    [{"a": 1}, {"a": None}, {"day": "2024-02-29"}, {"when": "2001-02-03 04:05:06"}, {"flag": True}],
)
def test_each_plain_kind_of_cell_is_taken(readers, cells):
    assert agree(readers, [ROWS[0] | cells])


@pytest.mark.parametrize(
    "cells", [{"a": "1,5"}, {"b": None}, {"b": 1e9}, {"day": "1/2/2024"}, {"colour": "mauve"}]
)
def test_a_cell_that_needs_a_guess_or_a_warning_is_declined(readers, cells):
    assert not agree(readers, [ROWS[0] | cells])
