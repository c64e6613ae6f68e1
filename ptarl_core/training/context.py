"""What every part of one training run shares."""

from dataclasses import dataclass

import numpy as np
import torch

from ptarl_core.base.monitor import Monitor
from ptarl_core.config.training import TrainConfig
from ptarl_core.model.manifest import Spec
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.modules.custom import ModuleSource
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Indices, Table
from ptarl_core.training.checkpoint import Checkpoint

HELD_OUT_SHARE = 0.5
"""The share of a time limit that goes to the training before a refit."""

_MAX_VALIDATION_ROWS = 50_000
_FARTHEST_TARGET = 1e6  # standard deviations; keeps a wild validation row within float32


@dataclass(frozen=True)
class Run:
    table: Table
    plan: Plan
    config: TrainConfig
    """Resolved."""
    device: torch.device
    module: ModuleSource | None
    monitor: Monitor
    checkpoint: Checkpoint

    def validation_rows(self) -> Indices:
        return np.sort(self.plan.sample("validation", _MAX_VALIDATION_ROWS))

    def spec(self, encoder: Encoder, rows: Indices, inputs: Inputs | None) -> Spec:
        mean, scale, bounds = 0.0, 1.0, None
        if not self.plan.target.classes:
            y = self.plan.y[rows]
            size = float(np.abs(y).max())
            mean, scale = float((y / size).mean()) * size, float((y / size).std()) * size
            bounds = (float(y.min()), float(y.max())) if inputs else None
        return Spec(
            config=self.config,
            target=self.plan.target,
            columns=self.table.columns,
            numbers=encoder.numbers,
            categories=encoder.categories,
            inputs=inputs,
            target_mean=mean,
            target_scale=scale,
            target_bounds=bounds,
        )

    def targets(self, rows: Indices, spec: Spec) -> np.ndarray:
        y = self.plan.y[rows]
        if spec.target.classes:
            return y
        standardised = y / spec.target_scale - spec.target_mean / spec.target_scale
        return standardised.clip(-_FARTHEST_TARGET, _FARTHEST_TARGET).astype(np.float32)
