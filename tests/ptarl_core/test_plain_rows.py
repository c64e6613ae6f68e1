from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptarl_core.preprocessing import unseen
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.tables import Column, plain_table
from ptarl_core.tables.cells.conversion import shown_cells
from ptarl_core.tables.cells.dates import parse_date, parse_dates
from ptarl_core.tables.rows import RowSpec, rows_from_json
from tests.toys import json_rows, mixed_csv, prepare

CONTENT = mixed_csv("regression")
ROWS = json_rows(CONTENT)
DAY_FORMS = [
    "%Y/%m/%d",
    "%d.%m.%y",
    "%m/%d/%Y",
    "%d-%b-%y",
    "%A, %B %d, %Y",
    "%Y%m%d",
    "%b-%y",
    "%YQ2",
]
CELLS = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.floats(-5, 5),
    st.integers(),
    st.sampled_from([7, "7", "", " red ", "RED", "TRUE", 1.0, "?", "c1", [], "2024-02-30"]),
    st.datetimes().map(lambda moment: moment.isoformat(timespec="seconds")),
    st.dates().map(str),
    st.floats().map(str),
    st.dates().map(lambda day: f"{day:%d/%m/%Y}"),
    st.sampled_from(["NA", "1,5", "1e999", 20240131, "2024-01-31 24:00", "13:45", "0999-01-01"]),
)


@pytest.fixture(scope="module", params=["robust", "quantile", None])
def readers(request):
    table, config = prepare(CONTENT)
    plan = make_plan(table, config, 0)
    encoder = Encoder.fit(table, plan.features, plan.rows["train"], request.param)
    features = [table.column(name) for name in plan.features]
    return encoder, RowSpec(table.columns, features)


def agree(readers, rows):
    encoder, expected = readers
    if (read := encoder.read(rows, expected.features)) is None:
        return False
    table = rows_from_json(rows, expected).table
    assert [*table.warnings, *encoder.warnings(table)] == read.warnings
    one, other = encoder.stack([read]), encoder.encode(table)
    np.testing.assert_array_equal(one.numbers, other.numbers)
    np.testing.assert_array_equal(one.categories, other.categories)
    understood = plain_table(read.values, expected.features)
    for column in expected.features:
        one, other = (shown_cells(t.values[column.name], column) for t in (understood, table))
        assert one == other
    return True


def test_ordinary_rows_are_taken(readers):
    assert sum(agree(readers, ROWS[i : i + 2]) for i in range(0, 400, 2)) > 180


def test_what_it_takes_it_reads_as_the_long_way_does(readers):
    taken = []

    @settings(derandomize=True, database=None, deadline=None, max_examples=300)
    @given(st.sampled_from([column.name for column in readers[1].features]), CELLS)
    def check(name, cell):
        taken.append(agree(readers, [ROWS[0] | {name: cell}]))

    check()
    assert 20 < sum(taken) < len(taken) - 20


@pytest.mark.parametrize(
    "cells",
    [
        *({"a": cell} for cell in (1, None, "1.5", "NA")),
        *({"b": cell} for cell in (None, 1e9)),
        *(
            {"day": cell}
            for cell in ("2024-02-29", "29 Feb 2024", "29/02/2024", "2/2/2024", "2200-01-01")
        ),
        {"when": "2001-02-03 04:05:06"},
        {"flag": True},
        {"colour": "mauve"},
    ],
)
def test_each_everyday_kind_of_cell_is_taken(readers, cells):
    assert agree(readers, [ROWS[0] | cells])


def test_warnings_name_the_same_rows_in_the_same_order(readers):
    odd = [{}, {"colour": "mauve", "b": 1e9}, {"flag": None, "b": None}, {"colour": "teal"}] * 2
    odd += [{"day": day} for day in ("29/02/2024", "28/02/2024", "02/27/2024")]
    assert agree(readers, [ROWS[0] | cells for cells in odd])


@pytest.mark.parametrize("cells", [{"a": "1,5"}, {"day": "1/2/2024"}])
def test_a_cell_that_depends_on_the_others_is_declined(readers, cells):
    assert not agree(readers, [ROWS[0] | cells])


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1)),
    st.sampled_from([*DAY_FORMS, ""]),
    st.sampled_from(["", " %H:%M", " %I:%M:%S %p", " %H:%M:%S.%f", " %H:%M:%SZ", " %H:%M -05:30"]),
    st.sampled_from(["dmy", "mdy", "ymd", None]),
)
def test_one_date_is_read_as_many_are(moment, day_form, time_form, order):
    text = moment.strftime(day_form + time_form).strip()
    resolution = "datetime" if day_form else "time"
    column = Column(
        name="d", type="datetime", date_order=order, resolution=resolution, century_start=1930
    )
    many = parse_dates(pa.array([text]), order, 1930).values[0]
    if np.isnan(many):
        with pytest.raises(ValueError):  # noqa: PT011
            parse_date(text, column, order)
    else:
        assert parse_date(text, column, order) == pytest.approx(many, rel=0, abs=2e-6)


@pytest.mark.parametrize(
    ("resolution", "low", "high", "told"),
    [
        (None, 18_250.37, 1_234_567.89, "0 to 1300000"),
        (None, -0.0312, 0.3, "-0.04 to 0.3"),
        (None, 1000.1234, 1000.5678, "1000.12 to 1000.57"),
        (None, -1e150, 1.234e150, "-1e+150 to 1.3e+150"),
        ("date", -400 * 86_400, 12_000 * 86_400, "1968 to 2002"),
        ("date", 40 * 86_400, 400 * 86_400, "1970-02 to 1971-02"),
        ("datetime", -0.5, 200_000.5, "1969-12-31 to 1970-01-03"),
        ("time", 30_000, 86_399, "08:00 to 24:00"),
    ],
)
def test_a_warning_rounds_the_ends_of_the_range_outwards(resolution, low, high, told):
    column = Column(name="x", type="datetime" if resolution else "numeric", resolution=resolution)
    assert f"lies within {told}, and" in unseen.outside(column, low, high)
