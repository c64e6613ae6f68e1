"""Scores a network on the validation rows, for early stopping."""

import copy
import math
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional as F

from ptarl_core.networks.chunks import map_rows
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork
from ptarl_core.training.calibration import fit_line, fit_sharpness
from ptarl_core.training.checkpoint import Tensors
from ptarl_core.training.data import TensorRows


@dataclass(frozen=True)
class ValidationResult:
    loss: float
    sharpness: float
    """The factor on the outputs with which `loss` was reached."""
    metrics: dict[str, float]
    shift: float = 0.0
    """What was then added to them."""


@dataclass(frozen=True)
class Validation:
    rows: TensorRows
    target_scale: float
    target_bounds: tuple[float, float]
    """Standardised."""
    class_weights: Tensor | None
    calibrate: bool


class Validator:
    def __init__(self, network: PlainNetwork, validation: Validation) -> None:
        self._network = copy.deepcopy(network).eval()
        self._validation = validation

    def __call__(self, weights: Tensors) -> ValidationResult:
        validation = self._validation
        rows, class_weights = validation.rows, validation.class_weights
        self._network.load_state_dict(weights)
        outputs = map_rows(lambda *x: self._network(*x).mean(1), rows.numbers, rows.categories)
        if rows.y.is_floating_point():
            values = outputs[:, 0].double()
            factor, shift = fit_line(values, rows.y) if validation.calibrate else (1.0, 0.0)
            values = factor * values + shift
            if not isinstance(self._network, PSpaceNetwork):  # a mix is bounded of itself
                values = values.clamp(*validation.target_bounds)
            mse = F.mse_loss(values, rows.y.double()).item()
            return ValidationResult(
                mse, factor, {"rmse": math.sqrt(mse) * validation.target_scale}, shift
            )
        sharpness = fit_sharpness(outputs, rows.y, class_weights) if validation.calibrate else 1.0
        outputs *= sharpness
        metrics = {
            "log_loss": F.cross_entropy(outputs, rows.y).item(),
            "accuracy": (outputs.argmax(1) == rows.y).double().mean().item(),
        }
        return ValidationResult(
            F.cross_entropy(outputs, rows.y, class_weights).item(), sharpness, metrics
        )
