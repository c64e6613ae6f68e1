"""Scores that hold on the next rows: later ones, those of new entities, and no copies."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from ptarl_core.config.search import SearchConfig
from ptarl_core.insight import Explainer, answer_held_out, evaluate, explain, measure_drift, verify
from ptarl_core.model import Extras, Model, answer_rows, expected_of, to_onnx
from ptarl_core.tables import rows_from_json
from ptarl_core.training import blend_models, fit, run_search, train
from ptarl_core.training.plan import plan_run
from tests.onnx_client import run_onnx
from tests.toys import NARROW, Recorder, as_csv, json_rows, prepare

QUICK = {"params": NARROW | {"learning_rate": 0.02}, "max_epochs": 6}
COSTS = {"costs": {"false_positive": 1, "false_negative": 3}, "positive_class": "k1"}


def options_of(algorithm):
    return {"algorithm": algorithm} | (QUICK if algorithm in ("ptarl", "backbone") else {})


def part(columns, rows):
    return {name: np.asarray(values)[rows] for name, values in columns.items()}


def sales(days=range(600), slope=0.1, seed=0):
    rng, days = np.random.default_rng(seed), np.array(days)
    x, shop = rng.normal(size=len(days)), rng.integers(3, size=len(days))
    return {
        "day": (np.datetime64("2020-01-01") + days).astype(str),
        "x": x.round(3),
        "shop": np.array(["north", "south", "east"])[shop],
        "y": (50 + slope * days + 3 * x + 2 * shop + rng.normal(size=len(days))).round(2),
    }


def visits(people=range(150), n_each=6, seed=0, name="who"):
    """A person's own level is most of the target, and no column tells it."""
    level, height, age = np.random.default_rng(7).normal(size=(3, 1000))
    who, rng = np.repeat(people, n_each), np.random.default_rng(seed)
    x = rng.normal(size=len(who))
    return {
        name: who + 1,
        "height": (170 + 9 * height[who]).round(1),
        "age": (45 + 10 * age[who]).round().astype(int),
        "x": x.round(3),
        "y": (20 + 2 * level[who] + x + 0.5 * rng.normal(size=len(who))).round(2),
    }


def plan_for(columns, **options):
    return plan_run(*prepare(as_csv(columns), **options))


def answered(model, columns, **extras):
    rows = [
        dict(zip(columns, row, strict=True))
        for row in zip(*(np.asarray(x).tolist() for x in columns.values()), strict=True)
    ]
    parsed = rows_from_json(rows, expected_of(model.predictor, Extras()))
    return answer_rows(model.predictor, parsed, Extras(**extras))


def rmse(model, columns):
    return np.sqrt(np.mean((answered(model, columns).predictions.values - columns["y"]) ** 2))


@cache
def trained(kind, algorithm):
    table, config = prepare(
        as_csv({"time": sales, "group": visits}[kind]()), **options_of(algorithm)
    )
    return Model.from_bytes(train(table, config, device="cpu").to_bytes()), table


def noise(n_rows=300):
    rng = np.random.default_rng(0)
    return {f"x{i}": rng.normal(size=n_rows).round(3) for i in range(4)} | {
        "y": rng.integers(2, size=n_rows)
    }


def shuffled(columns):
    return part(columns, np.random.default_rng(1).permutation(len(columns["y"])))


def renamed(columns, old, new):
    return {new if name == old else name: values for name, values in columns.items()}


def panel():
    rng, year, place = np.random.default_rng(0), *np.divmod(np.arange(40 * 12), 12)
    y = 3.0 * year + 5 * place + rng.normal(size=len(year))
    return {"place": np.char.add("p", place.astype(str)), "when": 1970 + year, "y": y.round(2)}


