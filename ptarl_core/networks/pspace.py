"""The networks of the two phases, and P-Space between them."""

import torch
from torch import Tensor, nn

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.spec import NetworkSpec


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
        return self.logits(z.flatten(0, -2)).softmax(dim=-1).unflatten(0, z.shape[:-1])

    def logits(self, z: Tensor) -> Tensor:
        logits = self.output(self.hidden(z))
        return logits if self.linear is None else logits + self.linear(z)


class PlainNetwork(nn.Module):
    """Phase 1: head(backbone(x)), Eq. 2."""

    def __init__(self, spec: NetworkSpec, backbone: BackboneModule) -> None:
        super().__init__()
        self.spec, self.backbone = spec, backbone
        self.head = nn.Linear(backbone.d_out, spec.n_outputs)

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        """(batch, n_members, n_outputs)"""
        return self.head(self.backbone(numbers, categories))

    def outputs_of(self, numbers: Tensor, categories: Tensor) -> Tensor:
        """(batch, n_outputs)"""
        return self(numbers, categories).mean(1)

    def arrays(self) -> Arrays:
        """A copy of the weights."""
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}


class PSpaceNetwork(PlainNetwork):
    """Phase 2: head(r @ B), Eq. 5, computed as r @ head(B). They are equal, since sum(r) = 1."""

    def __init__(self, spec: NetworkSpec, backbone: BackboneModule) -> None:
        super().__init__(spec, backbone)
        assert spec.pspace and spec.pspace.n_prototypes
        self.prototypes = nn.Parameter(torch.randn(spec.pspace.n_prototypes, backbone.d_out))
        self.estimator = CoordinateEstimator(
            d_in=backbone.d_out,
            d_hidden=spec.pspace.d_estimator,
            n_prototypes=spec.pspace.n_prototypes,
            warm_start=spec.pspace.warm_start,
        )

    def coordinates(self, numbers: Tensor, categories: Tensor) -> Tensor:
        """(batch, n_members, K)"""
        return self.estimator(self.backbone(numbers, categories))

    def mix(self, coordinates: Tensor) -> Tensor:
        return coordinates @ self.head(self.prototypes)

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        return self.mix(self.coordinates(numbers, categories))
