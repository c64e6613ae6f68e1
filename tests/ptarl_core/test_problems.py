"""Thresholds, costs, weights, losses, monotone columns, and how sure the scores are."""

from functools import cache

import numpy as np
import pytest
from pydantic import ValidationError

from ptarl_core.classical import METHODS
from ptarl_core.config import CompareConfig
from ptarl_core.errors import ConfigError, RowsError
from ptarl_core.insight import evaluate, read_rules
from ptarl_core.model import Model, to_onnx
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.training.run import fit, train
from tests.onnx_client import run_onnx
from tests.toys import SMALL, Recorder, as_csv, json_rows, prepare, toy_csv

QUICK = {"params": SMALL | {"learning_rate": 0.02}, "max_epochs": 8}
FEW_ROUNDS = {"n_estimators": 60, "learning_rate": 0.15}


def options_of(algorithm):
    if algorithm == "ptarl":
        return QUICK
    if algorithm == "with trees":
        return QUICK | {"params": QUICK["params"] | {"trees": True}}
    known = METHODS[algorithm].Params.model_fields
    return {"algorithm": algorithm, "params": {k: x for k, x in FEW_ROUNDS.items() if k in known}}


def fitted(content, algorithm="linear", **options):
    return fit(*prepare(content, **options_of(algorithm) | options), device="cpu").model


def risks(n_rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_rows)
    is_bad = rng.random(n_rows) < 1 / (1 + np.exp(1.5 - 1.5 * x))
    return as_csv({"x": x.round(5), "y": np.where(is_bad, "bad", "good")})


def counts(n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n_rows).round(5)
    return as_csv({"x": x, "y": rng.poisson(np.exp(0.5 + 2.5 * x))}), np.exp(0.5 + 2.5 * x)


def prices(n_rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n_rows)).round(5)
    y = np.exp(11 + 0.6 * x + 0.2 * z + rng.normal(0, 0.25, n_rows)).round()
    return as_csv({"x": x, "z": z, "y": y})


COSTS = {"positive_class": "bad", "costs": {"false_positive": 1, "false_negative": 5}}


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_costs_give_about_the_cheapest_cut(class_weight):
    model = fitted(risks(), class_weight=class_weight, **COSTS)
    report = evaluate(model.predictor, prepare(risks(6000, 1))[0])
    by_cut = {row.threshold: row for row in report.thresholds}
    own = by_cut[model.card.threshold]
    assert model.card.positive_class == report.positive_class == "bad"
    assert own.cost == pytest.approx(report.metrics["cost"] * 6000)
    assert own.cost < 1.03 * min(row.cost for row in by_cut.values())
    (hit, missed), (alarms, _) = report.confusion_matrix
    assert (own.false_positives, own.false_negatives) == (alarms, missed)
    assert (own.precision, own.recall) == pytest.approx(
        (hit / (hit + alarms), hit / (hit + missed))
    )
    assert own.share_flagged == (hit + alarms) / 6000
    assert own.lift == pytest.approx(own.precision * 6000 / (hit + missed))
    if not class_weight:
        assert model.card.threshold == pytest.approx(1 / 6)
        assert own.cost < 0.75 * by_cut[0.5].cost


@pytest.mark.parametrize(("positive", "index"), [("bad", 0), ("good", 1)])
def test_the_file_and_onnx_keep_the_cut(positive, index):
    content = risks(400)
    model = fitted(content, "ptarl", positive_class=positive, threshold=0.3)
    predictor = Model.from_bytes(model.to_bytes()).predictor
    found = predictor.predict(prepare(content)[0])
    assert ((found.values == index) == (found.probabilities[:, index] >= 0.3)).all()
    assert (found.values != found.probabilities.argmax(axis=1)).any()
    exported = run_onnx(to_onnx(predictor), json_rows(content))["prediction"]
    assert exported.tolist() == [["bad", "good"][k] for k in found.values]


@pytest.mark.parametrize("algorithm", ["ptarl", "with trees", *METHODS])
def test_weights_decide_between_rows_that_disagree(algorithm):
    rng = np.random.default_rng(0)
    x, is_heavy = rng.integers(2, size=600), rng.random(600) < 0.3
    content = as_csv({"x": x, "w": np.where(is_heavy, 20, 0.5), "y": x ^ ~is_heavy})
    model = fitted(content, algorithm, weight_column="w")
    assert [column.name for column in model.card.features] == ["x"]
    assert (model.predictor.predict(prepare(content)[0]).values == x).all()
    assert model.card.metrics.test["accuracy"] > 0.9  # of the weight; of the rows it is 0.3


@pytest.mark.parametrize(("cell", "cause"), [("-2", "Row 4.*is -2"), ("", "Row 4.*is missing")])
def test_a_bad_weight_is_refused_with_its_row(cell, cause):
    weights = ["1.5"] * 3 + [cell] + ["1"] * 26
    with pytest.raises(RowsError, match=cause):
        fitted(as_csv({"x": range(30), "w": weights, "y": np.arange(30) / 7}), weight_column="w")


