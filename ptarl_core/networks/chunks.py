"""Runs a network over many rows."""

from collections.abc import Callable

import torch
from torch import Tensor

from ptarl_core.networks.onnx.runtime import chunk_size

_CELLS_AT_ONCE = {"cpu": 16_384, "cuda": 262_144}


@torch.no_grad()
def map_rows(
    function: Callable[[Tensor, Tensor], Tensor], numbers: Tensor, categories: Tensor
) -> Tensor:
    """Applies `function` a chunk at a time, so that memory does not grow with the rows."""
    size = chunk_size(numbers.shape[1] + categories.shape[1], _CELLS_AT_ONCE[numbers.device.type])
    chunks = zip(numbers.split(size), categories.split(size), strict=True)
    return torch.cat([function(*chunk) for chunk in chunks])
