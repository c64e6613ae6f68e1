"""Corrections of a model's answers, fitted on validation rows and then folded into it."""

import math

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax
from torch.nn import functional as F

from ptarl_core.classical.base import Estimator, Labelled
from ptarl_core.tables.table import Floats

_LINE_SPREADS = (0.05, 0.02)
_MAX_CELLS = 500_000


def fit_sharpness(
    logits: torch.Tensor, y: torch.Tensor, class_weights: torch.Tensor | None
) -> float:
    """The factor on the logits (one over the temperature) with the least log-loss."""

    def loss(log_factor: float) -> float:
        fit = F.cross_entropy(logits * math.exp(log_factor), y, weight=class_weights).item()
        return fit + log_factor**2 / len(y)  # a few rows, all right, do not prove certainty

    found = minimize_scalar(loss, bounds=(-2, 2), method="bounded", options={"xatol": 0.01})
    return math.exp(found.x)


def fit_line(outputs: torch.Tensor, y: torch.Tensor) -> tuple[float, float]:
    """The factor and shift with the least squared error, on the standardised target.

    Dropout shrinks a network's answers toward the mean when it is switched off. A prior holds the
    line near the identity where the rows are few.
    """
    design = torch.stack([outputs, torch.ones_like(outputs)], dim=1).double().cpu()
    errors = (y - outputs).double().cpu()
    prior = torch.diag(errors.square().mean().clamp_min(1e-12) / torch.tensor(_LINE_SPREADS) ** 2)
    change = torch.linalg.solve_ex(design.T @ design + prior, design.T @ errors).result
    return 1 + change[0].item(), change[1].item()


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