def able(loss):
    return ["ptarl", "with trees", *(name for name, m in METHODS.items() if loss in m.losses)]


@pytest.mark.parametrize("algorithm", able("poisson"))
def test_the_poisson_loss_finds_the_rate(algorithm):
    model = fitted(counts()[0], algorithm, loss="poisson")
    content, rates = counts(seed=1)
    found = Model.from_bytes(model.to_bytes()).predictor.predict(prepare(content)[0]).values
    assert found.min() > 0 and np.median(np.abs(np.log(found / rates))) < 0.25
    assert model.card.metrics.test["poisson_deviance"] < 1.5


@pytest.mark.parametrize("algorithm", able("quantile"))
def test_a_quantile_has_its_share_of_rows_under_it(algorithm):
    model = fitted(prices(1500), algorithm, loss="quantile", quantile=0.9)
    table = prepare(prices(seed=1))[0]
    found = model.predictor.predict(table).values
    assert np.mean(table.values["y"] <= found) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    ("loss", "content", "link"),
    [
        ("log", prices(600), "log"),
        ("log", counts(600)[0], "log1p"),
        ("poisson", counts(600)[0], "log"),
    ],
    ids=["log", "log with zeros", "poisson"],
)
def test_prototypes_add_up_to_the_logarithm(loss, content, link):
    model = fitted(content, "ptarl", loss=loss)
    found = model.predictor.predict(prepare(content)[0])
    assert model.card.link == link and model.card.metrics.test["r2"] > 0.6
    sums = found.coordinates @ model.predictor.prototype_outputs[:, 0]
    assert getattr(np, link)(found.values) == pytest.approx(sums, abs=1e-9)
    exported = run_onnx(to_onnx(model.predictor), json_rows(content))["prediction"]
    assert exported == pytest.approx(found.values, rel=1e-4, abs=1e-5)
    assert model.predictor.intervals(found, 0.9).min() >= 0


def test_a_target_that_calls_for_a_loss_says_which():
    def advice(content, **options):
        return [w for w in fitted(content, **options).card.warnings if "`loss" in w]

    assert '"poisson"' in advice(counts()[0])[0] and '"log"' in advice(prices())[0]
    assert not advice(prices(), loss="squared_error") and not advice(toy_csv("regression"))


@pytest.mark.parametrize(
    ("algorithm", "loss"), [("ptarl", None), ("lightgbm", None), ("linear", "log"), ("cart", None)]
)
def test_intervals_hold_in_each_fifth_of_the_predictions(algorithm, loss):
    predictor = fitted(prices(5000), algorithm, loss=loss).predictor
    table = prepare(prices(10_000, seed=1))[0]
    found, y = predictor.predict(table), table.values["y"]
    low, high = predictor.intervals(found, 0.9).T
    fifths = ((low <= y) & (y <= high))[np.argsort(found.values)].reshape(5, -1).mean(axis=1)
    assert 0.85 <= fifths.min() <= fifths.max() <= 0.95


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("algorithm", [name for name, m in METHODS.items() if m.takes_monotone])
def test_a_monotone_column_is_so_against_the_data(algorithm, task):
    rng = np.random.default_rng(0)
    x, z, kind = *rng.uniform(-2, 2, (2, 600)), rng.choice(list("abcde"), 600)
    y = x + 2 * np.sin(4 * x) - z + np.sin(5 * z) + (kind == "a") * x
    labels = y if task == "regression" else np.where(y > 0, "a", "b")
    options = {"positive_class": "a"} if task == "binary" else {}
    table = prepare(content := as_csv({"kind": kind, "x": x, "z": z, "y": labels}))[0]
    wanted = {"x": "increasing", "z": "decreasing"}
    predictor = fitted(content, algorithm, monotone=wanted, **options).predictor
    for name, sign in (("x", 1), ("z", -1)):
        varied = table.take(np.repeat(np.arange(20), 80))
        varied.values[name] = np.tile(np.linspace(-3, 3, 80), 20)
        steps = sign * np.diff(predictor.predict(varied).answers[:, 0].reshape(20, 80))
        assert steps.min() >= -1e-7 and steps.sum(axis=1).mean() > 0.2


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("regression", {"monotone": {"a": "increasing"}}, "lightgbm, xgboost, gradient_boosting"),
        ("regression", {"monotone": {"colour": "increasing"}}, "'colour' is categorical"),
        ("regression", {"monotone": {"color": "increasing"}}, "Did you mean 'colour'"),
        ("multiclass", {"monotone": {"a": "increasing"}}, "a number or two classes"),
        ("regression", {"loss": "quantile"}, "linear has no quantile loss"),
        ("regression", {"target": "b", "loss": "log"}, r"Row \d+: the target is -"),
        ("regression", {"quantile": 0.9}, "needs `loss"),
        ("regression", {"threshold": 0.2}, "needs a binary task"),
        ("binary", {"loss": "poisson"}, "is for regression"),
        ("binary", {"positive_class": "yess"}, "Did you mean 'yes'"),
        ("binary", {"threshold": 0.2, "tune_threshold": True}, "only one of"),
        ("binary", {"weight_column": "y"}, "has another use"),
        ("binary", {"text_columns": ["a"]}, "is numeric"),
    ],
)
def test_what_cannot_be_done_is_named(task, options, cause):
    with pytest.raises((ConfigError, ValidationError), match=cause):
        fitted(toy_csv(task, 60), **options)


