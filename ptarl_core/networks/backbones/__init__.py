"""The registry. A backbone is one module with a `Backbone` subclass, and one line here.

A backbone's hyper-parameters are its `Params` class.
"""

from ptarl_core.networks.backbones.autoint import AutoInt
from ptarl_core.networks.backbones.base import Backbone
from ptarl_core.networks.backbones.dcnv2 import DCNv2
from ptarl_core.networks.backbones.ft_transformer import FTTransformer
from ptarl_core.networks.backbones.mlp import MLP
from ptarl_core.networks.backbones.resnet import ResNet
from ptarl_core.networks.backbones.snn import SNN
from ptarl_core.networks.backbones.tabm import TabM

BACKBONES: dict[str, type[Backbone]] = {
    "mlp": MLP,
    "resnet": ResNet,
    "snn": SNN,
    "dcnv2": DCNv2,
    "autoint": AutoInt,
    "ft_transformer": FTTransformer,
    "tabm": TabM,
}
