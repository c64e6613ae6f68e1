"""What stands behind Algorithm 1: the rows as tensors, and the folds' networks in packs.

No network's step depends on another's. Their answers, pooled, say when all should stop.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from ptarl_core.base.devices import has_bfloat16
from ptarl_core.model.ensemble import NETWORK, Ensemble, member_tensors
from ptarl_core.model.manifest import PhaseSummary
from ptarl_core.model.scorers.graph import GraphScorer
from ptarl_core.networks.chunks import map_rows
from ptarl_core.networks.losses import TaskLoss
from ptarl_core.networks.modules.building import build_network
from ptarl_core.networks.modules.stacked import Stacked
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.networks.spec import NetworkSpec
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.ensemble import fit_weights
from ptarl_core.training.folds import Fold
from ptarl_core.training.loop.epochs import Epochs, run_epochs
from ptarl_core.training.loop.learner import Losses, Objective, Tensors
from ptarl_core.training.loop.packs import EpochPlan, Pack, reseed
from ptarl_core.training.loop.rows import TensorRows
from ptarl_core.training.targets import bounded, progress_metrics

N = TypeVar("N", bound=PlainNetwork)

_ROWS_OF_OWN_PACK = 2_000  # fewer are quicker with one batch and one optimiser for all folds


class Trainer:
    def __init__(
        self,
        data: TrainingData,
        folds: list[Fold],
        budget: Budget,
        phase: int,
        earlier: PhaseSummary | None,
        address: dict[str, Any] | None = None,
    ) -> None:
        """Folds that have no rows to choose by train for the epochs that were best `earlier`.

        With an `address`, other workers may train some of them.
        """
        self._address = address
        self._data, self._phase, self._earlier, self.budget = data, phase, earlier, budget
        config, device = data.config, data.device
        params = config.sort_params({})
        ratio = params.pspace.phase2_learning_rate_ratio if params.pspace and phase == 2 else 1
        self._uses_bfloat16 = params.training.bfloat16 and has_bfloat16(device)
        rate = params.training.learning_rate * ratio
        changes = {"learning_rate": rate, "bfloat16": self._uses_bfloat16}
        self.params = params.training.model_copy(update=changes)
        self.task_loss = TaskLoss(config.loss, config.quantile_level)
        self.rows = TensorRows.of(data.encoder.plain_of(data.encoded), data.y, data.weights, device)
        self.pools = [torch.from_numpy(fold.learned).to(device) for fold in folds]
        """For each fold, which of `rows` it learns from."""
        self._choosing = np.concatenate([fold.choosing for fold in folds])
        self._held = [
            TensorRows.of(x.x, x.y, None, device)
            for x in (data.labelled(f.choosing, f) for f in folds)
        ]
        self._seed = config.seed, phase + 2 * bool(earlier)

    def spec(self, phase: int) -> NetworkSpec:
        spec = self._data.spec
        assert spec.inputs
        return spec.config.network(spec.inputs, spec.target.n_outputs, phase=phase)

    def new_networks(self, kind: type[N]) -> list[N]:
        """One for each fold."""
        reseed(*self._seed, 0)
        networks = [build_network(self.spec(self._phase), self._data.module) for _ in self.pools]
        if self._data.module is None and self._phase == 1:
            self._require_faithful_graph(networks[0])
            for network, pool in zip(networks, self.pools, strict=True):
                network.backbone.embedding.silence_absent(self.rows.categories, pool)
        return [network.to(self._data.device) for network in networks if isinstance(network, kind)]

    def in_16_bits(self) -> AbstractContextManager[object]:
        """Where that was asked for, and is quicker."""
        return torch.autocast(
            self._data.device.type, torch.bfloat16, self._uses_bfloat16, cache_enabled=False
        )

    def minimise(
        self,
        networks: list[N],
        objective: Callable[[N, TensorRows], Losses],
        *,
        is_warm: bool = False,
    ) -> None:
        """Leaves the networks with their best weights."""
        config, judged = self._data.config, copy.deepcopy(networks)
        assert config.max_epochs

        def validate(weights: Tensors) -> tuple[float, dict[str, float]]:
            nn.ModuleList(judged).load_state_dict(weights)
            return self.validate(judged)

        epochs = Epochs(
            phase=self._phase,
            is_refit=bool(self._earlier),
            packs=self.packs(networks, objective),
            validate=validate if len(self._choosing) else None,
            params=self.params,
            max_epochs=self._earlier.best_epoch if self._earlier else config.max_epochs,
            address=self._address,
            is_warm=is_warm,
        )
        self._summary = run_epochs(epochs, self.budget.part("epochs"))

    def packs(
        self, networks: list[N], objective: Callable[[Any, TensorRows], Losses]
    ) -> list[Pack]:
        """One for all, or on a CPU one for each larger fold, for a thread or a worker to take."""
        data, n_rows = self._data, min(map(len, self.pools))
        # A user's module may branch on its data.
        schedule = EpochPlan(self.rows, n_rows, self.params, use_graphs=data.module is None)
        # Other backbones keep statistics of their batches, or draw from torch's one generator.
        is_plain = self._phase == 1 and data.config.backbone == "tabm"

        def pack(folds: Sequence[int]) -> Pack:
            some = [networks[k] for k in folds]

            def in_turn(batch: TensorRows) -> Losses:
                each = list(map(objective, some, batch.split(len(some))))
                return {name: torch.stack([x[name] for x in each]).mean() for name in each[0]}

            of_all: Objective = in_turn
            if is_plain or len(some) == 1:
                of_all = partial(objective, Stacked(some) if some[1:] else some[0])
            module = nn.ModuleDict({str(k): networks[k] for k in folds})
            pools = [self.pools[k] for k in folds]
            return Pack(module, of_all, pools, schedule, (*self._seed, folds[0]))

        folds = range(len(networks))
        if data.is_for_gpu or not is_plain or n_rows < _ROWS_OF_OWN_PACK:
            return [pack(folds)]
        return [pack([k]) for k in folds]

    def summary(self) -> PhaseSummary:
        return self._summary

    def validate(self, networks: Sequence[PlainNetwork]) -> tuple[float, dict[str, float]]:
        """The loss and the metrics of the rows that they hold out."""
        data, rows = self._data, self._choosing
        parts = [
            map_rows(network.eval().outputs_of, held.numbers, held.categories)
            for network, held in zip(networks, self._held, strict=True)
            if len(held)
        ]
        outputs, targets = torch.cat(parts).double().numpy(force=True), data.targets(rows)
        if not np.isfinite(outputs).all():
            return np.nan, {}
        if self.params.calibrate:
            outputs = fit_weights({NETWORK: outputs}, targets).combine([outputs])
        if self._phase == 1:  # a mix of prototypes is bounded of itself
            outputs = bounded(outputs, data.spec)
        loss = targets.loss(torch.from_numpy(outputs)).item()
        return loss, progress_metrics(outputs, data.spec, data.plan, rows)

    def _require_faithful_graph(self, network: PlainNetwork) -> None:
        """A backbone's two halves are written apart. What could not be served must fail now."""
        encoder = self._data.encoder
        rows = Encoded(
            np.random.default_rng(0).normal(size=(8, len(encoder.numbers))).astype(np.float32),
            np.tile(np.array(encoder.cardinalities, np.int64) - 1, (8, 1)),
        )
        spec = self._data.spec.model_copy(update={"ensemble": Ensemble(weights={NETWORK: 1.0})})
        served = GraphScorer(spec, member_tensors({NETWORK: [network.arrays()]})).score(rows)
        rows = encoder.plain_of(rows)
        tensors = torch.from_numpy(rows.numbers), torch.from_numpy(rows.categories)
        trained = map_rows(network.eval().outputs_of, *tensors).numpy()
        # The median, since steep attention can magnify the rounding in a row or two.
        if np.median(np.abs(served - trained).max(axis=1)) > 1e-5 + 1e-3 * np.abs(trained).max():
            raise ValueError(
                f"The graph of backbone {network.spec.backbone} differs from its module."
            )
