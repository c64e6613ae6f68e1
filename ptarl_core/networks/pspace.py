"""The networks of the two phases, and P-Space between them."""

import torch
from torch import Tensor, nn

from ptarl_core.networks.backbones.base import Backbone
from ptarl_core.networks.params import PSpaceParams


class CoordinateEstimator(nn.Module):
    """phi of the paper: z (..., d) -> coordinates (..., K), positive and summing to one.

    Departures. From a cold start it standardises its first layer: a fresh backbone gives all rows
    nearly one z, and Eq. 4 would drive them onto one prototype before the task had a say. For a
    warm start it has a linear term beside the MLP, which can hold the soft K-Means assignment.
    """

    def __init__(self, *, d_in: int, d_hidden: int, n_prototypes: int, warm_start: bool) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(d_in, d_hidden),
            nn.Identity() if warm_start else nn.BatchNorm1d(d_hidden, affine=False),
            nn.ReLU(inplace=True),
            nn.Linear(d_hidden, d_hidden),
            nn.ReLU(inplace=True),
        )
        self.output = nn.Linear(d_hidden, n_prototypes)
        self.linear = nn.Linear(d_in, n_prototypes, bias=False) if warm_start else None

    def forward(self, z: Tensor) -> Tensor:
        rows = z.flatten(0, -2)
        logits = self.output(self.hidden(rows))
        if self.linear is not None:
            logits = logits + self.linear(rows)
        return logits.softmax(dim=-1).unflatten(0, z.shape[:-1])


class PlainNetwork(nn.Module):
    """Phase 1: head(backbone(x)), Eq. 2."""

    def __init__(self, *, backbone: Backbone, n_outputs: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = nn.Linear(backbone.d_out, n_outputs)

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        """(batch, n_members, n_outputs)"""
        return self.head(self.backbone(numbers, categories))


class PSpaceNetwork(PlainNetwork):
    """Phase 2: head(r @ B), Eq. 5, computed as r @ head(B). They are equal, since sum(r) = 1."""

    def __init__(self, *, backbone: Backbone, n_outputs: int, params: PSpaceParams) -> None:
        super().__init__(backbone=backbone, n_outputs=n_outputs)
        assert params.n_prototypes is not None
        self.prototypes = nn.Parameter(torch.randn(params.n_prototypes, backbone.d_out))
        self.estimator = CoordinateEstimator(
            d_in=backbone.d_out,
            d_hidden=params.d_estimator,
            n_prototypes=params.n_prototypes,
            warm_start=params.warm_start,
        )

    def coordinates(self, numbers: Tensor, categories: Tensor) -> Tensor:
        """(batch, n_members, K)"""
        return self.estimator(self.backbone(numbers, categories))

    def mix(self, coordinates: Tensor) -> Tensor:
        return coordinates @ self.head(self.prototypes)

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        return self.mix(self.coordinates(numbers, categories))
