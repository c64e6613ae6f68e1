"""A comparison is flattered by no row that a model has learned."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ptarl_core.insight import answer_labelled, compare
from ptarl_core.model import Extras, Model, expected_of, fingerprints
from ptarl_core.tables import rows_from_json
from ptarl_core.training import blend_models, train
from tests.toys import prepare

BY_HEART = {"algorithm": "cart", "params": {"min_samples_leaf": 1, "max_depth": 30}}
LINEAR = {"algorithm": "linear"}


def noise(n_rows, seed, slope=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    return rows.assign(y=np.where(slope * rows["a"] > rng.logistic(size=n_rows), "yes", "no"))


def few_kinds(n_rows, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.integers([50, 3], size=(n_rows, 2)), columns=["a", "b"])
    return rows.assign(y=rng.choice(["yes", "no"], n_rows))


def fitted(rows, **options):
    return Model.from_bytes(train(*prepare(rows.to_csv(index=False), **options)).to_bytes())


def compared(model, other, rows, metric=None):
    def answer(predictor):
        spec = expected_of(predictor, Extras())
        spec = replace(spec, features=[*spec.features, predictor.spec.label_column])
        return answer_labelled(predictor, rows_from_json(rows.to_dict("records"), spec).table)

    return compare(answer(model.predictor), answer(other.predictor), metric, (model, other))


def counts(found):
    return found.n_rows, found.n_out_of_fold_rows, found.n_left_out_rows


def as_stored_earlier(model):
    return replace(model, held_out=None)


@pytest.fixture(scope="module")
def rivals():
    old, new = noise(300, 0), noise(500, 1)
    both = pd.concat([old, new])
    return fitted(both, **BY_HEART), fitted(old, **LINEAR), both


def test_a_models_own_rows_are_answered_out_of_fold(rivals):
    challenger, champion, both = rivals
    held = np.concatenate([part.rows for part in challenger.held_out.parts.values()])
    n_fair = int((held >= 300).sum())
    found = compared(challenger, champion, both, "accuracy")
    assert (found.verdict, counts(found)) == ("unclear", (n_fair, n_fair, 800 - n_fair))
    assert abs(found.score - 0.5) < 0.1 and "300 rows that both learned" in found.summary
    turned = compared(champion, challenger, both, "accuracy")
    assert (turned.other_score, turned.n_rows) == (found.score, n_fair)

    retyped = both.astype({"a": np.float32, "b": np.float32}).sample(frac=1, random_state=0)
    assert compared(challenger, champion, retyped, "accuracy").score == pytest.approx(found.score)
    mixed = compared(challenger, champion, pd.concat([both, both, noise(70, 2)]))
    assert counts(mixed)[:2] == (2 * n_fair + 70, 2 * n_fair)


def test_too_few_rows_are_unclear(rivals):
    challenger, champion, both = rivals
    for n_new in (0, 19):
        found = compared(challenger, champion, pd.concat([both[:300], noise(n_new, 2)]))
        assert (found.verdict, found.interval, found.n_rows) == ("unclear", None, n_new)
        assert "too few" in found.summary


def test_an_earlier_releases_model_is_judged_only_where_it_is_sure(rivals, monkeypatch):
    challenger, champion, both = rivals
    old = as_stored_earlier(challenger)
    rows = pd.concat([both, noise(600, 2)])
    assert counts(compared(old, champion, both)) == (0, 0, 800)
    assert counts(compared(old, champion, rows)) == (600, 0, 800)
    assert compared(replace(old, reference=None), champion, rows).n_rows == 0

    monkeypatch.setattr(fingerprints, "_MOST_KEPT", 400)
    sampled = as_stored_earlier(fitted(both, **BY_HEART))
    found = compared(sampled, champion, rows, "accuracy")
    assert 250 < found.n_rows < 350 and abs(found.score - 0.5) < 0.1
    assert compared(sampled, champion, noise(900, 3)).n_rows == 900


@pytest.mark.slow
def test_twins_by_chance_are_new_rows():
    old, new = few_kinds(800, 0), few_kinds(1600, 1)
    both = pd.concat([old, new])
    challenger, champion = fitted(both, **BY_HEART), fitted(old, **LINEAR)
    for other in (champion, as_stored_earlier(champion)):
        assert counts(compared(challenger, other, few_kinds(1500, 2))) == (1500, 0, 0)
    for rows in (both, new, both.sample(frac=1, random_state=0), new[500:900]):
        found = compared(challenger, champion, rows, "accuracy")
        assert found.n_rows == found.n_out_of_fold_rows > 100 and found.verdict == "unclear"
    assert compared(as_stored_earlier(challenger), champion, both).n_rows == 0


@pytest.mark.slow
def test_new_labels_of_old_rows_are_judged_out_of_fold_by_both():
    rows = noise(1000, 0, slope=4)
    flipped = rows.assign(y=np.where(rows["y"] == "yes", "no", "yes"))
    found = compared(fitted(flipped, **LINEAR), fitted(rows, **LINEAR), flipped)
    assert found.verdict == "better" and found.n_rows == found.n_out_of_fold_rows

    rows = noise(1000, 0)
    redrawn = rows.assign(y=noise(1000, 1)["y"])
    found = compared(fitted(redrawn, **BY_HEART), fitted(rows, **BY_HEART), redrawn, "accuracy")
    assert found.verdict == "unclear" and abs(found.other_score - 0.5) < 0.1


def test_a_backtest_is_not_held_against_a_model_that_has_seen_its_period():
    rows = noise(1000, 0, slope=2).assign(step=range(1000))
    by_time = LINEAR | {"time_column": "step"}
    challenger = fitted(rows, **by_time)
    assert compared(challenger, fitted(rows[:950], **by_time), rows).n_rows == 0
    assert compared(challenger, fitted(rows[:800], **by_time), rows).n_rows == 150


def test_an_entity_that_the_champion_knows_is_known_to_the_challenger_too():
    rng = np.random.default_rng(0)
    who = np.tile(np.arange(150), 10)
    rows = noise(1500, 1).assign(who=[f"p{i}" for i in who])
    rows["y"] = rows["a"] + 3 * rng.normal(size=150)[who] + rng.normal(size=1500)
    models = (fitted(x, **LINEAR, group_column="who") for x in (rows, rows[:300]))
    found = compared(*models, rows)
    assert found.verdict == "better" and found.score < 1.2


def test_a_blend_knows_its_rows(rivals):
    _, champion, both = rivals
    members = [fitted(both, **options) for options in (BY_HEART, LINEAR)]
    table, _ = prepare(both.to_csv(index=False))
    found = compared(blend_models(table, members, lambda: None), champion, both)
    assert 150 < found.n_rows == found.n_out_of_fold_rows < 250


def test_a_model_with_costs_is_judged_by_cost():
    rows, fresh = noise(400, 0, slope=2), noise(1000, 1, slope=2)
    plain = fitted(rows, **LINEAR)
    wary = fitted(rows, **LINEAR, costs={"false_positive": 1, "false_negative": 20})
    ahead, behind = compared(wary, plain, fresh), compared(plain, wary, fresh)
    assert [(x.metric, x.verdict) for x in (ahead, behind)] == [
        ("cost", "better"),
        ("cost", "worse"),
    ]
    assert behind.difference == pytest.approx(-ahead.difference)
