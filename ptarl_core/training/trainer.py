"""What stands behind Algorithm 1: the rows as tensors, checkpoints, deadlines and refits."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.config.building import build_network
from ptarl_core.insight.splitter import Splitter
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.network import NetworkScorer
from ptarl_core.networks.onnx.runtime import network_graph
from ptarl_core.networks.params import TrainingParams
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.networks.segment_network import SegmentNetwork
from ptarl_core.networks.segments import Segment
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.training.checkpoint import Stage
from ptarl_core.training.context import HELD_OUT_SHARE, Run
from ptarl_core.training.data import TensorRows, describe_inputs
from ptarl_core.training.head import refit_head
from ptarl_core.training.learner import Objective
from ptarl_core.training.loop import PhaseSettings, reseed, run_epochs
from ptarl_core.training.segments import Sample
from ptarl_core.training.validation import Validation, Validator

_SAMPLE_ROWS, _SAMPLE_CELLS = 16_384, 4_000_000
_ESTIMATOR_EPOCHS = 10
_CLEAR_GAIN = 0.95  # of the validation loss


class Trainer:
    """With `refit`, trains on all rows for as many epochs as the earlier phases found best.

    `deadline_s` is on the checkpoint's clock.
    """

    def __init__(self, run: Run, deadline_s: float, *, refit: bool) -> None:
        self._run, self._refit, self._deadline_s = run, refit, deadline_s
        self._phase = 1
        self.params = run.config.sort_params({})
        table, training = run.table, self.params.training
        rows = run.plan.training_rows(refit=refit)

        self._encoder = encoder = Encoder.fit(table, run.plan.features, rows, training.scaling)
        encoded = encoder.encode(table, rows)
        self._inputs = describe_inputs(encoded, encoder.cardinalities, training.n_bins)
        self._spec = spec = run.spec(encoder, rows, self._inputs)
        self.rows = TensorRows.of(encoded, run.targets(rows, spec), run.device)
        self.class_weights = self._balanced_weights() if run.config.class_weight else None
        n_sampled = max(2000, min(_SAMPLE_ROWS, _SAMPLE_CELLS // self._inputs.n_features))
        self._sampled = np.random.default_rng(0).permutation(len(rows))[:n_sampled]
        self._table_rows = rows
        self.bounds = None
        """A regression's range, standardised."""
        if spec.target_bounds:
            low, high = (
                x / spec.target_scale - spec.target_mean / spec.target_scale
                for x in spec.target_bounds
            )
            self.bounds = low, high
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
        network = build_network(
            run.config, self._inputs, n_outputs, phase=phase, module=run.module, segments=segments
        )
        if run.module is None and phase == 1:
            network_graph(network)  # what could not be served fails now, not after its training
        return network.to(run.device)

    def minimise(self, network: PlainNetwork, objective: Objective) -> None:
        """Leaves `network` with its best weights, calibrated. A resumed run skips what is done."""
        self._descend(network, self._settings(network, objective))
        _calibrate(network, self._run.checkpoint.stages[self._phase - 1])

    def with_best_head(self, phase1: PlainNetwork) -> PlainNetwork:
        """Begins phase 2. A phase 1 that a limit stopped may have a head that lags its backbone."""
        self._phase, stages = 2, self._run.checkpoint.stages
        is_open = self._stage().segments is None and self._validation is not None
        first, second = stages[:2]
        if is_open:
            second.best_metrics = first.best_metrics
        if not (
            second.refits_head or (is_open and first.stopped_by != "patience" and self.has_time())
        ):
            return phase1
        network, sample = copy.deepcopy(phase1), Sample.of(phase1, self._sampled_rows(), None)
        refit_head(network.head, sample.z, sample.rows.y, self.class_weights)
        if is_open and self._validation and first.best_loss is not None:
            result = Validator(network, self._validation)(network.state_dict())
            if not result.loss < _CLEAR_GAIN * first.best_loss:
                return phase1
            second.refits_head, second.best_metrics = True, result.metrics
            second.sharpness, second.shift = result.sharpness, result.shift
        _calibrate(network, second)
        return network

    def minimise_estimator(
        self, estimator: nn.Module, objective: Objective, z: Tensor, y: Tensor
    ) -> None:
        """A few epochs on frozen representations. They change no answer, so none is validated."""
        params = self._training_params().model_copy(update={"ema_decay": 0.0})
        assert self._run.config.max_epochs is not None
        settings = PhaseSettings(
            rows=TensorRows(z, z[:, :0], y),
            validate=None,
            objective=objective,
            params=params,
            max_epochs=min(self._run.config.max_epochs, _ESTIMATOR_EPOCHS),
            out_of_time=self._out_of_time,
            seed=self._run.config.seed,
            use_graphs=True,
            fixed_metrics=None if self._refit else self._run.checkpoint.stages[1].best_metrics,
            is_warm=True,
        )
        self._descend(estimator, settings)

    def samples(self, phase1: PlainNetwork) -> tuple[Sample, Sample | None]:
        """Of the training rows, in random order, and of any validation rows."""
        rows = self._sampled_rows()
        held = self._validation.rows[:_SAMPLE_ROWS] if self._validation else None
        return Sample.of(phase1, rows, self.bounds), Sample.of(
            phase1, held, self.bounds
        ) if held else None

    def splitter(self) -> Splitter:
        """Of the first of `samples`."""
        return Splitter(self._run.table, self._encoder, self._table_rows[self._sampled])

    def once(self, find: Callable[[], list[Segment]]) -> list[Segment]:
        """The segments are kept in the checkpoint, since its weights must fit them."""
        stage = self._stage()
        stage.segments = find() if stage.segments is None else stage.segments
        return stage.segments

    @property
    def accuracy(self) -> float:
        """On the validation rows; 0 for a regression."""
        return (self._run.checkpoint.stages[1].best_metrics or {}).get("accuracy", 0.0)

    def has_time(self) -> bool:
        """Also raises if the run is cancelled."""
        self._run.monitor.poll()
        return not self._out_of_time()

    def predictor(self, network: PlainNetwork) -> Predictor:
        spec = self._spec
        if isinstance(network, SegmentNetwork):
            params = spec.config.params | {"n_prototypes": len(network.prototypes)}
            config = spec.config.model_copy(update={"params": params})
            spec = spec.model_copy(update={"config": config, "segments": network.segments})
        return Predictor(spec, self._encoder, NetworkScorer(network))

    def _sampled_rows(self) -> TensorRows:
        return self.rows[torch.from_numpy(self._sampled).to(self._run.device)]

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
        share, pspace = 1.0, self.params.pspace
        if self._phase == 1 and pspace:
            # From a warm start phase 2 has little left to learn; from a cold one, as much again.
            share = 0.9 if pspace.pspace == "segments" else 0.7 if pspace.warm_start else 0.4
        if self._refit:
            share = HELD_OUT_SHARE + (1 - HELD_OUT_SHARE) * share
        return self._run.checkpoint.elapsed_s >= share * self._deadline_s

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
def _calibrate(network: PlainNetwork, validated: Stage) -> None:
    """A refit has no validation rows, and takes the earlier stage's."""
    network.head.weight.mul_(validated.sharpness)
    network.head.bias.mul_(validated.sharpness).add_(validated.shift)