def houses():
    rng = np.random.default_rng(0)
    area, made = rng.integers(120, size=900), 2024 - rng.exponential(5, 900).astype(int)
    return {
        "zip": 10_000 + area,
        "city": np.char.add("c", (area // 6).astype(str)),
        "latitude": rng.normal(size=120)[area].round(3),
        "brand": np.char.add("b", (brand := rng.integers(60, size=900)).astype(str)),
        "origin": np.char.add("o", (brand % 5).astype(str)),
        "year": made,
        "age": (age := rng.integers(18, 80, 900)),
        "decade": age // 10,
        "is_senior": age > 64,
        "y": (made - 2000 + rng.normal(size=120)[area] + age / 10 + rng.normal(size=900)).round(2),
    }


@pytest.mark.parametrize(
    ("columns", "by", "column"),
    [
        (sales(), "time", "day"),
        (part(sales(), slice(None, None, -1)), "time", "day"),
        (shuffled(sales()), "time", "day"),
        (panel(), "time", "when"),
        (shuffled(renamed(panel(), "when", "year")), "time", "year"),
        (sales(slope=0), "random", None),
        (renamed(sales(), "day", "date_of_birth"), "random", None),
        (shuffled(sales(range(-20_000, 0, 30))), "random", None),
        (visits(), "group", "who"),
        (shuffled(visits()), "group", "who"),
        (visits() | {"who": np.char.add("k", visits()["who"].astype(str))}, "group", "who"),
        (
            {k: x for k, x in visits(name="patientId").items() if k[0] not in "ha"},
            "group",
            "patientId",
        ),
        (houses(), "random", None),
        (renamed(houses(), "age", "n"), "random", None),
    ],
    ids=range(14),
)
def test_the_split_follows_the_tables_structure(columns, by, column):
    split = plan_for(columns).split
    assert (split.by, split.column) == (by, column)
    assert split.reason.endswith(".") and (column or "") in split.reason
    assert plan_for(columns, split_by="random").split.by == "random"


def test_dated_rows_that_are_independent_are_seldom_split_by_time():
    tables = (sales(range(400 + 100 * seed), slope=0, seed=seed) for seed in range(12))
    assert sum(plan_for(columns).split.by == "time" for columns in tables) <= 1


def test_an_ignored_id_still_keeps_its_rows_together_and_is_not_asked_for():
    model = fit(*prepare(as_csv(visits()), algorithm="linear", ignore_columns=["who"])).model
    assert model.card.split.by == "group"
    assert "who" not in [column.name for column in model.card.features]


@pytest.mark.parametrize("with_ids", [False, True])
def test_copies_do_not_flatter_the_score(with_ids):
    twice = shuffled(part(noise(), np.tile(np.arange(300), 2)))
    twice |= {"id": np.char.add("r", np.arange(600).astype(str))} if with_ids else {}

    def auc(**options):
        table, config = prepare(
            as_csv(twice), algorithm="random_forest", params={"n_estimators": 20}, **options
        )
        return fit(table, config).model.card.metrics.test["roc_auc"]

    assert auc() < 0.68 and auc(split_by="random") > 0.75


def test_rows_of_one_id_stay_together():
    ids = np.char.add("r", np.append(np.arange(290), np.arange(10)).astype(str))
    plan = plan_for(noise() | {"id": ids})
    parts = [set(ids[rows]) for rows in plan.rows.values()]
    assert sum(map(len, parts)) == 290 and "stay together" in plan.split.reason


@pytest.mark.parametrize("flipped", [0, 0.2])
def test_a_table_of_few_possible_rows_repeats_by_nature(flipped):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(2, size=(3, 600))
    columns = {"a": a, "b": b, "c": c, "y": a ^ b ^ c ^ (rng.random(600) < flipped)}
    assert plan_for(columns).copies is None
    card = fit(*prepare(as_csv(columns), algorithm="cart")).model.card
    assert card.metrics.test["accuracy"] > 0.93 - flipped - (flipped > 0) * 0.05


@pytest.mark.parametrize("algorithm", ["ptarl", "linear", "lightgbm"])
def test_the_stated_error_and_the_intervals_hold_on_later_rows(algorithm):
    model, later = trained("time", algorithm)[0], sales(range(600, 690), seed=1)
    assert model.card.training.n_learned_rows == 600
    assert rmse(model, later) < 1.25 * model.card.metrics.test["rmse"]
    found = answered(model, later, interval=0.9)
    low, high = found.intervals.T
    assert np.mean((low <= later["y"]) & (later["y"] <= high)) > 0.8
    assert not [text for text in found.warnings if "'day'" in text]
    if algorithm == "lightgbm":  # which is flat
        assert model.card.metrics.test_known["rmse"] < 0.6 * model.card.metrics.test["rmse"]
    else:
        assert rmse(model, later) < 0.6 * rmse(trained("time", "lightgbm")[0], later)


@pytest.mark.parametrize("algorithm", ["ptarl", "lightgbm"])
def test_intervals_widen_with_the_distance_from_the_last_row(algorithm):
    ahead = sales([600, 700, 1000]) | {"x": [0, 0, 0], "shop": ["east"] * 3}
    widths = np.diff(answered(trained("time", algorithm)[0], ahead, interval=0.9).intervals)[:, 0]
    assert widths[0] < widths[1] < widths[2]


def test_a_trend_is_followed_beyond_the_targets_range_by_an_exact_mix():
    model, later = trained("time", "ptarl")[0], sales(range(700, 800), seed=1)
    found = answered(model, later).predictions
    assert found.values.max() > sales()["y"].max() + 5
    assert found.coordinates.min() >= 0
    np.testing.assert_allclose(found.coordinates @ model.predictor.prototype_outputs, found.answers)
    exported = run_onnx(to_onnx(model.predictor), json_rows(as_csv(later)))
    np.testing.assert_allclose(exported["prediction"], found.values, rtol=1e-5)


def test_a_linear_model_follows_its_line_but_not_a_wild_value():
    x = np.linspace(0, 100, 200)
    model = fit(
        *prepare(as_csv({"x": x.round(2), "y": (3 * x).round(2)}), algorithm="linear")
    ).model
    found = answered(model, {"x": [110, -50, 9999]})
    assert found.predictions.values == pytest.approx([330, -150, 300], abs=1)
    assert "outside the training range" in found.warnings[0]


def test_a_wild_value_gets_a_sane_answer_from_a_trend():
    model, y = trained("time", "ptarl")[0], sales()["y"]
    found = answered(model, sales([300, 300]) | {"x": [9999, -1e30]})
    assert y.min() < found.predictions.values.min() <= found.predictions.values.max() < y.max()
    assert "'x' is outside the training range" in found.warnings[0]


@pytest.mark.parametrize("algorithm", ["ptarl", "linear", "lightgbm"])
def test_each_score_holds_for_its_entities(algorithm):
    model = trained("group", algorithm)[0]
    scores, new, known = model.card.metrics, visits(range(200, 600), 2, 1), visits(seed=1)
    assert rmse(model, new) == pytest.approx(scores.test["rmse"], rel=0.25)
    assert rmse(model, known) == pytest.approx(scores.test_known["rmse"], rel=0.3)
    assert rmse(model, known) < 0.45 * rmse(model, new)
    low, high = scores.test_intervals["rmse"]
    assert low < rmse(model, new) < high and high - low > 0.25 * high  # of 30 people, not 180 rows
    widths = [np.diff(answered(model, x, interval=0.9).intervals).mean() for x in (known, new)]
    assert widths[0] < 0.5 * widths[1]


def test_one_fold_gives_known_entities_their_history_too():
    options = QUICK | {"params": QUICK["params"] | {"n_folds": 1, "trees": False}}
    card = train(*prepare(as_csv(visits()), **options), device="cpu").card
    assert card.metrics.test_known["rmse"] < 0.7 * card.metrics.test["rmse"]
    assert card.feature_importance[0].name == "who"


def test_a_blend_with_a_rule_takes_the_id_that_its_other_member_knows():
    columns = visits()
    columns["y"] = columns["y"] + 6 * (columns["x"] > 0.5)
    models = []
    for algorithm in ("cart", "linear"):
        table, config = prepare(as_csv(columns), algorithm=algorithm)
        models.append(train(table, config, device="cpu"))
    blend = Model.from_bytes(blend_models(table, models, lambda: None).to_bytes())
    verify(blend)
    assert set(blend.card.blend) == {"cart", "linear"}
    assert rmse(blend, columns) < rmse(blend, columns | {"who": columns["who"] + 500})


def test_an_id_is_no_size_and_may_be_left_out():
    model, new = trained("group", "ptarl")[0], visits(range(200, 210))
    found = answered(model, new)
    for other in (new | {"who": new["who"] + 500}, {k: x for k, x in new.items() if k != "who"}):
        assert (
            answered(model, other).predictions.values.tolist() == found.predictions.values.tolist()
        )
    assert not [text for text in found.warnings if "who" in text]
    fresh = prepare(as_csv(visits(range(200, 600), 1)))[0]
    columns = {
        c.name: c
        for c in measure_drift(model.predictor, model.reference, with_ids(model, fresh)).columns
    }
    assert not columns["who"].drifted


def with_ids(model, table):
    rows = [
        {name: values[row] for name, values in table.values.items()} for row in range(table.n_rows)
    ]
    rows = [{name: float(x) for name, x in row.items()} for row in rows]
    return rows_from_json(rows, expected_of(model.predictor, Extras())).table


def test_an_entitys_effect_is_in_the_sum_the_explanation_and_onnx():
    model, known = trained("group", "ptarl")[0], part(visits(seed=1), slice(0, 480, 40))
    found, rows = answered(model, known).predictions, json_rows(as_csv(known))
    np.testing.assert_allclose(found.coordinates @ model.predictor.prototype_outputs, found.answers)
    exported = run_onnx(to_onnx(model.predictor), rows)
    np.testing.assert_allclose(exported["prediction"], found.values, rtol=1e-5)
    parsed = rows_from_json(rows, expected_of(model.predictor, Extras()))
    explanations = explain(Explainer(model), parsed, Extras())[0]
    assert sum(item.features[0].name == "who" for item in explanations) > len(rows) / 2


@pytest.mark.parametrize("kind", ["time", "group"])
@pytest.mark.parametrize("algorithm", ["ptarl", "lightgbm"])
def test_the_file_verifies_and_its_held_out_rows_give_its_scores(kind, algorithm):
    model, table = trained(kind, algorithm)
    verify(model)
    for name, scores in (
        ("test", model.card.metrics.test),
        ("known", model.card.metrics.test_known),
    ):
        assert (
            answer_held_out(model.predictor, table, model.held_out.parts[name]).scored.metrics()
            == scores
        )
    as_read = replace(table, columns=model.predictor.spec.columns)
    assert "learned from" in evaluate(model.predictor, as_read, None, model.reference).warnings[0]


@pytest.mark.parametrize("kind", ["time", "group"])
def test_a_blend_and_a_search_keep_the_split(kind):
    models, table = (
        [trained(kind, name)[0] for name in ("linear", "lightgbm")],
        trained(kind, "linear")[1],
    )
    blend = Model.from_bytes(blend_models(table, models, lambda: None).to_bytes())
    tuned = run_search(
        table, prepare(as_csv(sales()), algorithm="linear")[1], SearchConfig(n_trials=2)
    ).model
    next_rows = sales(range(600, 690), seed=1) if kind == "time" else visits(seed=1)
    for model in (blend, tuned):
        verify(model)
        assert model.card.split == models[0].card.split and model.card.metrics.test_known
        assert rmse(model, next_rows) < 1.3 * rmse(models[0], next_rows)


def test_a_column_that_only_the_latest_rows_fill_stops_no_backtest():
    columns = sales(range(100)) | {"new": [""] * 90 + list(range(10))}
    table, config = prepare(as_csv(columns), algorithm="gradient_boosting", time_column="day")
    assert "new" in [column.name for column in fit(table, config).model.card.features]


def as_classes(columns, n_classes):
    cuts = np.quantile(columns["y"], np.arange(1, n_classes) / n_classes)
    return columns | {"y": np.char.add("k", np.digitize(columns["y"], cuts).astype(str))}


@pytest.mark.parametrize("make", [sales, visits])
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, QUICK | COSTS | {"weight_column": "w"}),
        (4, QUICK | {"class_weight": "balanced"}),
        (0, QUICK | {"loss": "poisson", "hold_out_test": False}),
        (0, QUICK | {"loss": "quantile", "quantile": 0.8, "refit": True}),
        (0, {"recipe": "paper", "max_epochs": 2, "params": NARROW, "loss": "log"}),
        (0, {"algorithm": "lightgbm", "loss": "poisson", "monotone": {"x": "increasing"}}),
        (3, {"algorithm": "c45"}),
    ],
    ids=range(7),
)
@pytest.mark.slow
def test_each_split_goes_with_the_other_options(make, n_classes, options):
    columns = make(range(0, 600, 3)) if make is sales else make(range(40), 5)
    columns = as_classes(columns, n_classes) if n_classes else columns
    columns |= {"w": 1 + np.arange(200) % 3} if "weight_column" in options else {}
    named = {"time_column": "day"} if make is sales else {"group_column": "who"}
    options = options | ({"max_epochs": 2} if "max_epochs" in options else {})
    model = Model.from_bytes(
        fit(*prepare(as_csv(columns), **named, **options), device="cpu").model.to_bytes()
    )
    assert model.card.training.n_learned_rows == 200
    found = answered(model, columns).predictions
    if n_classes:
        labels = np.array(model.card.classes)[found.values]
        assert np.mean(labels == columns["y"]) > 1.25 / n_classes
    else:
        assert np.isfinite(found.values).all() and found.values.min() > 0
        assert "recipe" in options or np.corrcoef(found.values, columns["y"])[0, 1] > 0.8


