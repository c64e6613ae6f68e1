"""The default recipe's prototypes: exact, true, and readable."""

import io
from functools import cache, partial

import numpy as np
import onnxruntime
import pyarrow.csv
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from benchmarks.planted import KINDS, planted_table
from benchmarks.pspace import measure
from ptarl_core.insight.cuts import round_cuts
from ptarl_core.insight.rule_search import tree_rules
from ptarl_core.insight.splitter import Splitter, meets
from ptarl_core.model import Model, to_onnx
from ptarl_core.model.rule_text import RuleWriter
from ptarl_core.networks.onnx.graph import Graph
from ptarl_core.networks.onnx.tilts import line_tilt
from ptarl_core.networks.segments import Split
from ptarl_core.preprocessing import make_plan
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.training import fit, train
from ptarl_core.training.pspace.prototypes import tilted
from tests.onnx_client import run_onnx
from tests.ptarl_core.test_classical import meets as row_meets
from tests.toys import SMALL, TASKS, Recorder, json_rows, mixed_csv, prepare, toy_csv

QUICK = {
    "max_epochs": 6,
    "params": SMALL | {"learning_rate": 0.01, "n_members": 4, "batch_size": 64},
}


def as_csv(table):
    pyarrow.csv.write_csv(table, file := io.BytesIO())
    return file.getvalue()


def with_params(**params):
    return QUICK | {"params": QUICK["params"] | params}


@cache
def customers(task):
    table, groups = planted_table("rules", task, 3000)
    table, config = prepare(as_csv(table), split_column="split", **QUICK)
    return train(table, config, device="cpu"), table, make_plan(table, config, 0), groups


def classes_csv(n_classes, spread):
    rng = np.random.default_rng(0)
    y = np.arange(60 * n_classes) % n_classes
    x = spread * rng.normal(size=(n_classes, 6))[y] + rng.normal(size=(len(y), 6))
    return "a,b,c,d,e,f,y\n" + "\n".join(
        f"{','.join(map(str, row.round(3)))},k{label}" for row, label in zip(x, y, strict=True)
    )


def splitter_of(content, **options):
    table, config = prepare(content, **options)
    plan = make_plan(table, config, 0)
    encoder = Encoder.fit(table, plan.features, plan.rows["train"], "robust")
    return (
        Splitter(table, encoder, plan.rows["train"]),
        RuleWriter(encoder, table.columns),
        plan,
        table,
    )


def on_a_line(outputs, prior, shares, answers):
    graph, feed = Graph(), {"answers": answers.numpy()}
    feed |= {} if shares is None else {"shares": shares.numpy()}
    values = {name: graph.input(name, np.float64, x.shape[1]) for name, x in feed.items()}
    tilt = line_tilt(outputs.numpy(), np.array(prior), values.get("shares"), values["answers"])
    graph.output("r", tilt, np.float64, len(outputs))
    return torch.tensor(onnxruntime.InferenceSession(graph.to_bytes()).run(None, feed)[0])


@pytest.mark.parametrize("n_segments", [0, 1, 5])
def test_a_lines_tilt_reaches_any_answer_and_leaves_a_segments_own_alone(n_segments):
    generator = torch.Generator().manual_seed(0)
    outputs = torch.cat([torch.randn(n_segments, generator=generator), torch.tensor([-4.0, 5.0])])
    tilt = partial(on_a_line, outputs := outputs.double()[:, None], 1e-3)
    answers = torch.cat([torch.linspace(-6, 6, 200).double()[:, None], outputs])
    logits = 20 * torch.randn(len(answers), n_segments, generator=generator).double()
    r = tilt(logits.softmax(1) if n_segments else None, answers)
    r = r / r.sum(1, keepdim=True)
    assert (r >= 0).all()
    torch.testing.assert_close(r @ outputs, answers.clamp(-4, 5), atol=1e-7, rtol=0)
    if n_segments:
        own = tilt(torch.eye(n_segments).double(), outputs[:n_segments])
        assert (own.diagonal() / own.sum(1)).min() > 0.99


def test_an_answer_that_needs_no_tilt_gets_none():
    outputs, one = torch.tensor([[0.0], [-1], [1]]).double(), torch.ones(1, 1).double()
    r = on_a_line(outputs, 0.25, one, 0 * one)
    assert r.tolist() == [[1, 0.25, 0.25]]


