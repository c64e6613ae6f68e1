"""Explanations and drift, on tables whose true causes are known."""

from functools import cache

import numpy as np
import ot
import pytest
from scipy.special import softmax

from ptarl_core.insight import explanations
from ptarl_core.insight.attribution import permutation_importance
from ptarl_core.insight.drift import _transport, measure_drift
from ptarl_core.insight.reasons import Explainer
from ptarl_core.model.answers import Extras, expected_of
from ptarl_core.model.file import Model
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.tables.rows import rows_from_json
from ptarl_core.training.run import train
from tests.ptarl_core.test_classical import meets
from tests.toys import SMALL, json_rows, prepare, toy_csv

pytestmark = pytest.mark.slow

NETWORK = {"max_epochs": 15, "params": SMALL | {"batch_size": 64, "learning_rate": 0.01}}


def fitted(task, algorithm="ptarl", examples=0, pspace="segments"):
    return _fitted(task, algorithm, examples, pspace)


@cache
def _fitted(task, algorithm, examples, pspace):
    own = {"params": NETWORK["params"] | {"pspace": pspace}}
    options = NETWORK | own if algorithm == "ptarl" else {}
    table, config = prepare(
        toy_csv(task, 2000), algorithm=algorithm, prototype_examples=examples, **options
    )
    return Model.from_bytes(train(table, config, device="cpu").to_bytes())


def read(model, rows):
    return rows_from_json(rows, expected_of(model.predictor, Extras()))


def explain(model, rows):
    return list(explanations.explain(Explainer(model), read(model, rows), Extras())[0])


def fresh(n_rows, seed=1):
    return json_rows(toy_csv("regression", n_rows, seed))


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_contributions_and_attributions_add_up(task):
    for item in explain(fitted(task), fresh(12)):
        total = np.sum([part.contribution for part in item.prototypes], axis=0)
        answer = item.probabilities[str(item.prediction)] if item.probabilities else item.prediction
        if item.probabilities:
            np.testing.assert_allclose(softmax(total), list(item.probabilities.values()), rtol=1e-9)
        else:
            assert total[0] == pytest.approx(answer, rel=1e-12)
        assert item.baseline + sum(f.attribution for f in item.features) == pytest.approx(answer)


@pytest.mark.parametrize("algorithm", ["ptarl", "lightgbm"])
def test_attributions_and_importance_find_the_true_effects(algorithm):
    model, rows = fitted("regression", algorithm), [r for r in fresh(60) if None not in r.values()]
    found = [{f.name: f.attribution for f in item.features} for item in explain(model, rows)]
    effects = {
        "a": lambda row: 100 * row["a"],
        "b": lambda row: -50 * row["b"],
        "colour": lambda row: {"red": -100, "green": 0, "blue": 100}[row["colour"]],
        "noise": lambda row: 0,
    }
    for name, effect in effects.items():
        errors = [item[name] - effect(row) for item, row in zip(found, rows, strict=True)]
        assert np.abs(errors).mean() < 12, name
    importance = model.card.feature_importance
    assert [item.name for item in importance] == ["a", "colour", "b", "noise"]
    assert abs(importance[-1].importance) < 0.03 * importance[0].importance


def test_one_wild_miss_does_not_decide_the_importance():
    predictor, table = fitted("regression").predictor, prepare(toy_csv("regression", 200))[0]
    rows, y = predictor.encoder.encode(table), table.values["y"].copy()
    plain = permutation_importance(predictor, rows, y, None, lambda: True)
    y[y.argmax()] -= 100 * y.std()
    spoiled = permutation_importance(predictor, rows, y, None, lambda: True)
    assert spoiled[0].name == plain[0].name
    assert spoiled[0].importance == pytest.approx(plain[0].importance, rel=0.2)


