"""Scores networks on the rows that they hold out, for early stopping."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.insight.metrics import mean, regression_metrics
from ptarl_core.model.links import from_link
from ptarl_core.model.manifest import Spec
from ptarl_core.networks.chunks import map_rows
from ptarl_core.networks.losses import TaskLoss
from ptarl_core.networks.pspace import PlainNetwork, networks_in
from ptarl_core.tables.table import Floats
from ptarl_core.training.calibration import Blend, fit_blend
from ptarl_core.training.checkpoint import Tensors
from ptarl_core.training.data import TensorRows


@dataclass(frozen=True)
class ValidationResult:
    loss: float
    blend: Blend
    """With which `loss` was reached."""
    metrics: dict[str, float]


@dataclass(frozen=True)
class Validation:
    rows: TensorRows
    sizes: dict[int, int]
    """By fold, how many of the rows it holds out. They stand in that order."""
    y: np.ndarray
    """As the table has them, like `weights`."""
    weights: Floats | None
    spec: Spec
    task_loss: TaskLoss
    calibrate: bool

    def by_fold(self) -> dict[int, TensorRows]:
        return dict(zip(self.sizes, self.rows.split(self.sizes.values()), strict=True))

    def outputs(self, networks: list[PlainNetwork]) -> Tensor:
        """Each row's, from the network that holds it out."""
        held = self.by_fold().items()
        return torch.cat(
            [map_rows(networks[k].eval().outputs_of, x.numbers, x.categories) for k, x in held]
        )

    def score(self, outputs: list[Tensor], *, is_bounded: bool = True) -> ValidationResult:
        """Of the networks' outputs, and then any trees'."""
        rows, spec, blend = self.rows, self.spec, Blend()
        if (self.calibrate or len(outputs) > 1) and outputs[0].isfinite().all():
            blend = fit_blend(outputs, rows, self.task_loss)
        answers = blend(outputs)
        if is_bounded and (bounds := standardised_bounds(spec)):
            answers = answers.clamp(*bounds)
        weights = None if rows.weights is None else rows.weights / rows.weights.mean()
        y = rows.y.double() if rows.y.is_floating_point() else rows.y
        loss = self.task_loss(answers.double()[:, None], y, weights).item()
        if not np.isfinite(loss):
            return ValidationResult(loss, blend, {})
        if spec.target.classes:
            each = nn.functional.cross_entropy(answers, rows.y, reduction="none").numpy(force=True)
            is_right = answers.argmax(1).numpy(force=True) == self.y
            metrics = {
                "log_loss": mean(each, self.weights),
                "accuracy": mean(is_right, self.weights),
            }
            return ValidationResult(loss, blend, metrics)
        linked = answers[:, 0].double().numpy(force=True) * spec.target_scale + spec.target_mean
        rmse = regression_metrics(self.y, from_link(linked, spec.link), self.weights)["rmse"]
        return ValidationResult(loss, blend, {"rmse": rmse or 0.0})


class Validator:
    def __init__(self, module: nn.Module, validation: Validation) -> None:
        self._module, self._validation = copy.deepcopy(module), validation

    def __call__(self, weights: Tensors) -> ValidationResult:
        self._module.load_state_dict(weights)
        networks = networks_in(self._module)
        is_mix = networks[0].spec.pspace is not None  # which is bounded of itself
        return self._validation.score([self._validation.outputs(networks)], is_bounded=not is_mix)


def standardised_bounds(spec: Spec) -> tuple[float, float] | None:
    """A regression's range, as its network sees it."""
    if spec.target_bounds is None:
        return None
    low, high = (
        np.divide(spec.target_bounds, spec.target_scale) - spec.target_mean / spec.target_scale
    )
    return float(low), float(high)
