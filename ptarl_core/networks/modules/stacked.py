"""Several networks of one shape as one pass, each on its own part of a batch."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from ptarl_core.networks.pspace import PlainNetwork


class Stacked:
    """A GPU runs all their small kernels in the time of one. Their buffers must be alike."""

    def __init__(self, networks: Sequence[PlainNetwork]) -> None:
        self.backbone = _stacked([network.backbone for network in networks])
        self.head = _stacked([network.head for network in networks])


def _stacked(modules: Sequence[nn.Module]) -> Callable[..., Tensor]:
    each = [dict(module.named_parameters()) for module in modules]
    # The networks never meet, so they may as well share their dropout masks.
    call = vmap(partial(functional_call, modules[0]), randomness="same")

    def forward(*inputs: Tensor) -> Tensor:
        weights = {name: torch.stack([x[name] for x in each]) for name in each[0]}
        parts = tuple(x.unflatten(0, (len(modules), len(x) // len(modules))) for x in inputs)
        return call(weights, parts).flatten(0, 1)

    return forward
