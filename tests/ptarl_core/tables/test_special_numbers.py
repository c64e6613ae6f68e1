"""Markers such as -200, infinities, and true for 1."""

import io

import numpy as np
import pandas as pd
import pytest

from ptarl_core.errors import RowsError
from ptarl_core.tables import Column, Limits, RowSpec, plan_join, stored_batches, write_derived
from ptarl_core.tables.cells.conversion import to_cells
from ptarl_core.tables.frames import as_frame, table_from_frame
from ptarl_core.tables.profiling import survey
from ptarl_core.tables.reader import read_page
from tests.ptarl_core.tables.reading import read, read_column, sent
from tests.toys import as_file

RNG = np.random.default_rng(0)
LEVELS = RNG.uniform(0, 60, 300).round(2).tolist()
SIGNED = RNG.normal(0, 5, 300).round(2).tolist()
TAIL = RNG.lognormal(3, 1.5, 300).clip(max=2000).round(1).tolist()
RATINGS = [1, 2, 3, 4, 5] * 60


def of_frame(cells, name="x"):
    return table_from_frame(as_frame(pd.DataFrame({name: cells}, dtype=float)), {}, named=True)


@pytest.mark.parametrize(
    ("values", "markers"),
    [
        (LEVELS, [-200] * 20),
        (LEVELS, [9999]),
        (LEVELS, [999.9] * 5),
        (LEVELS, [999] * 900),
        (LEVELS, [-999, 9998, 9999] * 4),
        ([*LEVELS, 99], [9999] * 4),
        (SIGNED, [-99] * 9),
        (SIGNED, [-32768] * 2),
        (TAIL, [-9999] * 9),
        (TAIL, [99999] * 9),
        (RATINGS, [99] * 9),
        (RATINGS, [-9] * 9),
        (list(range(1950, 2020)), [-1] * 9),
    ],
)
def test_a_far_marker_is_missing(values, markers):
    table = read_column([*markers, *values])
    column = table.column("x")
    assert table.cells("x") == [None] * len(markers) + values
    assert (column.min, column.max, column.n_distinct) == (min(values), max(values), len({*values}))
    assert f"in {len(markers)} row" in table.warnings
    frame = of_frame([*markers, *values])
    assert to_cells(frame.values["x"], frame.columns[0]) == table.cells("x")
    for rules in (column.rules(), frame.columns[0]):
        assert sent(rules, [markers[0], str(float(markers[0])), 3]) == [None, None, 3]


@pytest.mark.parametrize(
    "values",
    [
        [*TAIL, 2000, 9999],
        [*TAIL, 250_000, 250_000, 250_000],
        [min(x, 99) for x in TAIL],
        [*(x + 1000 for x in LEVELS), *[0] * 30],
        [*(95 + x / 60 for x in LEVELS), *[99.9] * 9],
        [*SIGNED, *[-9] * 20],
        [*LEVELS, *[-1] * 20],
        [*(x + 80 for x in LEVELS), *[-100] * 300],
        [*RATINGS, *[99] * 60],
        [9.99, 19.99, 29, 49, 999] * 20,
        [100, 250, 999] * 20,
        [1, 2, 9999],
    ],
)
def test_a_tail_a_cap_a_zero_a_price_or_a_common_code_is_a_value(values):
    table = read_column(values)
    assert (table.cells("x"), table.warnings) == (values, "")
    assert of_frame(values).values["x"].tolist() == values


def test_a_marker_of_several_columns_may_fill_most_of_one():
    rows = [f"{-200 if i % 9 == 0 else x};{-200 if i % 4 else x}" for i, x in enumerate(LEVELS)]
    table = read("\n".join(["a;b", *rows]).replace(".", ","))
    assert [column.n_missing for column in table.info.columns] == [34, 225]


def test_a_marker_is_found_among_too_many_values_to_count(monkeypatch):
    monkeypatch.setattr(survey, "_MAX_DISTINCT", 1)
    column = read_column([*LEVELS, 9999, 9999]).column("x")
    assert (column.n_distinct_is_exact, column.n_missing, column.max) == (False, 2, max(LEVELS))


