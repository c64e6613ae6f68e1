"""Baselines and reasons, held to the real rows and to exact Shapley values."""

from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np
import pytest

from ptarl_core.insight import Explainer, explain
from ptarl_core.model import Extras, Model
from ptarl_core.model.background import owners
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables import ParsedRows
from ptarl_core.training import blend_models, train
from tests.toys import as_csv, mixed_csv, prepare, toy_csv

COSTS = {"costs": {"false_positive": 1, "false_negative": 5}, "positive_class": "bad"}


def loans(n_rows=600):
    """`debt` follows `income`, so that rows with independent columns get other predictions."""
    rng = np.random.default_rng(0)
    income, own, age = rng.normal(size=(3, n_rows))
    home = rng.choice(["own", "rent"], n_rows)
    risk = 3 * own + (home == "rent") - 0.5 * age - 2 + rng.logistic(size=n_rows)
    columns = {"income": income, "debt": income + own / 2, "age": age}
    columns = {name: x.round(5) for name, x in columns.items()}
    return as_csv(
        columns
        | {"home": home, "w": 1 + 4 * (home == "rent"), "y": np.where(risk > 0, "bad", "good")}
    )


WITHOUT_W = {"algorithm": "linear", "ignore_columns": ["w"]}
CASES = {
    "plain": (loans(), WITHOUT_W),
    "costs": (loans(), WITHOUT_W | COSTS),
    "balanced": (loans(), WITHOUT_W | {"class_weight": "balanced"}),
    "weights": (loans(), {"algorithm": "linear", "weight_column": "w"}),
    "trees": (loans(), WITHOUT_W | COSTS | {"algorithm": "lightgbm"}),
    "classes": (mixed_csv("multiclass"), {"algorithm": "cart", "split_by": "random"}),
    "regression": (toy_csv("regression"), {"algorithm": "linear"}),
    "log": (toy_csv("regression"), {"algorithm": "cart", "loss": "log"}),
}


@cache
def trained(case):
    table, config = prepare(CASES[case][0], **CASES[case][1])
    model = Model.from_bytes(train(table, config, device="cpu").to_bytes())
    return model, table, Explainer(model)


def explained(explainer, table, rows, **extras):
    return list(explain(explainer, ParsedRows(table.take(rows), {}), Extras(**extras))[0])


def reasons(explainer, table, rows=slice(None), n=100, **extras):
    parts = explainer.answers(ParsedRows(table.take(rows), {}), Extras(reasons=n, **extras))
    return [row for part in parts for row in part.reasons.of_rows]


def output_of(model, item):
    classes = model.card.classes
    return classes.index(item.prediction) if classes else 0


@pytest.mark.parametrize("case", CASES)
def test_the_baseline_is_the_mean_prediction_and_both_splits_add_up(case):
    model, table, explainer = trained(case)
    answers = model.predictor.predict(table).answers
    weights = table.values["w"] if case == "weights" else None
    means, spread = np.average(answers, axis=0, weights=weights), answers.std(axis=0)
    for row, item in enumerate(explained(explainer, table, slice(12))):
        k = output_of(model, item)
        assert abs(item.baseline - means[k]) < 0.05 * spread[k]
        for start, parts in ((item.baseline, item.features), (item.reasons_baseline, item.reasons)):
            total = start + sum(part.attribution for part in parts)
            assert total == pytest.approx(answers[row, k], rel=1e-12)


@pytest.mark.parametrize("threshold", [None, 0, 1e-9, 0.05, 0.8, 0.999999, 1])
@pytest.mark.parametrize("case", ["plain", "costs", "trees"])
def test_no_rows_reasons_add_up_for_the_other_side(case, threshold):
    model, table, explainer = trained(case)
    predictor, extras = model.predictor, Extras(threshold=threshold)
    cut = (model.card.threshold or 0.5) if threshold is None else threshold
    found = predictor.at_threshold(predictor.predict(table), cut)
    rows = np.argsort(np.abs(found.answers[:, predictor.spec.positive] - cut))[:40]
    encoded = predictor.encoder.encode(table, rows)
    baselines, given = explainer.reasons(table.take(rows), encoded, found[rows], extras)
    assert given.threshold == cut
    for row, baseline, parts in zip(rows, baselines, given.of_rows, strict=True):
        assert sum(part["attribution"] for part in parts) >= -1e-12
        if len(other := found.answers[found.values != found.values[row], found.values[row]]) > 50:
            assert baseline == pytest.approx(other.mean(), abs=0.03)


def test_with_many_classes_reasons_speak_for_the_predicted_one():
    _, table, explainer = trained("classes")
    for item in explained(explainer, table, slice(20)):
        assert item.threshold is None and item.reasons_baseline < 1 / 3
        assert item.reasons[0].column in ("a", "b", "colour") and item.reasons[0].attribution > 0


