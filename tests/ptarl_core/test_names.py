"""A segment's name, read literally, is true of each of its rows, and so are its card's figures."""

import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

from benchmarks.names import NameReader, measure
from ptarl_core.insight import lacks_counts, public_prototypes, recounted
from ptarl_core.insight.prototypes import outcome_of
from ptarl_core.insight.rule_search import best_rule, tree_rules
from ptarl_core.model import Extras, Model, answer_rows, as_table, expected_of, with_extras
from ptarl_core.model.segments import meets
from ptarl_core.tables import rows_from_json
from ptarl_core.training import train
from tests.ptarl_core.test_segments import QUICK, classes_csv, splitter_of
from tests.released.test_upgrades import FOLDERS, recorded
from tests.toys import as_csv, json_rows, prepare

N_ROWS = 900
LABELS = ["Month-to-month", "Zaatari, Akram", "not sure", "one or two", "B"]
START = np.datetime64("2019-01-01T00:00:00")


def awkward(rng):
    """Gaps that matter, a long tail, hours over years, a switch, and labels that read as words."""
    gap = rng.random(N_ROWS) < 0.3
    days = rng.integers(0, 60, N_ROWS)
    tail = np.where(
        rng.random(N_ROWS) < 0.8, rng.random(N_ROWS), 1e5 + rng.integers(9, size=N_ROWS)
    )
    hours = rng.choice([-1, 0, 9000, 17_544, 17_543, 30_000], N_ROWS) + 8760
    switch, plan, count = (rng.integers(n, size=N_ROWS) for n in (2, 6, 9))
    y = 9 * gap + 5 * (days > 45) * ~gap + 8 * (tail > 100_004) + 4 * (hours >= 8760)
    y += 4 * switch + 5 * (plan % 2) + 4 * ((count > 2) & (count < 6))
    return {
        "days ago": np.where(gap, "", days.astype(str)),
        "tail": tail.round(3),
        "at": (START + 3600 * hours).astype(str),
        "switch": switch,
        "plan": np.array([*(f'"{x}"' for x in LABELS), ""])[plan],
        "sex": np.where(switch ^ (rng.random(N_ROWS) < 0.3), "female", "male"),
        "count": count,
        "y": (y + 6 * (count == 8) + rng.normal(size=N_ROWS)).round(2),
    }


def fitted(columns, **params):
    options = QUICK | {"params": QUICK["params"] | {"n_folds": 1} | params, "split_by": "random"}
    table, config = prepare(as_csv(columns), **options)
    return Model.from_bytes(train(table, config, device="cpu").to_bytes()), table


@cache
def awkward_model():
    return fitted(awkward(np.random.default_rng(0)), n_prototypes=60)


CELLS = {
    "days ago": [-5, 0, 30, 30.5, 44, 45, 45.001, 46, 1e9],
    "tail": [0.5, -1e9, 100_003, 100_004, 100_004.01, 100_005, 1e12],
    "at": ["2019-12-31T23:59:59", "2020-01-01T00:00:00", "1990-05-05T05:05:05"],
    "switch": [0, 1, 2, -1, 0.5],
    "plan": [*LABELS, "new"],
    "sex": ["female", "male", "diverse"],
    "count": [*range(9), 2.5, 5.5, 100],
}


@pytest.mark.slow
def test_any_row_meets_one_rule_and_its_name_on_either_path():
    choose = random.Random(0).choice
    rows = [{name: choose([None, *x]) for name, x in CELLS.items()} for _ in range(3000)]
    model, _ = awkward_model()
    predictor, extras = model.predictor, Extras(segment=True)
    parsed = rows_from_json(rows, expected_of(predictor, extras))
    assert measure(model, parsed.table)["n_false"] == 0
    encoded = predictor.encoder.encode(parsed.table)
    assert (sum(meets(rule, encoded) for rule in predictor.segments.rules.values()) == 1).all()
    quick = predictor.encoder.stack([predictor.encoder.read(rows, predictor.features)])
    found = with_extras(predictor, predictor.predict_encoded(quick)[3:], extras, {}, [])
    assert found.segments() == answer_rows(predictor, parsed, extras).segments()[3:]


