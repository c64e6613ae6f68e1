"""The default recipe's P-Space: phase 1 gives the answer, and coordinates account for it."""

import torch
from torch import Tensor, nn

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.pspace import CoordinateEstimator, PlainNetwork
from ptarl_core.networks.segments import Segment, rule_tables
from ptarl_core.networks.spec import NetworkSpec
from ptarl_core.networks.tilts import LineTilt, SimplexTilt

_RULE_PENALTY = 3.0
_EXTREME_PRIOR = 2e-3
_SPARE_PENALTY = 40.0


class RuleCheck(nn.Module):
    """Encoded rows -> (batch, n_segments): how many conditions of each rule a row breaks."""

    columns: Tensor
    thresholds: Tensor
    sources: Tensor
    offsets: Tensor
    members: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, segments: list[Segment], inputs: Inputs) -> None:
        super().__init__()
        for name, table in rule_tables(segments, inputs)._asdict().items():
            self.register_buffer(name, torch.from_numpy(table), persistent=False)

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        above = (numbers[:, self.columns] > self.thresholds).float()
        among = self.members[categories[:, self.sources] + self.offsets]
        return torch.cat([above, among], dim=1) @ self.weight + self.bias


class SegmentNetwork(PlainNetwork):
    """Prototypes are the segments, then the extremes. Only the estimator is trained."""

    outputs: Tensor
    """(K, n_outputs), in 64 bits."""
    rule_penalty: Tensor
    """What each broken condition takes from a segment's logit."""
    extreme_prior: Tensor
    floor: Tensor
    handicaps: Tensor

    def __init__(self, spec: NetworkSpec, backbone: BackboneModule) -> None:
        super().__init__(spec, backbone)
        assert spec.pspace and spec.segments is not None
        self.segments = segments = spec.segments
        n_prototypes, n_outputs = spec.n_prototypes, spec.n_outputs
        self.prototypes = nn.Parameter(torch.zeros(n_prototypes, backbone.d_out), False)
        self.rules = RuleCheck(segments, backbone.inputs)
        self.estimator = CoordinateEstimator(
            d_in=backbone.d_out,
            d_hidden=spec.pspace.d_estimator,
            n_prototypes=max(1, len(segments)),
            warm_start=True,
        )
        # Stored with the weights, so that a model keeps its coordinates if the constants change.
        self.register_buffer("outputs", torch.zeros(n_prototypes, n_outputs, dtype=torch.float64))
        self.register_buffer("rule_penalty", torch.tensor(_RULE_PENALTY))
        self.register_buffer("extreme_prior", torch.tensor(_EXTREME_PRIOR, dtype=torch.float64))
        self.register_buffer("floor", torch.tensor(torch.inf, dtype=torch.float64))
        self.register_buffer(
            "handicaps", _SPARE_PENALTY * torch.tensor([s.is_spare for s in segments])
        )

    def prototype_outputs(self) -> Tensor:
        return self.outputs

    def tilt(self) -> LineTilt | SimplexTilt:
        if self.head.out_features <= 2:
            return LineTilt(self.outputs, self.extreme_prior)
        return SimplexTilt(self.outputs, self.floor)

    def shares(self, z: Tensor, numbers: Tensor, categories: Tensor) -> Tensor | None:
        """q: the segments that a row is like, those whose rules it meets far ahead."""
        if not self.segments:
            return None
        logits = self.estimator.logits(z) - self.handicaps
        return (logits - self.rules(numbers, categories) * self.rule_penalty).softmax(1).double()

    def scores(self, numbers: Tensor, categories: Tensor) -> Tensor:
        z = self.backbone.mean_z(numbers, categories)
        return self.tilt()(self.shares(z, numbers, categories), self.head(z).double())
