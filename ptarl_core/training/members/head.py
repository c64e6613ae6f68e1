"""Fits the linear head again on frozen representations, for a phase 1 that was stopped early."""

import numpy as np
import torch
from torch import Tensor

from ptarl_core.networks.chunks import map_rows
from ptarl_core.networks.losses import TaskLoss
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.training.loop.rows import TensorRows

_MAX_ROWS = 16_384
_MAX_CELLS = 1_000_000  # rows times outputs
_N_STEPS = 40
_RIDGE = 3.0  # on the change of the weights, for standardised z; over the number of rows


def refit_head(network: PlainNetwork, rows: TensorRows, pool: Tensor, task_loss: TaskLoss) -> None:
    head, backbone = network.head, network.eval().backbone
    n_rows = min(_MAX_ROWS, max(1000, _MAX_CELLS // head.out_features))
    rows = rows[pool[np.random.default_rng(0).permutation(len(pool))[:n_rows]]]
    z, y = map_rows(backbone.mean_z, rows.numbers, rows.categories), rows.y
    centre, scale = z.mean(0), z.var(0).mean().sqrt().clamp_min(1e-6)
    with torch.no_grad():
        x, earlier = (z - centre) / scale, head(z)
    weight, bias = (torch.zeros_like(w, requires_grad=True) for w in (head.weight, head.bias))
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=_N_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        outputs = earlier + x @ weight.T + bias
        value = (
            task_loss(outputs[:, None], y, rows.weights) + _RIDGE / len(y) * weight.square().sum()
        )
        value.backward()
        return value

    optimizer.step(loss)
    with torch.no_grad():
        head.weight.add_(weight / scale)
        head.bias.add_(bias - weight @ centre / scale)
