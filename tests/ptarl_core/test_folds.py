"""The default model: a network for each fold, and trees where they help."""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from ptarl_core.config.recipes import Shape, resolve
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ModelFileError
from ptarl_core.insight import answer_held_out, evaluate, measure_drift, verify
from ptarl_core.model import Model, to_onnx
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.graph import GraphScorer
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.folds import learned_by
from ptarl_core.training.members import boosted_trees
from ptarl_core.training.members.fitting import fit_members
from ptarl_core.training.plan import plan_run
from ptarl_core.training.run import fit, train
from ptarl_core.training.trained import weigh
from tests.onnx_client import run_onnx
from tests.toys import (
    NARROW,
    TASKS,
    Recorder,
    as_csv,
    data_of,
    json_rows,
    mixed_csv,
    prepare,
    toy_csv,
)

pytestmark = pytest.mark.slow


@cache
def trained(task):
    recorder = Recorder()
    table, config = prepare(mixed_csv(task), params=NARROW, max_epochs=6)
    return train(table, config, device="cpu", callback=recorder), table, recorder


def folds_of(content, **options):
    data = data_of(content, **options)
    return data.folds, data.plan, data.table


def with_column(name, cells):
    lines = toy_csv("binary", len(cells)).splitlines()
    return "\n".join(f"{cell},{line}" for cell, line in zip([name, *cells], lines, strict=True))


def test_each_row_is_learned_by_four_folds_and_held_out_by_one():
    folds, plan, _ = folds_of(toy_csv("multiclass", 200))
    learned = [fold.learned for fold in folds.validating]
    assert np.bincount(np.concatenate(learned)).tolist() == [4] * 200
    assert sorted(folds.rows) == list(range(200))
    assert not any(row in learned[k] for row, k in zip(folds.rows, folds.folds, strict=True))
    assert folds.rows[folds.places("test")].tolist() == plan.rows["test"].tolist()
    assert not np.isin(folds.rows[folds.choosing], plan.rows["test"]).any()


def test_rows_that_a_split_marks_as_test_are_never_learned():
    content = with_column("part", ["train", "train", "validation", "test"] * 50)
    folds, plan, _ = folds_of(content, split_column="part")
    assert len(folds.validating) == 5
    assert learned_by(folds.validating).tolist() == sorted({*range(200)} - {*plan.rows["test"]})


def test_a_group_is_in_one_fold():
    folds, _, table = folds_of(with_column("g", [i % 23 for i in range(200)]), group_column="g")
    groups = [set(table.values["g"].codes[folds.rows[folds.folds == k]]) for k in set(folds.folds)]
    assert len(groups) == 5 and sum(map(len, groups)) == 23


def test_backtests_learn_only_from_the_past_and_the_served_fold_from_every_row():
    content = with_column("t", [i + 0.5 for i in range(200)])
    folds = folds_of(content, time_column="t")[0]
    assert [fold.learned.tolist() for fold in folds.validating[:2]] == [
        [*range(110)],
        [*range(140)],
    ]
    assert folds.validating[2].learned.max() < 170
    assert folds.rows[folds.places("test")].tolist() == list(range(170, 200))
    assert not np.isin(folds.rows[folds.places("known")], folds.validating[2].learned).any()
    assert [fold.learned.tolist() for fold in folds.refit] == [list(range(200))]


@pytest.mark.parametrize(
    ("n_rows", "options", "n_folds", "trees"),
    [
        (600, {}, 5, True),
        (60_000, {}, 2, True),
        (60_000, {"split_column": "part"}, 1, True),
        (600, {"refit": True}, 1, True),
        (600, {"recipe": "paper"}, 1, False),
        (600, {"backbone": "resnet"}, 1, False),
        (600, {"params": {"pspace": "learned"}}, 1, False),
        (600, {"backbone": "mlp", "params": {"n_folds": 3}}, 3, False),
    ],
)
def test_the_recipe_chooses_the_folds(n_rows, options, n_folds, trees):
    shape = Shape(n_rows, 9, 2, n_rows // 3, n_rows // 3)
    params = resolve(TrainConfig(target="y", **options), shape).params
    assert (params["n_folds"], params["trees"]) == (n_folds, trees)


@pytest.mark.parametrize("task", TASKS)
def test_the_sum_is_exact_in_the_file_and_in_onnx(task):
    model, table, _ = trained(task)
    assert model.card.blend and sum(model.card.blend.values()) == pytest.approx(1, abs=0.002)
    assert (model.card.metrics_of, model.card.training.n_learned_rows) == ("held_out_folds", 400)
    verify(loaded := Model.from_bytes(model.to_bytes()))
    found = loaded.predictor.predict(table)
    assert np.array_equal(found.answers, model.predictor.predict(table).answers)
    assert np.array_equal(found[7:8].answers, loaded.predictor.predict(table, slice(7, 8)).answers)
    sums = found.coordinates @ loaded.predictor.prototype_outputs
    if task != "regression":
        sums = np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True)
    assert found.answers == pytest.approx(sums, rel=1e-9)
    exported = run_onnx(to_onnx(loaded.predictor), json_rows(mixed_csv(task)))
    assert exported["coordinates"] == pytest.approx(found.coordinates, abs=1e-4)