@pytest.mark.slow
def test_a_card_counts_the_rows_of_which_its_name_is_true():
    model, table = awkward_model()
    cards = [card for card in model.prototype_cards() if card.rule]
    names = " | ".join(card.name for card in cards)
    assert all(x in names for x in ("days ago missing", "switch = 1", "tail > 10000", '"Zaatari,'))
    assert sum(card.n_rows for card in cards) == N_ROWS
    for card in cards:
        y = table.values["y"][NameReader(model, table).holds(card.name, card.rule.conditions)]
        assert (card.n_rows, card.row_share) == (len(y), len(y) / N_ROWS)
        assert card.outcome.mean == pytest.approx(y.mean())
        assert card.outcome.interval == pytest.approx(stats.ttest_1samp(y, 0).confidence_interval())


@pytest.mark.slow
def test_a_row_leans_to_its_largest_coordinate_and_is_never_an_extreme():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    model, table = fitted({"x": x.round(2), "y": np.exp(1.5 * x).round(3)}, n_prototypes=4)
    found, names = model.predictor.predict(table), model.predictor.prototype_names
    answer = with_extras(model.predictor, found, Extras(segment=True), {}, [])
    rows, largest = answer.segments(), found.coordinates.argmax(axis=1)
    assert {row["index"] for row in rows} == {0, 1} and largest.max() > 1
    for row, k, flat in zip(rows, largest, as_table(answer).to_pylist(), strict=True):
        assert row["leans_to"] == (None if k == row["index"] else {"index": k, "name": names[k]})
        assert flat["leans_to_name"] == (row["leans_to"] and names[k])
    assert [card.n_rows for card in model.prototype_cards()[2:]] == [0, 0]


@pytest.mark.slow
def test_the_coordinates_follow_a_rule_that_sends_missing_away_from_the_median():
    rng = np.random.default_rng(0)
    x, gap = rng.integers(100, size=800), rng.random(800) < 0.2
    y = 10.0 * (gap | (x > 80)) + rng.normal(size=800)
    model, table = fitted({"x": np.where(gap, "", x.astype(str)), "y": y}, n_prototypes=4)
    assert model.predictor.prototype_names[:2] == ["x <= 80", "x > 80 or missing"]
    assert model.predictor.predict(table).coordinates[gap, 1].min() > 0.8


@pytest.mark.slow
def test_many_categories_are_summed_up_and_listed_in_the_rule():
    rng = np.random.default_rng(0)
    artist = rng.permutation(3000) % 150
    year = np.where(artist < 64, 1900, 1980) + rng.normal(size=3000)
    model, table = fitted({"artist": [f"A{x}" for x in artist], "y": year}, n_prototypes=4)
    others, early = model.prototype_cards()[:2]
    assert early.name == "artist among 64 with low y"
    assert others.name == "artist not among 64 with low y"
    assert set(early.rule.conditions[0].values) == {f"A{x}" for x in range(64)}
    assert all(f'"A{x}"' in early.rule.text for x in range(64))
    assert measure(model, table)["n_false"] == 0


def test_many_categories_do_not_win_on_noise():
    rng = np.random.default_rng(0)
    columns = {"shop": [f"s{x}" for x in rng.integers(150, size=2000)], "x": rng.normal(size=2000)}
    splitter, _, plan, _ = splitter_of(
        as_csv(columns | {"y": rng.normal(size=2000)}), split_by="random"
    )
    x = columns["x"][plan.rows["train"]]
    targets = 0.4 * (x > 0) + plan.y[plan.rows["train"]]
    assert [rule[0].feature for rule in tree_rules(splitter, targets[:, None], 2)] == [0, 0]


