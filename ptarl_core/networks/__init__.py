"""The backbones, P-Space and the losses, in torch and as ONNX graphs."""

from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.params import PSpaceParams, TrainingParams

__all__ = ["BACKBONES", "PSpaceParams", "TrainingParams"]
