"""The loss by which a run chooses, on the scale on which its members learn."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from ptarl_core.insight.metrics import mean, regression_metrics
from ptarl_core.model.links import from_link
from ptarl_core.model.manifest import Spec
from ptarl_core.networks.losses import TaskLoss
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Floats, Indices


@dataclass(frozen=True)
class Targets:
    spec: Spec
    y: np.ndarray
    weights: Floats | None = None

    def __getitem__(self, rows: Indices | slice) -> "Targets":
        return Targets(
            self.spec, self.y[rows], None if self.weights is None else self.weights[rows]
        )

    @property
    def worth(self) -> float:
        """In rows of equal weight."""
        weights = self.weights
        return len(self.y) if weights is None else float(weights.sum() ** 2 / (weights @ weights))

    def loss(self, outputs: Tensor) -> Tensor:
        """`outputs` are (n_rows, n_outputs), in 64 bits."""
        config, y = self.spec.config, torch.from_numpy(self.y)
        weights = None if self.weights is None else torch.tensor(self.weights / self.weights.mean())
        task_loss = TaskLoss(config.loss, config.quantile_level)
        return task_loss(outputs[:, None], y.double() if y.is_floating_point() else y, weights)


def bounded(outputs: Floats, spec: Spec) -> Floats:
    """Held to a regression's range."""
    bounds = standardised_bounds(spec)
    return outputs.clip(*bounds) if bounds else outputs


def standardised_bounds(spec: Spec) -> tuple[float, float] | None:
    if spec.target_bounds is None:
        return None
    low, high = (
        np.divide(spec.target_bounds, spec.target_scale) - spec.target_mean / spec.target_scale
    )
    return float(low), float(high)


def progress_metrics(outputs: Floats, spec: Spec, plan: Plan, rows: Indices) -> dict[str, float]:
    """What an epoch reports, in the target's own units."""
    y, weights = plan.y[rows], plan.weights_of(rows)
    if spec.target.classes:
        losses = -log_softmax(outputs, axis=1)[np.arange(len(y)), y]
        return {
            "log_loss": mean(losses, weights),
            "accuracy": mean(outputs.argmax(1) == y, weights),
        }
    values = from_link(outputs[:, 0] * spec.target_scale + spec.target_mean, spec.link)
    return {"rmse": regression_metrics(y, values, weights)["rmse"] or 0.0}
