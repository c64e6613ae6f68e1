"""What stands behind the default recipe's phase 2, which works on a frozen backbone."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.insight.splitter import Splitter
from ptarl_core.model.predictor import Predictor
from ptarl_core.networks.chunks import map_rows
from ptarl_core.networks.ensemble import only_fold
from ptarl_core.networks.modules.ensemble import EnsembleModule
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.networks.segment_network import SegmentNetwork
from ptarl_core.networks.segments import Segment
from ptarl_core.tables.table import Indices
from ptarl_core.training.data import TensorRows
from ptarl_core.training.learner import Objective
from ptarl_core.training.loop import PhaseSettings
from ptarl_core.training.segments import FrozenRows
from ptarl_core.training.trainer import Trainer
from ptarl_core.training.validation import standardised_bounds

_SAMPLE_ROWS, _SAMPLE_CELLS = 16_384, 4_000_000
_ESTIMATOR_EPOCHS = 10


class SegmentTrainer(Trainer):
    def freeze(self, phase1: PlainNetwork) -> FrozenRows:
        """Begins phase 2: training rows, as phase 1 answers them."""
        self._begin_phase2()
        self.stage().best_metrics = self.run.checkpoint.stages[0].best_metrics
        rows = self.rows[torch.from_numpy(self._sampled).to(self.run.device)]
        return self._sample(
            phase1, rows, self.run.folds.fold_of(self.run.folds.rows[self._sampled])
        )

    def new_segment_network(self, phase1: PlainNetwork, segments: list[Segment]) -> SegmentNetwork:
        """On phase 1's own backbone."""
        spec = replace(phase1.spec, pspace=self.params.pspace, segments=segments)
        return SegmentNetwork(spec, phase1.backbone).to(self.run.device)

    def held_out(self, phase1: PlainNetwork) -> FrozenRows | None:
        if self.validation is None:
            return None
        rows = self.validation.by_fold()[0][:_SAMPLE_ROWS]
        return self._sample(phase1, rows, np.full(len(rows), 0 if len(self.pools) > 1 else -1))

    def splitter(self) -> Splitter:
        """Of the sample's rows."""
        return Splitter(self.run.table, self._encoder, self.run.folds.rows[self._sampled])

    def once(self, find: Callable[[], list[Segment]]) -> list[Segment]:
        """The segments are kept in the checkpoint, since its weights must fit them."""
        stage = self.stage()
        stage.segments = find() if stage.segments is None else stage.segments
        return stage.segments

    def minimise_estimator(
        self, estimator: nn.Module, objective: Objective, z: Tensor, y: Tensor
    ) -> None:
        """A few epochs on frozen representations. They change no answer, so none is validated."""
        run = self.run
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
            fixed_metrics=self.stage().best_metrics,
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
        return (self.run.checkpoint.stages[1].best_metrics or {}).get("accuracy", 0.0)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """A regression's range, standardised."""
        return standardised_bounds(self._spec)

    def _sample(self, phase1: PlainNetwork, rows: TensorRows, folds: Indices) -> FrozenRows:
        """Each row is answered by the fold that holds it out, or with -1 by all of them."""
        z = phase1.head.weight.new_empty(len(rows), phase1.backbone.d_out)
        for fold in np.unique(folds).tolist():
            self.run.callback.poll()
            backbone = phase1.eval().backbone
            if fold >= 0:
                backbone = EnsembleModule(phase1.spec, only_fold(phase1.arrays(), fold))
            own = rows[places := torch.from_numpy(np.flatnonzero(folds == fold)).to(z.device)]
            z[places] = map_rows(backbone.mean_z, own.numbers, own.categories)
        return FrozenRows.of(phase1, rows, self.bounds, z)

    @cached_property
    def _sampled(self) -> Indices:
        n_rows = max(2000, min(_SAMPLE_ROWS, _SAMPLE_CELLS // self.inputs.n_features))
        return np.random.default_rng(0).permutation(len(self.rows))[:n_rows]

    def _phase1_share(self) -> float:
        return 0.9
