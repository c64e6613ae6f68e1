"""What stands behind the default recipe's phase 2, which works on a frozen backbone."""

import copy
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.insight.splitter import Splitter
from ptarl_core.model.predictor import Predictor
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.networks.segment_network import SegmentNetwork
from ptarl_core.networks.segments import Segment
from ptarl_core.tables.table import Indices
from ptarl_core.training.data import TensorRows
from ptarl_core.training.head import refit_head
from ptarl_core.training.learner import Objective
from ptarl_core.training.loop import PhaseSettings
from ptarl_core.training.segments import Sample
from ptarl_core.training.trainer import Trainer, calibrate
from ptarl_core.training.validation import Validator

_SAMPLE_ROWS, _SAMPLE_CELLS = 16_384, 4_000_000
_ESTIMATOR_EPOCHS = 10
_CLEAR_GAIN = 0.95  # of the validation loss


class SegmentTrainer(Trainer):
    def freeze(self, phase1: PlainNetwork) -> tuple[PlainNetwork, Sample]:
        """Begins phase 2: the network whose answers it accounts for, and training rows in it.

        That is phase 1's. But if a limit stopped it, its head may lag its backbone, and a head that
        is fitted again takes its place where the validation rows show a clear gain.
        """
        self._phase = 2
        is_undecided = self._stage().segments is None
        first, second = self._run.checkpoint.stages[:2]
        sample = Sample.of(
            phase1, self.rows[torch.from_numpy(self._sampled).to(self._run.device)], self.bounds
        )

        def with_new_head() -> PlainNetwork:
            network = copy.deepcopy(phase1)
            refit_head(network.head, sample.z, sample.rows.y, self.class_weights)
            return network

        network = None
        if is_undecided and self._validation and first.best_loss is not None:
            second.best_metrics = first.best_metrics
            if first.stopped_by != "patience":
                network = with_new_head()
                result = Validator(network, self._validation)(network.state_dict())
                if result.loss < _CLEAR_GAIN * first.best_loss:
                    second.refits_head, second.best_metrics = True, result.metrics
                    second.sharpness, second.shift = result.sharpness, result.shift
        if not second.refits_head:
            return phase1, sample
        calibrate(network := network or with_new_head(), second)
        return network, Sample.of(network, sample.rows, self.bounds, sample.z)

    def held_out(self, network: PlainNetwork) -> Sample | None:
        if self._validation is None:
            return None
        return Sample.of(network, self._validation.rows[:_SAMPLE_ROWS], self.bounds)

    def splitter(self) -> Splitter:
        """Of the sample's rows."""
        return Splitter(self._run.table, self._encoder, self._table_rows[self._sampled])

    def once(self, find: Callable[[], list[Segment]]) -> list[Segment]:
        """The segments are kept in the checkpoint, since its weights must fit them."""
        stage = self._stage()
        stage.segments = find() if stage.segments is None else stage.segments
        return stage.segments

    def minimise_estimator(
        self, estimator: nn.Module, objective: Objective, z: Tensor, y: Tensor
    ) -> None:
        """A few epochs on frozen representations. They change no answer, so none is validated."""
        run = self._run
        assert run.config.max_epochs is not None
        settings = PhaseSettings(
            rows=TensorRows(z, z[:, :0], y),
            validate=None,
            objective=objective,
            params=self._training_params().model_copy(update={"ema_decay": 0.0}),
            max_epochs=min(run.config.max_epochs, _ESTIMATOR_EPOCHS),
            out_of_time=self._out_of_time,
            seed=run.config.seed,
            use_graphs=True,
            fixed_metrics=self._stage().best_metrics,
            is_warm=True,
        )
        self._descend(estimator, settings)

    def predictor(self, network: PlainNetwork) -> Predictor:
        predictor = super().predictor(network)
        if not isinstance(network, SegmentNetwork):
            return predictor
        params = self._spec.config.params | {"n_prototypes": len(network.prototypes)}
        config = self._spec.config.model_copy(update={"params": params})
        return predictor.amended(config=config, segments=network.segments)

    @property
    def accuracy(self) -> float:
        """On the validation rows; 0 for a regression."""
        return (self._run.checkpoint.stages[1].best_metrics or {}).get("accuracy", 0.0)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """A regression's range, standardised."""
        if (bounds := self._spec.target_bounds) is None:
            return None
        low, high = (
            np.divide(bounds, scale := self._spec.target_scale) - self._spec.target_mean / scale
        )
        return float(low), float(high)

    @cached_property
    def _sampled(self) -> Indices:
        n_rows = max(2000, min(_SAMPLE_ROWS, _SAMPLE_CELLS // self._inputs.n_features))
        return np.random.default_rng(0).permutation(len(self.rows))[:n_rows]

    def _phase1_share(self) -> float:
        return 0.9
