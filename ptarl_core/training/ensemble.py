"""An ensemble's weights, from its members' out-of-fold outputs."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from ptarl_core.base.threads import one_blas_thread
from ptarl_core.model.ensemble import Ensemble
from ptarl_core.tables.table import Floats, Indices
from ptarl_core.training.targets import Targets, bounded

AsOutputs = Callable[[Tensor], Tensor]
"""For an ensemble that is a plain weighted mean: that mean -> logits, or the scaled target."""

_OF_SHARES = 0.2  # like the other priors' widths, a standard deviation
_RECENCY = 4  # times as much as the period before
_EVEN_SHARE = 0.2
_MAX_CELLS = 500_000


def choose_members(
    outputs: Mapping[str, Floats],
    least_gains: Mapping[str, float],
    targets: Targets,
    as_outputs: AsOutputs | None = None,
) -> Ensemble:
    """Adds the member that helps most, for as long as one saves its least gain of the loss.

    A member that has no least gain is always in.
    """
    is_squared = not targets.spec.target.classes and targets.spec.config.loss != "quantile"

    def priced(names: list[str]) -> tuple[float, Ensemble]:
        ensemble = fit_weights({name: outputs[name] for name in names}, targets, as_outputs)
        mix = ensemble.combine(outputs[name] for name in names)
        mix = as_outputs(torch.from_numpy(mix)).numpy() if as_outputs else mix
        loss = targets.loss(torch.from_numpy(bounded(mix, targets.spec))).item()
        price = 1 + sum(least_gains.get(name, 0.0) for name in names)
        return loss * price ** (1 + is_squared), ensemble

    names = [name for name in outputs if name not in least_gains]
    best = priced(names) if names else (np.inf, Ensemble(weights={}))
    while others := [name for name in outputs if name not in best[1].weights]:
        tried = min((priced([*best[1].weights, name]) for name in others), key=lambda x: x[0])
        if best[1].weights and not tried[0] < best[0]:
            break
        best = tried
    return best[1]


def weigh_by_backtests(
    outputs: Mapping[str, Floats], targets: Targets, periods: Indices
) -> Ensemble:
    """The latest period says most of the next, but not much: so the weights are also evened."""
    recency = _RECENCY ** periods.astype(np.float64)
    targets = replace(
        targets, weights=recency * (1 if targets.weights is None else targets.weights)
    )
    found = fit_weights(outputs, targets, lambda mean: mean).weights
    weights = {name: (1 - _EVEN_SHARE) * x + _EVEN_SHARE / len(found) for name, x in found.items()}
    return Ensemble(weights=weights)


def fit_weights(
    outputs: Mapping[str, Floats], targets: Targets, as_outputs: AsOutputs | None = None
) -> Ensemble:
    """Those with the least loss; for one network alone, its temperature or its line.

    Dropout shrinks a network's answers when it is switched off, and overfitting stretches them.
    Where the rows are few, priors keep the weights' sum near 1, and half of it for the first.
    """
    n_members, (n_rows, n_outputs) = len(outputs), next(iter(outputs.values())).shape
    kept = slice(None, None, -(-n_rows // max(500, _MAX_CELLS // n_outputs)))
    stacked, targets = torch.tensor(np.stack([x[kept] for x in outputs.values()])), targets[kept]
    usual = torch.tensor(
        [1.0] if n_members == 1 else [0.5] + [0.5 / (n_members - 1)] * (n_members - 1)
    )
    is_squared = n_outputs == 1 and targets.spec.config.loss in (None, "squared_error", "log")
    of_sum, of_shift = (0.05, 0.02) if is_squared else (0.1, 0.2) if n_outputs == 1 else (0.25, 0.3)

    @torch.enable_grad()
    def loss(flat: Floats) -> tuple[float, Floats]:
        found = torch.tensor(flat, requires_grad=True)
        weights, shift = found[:n_members], found[n_members:]
        mix = torch.tensordot(weights, stacked, 1)
        fit = targets.loss(as_outputs(mix / weights.sum()) if as_outputs else mix + shift)
        prior = (weights.sum().log() / of_sum) ** 2 + (shift / of_shift).square().sum()
        prior += ((weights - weights.sum() * usual) / _OF_SHARES).square().sum()
        value = (fit if n_outputs > 1 else (fit + 1e-12).log() / 2) + prior / (2 * targets.worth)
        return value.item(), torch.autograd.grad(value, found)[0].numpy()

    bounds = [(0.02, 8.0)] + [(0.0, 8.0)] * (n_members - 1) + [(-20.0, 20.0)] * n_outputs
    start, options = np.append(usual, np.zeros(n_outputs)), {"maxfun": 12 * n_members + 8}
    with one_blas_thread():
        found = minimize(loss, start, jac=True, bounds=bounds, tol=1e-7, options=options).x
    weights, shift = np.split(found if np.isfinite(found).all() else start, [n_members])
    weights /= weights.sum() if as_outputs else 1
    return Ensemble(weights=dict(zip(outputs, weights.tolist(), strict=True)), shift=shift.tolist())
