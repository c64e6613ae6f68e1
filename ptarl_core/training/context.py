"""What every part of one training run shares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ptarl_core.base.callback import Callback
from ptarl_core.config.folds import Folds
from ptarl_core.config.training import TrainConfig
from ptarl_core.insight.metrics import mean
from ptarl_core.model.links import Link, to_link
from ptarl_core.model.manifest import Spec
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.modules.custom import ModuleSource
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Floats, Indices, Table
from ptarl_core.training.checkpoint import Checkpoint

HELD_OUT_SHARE = 0.35
"""The share of a time limit that goes to the training before a refit, which has more rows."""

_FARTHEST_TARGET = 1e6  # standard deviations; keeps a wild validation row within float32
_LOWEST_RATE = 1e-3  # of the mean


@dataclass(frozen=True)
class Run:
    table: Table
    plan: Plan
    config: TrainConfig
    """Resolved."""
    folds: Folds
    device: torch.device
    module: ModuleSource | None
    callback: Callback
    checkpoint: Checkpoint
    is_refit: bool = False
    """Whether it trains again on all rows, for as long as the run before it found best."""

    def spec(self, encoder: Encoder, inputs: Inputs | None) -> Spec:
        target = self.plan.target
        return Spec(
            config=self.config,
            target=target,
            columns=self.table.columns,
            numbers=encoder.numbers,
            categories=encoder.categories,
            vocabularies=[text.vocabulary.terms for text in encoder.texts],
            inputs=inputs,
            positive=self.config.positive_index(target),
            **({} if target.classes else self._scale(is_network=inputs is not None)),
        )

    def targets(self, rows: Indices, spec: Spec) -> np.ndarray:
        """Class indices; rates with a mean of 1; or else standardised numbers."""
        y = self.plan.y[rows]
        if spec.target.classes:
            return y
        if self.config.loss == "poisson":
            y = y / (np.exp(spec.target_mean) * spec.target_scale)
        else:
            y = to_link(y, spec.link) / spec.target_scale - spec.target_mean / spec.target_scale
        return y.clip(-_FARTHEST_TARGET, _FARTHEST_TARGET).astype(np.float32)

    def loss_weights(self, rows: Indices) -> Floats | None:
        """The rows' own weights, times their classes' if those are to be balanced."""
        weights = self.plan.weights_of(rows)
        if not self.config.class_weight:
            return weights
        sizes = self._class_sizes()
        of_class = sizes.sum() / (np.count_nonzero(sizes) * np.where(sizes > 0, sizes, 1))
        return of_class[self.plan.y[rows]] * (1 if weights is None else weights)

    def _class_sizes(self) -> np.ndarray:
        rows = self.folds.rows
        return np.bincount(
            self.plan.y[rows], self.plan.weights_of(rows), self.plan.target.n_outputs
        )

    def _scale(self, *, is_network: bool) -> dict[str, Any]:
        y, weights = self.plan.y[self.folds.rows], self.plan.weights_of(self.folds.rows)
        link: Link = "identity"
        if self.config.loss == "poisson":
            rate = mean(y / y.max(), weights) * y.max()
            if not is_network:  # the libraries answer with the rate itself
                return {"target_scale": rate}
            bounds = np.log([max(y.min(), _LOWEST_RATE * rate), y.max()]).tolist()
            return {"link": "log", "target_mean": np.log(rate), "target_bounds": bounds}
        if self.config.loss == "log":
            link = "log" if self.plan.y[self.plan.labelled_rows()].min() > 0 else "log1p"
        y = to_link(y, link)
        size = float(np.abs(y).max())
        middle = mean(y / size, weights)
        return {
            "link": link,
            "target_mean": middle * size,
            "target_scale": mean((y / size - middle) ** 2, weights) ** 0.5 * size,
            "target_bounds": (y.min(), y.max()) if is_network else None,
        }
