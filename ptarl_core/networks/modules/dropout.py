"""Dropout that is quick on a CPU, where drawing a mask costs more than the layer before it."""

import math
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_MAX_MASK = 2**22


@lru_cache(maxsize=8)
def _pool(rate: float, size: int, dtype: torch.dtype, kept: float, dropped: float) -> Tensor:
    draws = torch.rand(size, generator=torch.Generator().manual_seed(0))
    return torch.where(draws >= rate, kept, dropped).to(dtype)


class PooledDropout(nn.Dropout):
    """Each mask is a window, at a random place, on one long run of independent draws."""

    generator: torch.Generator | None = None

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        return input * self._mask(input, 1 / (1 - self.p), 0.0)

    def after_relu(self, linear: nn.Linear, x: Tensor) -> Tensor:
        """`self(relu(linear(x)))`. The ReLU does the dropping, which spares passes over memory."""
        if not (self.training and self.p and x.is_cpu):
            return self(linear(x).relu_())
        flat = F.linear(x.flatten(0, -2), linear.weight / (1 - self.p), linear.bias / (1 - self.p))
        return flat.add_(self._mask(flat, 0.0, -math.inf)).relu_().unflatten(0, x.shape[:-1])

    def _mask(self, like: Tensor, kept: float, dropped: float) -> Tensor:
        if (size := like.numel()) > _MAX_MASK:
            draws = torch.rand(like.shape, generator=self.generator)
            return torch.where(draws >= self.p, kept, dropped).to(like.dtype)
        pool = _pool(self.p, max(2**18, 2 << size.bit_length()), like.dtype, kept, dropped)
        start = int(torch.randint(len(pool) - size, (), generator=self.generator))
        return pool[start : start + size].view(like.shape)


def use_pooled_dropout(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Dropout:
                setattr(parent, name, PooledDropout(child.p))
