import pickle
import typing

import numpy as np
import pytest
import safetensors.numpy

from ptarl_core import PTaRLClassifier
from ptarl_core.base.callback import Callback
from ptarl_core.classical import METHODS
from ptarl_core.classical.base import FitData, Labelled
from ptarl_core.config.training import Algorithm, TrainConfig
from ptarl_core.errors import ConfigError, NotSupportedError
from ptarl_core.insight.tree_rules import read_rules
from ptarl_core.model.file import Model
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.training.run import train
from tests.toys import TASKS, as_file, has_learned, json_rows, mixed_csv, prepare, toy_csv

CASES = [
    (name, task)
    for name, method in METHODS.items()
    for task in TASKS
    if method.does_regression or task != "regression"
]
TREES = [name for name, method in METHODS.items() if method.is_one_tree]
# Quinlan 1986.
TENNIS = """Outlook,Temperature,Humidity,Wind,Decision
Sunny,Hot,High,Weak,No
Sunny,Hot,High,Strong,No
Overcast,Hot,High,Weak,Yes
Rain,Mild,High,Weak,Yes
Rain,Cool,Normal,Weak,Yes
Rain,Cool,Normal,Strong,No
Overcast,Cool,Normal,Strong,Yes
Sunny,Mild,High,Weak,No
Sunny,Cool,Normal,Weak,Yes
Rain,Mild,Normal,Weak,Yes
Sunny,Mild,Normal,Strong,Yes
Overcast,Mild,High,Strong,Yes
Overcast,Hot,Normal,Weak,Yes
Rain,Mild,High,Strong,No
"""


def few_rounds(name, n=60):
    return {"n_estimators": n} if "n_estimators" in METHODS[name].Params.model_fields else {}


def rules_on_all_rows(content, target, algorithm, **params):
    table, config = prepare(content, target, algorithm=algorithm, refit=True, params=params)
    return read_rules(train(table, config).predictor)


def test_every_method_is_an_algorithm():
    assert set(typing.get_args(Algorithm)) == {"ptarl", "backbone", *METHODS}


@pytest.mark.parametrize(("name", "task"), CASES)
@pytest.mark.slow
def test_a_method_learns_and_its_file_answers_alike(name, task):
    table, config = prepare(toy_csv(task, 900), algorithm=name, params=few_rounds(name))
    model = train(table, config)
    # CLS splits at random, so its bar is to beat chance clearly.
    assert model.card.metrics.test["accuracy"] > 0.6 if name == "cls" else has_learned(model)
    card = model.card
    assert (card.phase1_metrics, card.n_prototypes, card.config.backbone) == (None, None, None)
    assert card.feature_importance[-1].name == "noise"
    data = model.to_bytes()
    assert all(array.dtype != object for array in safetensors.numpy.load(data).values())
    loaded = Model.from_bytes(data)
    one, other = model.predictor.predict(table), loaded.predictor.predict(table)
    np.testing.assert_array_equal(one.values, other.values)
    np.testing.assert_array_equal(one.probabilities, other.probabilities)
    with pytest.raises(NotSupportedError, match="no prototypes or coordinates"):
        loaded.predictor.prototypes()


@pytest.mark.parametrize(("name", "task"), CASES)
@pytest.mark.slow
def test_the_stored_model_answers_as_the_fitted_one_on_rows_it_never_saw(name, task):
    method = METHODS[name]
    table, config = prepare(mixed_csv(task))
    plan = make_plan(table, config, 0)
    encoder = Encoder.fit(table, plan.features, plan.rows["train"], method.scaling)
    y = plan.y if plan.target.classes else (plan.y - 1000) / 100
    train_part, held = (
        Labelled(encoder.encode(table, plan.rows[part]), y[plan.rows[part]])
        for part in ("train", "validation")
    )
    data = FitData(train_part, held, plan.target.n_outputs, encoder.cardinalities)
    fitted = method.fit(data, method.Params(**few_rounds(name, 15)))
    fresh = encoder.encode(prepare(mixed_csv(task, seed=1))[0])
    fresh.categories[::7] = 0
    if method.scaling is None:
        fresh.numbers[::5, ::2] = np.nan
    stored = method.load(fitted.estimator.arrays()).answer(fresh)
    assert stored.std(axis=0).min() > 0
    np.testing.assert_allclose(stored, fitted.original(fresh), atol=1e-5)


def test_id3_gives_the_tennis_tree():
    rules = rules_on_all_rows(TENNIS, "Decision", "id3", prune=False)
    assert {(rule.text, rule.n_rows) for rule in rules} == {
        ('if Outlook is "Overcast" then Decision = Yes', 4),
        ('if Outlook is "Sunny" and Humidity is "Normal" then Decision = Yes', 2),
        ('if Outlook is "Sunny" and Humidity is "High" then Decision = No', 3),
        ('if Outlook is "Rain" and Wind is "Weak" then Decision = Yes', 3),
        ('if Outlook is "Rain" and Wind is "Strong" then Decision = No', 2),
    }


