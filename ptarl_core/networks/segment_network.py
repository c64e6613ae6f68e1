"""The default recipe's P-Space: phase 1 gives the answer, and coordinates account for it."""

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.networks.backbones.base import Backbone
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import emit
from ptarl_core.networks.pspace import CoordinateEstimator, PlainNetwork
from ptarl_core.networks.segments import RuleCheck, Segment
from ptarl_core.networks.tilts import LineTilt, SimplexTilt

_RULE_PENALTY = 3.0
_EXTREME_PRIOR = 2e-3
_SPARE_PENALTY = 40.0


def n_extremes(n_outputs: int) -> int:
    return max(2, n_outputs)


class SegmentNetwork(PlainNetwork):
    """Prototypes are the segments, then the extremes. Only the estimator is trained."""

    outputs: Tensor
    """(K, n_outputs), in 64 bits."""
    rule_penalty: Tensor
    """What each broken condition takes from a segment's logit."""
    extreme_prior: Tensor
    floor: Tensor
    handicaps: Tensor

    def __init__(
        self, *, backbone: Backbone, n_outputs: int, segments: list[Segment], d_estimator: int
    ) -> None:
        super().__init__(backbone=backbone, n_outputs=n_outputs)
        self.segments, n_prototypes = segments, len(segments) + n_extremes(n_outputs)
        self.prototypes = nn.Parameter(torch.zeros(n_prototypes, backbone.d_out), False)
        self.rules = RuleCheck(segments, backbone.inputs)
        self.estimator = CoordinateEstimator(
            d_in=backbone.d_out,
            d_hidden=d_estimator,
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
        z = self.backbone(numbers, categories).mean(1)
        return self.tilt()(self.shares(z, numbers, categories), self.head(z).double())

    def emit_scores(self, numbers: Value | None, categories: Value | None) -> Value:
        n_members, d = self.backbone.n_members, self.backbone.d_out
        z, shares = self._emit_z(numbers, categories), None
        if n_members > 1:
            even = np.full(n_members, 1 / n_members, np.float32)
            z = z.graph.op("MatMul", even, z.reshape(-1, n_members, d))
        if self.segments:
            logits = self.estimator.emit_logits(z)
            if self.handicaps.any():
                logits = logits - self.handicaps
            if (penalties := self.rules.emit(numbers, categories, self.rule_penalty)) is not None:
                logits = logits - penalties
            shares = logits.op("Softmax").cast(np.float64)
        return self.tilt().emit(shares, emit(self.head, z).cast(np.float64))