@pytest.mark.parametrize("n_segments", [0, 3])
def test_a_simplexs_tilt_keeps_the_probabilities(n_segments):
    generator = torch.Generator().manual_seed(0)
    answers, own = (2 * torch.randn(n, 5, generator=generator).double() for n in (200, n_segments))
    outputs = torch.cat([own, 60 * (torch.eye(5) - 1)])
    shares = torch.randn(200, n_segments, generator=generator).double().softmax(1)
    r = tilted(outputs, 30.0, shares if n_segments else None, answers)
    assert (r >= 0).all()
    torch.testing.assert_close(r.sum(1), torch.ones(200).double())
    torch.testing.assert_close((r @ outputs).softmax(1), answers.softmax(1), atol=1e-6, rtol=0)


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.slow
def test_prototypes_are_sharp_true_and_the_planted_groups(task):
    model, table, plan, groups = customers(task)
    found = measure(model, table, plan, "test")
    assert found["largest"] >= 0.75 and found["f1"] >= 0.8 and found["in_range"]
    assert found["gap"] <= (0.2 if task == "regression" else 0.08)
    assert found["over_phase1"] <= 1.002
    assert found["n_idle"][0] == 0
    leads, groups = np.array(found["leads"]), groups[plan.rows["test"]]
    assert adjusted_rand_score(groups, leads) >= 0.75
    # These two have one outcome, for different reasons.
    assert np.bincount(leads[groups == 0]).argmax() != np.bincount(leads[groups == 2]).argmax()


def test_cards_are_named_in_the_tables_own_words():
    cards = customers("regression")[0].prototype_cards()
    assert [card.kind for card in cards] == ["segment"] * 4 + ["extreme"] * 2
    assert {card.name for card in cards[-2:]} == {"extreme: lowest y", "extreme: highest y"}
    names = " | ".join(card.name for card in cards)
    assert "not monthly, calls > 3" in names and "| monthly, tenure <= 2" in f"| {names}"
    assert all("extreme" in card.note for card in cards[-2:])