@pytest.mark.parametrize("task", TASKS)
def test_the_file_keeps_the_rows_and_answers_behind_its_scores(task):
    model, table, _ = trained(task)
    loaded = Model.from_bytes(model.to_bytes())
    assert np.bincount(loaded.held_out.folds).tolist() == [80] * 5
    assert len(loaded.held_out.parts.pop("train").rows) == 240
    for name, part in loaded.held_out.parts.items():
        assert len(set(loaded.held_out.folds[part.rows])) == 1
        scored = answer_held_out(loaded.predictor, table, part).scored
        assert scored.metrics() == dict(model.card.metrics)[name]


@pytest.mark.parametrize("task", TASKS)
def test_the_boosted_trees_graph_has_the_loss_that_lightgbm_found(task, monkeypatch):
    losses, boost = [], boosted_trees.boost

    def follow(boosters, most, patience, _):
        return boost(boosters, most, patience, lambda *now: losses.append(now[2]) or True)

    monkeypatch.setattr(boosted_trees, "boost", follow)
    data, budget = (
        data_of(mixed_csv(task), params={"n_folds": 1, "calibrate": False}),
        Budget.start(np.inf, None, None),
    )
    found = weigh(data, fit_members(data, [boosted_trees.BoostedTrees()], budget), budget)
    places = data.folds.choosing
    loss = data.targets(data.folds.rows[places]).loss(torch.tensor(found.out_of_fold[places]))
    assert loss ** (0.5 if task == "regression" else 1) == pytest.approx(min(losses), rel=1e-4)


@pytest.mark.parametrize("task", TASKS)
def test_neither_the_training_rows_nor_new_ones_like_them_have_drifted(task):
    model, table, _ = trained(task)
    fresh = prepare(mixed_csv(task, 1000, seed=1))[0]
    assert not measure_drift(model.predictor, model.reference, table).drifted
    assert not (report := measure_drift(model.predictor, model.reference, fresh)).drifted
    shares = model.predictor.predict(fresh).coordinates.mean(axis=0)
    assert [item.share for item in report.prototypes] == pytest.approx(shares)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_table_with_no_signal_shows_none(task):
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.normal(size=600) for i in range(6)}
    columns["kind"] = np.char.add("k", rng.integers(80, size=600).astype(str))
    y = rng.integers(2, size=600) if task == "binary" else rng.normal(size=600)
    params = NARROW | {"learning_rate": 0.03, "patience": 8}
    card = fit(*prepare(as_csv(columns | {"y": y}), params=params, max_epochs=8)).model.card
    test = card.metrics.test
    assert abs(test["roc_auc"] - 0.5) < 0.11 if task == "binary" else test["r2"] < 0.02


def test_a_limit_that_leaves_the_network_no_time_leaves_the_trees_whole(monkeypatch):
    class Clock(Recorder):
        """All the time passes in the network's first epoch."""

        def monotonic(self):
            return 1e6 * bool(self.epochs)

    monkeypatch.setattr("ptarl_core.training.checkpoint.time", clock := Clock())
    table, config = prepare(toy_csv("regression"), time_limit_s=60, params=NARROW)
    card = fit(table, config, device="cpu", callback=clock).model.card
    alone = fit(*prepare(toy_csv("regression"), algorithm="lightgbm")).model.card
    assert card.training.phases[0].n_epochs == 1
    assert card.metrics.test["rmse"] < 1.02 * alone.metrics.test["rmse"]


