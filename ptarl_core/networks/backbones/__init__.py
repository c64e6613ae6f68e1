"""The backbones without torch: their hyper-parameters, sizes and ONNX graphs.

A backbone is a `Backbone` here and a `BackboneModule` in modules/, each in its own registry.
"""

from ptarl_core.networks.backbones.autoint import AutoInt
from ptarl_core.networks.backbones.base import Backbone
from ptarl_core.networks.backbones.dcnv2 import DCNv2
from ptarl_core.networks.backbones.ft_transformer import FTTransformer
from ptarl_core.networks.backbones.mlp import MLP
from ptarl_core.networks.backbones.resnet import ResNet
from ptarl_core.networks.backbones.snn import SNN
from ptarl_core.networks.backbones.tabm import TabM

BACKBONES: dict[str, Backbone] = {
    "mlp": MLP(),
    "resnet": ResNet(),
    "snn": SNN(),
    "dcnv2": DCNv2(),
    "autoint": AutoInt(),
    "ft_transformer": FTTransformer(),
    "tabm": TabM(),
}
