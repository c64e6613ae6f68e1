"""The backbones, P-Space and the losses, in torch and as ONNX graphs.

Serving needs backbones/, onnx/, params, segments and spec, so none of them imports torch.
"""

from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.params import PSpaceParams, TrainingParams

__all__ = ["BACKBONES", "PSpaceParams", "TrainingParams"]