@pytest.mark.parametrize("task", TASKS)
def test_the_default_recipe_as_it_ships_beats_a_line_and_keeps_its_word(task):
    def curved(n_rows, seed):
        rng = np.random.default_rng(seed)
        a, b = rng.normal(size=(2, n_rows))
        y = np.abs(a) + b * (a > 0) + 0.2 * rng.normal(size=n_rows)
        cuts = {"binary": [0.8], "multiclass": [0.4, 1.2]}.get(task)
        labels = np.char.add("k", np.digitize(y, cuts).astype(str)) if cuts else y
        return as_csv({"a": a, "b": b, "y": labels})

    model, line = (
        train(*prepare(curved(400, 0))),
        fit(*prepare(curved(400, 0), algorithm="linear")).model,
    )
    fresh, loss = prepare(curved(2000, 1))[0], "rmse" if task == "regression" else "log_loss"
    real = evaluate(model.predictor, fresh).metrics[loss]
    assert real < 0.65 * evaluate(line.predictor, fresh).metrics[loss]
    assert real < 1.1 * model.card.metrics.test_intervals[loss][1]
    verify(Model.from_bytes(model.to_bytes()))


def test_trees_answer_where_they_win():
    rng = np.random.default_rng(0)
    x = rng.random((4, 800))
    y = 3.0 * ((x[0] > 0.3) & (x[1] < 0.6)) - 2 * ((x[2] > 0.5) & (x[0] < 0.7))
    content = as_csv({f"x{i}": own for i, own in enumerate(x)} | {"y": y + rng.normal(0, 0.1, 800)})

    def card(trees):
        params = NARROW | {"n_folds": 2, "trees": trees}
        return fit(*prepare(content, params=params, max_epochs=10, algorithm="backbone")).model.card

    alone, beside = card(False), card(True)
    assert alone.blend is None and beside.blend["boosted_trees"] > 0.5
    assert beside.metrics.test["rmse"] < 0.6 * alone.metrics.test["rmse"]


@pytest.mark.parametrize("options", [{}, {"refit": True}])
def test_a_resumed_run_gives_the_same_model(options):
    def arrays(checkpoint, callback=None):
        params = NARROW | {"n_folds": 2}
        table, config = prepare(toy_csv("binary", 100), params=params, max_epochs=2, **options)
        model = fit(table, config, device="cpu", checkpoint=checkpoint, callback=callback).model
        assert model.card.blend
        return {name: array.tobytes() for name, array in model.predictor.tensors().items()}

    expected = arrays(None, whole := Recorder())
    # After some trees, amid the epochs, and after the weights.
    for checkpoint in whole.checkpoints[-8::3] if options else whole.checkpoints[0:7:3]:
        assert arrays(checkpoint) == expected


def test_where_lightgbm_cannot_load_the_rest_goes_on(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    table, config = prepare(toy_csv("binary", 60), params=NARROW | {"n_folds": 2}, max_epochs=1)
    card = fit(table, config, device="cpu").model.card
    assert "boosted_trees" not in (card.blend or {})
    assert any(text.startswith("LightGBM could not be loaded") for text in card.warnings)


def test_where_lightgbm_cannot_load_a_changed_join_weighs_its_rows_alike(monkeypatch):
    x = np.random.default_rng(0).normal(size=(2, 600))
    table, config = prepare(as_csv({"x": x[0], "y": x[0] + x[1] + 5 * (np.arange(600) >= 400)}))
    table = replace(table, part_starts=[400])
    assert plan_run(table, config).older_weight < 1
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    plan = plan_run(table, config)
    assert (plan.changed_at, plan.older_weight) == (400, 1)


def test_where_lightgbm_cannot_load_a_text_is_read_and_a_leak_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    y = np.random.default_rng(0).integers(2, size=300)
    notes = [f"it was a {['dull', 'fine'][k]} stay of {i} nights in all" for i, k in enumerate(y)]
    content = as_csv({"note": notes, "paid": 5 * y, "y": y})
    card = train(*prepare(content, max_epochs=1, params=NARROW, column_types={"note": "text"})).card
    assert [column.name for column in card.features] == ["note", "paid"]
    assert any(text.startswith("Column 'paid' alone all but gives") for text in card.warnings)


def test_trees_that_are_no_trees_are_refused():
    data, budget = data_of(mixed_csv("binary")), Budget.start(np.inf, None, None)
    predictor = weigh(
        data, fit_members(data, [boosted_trees.BoostedTrees()], budget), budget
    ).predictor
    arrays = dict(predictor.scorer.arrays)
    name = next(name for name in arrays if name.endswith("children"))
    arrays[name] = np.where(arrays[name] < 0, 0, arrays[name])  # every leaf leads back
    broken = Predictor(predictor.spec, predictor.encoder, GraphScorer(predictor.spec, arrays))
    with pytest.raises(ModelFileError, match="trees are malformed"):
        Model.from_bytes(Model(broken, trained("binary")[0].card).to_bytes())
