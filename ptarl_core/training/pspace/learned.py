"""The paper's phase 2, as the one member of an ensemble that follows phase 1's."""

import torch

from ptarl_core.model.ensemble import NETWORK
from ptarl_core.networks.modules.building import restore_network
from ptarl_core.training.algorithm import phase2
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import Fold
from ptarl_core.training.members.base import Fitted, Member
from ptarl_core.training.trained import Trained
from ptarl_core.training.trainer import Trainer


class LearnedPSpace(Member):
    name = NETWORK
    may_run_apart = False

    def __init__(self, phase1: Trained) -> None:
        ((self._member, self._fitted),) = phase1.members.items()
        self._ensemble = phase1.predictor.spec.ensemble

    def fit(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> Fitted:
        first, phases = self._fitted, []
        if earlier:  # these folds have had no phase 1
            part = budget.part("phase1", data.phase1_share)
            first = Fitted.load(
                part.once(lambda: self._member.fit(data, folds, part, first).output())
            )
            phases = first.phases
        trainer = Trainer(data, folds, budget, 2, earlier.phases[-1] if earlier else None)
        plain = [restore_network(trainer.spec(1), x, data.module) for x in first.arrays]
        with torch.no_grad():
            for head in (network.to(data.device).head for network in plain):
                head.weight.mul_(factor := self._ensemble.weights[NETWORK])
                head.bias.mul_(factor).add_(head.bias.new_tensor(self._ensemble.shift))
        arrays = [network.arrays() for network in phase2(trainer, plain)]
        phases = [*phases, trainer.summary()]
        return Fitted(arrays, {}, any(x.stopped_by == "time_limit" for x in phases), phases)
