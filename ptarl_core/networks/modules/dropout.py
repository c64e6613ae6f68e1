"""Dropout that is quick on a CPU, where drawing a mask costs more than the layer before it."""

from functools import lru_cache

import torch
from torch import Tensor, nn

_MAX_MASK = 2**22


@lru_cache(maxsize=8)
def _pool(rate: float, size: int, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(size, generator=torch.Generator().manual_seed(0))
    return ((draws >= rate) / (1 - rate)).to(dtype)


class PooledDropout(nn.Dropout):
    """Each mask is a window, at a random place, on one long run of independent draws."""

    generator: torch.Generator | None = None

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        if (size := input.numel()) > _MAX_MASK:
            is_kept = torch.rand(input.shape, generator=self.generator) >= self.p
            return input * is_kept / (1 - self.p)
        pool = _pool(self.p, max(2**18, 2 << size.bit_length()), input.dtype)
        start = int(torch.randint(len(pool) - size, (), generator=self.generator))
        return input * pool[start : start + size].view(input.shape)


def use_pooled_dropout(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Dropout:
                setattr(parent, name, PooledDropout(child.p))
