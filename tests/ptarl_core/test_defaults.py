"""Under default settings a table is taken as its owner means it."""

import numpy as np
import pytest

from ptarl_core.errors import ConfigError, RowsError
from ptarl_core.estimators import PTaRLClassifier
from ptarl_core.insight import evaluate
from ptarl_core.model import Extras, answer_rows, expected_of
from ptarl_core.model.answers import as_table
from ptarl_core.tables import rows_from_json
from ptarl_core.training import train
from ptarl_core.training.plan import plan_run
from ptarl_core.training.report.leaks import leak_warnings
from tests.toys import as_csv, prepare

COSTS = {"false_positive": 1, "false_negative": 20}


def normal(n, seed=0):
    return np.random.default_rng(seed).normal(size=(3, n)).round(3)


def table_of(columns, **options):
    return prepare(as_csv(columns), **({"algorithm": "linear"} | options))


def plan_for(columns, **options):
    return plan_run(*table_of(columns, **options))


def answered(model, rows):
    parsed = rows_from_json(rows, expected_of(model.predictor, Extras()))
    return as_table(answer_rows(model.predictor, parsed, Extras())).to_pydict()


@pytest.mark.parametrize(
    ("sizes", "positive", "is_clear"),
    [
        ({"fraud": 14, "legit": 186}, "fraud", True),
        ({"bad": 60, "good": 140}, "bad", True),
        ({"active": 170, "left": 30}, "left", True),
        ({"YES": 150, "no": 50}, "YES", True),
        ({"N": 50, "Y": 150}, "Y", True),
        ({"-1": 50, "1": 150}, "1", True),
        ({"F": 50, "M": 150}, "F", True),
        ({"1": 150, "2": 50}, "1", False),
        ({"cat": 98, "dog": 102}, "dog", False),
        ({"cat": 102, "dog": 98}, "dog", False),
    ],
)
def test_the_positive_class_is_yes_or_the_rarer_and_is_asked_for_in_doubt(
    sizes, positive, is_clear
):
    columns = {"x": normal(200)[0], "y": np.repeat(list(sizes), list(sizes.values()))}
    table, config = table_of(columns)
    plan, costly = plan_run(table, config), table_of(columns, costs=COSTS)[1]
    assert plan.target.spellings[config.positive_index(plan)] == positive
    if is_clear:
        assert costly.positive_index(plan) == config.positive_index(plan)
    else:
        with pytest.raises(ConfigError, match="`positive_class`"):
            costly.check_plan(plan, table.columns)


@pytest.mark.parametrize(
    ("name", "first", "sizes", "task"),
    [
        ("y", 0, [354, 60, 18, 5, 2, 1], "regression"),
        ("y", 0, [50, 110, 105, 70, 35, 12, 4, 1], "regression"),
        ("y", 0, [300, 15, 30, 28, 14, 6, 2], "regression"),
        ("y", 0, [360, 37, 3], "regression"),
        ("n_children", 0, [100, 80, 90, 40], "regression"),
        ("y", 1, [20, 30, 60, 120, 170], "multiclass"),
        ("y", 3, [3, 13, 170, 160, 50, 4], "multiclass"),
        ("y", 0, [200, 120, 80], "multiclass"),
        ("y", 0, [100, 150, 10, 120, 4], "multiclass"),
        ("fault_code", 0, [354, 60, 18, 5, 2], "multiclass"),
    ],
)
def test_counts_are_quantities_and_ratings_and_codes_are_classes(name, first, sizes, task):
    y = np.repeat(first + np.arange(len(sizes)), sizes)
    assert plan_for({"x": normal(len(y))[0], name: y}, target=name).target.task == task


def test_a_count_is_never_negative():
    x = normal(400)[0]
    model = train(*table_of({"x": x, "y": np.random.default_rng(1).poisson(np.exp(0.6 * x - 1))}))
    low, high = answered(model, [{"x": -4}, {"x": 2}])["prediction"]
    assert low == 0 < high


def test_classes_that_are_numbers_have_an_expected_value():
    x, noise, _ = normal(200)
    y = np.digitize(x + noise, [-1, 1]) * 2 + 1
    found = answered(train(*table_of({"x": x, "y": y})), [{"x": 0.5}])
    mean = sum(k * found[f"probability_{k}"][0] for k in (1, 3, 5))
    assert found["expected_value"] == [pytest.approx(mean)]
    model = PTaRLClassifier(algorithm="linear", progress=False).fit(x[:, None], y)
    assert model.expected_value([[0.5]]) == pytest.approx(model.predict_proba([[0.5]]) @ [1, 3, 5])


