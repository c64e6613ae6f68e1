"""Fits the linear head again on frozen representations, for a phase 1 that was stopped early."""

import torch
from torch import Tensor, nn

from ptarl_core.networks.losses import task_loss

_MAX_CELLS = 1_000_000  # rows times outputs
_N_STEPS = 40
_RIDGE = 3.0  # on the change of the weights, for standardised z; over the number of rows


def refit_head(head: nn.Linear, z: Tensor, y: Tensor, class_weights: Tensor | None) -> None:
    n_rows = max(1000, _MAX_CELLS // head.out_features)
    z, y = z[:n_rows], y[:n_rows]
    centre, scale = z.mean(0), z.var(0).mean().sqrt().clamp_min(1e-6)
    with torch.no_grad():
        x, earlier = (z - centre) / scale, head(z)
    weight, bias = (torch.zeros_like(w, requires_grad=True) for w in (head.weight, head.bias))
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=_N_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        outputs = earlier + x @ weight.T + bias
        value = (
            task_loss(outputs[:, None], y, class_weights) + _RIDGE / len(y) * weight.square().sum()
        )
        value.backward()
        return value

    optimizer.step(loss)
    with torch.no_grad():
        head.weight.add_(weight / scale)
        head.bias.add_(bias - weight @ centre / scale)
