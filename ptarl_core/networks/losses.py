"""The four losses of phase 2. Equation numbers are those of Ye et al. 2024.

Shapes: z (..., d), coordinates (..., K), prototypes (K, d). None of them waits for the device.
Eq. 4, 6 and 7 give their own gradients: on tensors this small, autograd's bookkeeping costs more
than the arithmetic.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ptarl_core.base.ranking import Loss
from ptarl_core.networks.params import Distance, Reduction

_LARGEST_LOG = 30.0


@dataclass(frozen=True)
class TaskLoss:
    """Eq. 2 and 5, averaged over rows and members."""

    kind: Loss | None = None
    """For a number. `log` is in the target already; under `poisson` outputs are logarithms."""
    quantile: float = 0.5
    huber_delta: float = 0.0

    def __call__(self, outputs: Tensor, y: Tensor, weights: Tensor | None = None) -> Tensor:
        """outputs (batch, n_members, n_outputs). The rows' `weights` have a mean of about 1."""
        n_members = outputs.shape[1]
        y = y.repeat_interleave(n_members) if n_members > 1 else y
        if weights is None:
            return self._reduced(outputs.flatten(0, 1), y, "mean")
        each = self._reduced(outputs.flatten(0, 1), y, "none")
        return (each.view(-1, n_members) * weights[:, None]).mean()

    def _reduced(self, outputs: Tensor, y: Tensor, reduction: str) -> Tensor:
        if not y.is_floating_point():
            return F.cross_entropy(outputs, y, reduction=reduction)
        x = outputs.flatten()
        if self.kind == "poisson":
            x = x.clamp_max(_LARGEST_LOG)
            each = 2 * (x.exp() - y * x - y + torch.xlogy(y, y))
        elif self.kind == "quantile":
            each = 2 * torch.maximum(self.quantile * (y - x), (1 - self.quantile) * (x - y))
        elif self.huber_delta:
            return 2 * F.huber_loss(x, y, delta=self.huber_delta, reduction=reduction)
        else:
            return F.mse_loss(x, y, reduction=reduction)
        return each.mean() if reduction == "mean" else each


def projection_loss(
    z: Tensor, coordinates: Tensor, prototypes: Tensor, distance: Distance = "ot"
) -> Tensor:
    """Eq. 4: mean_i sum_k r_ik (1 - cos(z_i, B_k)).

    That is the exact transport distance, because from a single point there is only one plan.
    Table 3's other distances are taken between z and its projection r @ B.
    """
    if distance != "ot":
        order = 1 if distance == "manhattan" else 2
        return torch.linalg.vector_norm(z - coordinates @ prototypes, order, dim=-1).mean()
    with torch.inference_mode():
        rows, shares = z.flatten(0, -2), coordinates.flatten(0, -2)
        unit, lengths = _directions(prototypes)
        # Dividing K products by |z| costs less than normalising z's d entries.
        inverse = _lengths(rows).reciprocal_()
        cosines = F.linear(rows, unit).mul_(inverse)
        costs = (1 - cosines).div_(len(rows))
        pulls = shares * inverse / -len(rows)
        along = (pulls * cosines).sum(-1, keepdim=True).mul_(inverse)
        by_z = (pulls @ unit).addcmul_(rows, along, value=-1)
        by_prototypes = _through_directions(pulls.T @ rows, unit, lengths)
        value = (shares * costs).sum()
    gradients = by_z.view_as(z), costs.view_as(coordinates), by_prototypes
    return _Known.apply(value, gradients, z, coordinates, prototypes)


def diversity_loss(coordinates: Tensor, groups: Tensor, reduction: Reduction = "mean") -> Tensor:
    """Eq. 6: -sum over pairs of one group of log(exp cos(r_i, r_j) / sum_ij exp cos(r_i, r_j)).

    coordinates (n, K), groups (n,). A row pairs with itself too, as printed. Departure: `mean`
    divides by the number of positive pairs, since their sum drowns the task loss.
    """
    with torch.inference_mode():
        unit, lengths = _directions(coordinates)
        cosines = unit @ unit.T
        positive = (groups[:, None] == groups).to(cosines.dtype)
        exponentials = cosines.exp()
        n_positive, denominator = positive.sum(), exponentials.sum()
        value = denominator.log() - cosines.flatten() @ positive.flatten() / n_positive
        by_cosines = exponentials.div_(denominator).sub_(positive.div_(n_positive))
        gradient = _through_directions(2 * (by_cosines @ unit), unit, lengths)
        if reduction == "sum":
            value, gradient = value * n_positive, gradient * n_positive
    return _Known.apply(value, (gradient,), coordinates)


def pair_groups(y: Tensor) -> Tensor:
    """Classes as they are; numbers in 1 + floor(log2(batch size)) bins of equal width."""
    if not y.is_floating_point():
        return y
    n_bins = 1 + int(math.log2(len(y)))
    low, high = torch.aminmax(y)
    return ((y - low) * (n_bins / (high - low).clamp_min(1e-12))).floor().clamp_max(n_bins - 1)


def absolute_cosines(prototypes: Tensor) -> Tensor:
    """M of Eq. 7, (K, K)."""
    unit = F.normalize(prototypes, dim=-1)
    return (unit @ unit.T).abs()


def orthogonality_loss(prototypes: Tensor) -> Tensor:
    """Eq. 7: |M|_1 / |M|_2^2 + abs(K - |M|_1), with entry-wise norms. It is 1 at best."""
    with torch.inference_mode():
        unit, lengths = _directions(prototypes)
        cosines = unit @ unit.T
        l1, l2_squared = cosines.abs().sum(), cosines.square().sum()
        ratio, excess = l1 / l2_squared, l1 - len(prototypes)
        by_cosines = cosines.sign() * (1 / l2_squared + excess.sign())
        by_cosines.addcmul_(cosines, ratio / l2_squared, value=-2)
        gradient = _through_directions(2 * (by_cosines @ unit), unit, lengths)
    return _Known.apply(ratio + excess.abs(), (gradient,), prototypes)


class _Known(torch.autograd.Function):
    """A loss whose gradients are already worked out."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: tuple[Tensor, ...], *_: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, weight: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * weight for gradient in ctx.gradients)


def _lengths(vectors: Tensor) -> Tensor:
    return torch.linalg.vector_norm(vectors, dim=-1, keepdim=True).clamp_min_(1e-6)


def _directions(vectors: Tensor) -> tuple[Tensor, Tensor]:
    lengths = _lengths(vectors)
    return vectors / lengths, lengths


def _through_directions(by_unit: Tensor, unit: Tensor, lengths: Tensor) -> Tensor:
    """A gradient by v / |v| as one by v: what is not along v, over |v|."""
    return by_unit.addcmul_(unit, (by_unit * unit).sum(-1, keepdim=True), value=-1).div_(lengths)