@pytest.mark.parametrize(("rows", "factor"), [([0], 100), ([7], -10), ([3], 0.01), ([1, 9], 1000)])
def test_a_slipped_target_is_named_and_steers_nothing(rows, factor):
    a, b, noise = normal(400)
    y = (50 + 2 * a + b + 0.3 * noise).round(2)
    y[rows] *= factor
    model = train(*table_of({"a": a, "b": b, "y": y}))
    (warning,) = model.card.warnings
    assert all(f"row {row + 1} (" in warning for row in rows)
    assert answered(model, [{"a": 1, "b": 1}])["prediction"][0] == pytest.approx(53, abs=0.1)
    assert model.card.metrics.test["r2"] > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_a_long_tail_keeps_its_rows(seed):
    rng, x = np.random.default_rng(seed), normal(500, seed)[0]
    claims = rng.lognormal(7, 2, 500) * (rng.random(500) < 0.15)
    for y in (rng.lognormal(7, 2, 500), 100 * rng.pareto(1.2, 500), claims):
        assert len(plan_for({"x": x, "y": y.round(2)}).labelled_rows()) == 500


def test_a_far_target_that_a_feature_explains_is_kept():
    x, noise, _ = normal(200)
    x[0] = 80
    assert len(plan_for({"x": x, "y": (3 * x + noise).round(2)}).labelled_rows()) == 200


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_a_label_of_a_new_class_counts_as_an_error(cuts):
    x = normal(200)[0]
    y = np.array(["low", "mid", "top"])[np.digitize(x, cuts)].astype(object)
    model = train(*table_of({"x": x, "y": y}))
    before = evaluate(model.predictor, table_of({"x": x, "y": y})[0])
    y[x.argmax()] = "other"
    after = evaluate(model.predictor, table_of({"x": x, "y": y})[0])
    assert after.metrics["accuracy"] == pytest.approx(before.metrics["accuracy"] - 1 / 200)
    assert after.metrics["log_loss"] > before.metrics["log_loss"]
    assert (after.n_rows, np.sum(after.confusion_matrix)) == (200, 199)
    assert "'other'" in after.warnings[0] and "counts as an error" in after.warnings[0]
    with pytest.raises(RowsError, match="Most rows"):
        evaluate(model.predictor, table_of({"x": x, "y": y + "er"})[0])


def test_free_text_is_read_only_where_it_helps():
    rng, (x, mood, _) = np.random.default_rng(0), normal(400)
    words = np.array([f"word{k}" for k in range(40)])
    filler = [[" ".join(rng.choice(words, n)) for _ in x] for n in (6, 3)]
    review = [
        f"{text} {'fine' if m > 0 else 'awful'}" for text, m in zip(filler[0], mood, strict=True)
    ]
    columns = {"x": x, "review": review, "name": filler[1], "y": x + 2 * np.sign(mood) > 0}
    card = train(*table_of(columns)).card
    assert [column.name for column in card.features] == ["x", "review"]
    assert [(column.name, column.reason) for column in card.ignored_columns] == [("name", "text")]
    assert card.metrics.test["roc_auc"] > 0.95
    assert plan_for(columns, ignore_columns=["review"]).features == ["x"]
    assert plan_for(columns, text_columns=["name"]).features == ["x", "review", "name"]


@pytest.mark.parametrize(("filled", "usual"), [("12.5", ""), ("12.5", "0"), ("moved", "")])
def test_a_partial_leak_is_named_with_the_score_without_it(filled, usual):
    x, noise, chance = normal(800)
    y = x + noise > 1
    columns = {"x": x, "refund": np.where(y & (chance < 0.5), filled, usual), "y": y}
    table, config = table_of(columns)
    (warning,) = leak_warnings(table, plan_run(table, config))
    assert warning.startswith("Column 'refund' gives 'y' away in some rows")
    assert "is 0.9" in warning and ("and 0.8" in warning or "and 0.7" in warning)
    del columns["refund"]
    table, config = table_of(columns)
    assert leak_warnings(table, plan_run(table, config)) == []


def test_a_regression_tree_is_pruned_to_its_true_rules():
    a, b, noise = normal(500)
    y = (4 * (a > 0) + 2 * (b > 0) + noise).round(2)
    card = train(*table_of({"a": a, "b": b, "y": y}, algorithm="cart")).card
    assert card.config.params["max_leaf_nodes"] == 4
    assert card.metrics.test["r2"] > 0.75