@pytest.mark.slow
def test_a_text_is_named_by_its_telling_words_and_none_of_them_is_rare():
    rng = np.random.default_rng(0)
    is_good, fill = rng.random(400) < 0.5, [f"w{i}" for i in range(60)]
    texts = [" ".join([*rng.choice(fill, 6), "lovely" if x else "awful"]) for x in is_good]
    y = 5.0 * is_good + rng.normal(size=400)
    for row in (0, 1, 2, 3):
        texts[row], y[row] = "Zqawood Zqawood", 12
    options = QUICK | {"params": QUICK["params"] | {"n_prototypes": 4}, "text_columns": ["note"]}
    model = train(*prepare(as_csv({"note": texts, "y": y}), **options), device="cpu")
    low, high = model.predictor.prototype_names[:2]
    assert low.startswith('note more like "awful') and high.startswith('note more like "lovely')
    assert "zqawood" not in high


@pytest.mark.slow
def test_with_many_classes_a_row_is_named_by_its_prediction():
    options = QUICK | {"params": QUICK["params"] | {"n_folds": 1}, "split_column": "split"}
    head, *lines = classes_csv(12, 1.5).splitlines()
    parts = ["train", "validation", "train", "test", "train"]
    lines = [f"{parts[i // 12 % 5]},{line}" for i, line in enumerate(lines)]
    table, config = prepare("\n".join([f"split,{head}", *lines]), **options)
    model = train(table, config, device="cpu")
    assert measure(model, table)["n_false"] == 0
    predictor, encoded = model.predictor, model.predictor.encoder.encode(table)
    coordinates = predictor.predict(table).coordinates
    again = predictor.account(encoded, predictor.scorer.outputs(encoded)).coordinates
    np.testing.assert_allclose(again, coordinates, atol=1e-4)
    for cards in (model.prototype_cards(), recounted(model, table).prototype_cards()):
        assert any(card.rule for card in cards)
        assert [x.share for x in cards] == pytest.approx(coordinates.mean(axis=0), abs=0.02)
        assert all(0.02 < x.row_share < 0.2 for x in cards if x.kind == "class")


def test_a_classs_rule_may_start_with_a_cut_that_is_not_the_purest():
    x = np.random.default_rng(0).random((4000, 4)).round(2)
    splitter, _, plan, _ = splitter_of(as_csv(dict(zip("abcy", x.T, strict=True))))
    a, b, c, _ = x[plan.rows["train"]].T
    box = (a > 0.3) & (a <= 0.6) & (b > 0.5) & (c <= 0.4)
    met = meets(best_rule(splitter, box | ((b <= 0.02) & (c > 0.3))), splitter.encoded)
    assert (met & box).sum() / (met | box).sum() > 0.9


def test_a_shares_interval_is_exact_and_gains_nothing_by_rows_that_repeat():
    target, y = splitter_of(classes_csv(2, 1))[2].target, np.arange(50) % 5 // 4
    alone = outcome_of(target, y, None).intervals["k1"]
    low, high = outcome_of(target, y.repeat(9), np.arange(50).repeat(9)).intervals["k1"]
    assert alone == pytest.approx(stats.binomtest(10, 50).proportion_ci())
    assert alone[0] - 0.01 < low <= alone[0] and alone[1] <= high < alone[1] + 0.01


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_model_has_true_names(folder):
    model = Model.from_bytes((folder / "model.ptarl").read_bytes())
    rows = json_rows(recorded(folder)["replies"][0]["content"])
    table = rows_from_json(rows, expected_of(model.predictor, Extras())).table
    assert measure(model, table)["n_false"] == 0


@pytest.mark.slow
def test_cards_without_counts_say_so_until_they_are_counted_from_the_table():
    model, table = awkward_model()
    stale = replace(model, profiles=[x.model_copy(update={"n_rows": None}) for x in model.profiles])
    assert lacks_counts(stale) and "largest coordinate" in public_prototypes(stale)[0].note
    assert not lacks_counts(counted := recounted(stale, table))
    assert [x.outcome for x in counted.profiles] == [x.outcome for x in model.profiles]
