"""Corrections of a model's answers, fitted on validation rows and then folded into it."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from ptarl_core.base.record import Record
from ptarl_core.classical.base import Estimator, Labelled
from ptarl_core.networks.losses import TaskLoss
from ptarl_core.tables.table import Floats
from ptarl_core.training.data import TensorRows

_OF_SHARES = 0.2  # like the other priors' widths, a standard deviation
_MAX_CELLS = 500_000


class Blend(Record):
    """answers = sum of weight * outputs, plus the shift. The first weight is the network's."""

    weights: list[float] = [1.0]
    shift: list[float] = [0.0]

    def __call__(self, outputs: list[Tensor]) -> Tensor:
        weighted = (weight * own for weight, own in zip(self.weights, outputs, strict=True))
        return sum(weighted, outputs[0].new_tensor(self.shift))


def fit_blend(outputs: list[Tensor], rows: TensorRows, task_loss: TaskLoss) -> Blend:
    """The blend with the least loss; for one network alone, its temperature or its line.

    Dropout shrinks a network's answers when it is switched off, and overfitting stretches them.
    Where the rows are few, priors keep the weights' sum near 1, and half of it for the network.
    """
    n_parts, (n_rows, n_outputs) = len(outputs), outputs[0].shape
    kept = slice(None, None, -(-n_rows // max(500, _MAX_CELLS // n_outputs)))
    stacked, y = torch.stack([own[kept] for own in outputs]).double().cpu(), rows.y[kept].cpu()
    y = y.double() if n_outputs == 1 else y
    weights, worth = None, float(len(y))
    if rows.weights is not None:
        weights = rows.weights[kept].double().cpu() / rows.weights[kept].mean().item()
        worth /= weights.square().mean().item()  # in rows of equal weight
    usual = torch.tensor([1.0] if n_parts == 1 else [0.5] + [0.5 / (n_parts - 1)] * (n_parts - 1))
    is_squared = n_outputs == 1 and task_loss.kind in (None, "squared_error", "log")
    of_sum, of_shift = (0.05, 0.02) if is_squared else (0.1, 0.2) if n_outputs == 1 else (0.25, 0.3)

    @torch.enable_grad()
    def loss(flat: Floats) -> tuple[float, Floats]:
        found = torch.tensor(flat, requires_grad=True)
        shares, shift = found[:n_parts], found[n_parts:]
        fit = task_loss((torch.tensordot(shares, stacked, 1) + shift)[:, None], y, weights)
        prior = (shares.sum().log() / of_sum) ** 2 + (shift / of_shift).square().sum()
        prior += ((shares - shares.sum() * usual) / _OF_SHARES).square().sum()
        value = (fit if n_outputs > 1 else (fit + 1e-12).log() / 2) + prior / (2 * worth)
        return value.item(), torch.autograd.grad(value, found)[0].numpy()

    bounds = [(0.02, 8.0)] + [(0.0, 8.0)] * (n_parts - 1) + [(-20.0, 20.0)] * n_outputs
    start, options = np.append(usual, np.zeros(n_outputs)), {"maxfun": 12 * n_parts + 8}
    found = minimize(loss, start, jac=True, bounds=bounds, tol=1e-7, options=options).x
    if not np.isfinite(found).all():
        found = start
    return Blend(weights=found[:n_parts].tolist(), shift=found[n_parts:].tolist())


def fit_calibration(estimator: Estimator, held: Labelled | None, n_outputs: int) -> Floats:
    """The sharpness and smoothing of a `ClassicalScorer`."""
    usual = np.log([1.0, 1e-3 / n_outputs])
    if held is None or n_outputs == 1:
        return np.exp(usual)
    rows = np.random.default_rng(0).permutation(len(held.y))[: max(500, _MAX_CELLS // n_outputs)]
    answers, y = estimator.answer(held.x[rows]), held.y[rows]
    weights = None if held.weights is None else held.weights[rows]

    def loss(logs: Floats) -> float:
        sharpness, smoothing = np.exp(logs)
        of_truth = log_softmax(sharpness * np.log(answers + smoothing), axis=1)[
            np.arange(len(y)), y
        ]
        # A few rows, all right, do not prove certainty.
        prior = np.square(logs - usual) @ [0.5, 0.05] / len(y)
        return float(prior - np.average(of_truth, weights=weights))

    found = minimize(loss, usual, method="L-BFGS-B", bounds=[(-3, 10), (-16, 0)], tol=1e-6)
    return np.exp(found.x)


def fit_quantile_shift(estimator: Estimator, held: Labelled, level: float) -> float:
    """Trees hug their training rows, so that too few new ones fall on the far side of them."""
    errors = held.y - estimator.answer(held.x)[:, 0]
    return float(np.quantile(errors, level, weights=held.weights, method="inverted_cdf"))
