from dataclasses import dataclass, replace

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.backbones.base import Cost
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.ensemble import Ensemble
from ptarl_core.networks.params import PSpaceParams
from ptarl_core.networks.segments import Segment, n_extremes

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
    """None in phase 1."""
    segments: list[Segment] | None
    """None for a learned P-Space."""
    ensemble: Ensemble | None = None

    @property
    def n_prototypes(self) -> int:
        assert self.pspace
        if self.segments is not None:
            return len(self.segments) + n_extremes(self.n_outputs)
        assert self.pspace.n_prototypes is not None
        return self.pspace.n_prototypes

    @property
    def cost(self) -> Cost:
        """Of a built-in backbone."""
        one = BACKBONES[self.backbone].cost(self.inputs, self.params)
        return one._replace(d_out=one.d_out + self.n_outputs, n_members=1) if self.ensemble else one

    @property
    def member(self) -> "NetworkSpec":
        """One fold's network."""
        return replace(self, pspace=None, segments=None, ensemble=None)