@pytest.mark.parametrize("make", [lambda: sales(range(0, 600, 5)), lambda: visits(range(30), 4)])
def test_a_resumed_run_gives_the_same_model(make):
    def arrays(checkpoint, callback=None):
        table, config = prepare(as_csv(make()), params=NARROW, max_epochs=1)
        model = fit(table, config, device="cpu", checkpoint=checkpoint, callback=callback).model
        assert model.card.split.by != "random"
        return {name: array.tobytes() for name, array in model.predictor.tensors().items()}

    expected = arrays(None, whole := Recorder())
    assert arrays(whole.checkpoints[-5]) == expected


def test_a_refit_that_the_limit_ends_early_still_learns_the_newest_rows(monkeypatch):
    class Clock(Recorder):
        """It stands still until the refit's last epoch but one."""

        def monotonic(self):
            return 1e6 * any(x.refit and x.epoch >= x.max_epochs - 1 for x in self.epochs)

    monkeypatch.setattr("ptarl_core.training.checkpoint.time", clock := Clock())
    table, config = prepare(as_csv(sales()), algorithm="backbone", time_limit_s=60, **QUICK)
    card = fit(table, config, device="cpu", callback=clock).model.card
    assert card.training.phases[-1].stopped_by == "time_limit"
    assert card.training.n_learned_rows == 600
