"""The backbones in torch, to train. Each file has its other half in backbones/."""

from ptarl_core.networks.modules.autoint import AutoIntModule
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.modules.dcnv2 import DCNv2Module
from ptarl_core.networks.modules.ft_transformer import FTTransformerModule
from ptarl_core.networks.modules.mlp import MLPModule
from ptarl_core.networks.modules.resnet import ResNetModule
from ptarl_core.networks.modules.snn import SNNModule
from ptarl_core.networks.modules.tabm import TabMModule

MODULES: dict[str, type[BackboneModule]] = {
    "mlp": MLPModule,
    "resnet": ResNetModule,
    "snn": SNNModule,
    "dcnv2": DCNv2Module,
    "autoint": AutoIntModule,
    "ft_transformer": FTTransformerModule,
    "tabm": TabMModule,
}