def exact(predictor, row, others, output):
    """Over every order of the columns, and every one of `others`."""
    n_columns, (of_numbers, of_categories) = len(predictor.features), owners(predictor)

    @cache
    def worth(columns):
        is_ours = np.isin(np.arange(n_columns), list(columns))
        mixed = Encoded(
            np.where(is_ours[of_numbers], row.numbers, others.numbers),
            np.where(is_ours[of_categories], row.categories, others.categories),
        )
        return predictor.predict_encoded(mixed).answers[:, output].mean()

    values, orders = np.zeros(n_columns), list(permutations(range(n_columns)))
    for order in orders:
        for k, column in enumerate(order):
            values[column] += worth(frozenset(order[: k + 1])) - worth(frozenset(order[:k]))
    return dict(zip((c.name for c in predictor.features), values / len(orders), strict=True))


@pytest.mark.parametrize("case", ["costs", "trees", "regression"])
def test_reasons_are_near_the_exact_values_against_the_real_rows(case):
    model, table, explainer = trained(case)
    predictor, errors, sizes = model.predictor, [], []
    encoded, found = predictor.encoder.encode(table), predictor.predict(table)
    for row, item in enumerate(explained(explainer, table, slice(15))):
        others = encoded[found.values != found.values[row]]
        true = exact(predictor, encoded[row : row + 1], others, output_of(model, item))
        errors += [part.attribution - true[part.column] for part in item.reasons]
        sizes += true.values()
    assert np.linalg.norm(errors) < 0.2 * np.linalg.norm(sizes)


@pytest.mark.parametrize("case", ["trees", "classes", "log"])
def test_a_row_has_the_same_reasons_in_any_batch_and_in_its_explanation(case):
    model, table, explainer = trained(case)
    together = reasons(explainer, table, slice(90), 3)
    assert reasons(Explainer(model), table, np.arange(90)[::-1], 3) == together[::-1]
    for row, item in enumerate(explained(explainer, table, slice(8), reasons=3)):
        assert reasons(explainer, table, slice(row, row + 1), 3) == [together[row]]
        assert [dict(part) for part in item.reasons] == together[row]


def test_a_column_that_the_model_never_reads_is_no_reason():
    table, config = prepare(toy_csv("binary"), algorithm="cart", params={"max_depth": 1})
    given = reasons(Explainer(train(table, config)), table)
    assert {len(row) for row in given} == {1} and len({row[0]["column"] for row in given}) == 1


def test_a_value_beyond_the_training_rows_gets_its_whole_effect():
    model, table, explainer = trained("regression")
    rows = table.take(np.zeros(2, np.int64))
    rows.values["b"][:] = 0, 5
    usual, far = ({x["column"]: x["attribution"] for x in row} for row in reasons(explainer, rows))
    effect = np.diff(model.predictor.predict(rows).values)[0]
    assert far["b"] - usual["b"] == pytest.approx(effect, rel=0.05) and effect < -200


def test_one_column_takes_all():
    table, config = prepare(as_csv({"a": range(12), "y": [0] * 6 + [1] * 6}), algorithm="linear")
    (item,) = explained(Explainer(train(table, config)), table, slice(1))
    assert item.reasons[0].attribution > 0
    total = item.reasons_baseline + item.reasons[0].attribution
    assert total == pytest.approx(item.probabilities["0"])


def test_a_blend_has_a_background_of_its_own():
    (first, table, _), (second, _, _) = trained("costs"), trained("trees")
    blend = Model.from_bytes(blend_models(table, [first, second], lambda: None).to_bytes())
    (item,) = explained(Explainer(blend), table, slice(1))
    mean = blend.predictor.predict(table).answers[:, output_of(blend, item)].mean()
    assert item.baseline == pytest.approx(mean) and item.threshold == blend.card.threshold


@pytest.mark.parametrize("has_table", [True, False])
def test_an_older_file_gets_its_mean_from_its_table_or_its_held_out_rows(has_table):
    model, table, _ = trained("plain")
    older = Explainer(replace(model, background=None), lambda: table if has_table else None)
    (item,) = explained(older, table, slice(1))
    held_out = np.concatenate([part.answers for part in model.held_out.parts.values()])
    answers = model.predictor.predict(table).answers if has_table else held_out
    assert item.baseline == pytest.approx(answers[:, output_of(model, item)].mean())


def test_the_background_has_no_rows_cells_together_nor_its_answer_nor_an_extreme():
    model, table, _ = trained("plain")
    background, real = model.background, model.predictor.encoder.encode(table).numbers
    assert (background.rows.numbers[:, None] == real).sum(axis=2).max() < real.shape[1]
    assert (background.rows.numbers.max(axis=0) < real.max(axis=0)).all()
    assert np.unique(background.answers[:, 0], return_counts=True)[1].min() >= 5
