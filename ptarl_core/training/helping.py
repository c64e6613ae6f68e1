"""A helper's side of a run or a search: it does the parts that another worker offers."""

import math
from collections.abc import Callable

from ptarl_core.base.callback import Quiet
from ptarl_core.base.devices import isolated_torch
from ptarl_core.base.parts import Bundle
from ptarl_core.config.training import TrainConfig
from ptarl_core.tables.table import Table
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.members import members_of
from ptarl_core.training.members.base import Fitted, PartDoer
from ptarl_core.training.plan import plan_run
from ptarl_core.training.search import run_trial


class Helper:
    """It keeps the plan, the encoded rows and the networks from one part to the next."""

    def __init__(self, table: Table, config: TrainConfig) -> None:
        self._table, self._config, self._plan = table, config, plan_run(table, config)
        self._data: TrainingData | None = None
        self._doers: dict[tuple[str, bool], PartDoer] = {}
        """The last, by its member and whether it is the refit's."""

    def do(self, request: Bundle, device: str, poll: Callable[[], None]) -> Bundle:
        facts, run = request.facts, (self._table, self._plan, self._config)
        if "trial" in facts:
            return run_trial(*run, request, device, poll)
        budget = Budget.start(math.inf, Quiet(poll), None)
        budget.checkpoint.is_for_gpu = facts["is_for_gpu"]
        data = self._data = self._data or TrainingData.of(*run, budget, "cpu")
        earlier = facts["earlier"] and Fitted.load(Bundle(facts["earlier"], {}))
        with isolated_torch(data.device):
            if (key := (facts["member"], bool(earlier))) not in self._doers:
                (member,) = (x for x in members_of(data) if x.name == facts["member"])
                folds = data.folds.refit if earlier else data.folds.validating
                self._doers = {key: member.part_doer(data, folds, budget, earlier)}
            return self._doers[key](request, budget)
