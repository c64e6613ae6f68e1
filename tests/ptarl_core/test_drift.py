"""What is drift, and what only looks like it."""

import numpy as np
import pytest

from ptarl_core.insight import measure_drift
from ptarl_core.insight.shifts import WatchedColumn, judge
from ptarl_core.model import Extras, expected_of
from ptarl_core.model.reference import describe_columns
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.tables import Column, Table, rows_from_json
from ptarl_core.tables.table import Categories
from ptarl_core.training.run import train
from tests.toys import SMALL, as_csv, prepare


def verdicts(before, batches):
    """Of one column."""
    is_text = np.asarray(before).dtype.kind == "U"
    read = (lambda x: Categories.of(x.tolist())) if is_text else (lambda x: np.asarray(x, float))
    column = Column(name="x", type="categorical" if is_text else "numeric")
    table, rows = Table([column], {"x": read(before)}, len(before)), np.arange(len(before))
    encoder = Encoder.fit(table, ["x"], rows, None)
    summary = WatchedColumn(**dict(describe_columns(table, rows, ["x"], encoder)[0]))
    return [judge([summary], [summary.count(read(x), encoder)], [])[0] for x in batches]


def zones(rng, n_rows, n_zones=150, slope=0.7):
    shares = np.arange(1, n_zones + 1) ** -slope
    return np.char.add("z", rng.choice(n_zones, n_rows, p=shares / shares.sum()).astype(str))


SOURCES = {
    "150 categories": zones,
    "90 even categories": lambda rng, n: zones(rng, n, 90, 0.0),
    "150 even categories": lambda rng, n: zones(rng, n, 150, 0.0),
    "a long tail": lambda rng, n: zones(rng, n, 5000, 1.0),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "mostly zeros": lambda rng, n: (rng.random(n) < 0.1) * rng.lognormal(0, 2, n),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_an_unchanged_source_seldom_drifts(source):
    rng, found = np.random.default_rng(0), []
    for n_rows in [100, 600] * 12:
        found += verdicts(source(rng, n_rows), [source(rng, n) for n in (100, 10_000)])
    assert found.count("drifted") <= 1


def test_many_categories_do_not_hide_a_change():
    rng = np.random.default_rng(0)
    fresh, changed = zones(rng, 2000), rng.random(2000)
    batches = [np.where(changed < 0.3, "new", fresh), np.where(changed < 0.1, "z70", fresh)]
    assert verdicts(zones(rng, 600), [*batches, zones(rng, 2000, 20)]) == ["drifted"] * 3


@pytest.mark.parametrize("values", [[0.1, 0.2, 0.7], [-0.7, -0.1, 0], [2020.1, 2020.2, 2020.7]])
def test_float32_is_no_drift_in_either_direction(values):
    exact = np.resize(values, 3000)
    rough = exact.astype(np.float32)
    assert verdicts(exact, [rough, np.sort(rough)[:2000]]) == ["stable", "drifted"]
    assert verdicts(rough, [exact]) == ["stable"]


@pytest.mark.parametrize(
    ("n_rows", "marker", "share"),
    [
        (500, -999, 0.05),
        (100, -999, 0.05),
        (500, 9999, 0.005),
        (500, -6, 0.03),
        (500, np.nan, 0.03),
    ],
)
def test_a_new_marker_is_drift(n_rows, marker, share):
    rng = np.random.default_rng(0)
    fresh = rng.normal(size=5000)
    marked = np.where(np.arange(5000) < share * 5000, marker, fresh)
    assert verdicts(rng.normal(size=n_rows), [marked, fresh]) == ["drifted", "stable"]


def test_minus_one_is_not_taken_for_a_common_zero():
    amounts = np.resize([0, 0, 0, 500, 9000], 1000)
    assert verdicts(amounts, [np.resize([-1, 0, 0, 500, 9000], 1000)]) == ["drifted"]


def test_a_slight_shift_is_no_alarm_on_many_rows():
    rng, n = np.random.default_rng(0), 50_000
    for draw in (rng.normal, rng.uniform, lambda size: rng.choice([9.99, 19.99, 49.99], size)):
        before, after = draw(size=n), draw(size=n)
        batches = [after + size * after.std() for size in (0.04, -0.04, 0.3)]
        assert verdicts(before, batches) == ["stable", "stable", "drifted"]
    before, *batches = (np.where(rng.random(n) < share, "a", "b") for share in (0.5, 0.52, 0.6))
    assert verdicts(before, batches) == ["stable", "drifted"]


def test_too_few_rows_is_its_own_answer():
    before = np.random.default_rng(0).normal(size=1000)
    batches = [before[:5] + 9, before[:30], before[:30] + 9, before[:50]]
    assert verdicts(before, batches) == ["too_few_rows", "too_few_rows", "drifted", "stable"]
    assert verdicts(before[:20], [before]) == ["too_few_rows"]


def sales(first_day, n_days, seed=0):
    rng = np.random.default_rng(seed)
    days, (strong, weak) = first_day + rng.integers(n_days, size=600), rng.normal(size=(2, 600))
    y = 3 * strong + 0.5 * weak + days / 100 + 0.1 * rng.normal(size=600)
    return {"day": np.datetime64("2022-01-01") + days, "weak": weak, "strong": strong, "y": y}


def drift_of(model, columns):
    cells = zip(*(x.astype(str).tolist() for x in columns.values()), strict=True)
    rows = [dict(zip(columns, row, strict=True)) for row in cells]
    table = rows_from_json(rows, expected_of(model.predictor, Extras())).table
    importance = model.card.feature_importance
    return measure_drift(model.predictor, model.reference, table, importance=importance)


@pytest.mark.slow
@pytest.mark.parametrize("split", [{"split_by": "random"}, {"time_column": "day"}])
def test_the_passing_of_time_is_no_drift(split):
    model = train(*prepare(as_csv(sales(0, 700)), params=SMALL, max_epochs=5, **split))
    for first_day, n_days in [(0, 700), (700, 1), (700, 90), (9000, 30)]:
        assert drift_of(model, sales(first_day, n_days, 1)).verdict == "stable"
    lost = drift_of(model, sales(-19_000, 1, 1))
    assert [column.name for column in lost.columns if column.drifted] == ["day"]


def test_columns_are_ranked_by_how_much_the_model_depends_on_them():
    model = train(*prepare(as_csv(sales(0, 700)), algorithm="linear", split_by="random"))
    fresh = sales(0, 700, 1)
    both = drift_of(model, fresh | {"weak": fresh["weak"] + 3, "strong": fresh["strong"] + 0.5})
    assert [column.name for column in both.columns] == ["strong", "weak", "day"]
    assert sum(column.importance for column in both.columns) == pytest.approx(1)
    assert both.columns[0].score < both.columns[1].score


def visits(seed):
    rng, who = np.random.default_rng(seed), np.arange(1600) // 20
    age, ward, dose = rng.normal(size=80)[who], zones(rng, 80, 6)[who], rng.normal(size=1600)
    y = age + dose + rng.normal(size=80)[who]
    return {"who": who + 100 * seed, "age": age, "ward": ward, "dose": dose, "y": y}


def test_the_rows_of_one_entity_are_one_piece_of_evidence():
    model = train(*prepare(as_csv(visits(0)), algorithm="linear", group_column="who"))
    assert [drift_of(model, visits(seed)).verdict for seed in range(1, 9)] == ["stable"] * 8
    fresh = visits(1)
    moved = drift_of(model, fresh | {"dose": fresh["dose"] + 0.4, "age": fresh["age"] + 2})
    assert {column.name for column in moved.columns if column.drifted} == {"age", "dose"}
