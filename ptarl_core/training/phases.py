"""Algorithm 1 of the paper on one set of rows: phase 1, prototypes, phase 2."""

from collections.abc import Callable

import torch

from ptarl_core.config.building import build_network
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.network import NetworkScorer
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.training.checkpoint import Stage
from ptarl_core.training.context import HELD_OUT_SHARE, Run
from ptarl_core.training.data import TensorRows, describe_inputs
from ptarl_core.training.loop import PhaseSettings, reseed, run_epochs
from ptarl_core.training.objectives import Objective
from ptarl_core.training.prototypes import start_phase2
from ptarl_core.training.validation import Validation


class Phases:
    """With `refit`, trains on all rows for as many epochs as the earlier phases found best."""

    def __init__(self, run: Run, *, refit: bool) -> None:
        self._run, self._refit = run, refit
        self._params = run.config.sort_params({})
        self._n_phases = 2 if self._params.pspace else 1
        table, plan, training = run.table, run.plan, self._params.training
        rows = run.training_rows(refit=refit)

        self._encoder = Encoder.fit(table, plan.features, rows, training.scaling)
        encoded = self._encoder.encode(table, rows)
        self._inputs = describe_inputs(encoded, self._encoder.cardinalities, training.n_bins)
        self._spec = spec = run.spec(self._encoder, rows, self._inputs)
        self._rows = TensorRows.of(encoded, run.targets(rows, spec), run.device)
        self._class_weights = self._balanced_weights() if run.config.class_weight else None
        self._validation = None
        if not refit:
            held = run.validation_rows()
            self._validation = Validation(
                rows=TensorRows.of(
                    self._encoder.encode(table, held), run.targets(held, spec), run.device
                ),
                target_scale=spec.target_scale,
                target_bounds=(self._rows.y.min().item(), self._rows.y.max().item()),
                class_weights=self._class_weights,
                calibrate=training.calibrate,
            )

    def train(self, deadline_s: float) -> list[Predictor]:
        """Each phase's model. `deadline_s` is on the checkpoint's clock."""
        networks: list[PlainNetwork] = []
        if self._params.pspace:
            # From a warm start phase 2 has little left to learn; from a cold one, as much again.
            share = 0.7 if self._params.pspace.warm_start else 0.4
            networks.append(self._train_phase(None, deadline_s * self._share_of_run(share)))
        networks.append(self._train_phase(networks[0] if networks else None, deadline_s))
        for network, stage in zip(networks, self._run.checkpoint.stages, strict=False):
            with torch.no_grad():  # a refit has no validation rows, and takes the earlier factor
                network.head.weight.mul_(stage.sharpness)
                network.head.bias.mul_(stage.sharpness).add_(stage.shift)
        return [Predictor(self._spec, self._encoder, NetworkScorer(n)) for n in networks]

    def _share_of_run(self, share: float) -> float:
        return HELD_OUT_SHARE + (1 - HELD_OUT_SHARE) * share if self._refit else share

    def _train_phase(self, phase1: PlainNetwork | None, deadline_s: float) -> PlainNetwork:
        run, checkpoint = self._run, self._run.checkpoint
        phase = 1 if phase1 is None else 2
        index = self._refit * self._n_phases + phase - 1
        reseed(run.config.seed, index + 1, 0)
        network = build_network(
            run.config, self._inputs, run.plan.target.n_outputs, phase=phase, module=run.module
        ).to(run.device)

        def out_of_time() -> bool:
            return checkpoint.elapsed_s >= deadline_s

        def keep_going() -> bool:
            run.monitor.poll()
            return not out_of_time()

        if index == len(checkpoint.stages):
            if phase1 is not None:
                assert isinstance(network, PSpaceNetwork) and self._params.pspace
                start_phase2(network, phase1, self._rows, self._params.pspace, keep_going)
            checkpoint.stages.append(Stage(phase=phase, refit=self._refit))
            checkpoint.best.append({})
        if not checkpoint.stages[index].stopped_by:
            run_epochs(network, self._settings(phase, out_of_time), checkpoint, run.monitor)
        network.load_state_dict(checkpoint.best[index])
        network.zero_grad()
        return network

    def _settings(self, phase: int, out_of_time: Callable[[], bool]) -> PhaseSettings:
        run, params = self._run, self._params.training
        if phase == 2 and self._params.pspace:
            rate = params.learning_rate * self._params.pspace.phase2_learning_rate_ratio
            params = params.model_copy(update={"learning_rate": rate})
        assert run.config.max_epochs is not None
        return PhaseSettings(
            rows=self._rows,
            validation=self._validation,
            objective=Objective(self._params.pspace, self._class_weights, params.huber_delta),
            params=params,
            max_epochs=(
                run.checkpoint.stages[phase - 1].best_epoch
                if self._refit
                else run.config.max_epochs
            ),
            out_of_time=out_of_time,
            seed=run.config.seed,
            use_graphs=run.module is None,  # a user's module may branch on its data
        )

    def _balanced_weights(self) -> torch.Tensor:
        n_classes = self._spec.target.n_outputs
        counts = torch.bincount(self._rows.y, minlength=n_classes).clamp_min(1)
        return len(self._rows) / (n_classes * counts)
