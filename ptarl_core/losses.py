"""The four losses of phase 2. Equation numbers are those of Ye et al. 2024.

Shapes: z (..., d), coordinates (..., K), prototypes (K, d). None of them waits for the device.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ptarl_core.params import Distance, Reduction


def task_loss(outputs: Tensor, y: Tensor, class_weights: Tensor | None = None) -> Tensor:
    """Eq. 2 and 5, averaged over rows and members. outputs (batch, n_members, n_outputs)."""
    y = y.repeat_interleave(outputs.shape[1]) if outputs.shape[1] > 1 else y
    if y.is_floating_point():
        return F.mse_loss(outputs.flatten(), y)
    return F.cross_entropy(outputs.flatten(0, 1), y, weight=class_weights)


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
    # Dividing K products by |z| costs less than normalising z's d entries.
    lengths = torch.linalg.vector_norm(z, dim=-1, keepdim=True).clamp_min(1e-12)
    cosines = F.linear(z, F.normalize(prototypes, dim=-1)) / lengths
    return (coordinates * (1 - cosines)).sum(-1).mean()


def diversity_loss(coordinates: Tensor, groups: Tensor, reduction: Reduction = "mean") -> Tensor:
    """Eq. 6: -sum over pairs of one group of log(exp cos(r_i, r_j) / sum_ij exp cos(r_i, r_j)).

    coordinates (n, K), groups (n,). A row pairs with itself too, as printed. Departure: `mean`
    divides by the number of positive pairs, since their sum drowns the task loss.
    """
    unit = F.normalize(coordinates, dim=-1)
    log_shares = (unit @ unit.T).flatten().log_softmax(0)
    positive = (groups[:, None] == groups).flatten().to(log_shares.dtype)
    total = -(log_shares @ positive)
    return total / positive.sum() if reduction == "mean" else total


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
    cosines = absolute_cosines(prototypes)
    l1 = cosines.sum()
    return l1 / cosines.square().sum() + (len(prototypes) - l1).abs()
