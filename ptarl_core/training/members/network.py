"""Phase 1: a network for each fold."""

import copy

from ptarl_core.model.ensemble import NETWORK
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.training.algorithm import phase1, phase1_objective
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import Fold
from ptarl_core.training.members.base import Fitted, Member, PartDoer
from ptarl_core.training.members.head import refit_head
from ptarl_core.training.trainer import Trainer

_CLEAR_GAIN = 0.95  # of the validation loss


class Network(Member):
    name = NETWORK
    may_run_apart = False  # but its folds may

    def fit(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> Fitted:
        before, address = earlier.phases[-1] if earlier else None, self.address(data, earlier)
        trainer = Trainer(data, folds, budget, 1, before, address)
        networks = phase1(trainer)
        summary = trainer.summary()
        # A head may lag its backbone when a limit stops them.
        may_lag = summary.stopped_by != "patience" and trainer.params.calibrate
        if refits_head := earlier.chosen["refits_head"] if earlier else may_lag:
            others = copy.deepcopy(networks)
            for network, pool in zip(others, trainer.pools, strict=True):
                budget.callback.poll()
                refit_head(network, trainer.rows, pool, trainer.task_loss)
            refits_head = bool(earlier) or (
                trainer.validate(others)[0] < _CLEAR_GAIN * trainer.validate(networks)[0]
            )
            networks = others if refits_head else networks
        arrays = [network.arrays() for network in networks]
        is_cut_short = summary.stopped_by == "time_limit"
        return Fitted(arrays, {"refits_head": refits_head}, is_cut_short, [summary])

    def part_doer(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> PartDoer:
        """A part is some epochs of one fold, and brings its own weights."""
        trainer = Trainer(data, folds, budget, 1, earlier.phases[-1] if earlier else None)
        packs = trainer.packs(trainer.new_networks(PlainNetwork), phase1_objective(trainer))
        return lambda request, now: packs[request.facts["pack"]].run_part(request, now.has_time)
