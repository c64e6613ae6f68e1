"""Builds the torch network that a spec describes."""

import torch

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.errors import ConfigError
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.modules import MODULES
from ptarl_core.networks.modules.custom import CustomModule, ModuleSource
from ptarl_core.networks.modules.dropout import use_pooled_dropout
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork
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
    return (PSpaceNetwork if spec.pspace else PlainNetwork)(spec, backbone)


def restore_network(
    spec: NetworkSpec, arrays: Arrays, module: ModuleSource | None = None
) -> PlainNetwork:
    """With these weights, in evaluation mode."""
    with torch.random.fork_rng(devices=[]):
        network = build_network(spec, module)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.eval()


def restore_custom(inputs: Inputs, network: Arrays, module: ModuleSource) -> CustomModule:
    """The backbone alone."""
    with torch.random.fork_rng(devices=[]):
        backbone = CustomModule(inputs=inputs, params=module)
    names = [name for name in network if name.startswith("backbone.")]
    backbone.load_state_dict({k.partition(".")[2]: torch.from_numpy(network[k]) for k in names})
    return backbone.eval()
