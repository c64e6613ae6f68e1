"""What stands behind Algorithm 1: the rows as tensors, checkpoints, deadlines and refits."""

import torch
from torch import nn

from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.in_torch import require_faithful_graph, scorer_of
from ptarl_core.networks.modules.building import build_network
from ptarl_core.networks.params import TrainingParams
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.networks.segments import Segment
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.training.checkpoint import Stage
from ptarl_core.training.context import HELD_OUT_SHARE, Run
from ptarl_core.training.data import TensorRows, describe_inputs
from ptarl_core.training.learner import Objective
from ptarl_core.training.loop import PhaseSettings, reseed, run_epochs
from ptarl_core.training.validation import Validation, Validator


class Trainer:
    """With `refit`, trains on all rows for as many epochs as the earlier phases found best.

    `deadline_s` is on the checkpoint's clock.
    """

    def __init__(self, run: Run, deadline_s: float, *, refit: bool) -> None:
        self._run, self._refit, self._deadline_s = run, refit, deadline_s
        self._phase = 1
        self.params = run.config.sort_params({})
        table, training = run.table, self.params.training
        self._table_rows = rows = run.plan.training_rows(refit=refit)

        self._encoder = encoder = Encoder.fit(table, run.plan.features, rows, training.scaling)
        encoded = encoder.encode(table, rows)
        self._inputs = describe_inputs(encoded, encoder.cardinalities, training.n_bins)
        self._spec = spec = run.spec(encoder, rows, self._inputs)
        self.rows = TensorRows.of(encoded, run.targets(rows, spec), run.device)
        self.class_weights = self._balanced_weights() if run.config.class_weight else None
        self._validation = None
        if not refit:
            held = run.validation_rows()
            self._validation = Validation(
                rows=TensorRows.of(
                    encoder.encode(table, held), run.targets(held, spec), run.device
                ),
                target_scale=spec.target_scale,
                target_bounds=(self.rows.y.min().item(), self.rows.y.max().item()),
                class_weights=self.class_weights,
                calibrate=training.calibrate,
            )

    def new_network(self, *, phase: int, segments: list[Segment] | None = None) -> PlainNetwork:
        """Begins that phase."""
        run, self._phase = self._run, phase
        reseed(run.config.seed, self._stage_index + 1, 0)
        n_outputs = run.plan.target.n_outputs
        spec = run.config.network(self._inputs, n_outputs, phase=phase, segments=segments)
        network = build_network(spec, run.module)
        if run.module is None and phase == 1:
            require_faithful_graph(network)  # what could not be served fails before its training
        return network.to(run.device)

    def minimise(self, network: PlainNetwork, objective: Objective) -> None:
        """Leaves `network` with its best weights, calibrated. A resumed run skips what is done."""
        self._descend(network, self._settings(network, objective))
        calibrate(network, self._run.checkpoint.stages[self._phase - 1])

    def has_time(self) -> bool:
        """Also raises if the run is cancelled."""
        self._run.monitor.poll()
        return not self._out_of_time()

    def predictor(self, network: PlainNetwork) -> Predictor:
        return Predictor(self._spec, self._encoder, scorer_of(network))

    def _stage(self) -> Stage:
        checkpoint = self._run.checkpoint
        if self._stage_index == len(checkpoint.stages):
            checkpoint.stages.append(Stage(phase=self._phase, refit=self._refit))
            checkpoint.best.append({})
        return checkpoint.stages[self._stage_index]

    def _descend(self, module: nn.Module, settings: PhaseSettings) -> None:
        if not self._stage().stopped_by:
            run_epochs(module, settings, self._run.checkpoint, self._run.monitor)
        module.load_state_dict(self._run.checkpoint.best[self._stage_index])
        module.zero_grad()

    def _training_params(self) -> TrainingParams:
        params, pspace = self.params.training, self.params.pspace
        ratio = pspace.phase2_learning_rate_ratio if pspace and self._phase == 2 else 1
        return params.model_copy(update={"learning_rate": params.learning_rate * ratio})

    @property
    def _stage_index(self) -> int:
        return self._refit * (2 if self.params.pspace else 1) + self._phase - 1

    def _out_of_time(self) -> bool:
        share = self._phase1_share() if self._phase == 1 and self.params.pspace else 1.0
        if self._refit:
            share = HELD_OUT_SHARE + (1 - HELD_OUT_SHARE) * share
        return self._run.checkpoint.elapsed_s >= share * self._deadline_s

    def _phase1_share(self) -> float:
        """Of the time. From a warm start phase 2 has little to learn; from a cold one, as much."""
        return 0.7 if self.params.pspace and self.params.pspace.warm_start else 0.4

    def _settings(self, network: PlainNetwork, objective: Objective) -> PhaseSettings:
        run, pspace = self._run, self.params.pspace if self._phase == 2 else None
        stages = run.checkpoint.stages
        assert run.config.max_epochs is not None
        return PhaseSettings(
            rows=self.rows,
            validate=Validator(network, self._validation) if self._validation else None,
            objective=objective,
            params=self._training_params(),
            max_epochs=stages[self._phase - 1].best_epoch if self._refit else run.config.max_epochs,
            out_of_time=self._out_of_time,
            seed=run.config.seed,
            use_graphs=run.module is None,  # a user's module may branch on its data
            is_warm=bool(pspace and pspace.warm_start),
        )

    def _balanced_weights(self) -> torch.Tensor:
        n_classes = self._spec.target.n_outputs
        counts = torch.bincount(self.rows.y, minlength=n_classes).clamp_min(1)
        return len(self.rows) / (n_classes * counts)


@torch.no_grad()
def calibrate(network: PlainNetwork, validated: Stage) -> None:
    """A refit has no validation rows, and takes the earlier stage's."""
    network.head.weight.mul_(validated.sharpness)
    network.head.bias.mul_(validated.sharpness).add_(validated.shift)
