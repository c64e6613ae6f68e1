"""How rows are grouped, and that intervals and gaps are as sure as they say."""

from dataclasses import replace

import numpy as np
import pytest

from ptarl_core.insight.evaluation import answer_held_out
from ptarl_core.insight.grouping import RowGroup, group_rows, with_cells
from ptarl_core.insight.groups import score_groups
from ptarl_core.insight.means import Mean
from ptarl_core.insight.scoring import Scored
from ptarl_core.preprocessing.splits import DataSplit
from ptarl_core.tables.table import Table
from ptarl_core.training.run import train
from tests.toys import data_of, prepare, toy_csv

RNG = np.random.default_rng(0)
DAYS = np.datetime64("2015-03-01") + np.arange(0, 1800, 3)


def grouped(cells):
    table = with_cells(Table([], {}, len(cells)), "x", list(cells))
    return group_rows(table, "x", np.arange(len(cells)))


def binary(y, chances):
    spec = data_of(toy_csv("binary", 30)).spec
    return Scored(spec, y.astype(int), (chances >= 0.5).astype(int), np.c_[1 - chances, chances])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([*range(19, 70)] * 6, ["up to 30", "31 to 40", "41 to 50", "51 to 60", "over 60"]),
        ([x / 100 for x in range(1, 99)], ["up to 0.5", "over 0.5"]),
        ([0] * 970 + [*range(1, 31)], ["up to 0", "over 0"]),
        ([3, 1, None, 2.5], [1, 2.5, 3, None]),
        (["b", "a", "b", ""], ["b", "a", None]),
        (DAYS[:100].astype(str), ["up to 2015-07-31", "after 2015-07-31"]),
        (
            [f"{day}T03:30:00+09:00" for day in DAYS[:120]],
            ["up to 2015-06-30", "2015-07-01 to 2015-10-31", "after 2015-10-31"],
        ),
        (["big"] * 30 + [f"id{k}" for k in range(500)], ["big", "500 other values"]),
    ],
)
def test_groups_are_values_or_round_bands(cells, values):
    assert [group.value for group in grouped(cells)] == values


@pytest.mark.parametrize(
    "cells",
    [
        RNG.lognormal(0, 3, 700).tolist(),
        (RNG.normal(size=700) * 1e-7).tolist(),
        (RNG.normal(size=700) * 1e200).tolist(),
        (RNG.poisson(8, 700) - 9).tolist(),
        DAYS.astype(str).tolist(),
        (DAYS + np.arange(600) * np.timedelta64(61, "s")).astype(str).tolist(),
        [f"{k // 60:02}:{k % 60:02}:00" for k in range(0, 1440, 2)],
    ],
)
def test_each_row_is_in_the_one_band_whose_ends_hold_it(cells):
    groups = grouped(cells)
    assert 3 <= len(groups) <= 5
    assert sorted(np.concatenate([group.rows for group in groups])) == [*range(len(cells))]
    for group in groups:
        inside = [cells[row] for row in group.rows]
        assert group.above is None or group.above < min(inside)
        assert group.at_most is None or max(inside) <= group.at_most


def test_a_tiny_group_makes_no_gap_and_is_not_sure():
    y = np.arange(404) % 2 == 0
    is_wrong = (np.arange(404) >= 400) | (np.arange(404) % 20 < 2)
    parts = {"a": np.arange(200), "b": np.arange(200, 400), "tiny": np.arange(400, 404)}
    scored = binary(y, np.where(y != is_wrong, 0.9, 0.1))
    groups, gaps = score_groups(scored, None, [RowGroup(*item) for item in parts.items()])
    assert groups[2].false_positive_rate == 1 and groups[2].intervals["accuracy"][1] > 0.5
    assert "roc_auc" in groups[0].intervals and "roc_auc" not in groups[2].intervals
    assert [(gap.difference, gap.verdict) for gap in gaps] == [(0, "unclear")] * 4


@pytest.mark.parametrize("kind", ["plain", "weights", "entities", "skewed errors"])
def test_groups_that_are_alike_seldom_have_a_clear_gap(kind, monkeypatch):
    monkeypatch.setattr(Scored, "intervals", lambda *_: {})
    rng, n_false = np.random.default_rng(1), 0
    blocks = np.arange(1500) // 10 if kind == "entities" else None
    spec = data_of(toy_csv("regression" if kind == "skewed errors" else "binary", 30)).spec
    ends = [0, 20, 50, 170, 300, 450, 1500]
    groups = [RowGroup(k, np.arange(*ends[k : k + 2])) for k in range(6)]
    for _ in range(60):
        chances, draws = rng.random((2, 1500))[:, slice(None) if blocks is None else blocks]
        y, flags = (draws < chances).astype(int), (chances > 0.5).astype(int)
        scored = Scored(spec, y, flags, np.c_[1 - chances, chances])
        if kind == "weights":
            scored = replace(scored, weights=rng.lognormal(0, 1, 1500))
        elif kind == "skewed errors":
            scored = Scored(spec, rng.lognormal(0, 1.5, 1500), np.ones(1500), None)
        gaps = score_groups(scored, blocks, groups)[1]
        assert gaps
        n_false += any(gap.verdict == "clear" for gap in gaps)
    assert n_false <= 3


def test_a_rate_over_entities_is_as_unsure_as_they_are_few():
    rng, blocks, n_held = np.random.default_rng(0), np.arange(600) // 20, 0
    for _ in range(300):
        flags = rng.random(600) < rng.beta(1, 3, 30)[blocks]
        low, high = Mean.of(flags, np.ones(600), blocks).interval()
        n_held += low <= 0.25 <= high
    assert 0.92 < n_held / 300 < 0.99


def test_rows_of_one_entity_or_time_are_a_block():
    table, config = prepare(toy_csv("binary"), algorithm="linear")
    model = train(table, config)
    answered = answer_held_out(model.predictor, table, model.held_out.parts["test"])
    assert answered.blocks(model.card.split) is None
    colours = table.values["colour"].codes[answered.rows]
    entities = answered.blocks(DataSplit(by="group", column="colour", reason=""))
    assert len(set(entities)) == len(set(zip(entities, colours, strict=True)))
    assert len(set(entities)) == 3 + (colours < 0).sum()
    runs = answered.blocks(DataSplit(by="time", column="b", reason=""))
    assert runs[np.argsort(table.values["b"][answered.rows])].tolist() == sorted([*range(20)] * 5)


def test_the_calibration_errors_interval_holds_the_truth():
    chances = np.random.default_rng(0).random(500)
    y = np.random.default_rng(1).random(500) < chances
    assert binary(y, chances).intervals()["calibration_error"][0] == 0
    low, high = binary(y, np.where(chances > 0.5, 0.99, 0.01)).intervals()["calibration_error"]
    assert 0.15 < low < 0.24 < high < 0.33