def test_gain_prefers_many_values_and_gain_ratio_does_not():
    rows = [
        f"m{i // 4},{'ab'[(i >= 20) != (i == 0)]},{'uv'[i % 2]},{'pq'[i >= 20]}" for i in range(40)
    ]
    content = "many,two,idle,y\n" + "\n".join(rows)

    def root(algorithm, **options):
        table, config = prepare(content, algorithm=algorithm, refit=True, **options)
        return read_rules(train(table, config).predictor)[0].conditions[0].column

    unpruned = {"params": {"prune": False}}
    assert (root("id3", **unpruned), root("c45", **unpruned)) == ("many", "two")
    assert {root("cls", seed=seed, **unpruned) for seed in range(12)} == {"many", "two", "idle"}


def test_pruning_cuts_what_only_fits_noise():
    rng = np.random.default_rng(0)
    rows = [
        f"{x:.3f},{z:.3f},{'ab'[int((x > 0) != (flip > 1.3))]}"
        for x, z, flip in rng.normal(size=(600, 3))
    ]
    content = "x,z,y\n" + "\n".join(rows)
    grown = rules_on_all_rows(content, "y", "c45", prune=False, min_samples_leaf=2)
    pruned = rules_on_all_rows(content, "y", "c45", min_samples_leaf=2)
    assert len(pruned) < len(grown) / 3


def meets(condition, row):
    cell = row[condition.column]
    if cell is None:
        return condition.missing
    if condition.values is not None:
        return cell in condition.values
    above, at_most = condition.above, condition.at_most
    return (above is None or cell > above) and (at_most is None or cell <= at_most)


@pytest.mark.parametrize("name", TREES)
def test_each_row_meets_one_rule_which_gives_its_prediction(name):
    content = toy_csv("multiclass")
    table, config = prepare(content, algorithm=name, params={"min_samples_leaf": 2})
    predictor = train(table, config).predictor
    rules, predicted = read_rules(predictor), predictor.predict(table)
    assert len(rules) > 8
    assert max(len(str(c.at_most)) for rule in rules for c in rule.conditions) <= 9
    for row, probabilities in zip(json_rows(content), predicted.probabilities, strict=True):
        (rule,) = (rule for rule in rules if all(meets(c, row) for c in rule.conditions))
        np.testing.assert_allclose(list(rule.probabilities.values()), probabilities)


def test_rules_speak_of_dates_and_units():
    days = np.datetime64("2024-01-01") + np.arange(100)
    rows = [
        f"{day},${i * 37 % 100},{(i >= 45) * 10 + (i * 37 % 100 > 60)}"
        for i, day in enumerate(days)
    ]
    table, config = prepare(
        "day,fee,y\n" + "\n".join(rows), algorithm="cart", task="regression", refit=True
    )
    texts = " ".join(rule.text for rule in read_rules(train(table, config).predictor))
    assert "day <= 2024-02-14" in texts or "day of year of day <= 45" in texts
    assert "fee <= 60 $" in texts


@pytest.mark.parametrize("name", METHODS)
def test_a_method_copes_with_the_least_of_tables_and_every_option(name):
    rows = [
        f"{'uv'[i % 2]},{'abc'[2 if i == 11 else i % 2]},{'train' if i < 8 else 'validation'}"
        for i in range(12)
    ]
    options = {"refit": True, "class_weight": "balanced", "split_column": "part"}
    table, config = prepare(
        "x,y,part\n" + "\n".join(rows), algorithm=name, params=few_rounds(name), **options
    )
    model = train(table, config)
    assert model.card.metrics.validation["accuracy"] == 0.75
    assert model.predictor.predict(table).probabilities.shape == (12, 3)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_stops_for_a_time_limit_and_for_its_callback(name):
    class Stop(Callback):
        def poll(self):
            raise KeyboardInterrupt

    params = few_rounds(name, 20_000)
    table, config = prepare(toy_csv("binary"), algorithm=name, params=params, time_limit_s=1e-3)
    card = train(table, config).card
    assert card.config.params.get("n_estimators", 0) < 100
    assert "cut training short" in " ".join(card.warnings)
    with pytest.raises(KeyboardInterrupt):
        train(table, config, callback=Stop())


def test_what_a_method_cannot_do_is_refused():
    with pytest.raises(ConfigError, match="needs classes"):
        train(*prepare(toy_csv("regression"), algorithm="id3"))
    with pytest.raises(ValueError, match="Did you mean 'max_depth'"):
        TrainConfig(target="y", algorithm="xgboost", params={"maxdepth": 3})
    model = train(*prepare(toy_csv("binary"), algorithm="linear", max_epochs=3))
    assert "`max_epochs` is for networks" in " ".join(model.card.warnings)
    with pytest.raises(NotSupportedError, match="not one tree"):
        read_rules(model.predictor)


def test_the_estimators_take_any_algorithm():
    import pandas

    frame = pandas.read_csv(as_file(toy_csv("binary"))).drop(columns="id")
    y = frame.pop("y")
    fitted = PTaRLClassifier(algorithm="lightgbm", progress=False).fit(frame, y)
    assert pickle.loads(pickle.dumps(fitted)).score(frame, y) > 0.9
