"""Builds the network that a config describes, and runs one over many rows."""

from collections.abc import Callable

import torch
from torch import Tensor

from ptarl_core.backbones import BACKBONES
from ptarl_core.backbones.custom import Custom, ModuleSource
from ptarl_core.backbones.dropout import use_pooled_dropout
from ptarl_core.backbones.embedding import Inputs
from ptarl_core.config import CUSTOM_BACKBONE, TrainConfig
from ptarl_core.errors import ConfigError
from ptarl_core.pspace import PlainNetwork, PSpaceNetwork

_CELLS_AT_ONCE = {"serving": 2_048, "cpu": 16_384, "cuda": 262_144}


def build_network(
    config: TrainConfig, inputs: Inputs, n_outputs: int, *, phase: int, module: ModuleSource | None
) -> PlainNetwork:
    """`config` is resolved. The weights are fresh, and on the CPU."""
    params = config.sort_params({})
    if config.backbone != CUSTOM_BACKBONE:
        backbone = BACKBONES[config.backbone_name](inputs=inputs, params=params.architecture)
        use_pooled_dropout(backbone)
    elif module is None:
        raise ConfigError("A custom backbone needs its module, which only ptarl_core can be given.")
    else:
        backbone = Custom(inputs=inputs, params=module)
    if phase == 1 or params.pspace is None:
        return PlainNetwork(backbone=backbone, n_outputs=n_outputs)
    return PSpaceNetwork(backbone=backbone, n_outputs=n_outputs, params=params.pspace)


def chunk_size(n_features: int, where: str) -> int:
    return max(16, _CELLS_AT_ONCE[where] // max(n_features, 16))


@torch.no_grad()
def map_rows(
    function: Callable[[Tensor, Tensor], Tensor], numbers: Tensor, categories: Tensor
) -> Tensor:
    """Applies `function` a chunk at a time, so that memory does not grow with the rows."""
    size = chunk_size(numbers.shape[1] + categories.shape[1], numbers.device.type)
    chunks = zip(numbers.split(size), categories.split(size), strict=True)
    return torch.cat([function(*chunk) for chunk in chunks])
