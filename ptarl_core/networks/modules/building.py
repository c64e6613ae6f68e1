"""Builds the torch network that a spec describes."""

import torch

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.errors import ConfigError
from ptarl_core.networks.modules import MODULES
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.modules.custom import CustomModule, ModuleSource
from ptarl_core.networks.modules.dropout import use_pooled_dropout
from ptarl_core.networks.modules.ensemble import EnsembleModule
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork
from ptarl_core.networks.segment_network import SegmentNetwork
from ptarl_core.networks.spec import CUSTOM_BACKBONE, NetworkSpec


def build_network(spec: NetworkSpec, module: ModuleSource | None = None) -> PlainNetwork:
    """The weights are fresh, and on the CPU."""
    if spec.backbone != CUSTOM_BACKBONE:
        backbone = MODULES[spec.backbone](inputs=spec.inputs, params=spec.params)
        use_pooled_dropout(backbone)
    elif module is None:
        raise ConfigError("A custom backbone needs its module, which only ptarl_core can be given.")
    else:
        backbone = CustomModule(inputs=spec.inputs, params=module)
    return on_backbone(spec, backbone)


def on_backbone(spec: NetworkSpec, backbone: BackboneModule) -> PlainNetwork:
    if spec.pspace is None:
        return PlainNetwork(spec, backbone)
    return (PSpaceNetwork if spec.segments is None else SegmentNetwork)(spec, backbone)


def restore_network(
    spec: NetworkSpec, arrays: Arrays, module: ModuleSource | None = None
) -> PlainNetwork:
    """With these weights, in evaluation mode."""
    with torch.random.fork_rng(devices=[]):
        if spec.ensemble:
            network = on_backbone(spec, frozen := EnsembleModule(spec, arrays))
            arrays = {name: x for name, x in arrays.items() if name not in frozen.arrays}
        else:
            network = build_network(spec, module)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.eval()