def test_a_far_value_is_kept_on_request_and_by_a_model_that_had_none():
    cells = [9999, 9999, *LEVELS]
    assert read_column(cells, detect_missing_values=False).cells("x") == cells
    content, model = "\n".join(map(str, ["x", *cells])), [read_column(LEVELS).column("x").rules()]
    (rows,) = stored_batches(as_file(content), read(content).info, RowSpec(model, model))
    assert (rows.table.values["x"].tolist(), rows.table.warnings) == (cells, [])


def test_infinities_lie_beyond_each_end_and_are_not_missing():
    cells = ["inf", "-Infinity", "", *LEVELS]
    table, frame = read_column(cells), of_frame([np.inf, -np.inf, np.nan, *LEVELS])
    column = table.column("x")
    assert (table.cells("x")[:3], table.warnings) == (["inf", "-inf", None], "")
    assert (column.n_missing, column.max) == (1, max(LEVELS))
    low, high = column.infinities
    assert -60 < low < min(LEVELS) < max(LEVELS) < high < 120
    assert frame.values["x"][:2].tolist() == [high, low]
    for rules in (column.rules(), read_column(LEVELS).column("x").rules()):
        assert sent(rules, [np.inf, "-inf", "+INF", None]) == ["inf", "-inf", "inf", None]


def test_infinities_are_missing_on_request_in_a_target_and_for_an_earlier_model():
    table = read_column(["inf", "-inf", 1, 2], missing_values=["inf"])
    assert table.cells("x") == [None, None, 1, 2]
    target = read_column(["inf", 1, 2]).column("x").rules().without_infinities()
    for column in (target, Column(name="x", type="numeric", reading_version=2)):
        assert sent(column, [np.inf, "-inf"]) == [None, None]


def test_a_join_keeps_infinities_beyond_all_its_parts():
    texts = ["x\n1\n2\ninf\n", "x\n500\n-inf\n7\n"]
    columns, parts, _ = plan_join([read(x).info for x in texts], ["a", "b"], only_shared=False)
    tables = [t for part, x in zip(parts, texts, strict=True) for t in part.tables(as_file(x))]
    info = write_derived(file := io.BytesIO(), columns, tables, [], Limits())
    assert [row["x"] for row in read_page(file, info, 0, 9)] == [1, 2, "inf", 500, "-inf", 7]
    low, high = info.columns[0].infinities
    assert (low < 1, high > 500, info.columns[0].max) == (True, True, 500)


def test_true_is_one_only_in_a_column_of_0_and_1():
    for column in (read_column([0, 1, ""]).column("x").rules(), of_frame([0, 1]).columns[0]):
        assert sent(column, [True, False, "TRUE", "false", 1]) == [1, 0, 1, 0, 1]
    for cells in ([0, 1, 2], [0, 0.5, 1]):
        with pytest.raises(RowsError, match="'true' is not a number"):
            sent(read_column(cells).column("x").rules(), [True])


def test_an_id_saved_as_a_float_is_an_identifier():
    ids = [1000.0 + 3 * i for i in range(30)]
    for name, cells, kind in [
        ("order_id", ids, "identifier"),
        ("order_id", [*ids, 0.5], "numeric"),
        ("amount", ids, "numeric"),
    ]:
        assert read("\n".join(map(str, [name, *cells]))).column(name).type == kind
        assert of_frame([*cells, np.nan], name).columns[0].type == kind


@pytest.mark.parametrize(
    ("cells", "other", "last"),
    [
        (["1", "1,4", "2,3"], "1.5", "2,3"),
        (["1", "1,2,4", *(f"{i},{j}" for i in range(1, 9) for j in range(i + 1, 9))], "1", "7,8"),
        (["1", "1,4", "2,3"], '"1,5"', 2.3),
        (["1,05", "12,75", "2,3"], "1.5", 2.3),
    ],
)
def test_answers_with_commas_are_no_decimals_beside_points(cells, other, last):
    table = read("\n".join(["x,n", *(f'"{cell}",{other}' for cell in cells)]))
    assert table.cells("x")[-1] == last
