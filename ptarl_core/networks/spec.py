from dataclasses import dataclass

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.backbones.base import Cost
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.params import PSpaceParams

CUSTOM_BACKBONE = "custom"


@dataclass(frozen=True)
class NetworkSpec:
    """A network but for its weights. Its torch module and its ONNX graph both come from this."""

    backbone: str
    params: Record
    """The backbone's."""
    inputs: Inputs
    n_outputs: int
    pspace: PSpaceParams | None
    """None for the plain network of phase 1."""

    @property
    def cost(self) -> Cost:
        """Of a built-in backbone."""
        return BACKBONES[self.backbone].cost(self.inputs, self.params)