def test_a_profile_is_true_of_its_prototypes_rows():
    model, content = fitted("regression"), toy_csv("regression", 2000)
    table, config = prepare(content)
    plan, rows = make_plan(table, config, 0), json_rows(content)
    leads = model.predictor.predict(table).leads()
    assert sum(profile.row_share for profile in model.profiles) == pytest.approx(1)
    n_checked = 0
    for card in model.prototype_cards():
        assert card.examples == []
        assert (card.described_rows is not None) == (card.kind == "segment")
        if card.row_share < 0.05:
            continue
        n_checked += 1
        inside = [all(meets(c, row) for c in card.rule.conditions) for row in rows]
        assert inside == (leads == card.index).tolist()
        assert card.outcome.mean == pytest.approx(plan.y[inside].mean())
        median = np.median([rows[i]["b"] for i in plan.rows["train"] if inside[i]])
        assert card.typical_row["b"] == pytest.approx(median, abs=0.1)
        assert card.features[0].name != "noise"
    assert n_checked >= 2


def test_real_rows_are_kept_only_on_request():
    real = [
        {name: row[name] for name in ("a", "b", "noise", "colour")}
        for row in json_rows(toy_csv("multiclass", 2000))
    ]
    examples = [
        row for profile in fitted("multiclass", examples=2).profiles for row in profile.examples
    ]
    assert examples and all(row in real for row in examples)


def drift(model, rows):
    return measure_drift(model.predictor, model.reference, read(model, rows).table)


def test_fresh_rows_seldom_raise_an_alarm():
    model, rows = fitted("regression"), fresh(12_000)
    alarms = [
        drift(model, rows[i : i + size]).drifted
        for i in range(0, 12_000, 200)
        for size in (10, 200)
    ]
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("a", lambda x, i: x and x + 0.5),
        ("noise", lambda x, i: x * 2.5),
        ("b", lambda x, i: None if i % 10 == 0 else x),
        ("colour", lambda x, i: "red" if i % 3 == 0 else x),
        ("colour", lambda x, i: "mauve" if i % 20 == 0 else x),
    ],
)
@pytest.mark.parametrize("algorithm", ["ptarl", "lightgbm"])
def test_a_planted_shift_is_found_in_its_own_column(algorithm, name, change):
    rows = [row | {name: change(row[name], i)} for i, row in enumerate(fresh(400))]
    report = drift(fitted("regression", algorithm), rows)
    assert report.drifted
    assert [column.name for column in report.columns if column.drifted] == [name]


@pytest.mark.parametrize("pspace", ["segments", "learned"])
def test_prototypes_see_a_shift_that_no_column_shows(pspace):
    rows = fresh(600)
    in_step = sorted((row["b"] for row in rows), reverse=True)
    by_a = sorted(rows, key=lambda row: row["a"] or 0)
    tied = [row | {"b": b} for row, b in zip(by_a, in_step, strict=True)]
    report = drift(fitted("regression", pspace=pspace), tied)
    assert report.drifted and not any(column.drifted for column in report.columns)
    if pspace == "learned":  # rows stay in their segments, and so move little mass
        assert report.transport_distance > 1.5 * report.usual_transport_distance


def test_mass_moves_toward_the_prototypes_of_higher_outcomes():
    model = fitted("regression")
    report = drift(model, [row | {"a": 2.0} for row in fresh(400)])
    outputs, net = model.predictor.prototype_outputs[:, 0], np.zeros(len(report.prototypes))
    for prototype in report.prototypes:
        for move in prototype.moved_to:
            net[[prototype.index, move.index]] += -move.mass, move.mass
    np.testing.assert_allclose(net, [p.change for p in report.prototypes], atol=0.01)
    assert net @ outputs > 100
    assert report.transport_distance > 3 * report.usual_transport_distance


@pytest.mark.parametrize("n_rows", [300, 100])
def test_the_transport_distance_is_that_of_pots_solver(n_rows):
    before, after = (np.random.default_rng(n).dirichlet([1, 2, 3], n) for n in (300, n_rows))
    after = after[:, ::-1]
    solved = ot.emd2([], [], ot.dist(before, after, "cityblock") / 2)
    assert _transport(before, after)[0] == pytest.approx(solved)
