"""A run or a search gives one model, whichever of its parts other workers take or fail at."""

import itertools
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch

from ptarl_core.base.parts import Bundle, Helpers
from ptarl_core.config.search import SearchCallback, SearchConfig
from ptarl_core.training import Helper, run_search, train, trainer
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.members import fitting, members_of
from ptarl_core.training.members.base import Fitted, Member
from tests.toys import NARROW, Recorder, as_csv, data_of, prepare, toy_csv


class Elsewhere(Helpers):
    """Each part in turn is done at once, done slowly, or never taken. Only bytes travel."""

    def __init__(self, content, options, fates=("quick", "slow", "left"), n_workers=2):
        self._helper, self._fates = Helper(*prepare(content, **options)), itertools.cycle(fates)
        self._n_workers, self._waits, self._requests = n_workers, {}, {}
        self.done = []

    def count(self, *, on_gpu):
        return self._n_workers

    def offer(self, request, *, on_gpu):
        key = str(len(self._requests))
        self._requests[key] = request.pack()
        self._waits[key] = {"quick": 0, "slow": 3, "left": None}[next(self._fates)]
        return key

    def withdraw(self, key):
        return self._waits[key] is None

    def collect(self, key):
        if self._waits[key] is None:
            return None
        if self._waits[key]:
            self._waits[key] -= 1
            return None
        request = Bundle.unpack(self._requests[key])
        self.done.append(request.facts)
        return Bundle.unpack(self._helper.do(request, "cpu", lambda: None).pack())


class Helped(Recorder, SearchCallback):
    def __init__(self, helpers=None):
        super().__init__()
        self.helpers = helpers or Helpers()


@pytest.fixture(autouse=True)
def _a_pack_for_each_fold(monkeypatch):
    monkeypatch.setattr(trainer, "_ROWS_OF_OWN_PACK", 0)


def assert_same(one, other):
    arrays = [model.predictor.scorer.arrays for model in (one, other)]
    assert arrays[0].keys() == arrays[1].keys()
    for name, array in arrays[0].items():
        np.testing.assert_array_equal(array, arrays[1][name], name)
    assert one.card.metrics == other.card.metrics
    assert one.card.training.phases == other.card.training.phases


def yearly_csv():
    rng, day = np.random.default_rng(0), np.arange(400)
    x = rng.normal(size=400).round(3)
    return as_csv(
        {"day": day // 2, "x": x, "y": (20 + day / 40 + x + rng.normal(size=400)).round(2)}
    )


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (toy_csv("multiclass", 300), {"params": NARROW | {"learning_rate": 0.2}}),
        (toy_csv("binary", 300), {"refit": True, "params": NARROW | {"n_folds": 2}}),
        (toy_csv("regression", 300), {"params": NARROW | {"epoch_rows": 70, "n_folds": 2}}),
        (yearly_csv(), {"time_column": "day", "params": NARROW}),
    ],
    ids=["stopped early", "refit", "short epochs", "by time"],
)
def test_the_model_and_its_history_are_those_of_one_worker(content, options):
    options = options | {"max_epochs": 12, "params": {"patience": 3} | options["params"]}
    alone, helped = Helped(), Helped(Elsewhere(content, options))
    expected = train(*prepare(content, **options), device="cpu", callback=alone)
    assert_same(train(*prepare(content, **options), device="cpu", callback=helped), expected)
    histories = [[e.model_copy(update={"seconds": 0}) for e in x.epochs] for x in (alone, helped)]
    assert histories[0] == histories[1]
    done = helped.helpers.done
    assert {"boosted_trees", "network"} <= {facts["member"] for facts in done}
    assert max(len(facts.get("epochs", [])) for facts in done) > 1

    for checkpoint in helped.checkpoints[1], helped.checkpoints[3]:  # resumed with no help
        resumed = train(*prepare(content, **options), device="cpu", checkpoint=checkpoint)
        assert_same(resumed, expected)


def test_a_run_with_a_time_limit_offers_nothing():
    content, options = toy_csv("binary", 200), {"time_limit_s": 60, "max_epochs": 2}
    helped = Helped(Elsewhere(content, options, ["quick"]))
    train(*prepare(content, **options), device="cpu", callback=helped)
    assert helped.helpers.done == []


@pytest.mark.parametrize("n_workers", [1, 7])
def test_a_search_is_that_of_one_worker(n_workers):
    content, options = toy_csv("regression", 200), {"algorithm": "cart"}
    helped, asked = Helped(Elsewhere(content, options, n_workers=n_workers)), {"n_trials": 16}
    alone, shared = (
        run_search(*prepare(content, **options), SearchConfig(**asked), callback=callback)
        for callback in (None, helped)
    )
    records = [
        [(t.number, t.params, t.validation_score) for t in x.trials] for x in (alone, shared)
    ]
    assert records[0] == records[1] and len({str(params) for _, params, _ in records[0]}) > 12
    assert len(helped.helpers.done) > 6
    assert_same(alone.model, shared.model)


def test_a_search_ends_on_time_though_a_helper_never_answers():
    class Silent(Elsewhere):
        def collect(self, key):
            return None

    content, options = toy_csv("regression", 200), {"algorithm": "cart", "time_limit_s": 2}
    helped = Helped(Silent(content, options, ["slow"]))
    found = run_search(*prepare(content, **options), SearchConfig(), callback=helped)
    assert [trial.number for trial in found.trials] == [0]


class Waiting(Member):
    """Its fit ends only once the next member's has begun."""

    name = "waiting"

    def __init__(self):
        self.is_released, self.has_ended = threading.Event(), threading.Event()

    def fit(self, data, folds, budget, earlier):
        try:
            while not self.is_released.wait(0.01):
                budget.has_time()
            return Fitted([], {"thread": threading.current_thread().name})
        finally:
            self.has_ended.set()


@pytest.mark.parametrize("fails", [False, True])
def test_beside_a_gpu_the_other_members_are_fitted_meanwhile(fails):
    class OnCard(Member):
        name, may_run_apart = "on card", False

        def fit(self, data, folds, budget, earlier):
            if fails:
                raise KeyboardInterrupt
            waiting.is_released.set()
            return Fitted([])

    waiting, data = Waiting(), replace(data_of(toy_csv("binary", 60)), device=torch.device("cuda"))
    arguments = data, [waiting, OnCard()], Budget.start(np.inf, None, None)
    if fails:
        with pytest.raises(KeyboardInterrupt):
            fitting.fit_members(*arguments)
    else:
        assert fitting.fit_members(*arguments)[waiting].chosen["thread"] != "MainThread"
    assert waiting.has_ended.is_set()


def test_only_networks_and_methods_stay_with_the_run():
    members = members_of(data_of(toy_csv("binary", 200)))
    assert [member.name for member in members if not member.may_run_apart] == ["network"]
