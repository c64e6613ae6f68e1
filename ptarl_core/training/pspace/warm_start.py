"""Starts the learned phase 2 from phase 1's weights and answers, not afresh."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork
from ptarl_core.training.loop.cuda_graphs import fastest
from ptarl_core.training.loop.optimizers import AdamW

_IMITATION_BATCH = 256
_IMITATION_RATE = 3e-3
_SOFTNESS = 2.0  # sharper first coordinates cost log-loss on tables of many classes


def warm_start(
    network: PSpaceNetwork, phase1: PlainNetwork, z: Tensor, keep_going: Callable[[], bool]
) -> None:
    """`network` has centroids of `z` for its prototypes."""
    network.backbone.load_state_dict(phase1.backbone.state_dict())
    _place_at_centroids(network, phase1, network.prototypes.detach().clone(), z.flatten(0, 1))
    _imitate(network, phase1, z.flatten(0, 1), keep_going)


@torch.no_grad()
def _place_at_centroids(
    network: PSpaceNetwork, phase1: PlainNetwork, centroids: Tensor, z: Tensor
) -> None:
    """Coordinates start as the soft K-Means assignment, and outputs as phase 1's there."""
    # The nearest orthogonal vectors (Loewdin): Eq. 7 alone takes longer than a short run has.
    u, _, vt = torch.linalg.svd(centroids.cpu().double(), full_matrices=False)
    prototypes = u @ vt * centroids.shape[1] ** 0.5
    network.prototypes.copy_(prototypes)

    outputs = phase1.head(centroids)
    network.head.bias.copy_(outputs.mean(0))
    deviations = 1.5 * (outputs - outputs.mean(0))  # a mix stays inside its prototypes' outputs
    network.head.weight.copy_((torch.linalg.pinv(prototypes) @ deviations.cpu().double()).T)

    # -|z - c|^2 / 2 is linear in z, but for a term that the softmax cancels.
    variance = _SOFTNESS * z.var(0).sum().clamp_min(1e-6)
    estimator = network.estimator
    assert estimator.linear is not None
    estimator.linear.weight.copy_(centroids / variance)
    estimator.output.bias.copy_(-centroids.square().sum(1) / (2 * variance))
    estimator.output.weight.zero_()


def _imitate(
    network: PSpaceNetwork, phase1: PlainNetwork, z: Tensor, keep_going: Callable[[], bool]
) -> None:
    """Teaches estimator and head to answer as phase 1's head does, on the frozen z."""
    weights: list[Tensor] = [*network.estimator.parameters(), *network.head.parameters()]
    n_steps = min(3000, 600 + 50 * network.head.out_features)
    rate = torch.tensor(_IMITATION_RATE, device=z.device)  # a tensor can change under a graph
    optimizer = AdamW(weights, rate, 0.0)

    def step(pairs: Tensor) -> None:
        with torch.no_grad():
            # Points between rows stand for rows not seen; the linear head knows its answer there.
            steps = torch.rand(pairs.shape[1], 1, device=z.device) ** 3
            points = z[pairs[0]].lerp(z[pairs[1]], steps / 2)
            wanted = phase1.head(points)
        mixed = network.mix(network.estimator(points))
        if wanted.shape[1] == 1:
            loss = F.mse_loss(mixed, wanted)
        else:
            loss = F.cross_entropy(mixed, wanted.softmax(1))
        network.zero_grad()
        loss.backward(inputs=weights)
        optimizer.step()
        rate.sub_(_IMITATION_RATE / n_steps)

    run = fastest(step, z.device)
    for pairs in torch.randint(len(z), (n_steps, 2, _IMITATION_BATCH), device=z.device):
        if not keep_going():
            break
        run(pairs)
    network.zero_grad()