def test_a_prototypes_output_is_the_head_of_its_vector():
    scorer = customers("binary")[0].predictor.scorer
    np.testing.assert_allclose(scorer.prototypes[:, -2:], scorer.prototype_outputs, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_tree_finds_planted_groups_of_any_kind(kind):
    table, groups = planted_table(kind, "regression", 3000, seed=1)
    splitter, _, plan, table = splitter_of(as_csv(table), split_column="split")
    rows = plan.rows["train"]
    means = np.bincount(groups, plan.y) / np.bincount(groups)
    answers = means[groups[rows]] + 5 * table.values["slope"][rows]
    met = [meets(rule, splitter.encoded) for rule in tree_rules(splitter, answers[:, None], None)]
    assert adjusted_rand_score(groups[rows], np.argmax(met, axis=0)) > 0.75


def test_a_name_starts_with_a_word_and_says_nothing_twice():
    writer = splitter_of(toy_csv("binary"))[1]
    known = Split(feature=1, cut=0, threshold=0, negated=True)
    above, below = (Split(feature=0, cut=x, threshold=x, negated=x > 0) for x in (-1, 2.5))
    rule = [known, above, below, Split(feature=4, codes=[1], negated=True)]
    assert writer.conditions(rule)[0].text == "-1 < a <= 2.5"
    assert writer.name(rule) == "a > -1 and <= 2.5, colour not missing"


@pytest.mark.parametrize(("high", "name"), [(2, "n = 2"), (4, "n 2 to 4")])
def test_a_range_of_whole_numbers_is_named_by_its_members(high, name):
    writer = splitter_of("n,y\n" + "\n".join(f"{i % 7},{i / 3}" for i in range(50)))[1]
    rule = [Split(feature=0, cut=x, threshold=x, negated=x > 1) for x in (1, high)]
    assert writer.name(rule) == name


@pytest.mark.parametrize(
    ("values", "resolution", "roundest"),
    [
        (np.linspace(0.123, 0.377, 999), None, 0.2),
        (np.linspace(81_234, 131_977, 999), None, 100_000),
        (np.linspace(-3.3, 7.1, 999), None, 0),
        (np.arange(1e15 + 1, 1e15 + 900), None, 1e15 + 500),
        (1_700_006_400 + 86_400.0 * np.arange(300), "date", 1_703_980_800),  # 2023-12-31
    ],
)
def test_cuts_are_round(values, resolution, roundest):
    cuts, ranks = round_cuts(values, resolution)
    assert cuts[ranks.argmin()] == roundest
    assert values.min() <= cuts.min() and (np.diff(cuts) > 0).all() and cuts.max() < values.max()


def test_a_rules_text_picks_the_rows_that_the_network_does():
    content = mixed_csv("regression")
    splitter, writer, plan, table = splitter_of(content, ignore_columns=["when"])
    rows, stored = plan.rows["train"], json_rows(content)
    days = np.nan_to_num(table.values["day"][rows], nan=1.7e9) > 1.71e9
    targets = plan.y[rows] + 200 * days + 150 * np.isnan(table.values["seen"][rows])
    rules, columns = tree_rules(splitter, targets[:, None], 16), set()
    for rule in rules:
        conditions = writer.conditions(rule)
        if all(condition.part == "value" for condition in conditions):
            columns |= {condition.column for condition in conditions}
            by_text = [all(row_meets(c, stored[i]) for c in conditions) for i in rows]
            assert by_text == meets(rule, splitter.encoded).tolist()
    assert {"a", "day", "seen", "colour"} <= columns


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("n_prototypes", [3, 4, 9, 40])
def test_there_are_as_many_prototypes_as_were_asked_for(task, n_prototypes):
    options = with_params(n_prototypes=n_prototypes) | {"max_epochs": 1}
    table, config = prepare(toy_csv(task, 40), **options)
    model = fit(table, config, device="cpu").model
    assert model.predictor.predict(table).coordinates.shape == (40, n_prototypes)
    loss = "rmse" if task == "regression" else "log_loss"
    ours, phase1 = model.card.metrics.validation, model.card.phase1_metrics.validation
    assert ours[loss] <= 1.02 * phase1[loss]


@pytest.mark.parametrize(
    ("content", "options", "kinds"),
    [
        (mixed_csv("binary"), with_params(n_prototypes=2), {"extreme"}),
        (mixed_csv("regression"), with_params(n_prototypes=300), {"segment", "extreme"}),
        (mixed_csv("multiclass"), QUICK | {"refit": True}, {"segment", "extreme"}),
        (classes_csv(12, 1), QUICK, {"class", "extreme"}),
        (classes_csv(12, 5), QUICK | {"max_epochs": 12}, {"class"}),
    ],
    ids=["ends", "spares", "refit", "unsure classes", "sure classes"],
)
@pytest.mark.slow
def test_every_form_keeps_the_sum_in_the_file_and_onnx(content, options, kinds):
    table, config = prepare(content, **options)
    model = Model.from_bytes(train(table, config, device="cpu").to_bytes())
    cards, predictor = model.prototype_cards(), model.predictor
    assert {card.kind for card in cards} == kinds
    assert len({card.name for card in cards}) == len(cards) == model.card.n_prototypes
    loss = "rmse" if model.card.task == "regression" else "log_loss"
    assert model.card.metrics.test[loss] <= 1.02 * model.card.phase1_metrics.test[loss]

    encoded = predictor.encoder.encode(table)
    scores, predicted = predictor.scorer.score(encoded), predictor.predict(table)
    unchanged = predictor.account(encoded, predictor.scorer.outputs(encoded))
    np.testing.assert_allclose(unchanged.answers, predicted.answers, rtol=1e-5, atol=1e-5)
    alone = np.concatenate([predictor.scorer.score(encoded[i : i + 1]) for i in range(30)])
    np.testing.assert_array_equal(alone, scores[:30])
    exported = run_onnx(to_onnx(predictor), json_rows(content))
    np.testing.assert_allclose(exported["coordinates"], predicted.coordinates, atol=1e-4)
    assert (exported["coordinates"] >= 0).all()
    mix = exported["coordinates"] @ [card.output for card in cards]
    if model.card.classes:
        np.testing.assert_allclose(exported["probabilities"], softmax(mix, axis=1), rtol=1e-9)
    else:
        np.testing.assert_allclose(exported["prediction"], mix[:, 0], rtol=1e-12)
    for card in cards:
        if card.rule:
            assert (
                min(x for x in (card.rule.precision, card.rule.coverage, 1) if x is not None) >= 0.5
            )
        elif card.outcome:
            assert "No short rule fits" in card.note


def test_a_model_whose_coordinates_cost_accuracy_says_so_and_names_the_remedy():
    table, config = prepare(classes_csv(12, 5), **with_params(n_prototypes=2))
    card = fit(table, config, device="cpu").model.card
    assert card.config.params["pspace"] == "learned"
    assert 'algorithm: "backbone"' in " ".join(card.warnings)
    assert "backbone" not in " ".join(customers("binary")[0].card.warnings)


def test_the_answer_is_phase_1s_whose_head_catches_up_if_a_limit_left_it_behind():
    def over_its_best_epoch(**options):
        table, config = prepare(toy_csv("regression", 300), **options)
        card = fit(table, config, device="cpu", callback=(recorder := Recorder())).model.card
        assert card.metrics.test["rmse"] == pytest.approx(
            card.phase1_metrics.test["rmse"], rel=1e-5
        )
        best = min(record.validation["rmse"] for record in recorder.epochs if record.phase == 1)
        return card.metrics.validation["rmse"] / best

    assert over_its_best_epoch(params=QUICK["params"] | {"patience": 1}) == pytest.approx(
        1, abs=1e-5
    )
    assert over_its_best_epoch(params=SMALL, max_epochs=2) < 0.8