def test_a_comparison_leaves_out_who_cannot_with_the_reason():
    table = prepare(toy_csv("regression", 60))[0]
    config = CompareConfig(target="y", monotone={"a": "increasing"})
    candidates, warnings = config.candidates(make_plan(table, config, 0), table.columns)
    assert all(candidate.config.method.takes_monotone for candidate in candidates)
    assert any(text.startswith("Left out: ptarl cannot guarantee") for text in warnings)


@cache
def described():
    return train(*prepare(risks(), algorithm="linear", positive_class="bad"))


def test_test_scores_come_with_their_rows_an_interval_and_a_baseline():
    scores = described().card.metrics
    assert scores.n_test_rows == 400
    assert all(
        low < scores.test[name] < high
        for name, (low, high) in scores.test_intervals.items()
        if name != "calibration_error"
    )
    low, high = scores.test_intervals["accuracy"]
    spread = (scores.test["accuracy"] * (1 - scores.test["accuracy"]) / 400) ** 0.5
    assert high - low == pytest.approx(2 * 1.96 * spread, rel=0.15)
    share = risks().count("bad") / 2000
    baseline = [scores.test_baseline[name] for name in ("accuracy", "average_precision", "roc_auc")]
    assert baseline == pytest.approx([1 - share, share, 0.5], abs=0.005)


def test_costs_do_not_weaken_the_baseline():
    baseline = train(*prepare(risks(), algorithm="linear", **COSTS)).card.metrics.test_baseline
    share = risks().count("bad") / 2000
    assert 1 / 6 < share < 1 / 2  # so the commonest class is not the cheapest
    assert [baseline["accuracy"], baseline["cost"]] == pytest.approx([1 - share] * 2, abs=0.005)


def test_evaluate_knows_the_rows_that_were_learned():
    def warnings(model, content):
        found = evaluate(model.predictor, prepare(content)[0], reference=model.reference)
        return [text for text in found.warnings if "learned from" in text]

    assert "About 100% of these rows" in warnings(described(), risks())[0]
    assert not warnings(described(), risks(seed=1))

    def coarse(seed):
        x = np.random.default_rng(seed).integers(4, size=(3, 300))
        return as_csv({"a": x[0], "b": x[1], "y": x[2] % 2})

    assert not warnings(train(*prepare(coarse(0), algorithm="linear")), coarse(1))


@pytest.mark.parametrize("algorithm", ["ptarl", "lightgbm"])
def test_a_refit_that_cannot_finish_leaves_the_earlier_model(monkeypatch, algorithm):
    class Clock(Recorder):
        """It stands still until the refit has begun."""

        def monotonic(self):
            return 1e6 * any(record.refit for record in self.epochs)

    monkeypatch.setattr("ptarl_core.training.checkpoint.time", clock := Clock())
    monkeypatch.setattr("ptarl_core.training.members.method._REPORT_EVERY_S", 0)
    table, config = prepare(
        toy_csv("regression"), refit=True, time_limit_s=60, **options_of(algorithm)
    )
    model = fit(table, config, device="cpu", callback=clock).model
    assert model.card.metrics_of == "this_model"
    assert any("refit could not finish" in text for text in model.card.warnings)
    report = evaluate(model.predictor, table.take(make_plan(table, config, 0).rows["test"]))
    assert report.metrics == pytest.approx(model.card.metrics.test, rel=1e-6)


@pytest.mark.parametrize("algorithm", ["cart", "lightgbm", "xgboost", "random_forest"])
def test_trees_tell_large_close_numbers_apart(algorithm):
    rng = np.random.default_rng(0)
    steps = rng.integers(100, size=2000)
    x = np.where(np.arange(2000) % 2, 1_700_000_000, 9_000_000_000_000) + steps
    model = fitted(as_csv({"x": x, "y": (steps > 41) + steps / 1000}), algorithm)
    assert model.card.metrics.test["r2"] > 0.9
    if algorithm == "cart":
        bounds = {c.at_most for rule in read_rules(model.predictor) for c in rule.conditions}
        assert any(1_700_000_039 <= bound < 1_700_000_044 for bound in bounds - {None})
