"""Builds the network that a config describes."""

from ptarl_core.config.training import CUSTOM_BACKBONE, TrainConfig
from ptarl_core.errors import ConfigError
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.backbones.custom import Custom, ModuleSource
from ptarl_core.networks.backbones.dropout import use_pooled_dropout
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork
from ptarl_core.networks.segment_network import SegmentNetwork
from ptarl_core.networks.segments import Segment


def build_network(
    config: TrainConfig,
    inputs: Inputs,
    n_outputs: int,
    *,
    phase: int,
    module: ModuleSource | None,
    segments: list[Segment] | None = None,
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
    if segments is not None:
        return SegmentNetwork(
            backbone=backbone,
            n_outputs=n_outputs,
            segments=segments,
            d_estimator=params.pspace.d_estimator,
        )
    return PSpaceNetwork(backbone=backbone, n_outputs=n_outputs, params=params.pspace)
