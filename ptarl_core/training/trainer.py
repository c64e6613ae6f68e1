"""What stands behind Algorithm 1: the rows as tensors, checkpoints, deadlines and refits."""

from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.base.devices import has_bfloat16
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.in_torch import require_faithful_graph, scorer_of
from ptarl_core.networks.losses import TaskLoss
from ptarl_core.networks.modules.building import build_network
from ptarl_core.networks.params import TrainingParams
from ptarl_core.networks.pspace import PlainNetwork, networks_in
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.tables.table import Indices
from ptarl_core.training.calibration import Blend
from ptarl_core.training.checkpoint import Stage
from ptarl_core.training.context import HELD_OUT_SHARE, Run
from ptarl_core.training.data import TensorRows, describe_inputs
from ptarl_core.training.learner import Objective
from ptarl_core.training.loop import PhaseSettings, reseed, run_epochs
from ptarl_core.training.validation import Validation, Validator

_TREES_SHARE = 0.2  # of phase 1's time


class Trainer:
    """`deadline_s` is on the checkpoint's clock."""

    def __init__(self, run: Run, deadline_s: float) -> None:
        self.run, self._deadline_s = run, deadline_s
        self._phase = 1
        self.params = run.config.sort_params({})
        training, rows = self.params.training, run.folds.rows
        self.task_loss = TaskLoss(run.config.loss, run.config.quantile_level)
        self._uses_bfloat16 = training.bfloat16 and run.device.type == "cpu" and has_bfloat16()

        self._encoder = encoder = Encoder.fit(run.table, run.plan.features, rows, training.scaling)
        encoded = encoder.encode(run.table, rows)
        self.inputs = describe_inputs(encoded, encoder.cardinalities, training.n_bins)
        self._spec = spec = run.spec(encoder, self.inputs)
        weights = run.loss_weights(rows)
        self.rows = TensorRows.of(encoded, run.targets(rows, spec), weights, run.device)
        learned = map(run.folds.learned, range(len(run.folds.held)))
        self.pools = [torch.from_numpy(own).to(run.device) for own in learned]
        """For each fold, which of `rows` it learns from."""
        self.validation = None if run.is_refit else self._validation(run.folds.validating())

    def new_networks(self) -> nn.ModuleList:
        """Phase 1's, one for each fold."""
        reseed(self.run.config.seed, self._stage_index + 1, 0)
        spec = self.run.config.network(self.inputs, self.run.plan.target.n_outputs, phase=1)
        networks = [build_network(spec, self.run.module) for _ in self.pools]
        if self.run.module is None:
            require_faithful_graph(
                networks[0]
            )  # what could not be served fails before its training
            for network, pool in zip(networks, self.pools, strict=True):
                network.backbone.embedding.silence_absent(self.rows.categories[pool].cpu())
        return nn.ModuleList(networks).to(self.run.device)

    def new_pspace_network(self) -> PlainNetwork:
        """Begins phase 2."""
        self._begin_phase2()
        spec = self.run.config.network(self.inputs, self.run.plan.target.n_outputs, phase=2)
        return build_network(spec, self.run.module).to(self.run.device)

    def in_16_bits(self) -> AbstractContextManager[object]:
        """Where that was asked for, and is quicker."""
        return torch.autocast("cpu", torch.bfloat16, enabled=self._uses_bfloat16)

    def minimise(self, module: nn.Module, objective: Objective) -> None:
        """Leaves `module` with its best weights. A resumed run skips what is done."""
        if self.stage().outcome is None:
            self._descend(module, self._settings(module, objective))
        if self._phase == 2:
            calibrate(networks_in(module)[0], self.validated_stage().blend)

    def has_time(self) -> bool:
        """Also raises if the run is cancelled."""
        self.run.callback.poll()
        return not self._out_of_time()

    def predictor(self, network: PlainNetwork) -> Predictor:
        spec = self._spec.model_copy(update={"ensemble": network.spec.ensemble})
        return Predictor(spec, self._encoder, scorer_of(network))

    def stage(self) -> Stage:
        checkpoint = self.run.checkpoint
        if self._stage_index == len(checkpoint.stages):
            checkpoint.stages.append(Stage(phase=self._phase, refit=self.run.is_refit))
            checkpoint.best.append({})
        return checkpoint.stages[self._stage_index]

    def validated_stage(self) -> Stage:
        """A refit has no validation rows, and goes by the same phase before it."""
        return self.run.checkpoint.stages[self._phase - 1]

    @property
    def best(self) -> dict[str, Tensor]:
        """The stage's weights in the checkpoint."""
        return self.run.checkpoint.best[self._stage_index]

    def _begin_phase2(self) -> None:
        self._phase = 2
        reseed(self.run.config.seed, self._stage_index + 1, 0)

    def _validation(self, held: dict[int, Indices]) -> Validation:
        run, rows = self.run, np.concatenate(list(held.values()))
        encoded, y = self._encoder.encode(run.table, rows), run.targets(rows, self._spec)
        return Validation(
            rows=TensorRows.of(encoded, y, run.loss_weights(rows), run.device),
            sizes={fold: len(own) for fold, own in held.items()},
            y=run.plan.y[rows],
            weights=run.plan.weights_of(rows),
            spec=self._spec,
            task_loss=self.task_loss,
            calibrate=self.params.training.calibrate,
        )

    def _descend(self, module: nn.Module, settings: PhaseSettings) -> None:
        if not self.stage().stopped_by:
            run_epochs(module, settings, self.run.checkpoint, self.run.callback)
        module.load_state_dict(self.best)
        module.zero_grad()

    def _training_params(self) -> TrainingParams:
        params, pspace = self.params.training, self.params.pspace
        ratio = pspace.phase2_learning_rate_ratio if pspace and self._phase == 2 else 1
        changes = {"learning_rate": params.learning_rate * ratio, "bfloat16": self._uses_bfloat16}
        return params.model_copy(update=changes)

    @property
    def _stage_index(self) -> int:
        return self.run.is_refit * (2 if self.params.pspace else 1) + self._phase - 1

    def _out_of_time(self, reserved: float = 0.0) -> bool:
        """`reserved` is a share of the phase's time."""
        share = self._phase1_share() if self._phase == 1 and self.params.pspace else 1.0
        share *= 1 - reserved
        if self.run.is_refit:
            share = HELD_OUT_SHARE + (1 - HELD_OUT_SHARE) * share
        return self.run.checkpoint.elapsed_s >= share * self._deadline_s

    def _phase1_share(self) -> float:
        """Of the time. From a warm start phase 2 has little to learn; from a cold one, as much."""
        return 0.7 if self.params.pspace and self.params.pspace.warm_start else 0.4

    def _settings(self, module: nn.Module, objective: Objective) -> PhaseSettings:
        run, pspace = self.run, self.params.pspace if self._phase == 2 else None
        assert run.config.max_epochs is not None
        return PhaseSettings(
            rows=self.rows,
            validate=Validator(module, self.validation) if self.validation else None,
            objective=objective,
            params=self._training_params(),
            max_epochs=self.validated_stage().best_epoch if run.is_refit else run.config.max_epochs,
            out_of_time=lambda: self._out_of_time(_TREES_SHARE * self.params.training.trees),
            seed=run.config.seed,
            use_graphs=run.module is None,  # a user's module may branch on its data
            is_warm=bool(pspace and pspace.warm_start),
            pools=self.pools,
        )


@torch.no_grad()
def calibrate(network: PlainNetwork, blend: Blend) -> None:
    (factor,) = blend.weights
    network.head.weight.mul_(factor)
    network.head.bias.mul_(factor).add_(network.head.bias.new_tensor(blend.shift))
