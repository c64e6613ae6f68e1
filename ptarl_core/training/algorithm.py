"""Algorithm 1 of Ye et al. 2024 (appendix A.3), with the paper's line and equation numbers.

The paper has one network, where we have one for each fold. `trainer.minimise` is its "while not
converged": epochs, early stopping, checkpoints and time limits are all behind that.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ptarl_core.networks import losses
from ptarl_core.networks.params import PSpaceParams
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork
from ptarl_core.training.loop.learner import Losses
from ptarl_core.training.loop.rows import TensorRows
from ptarl_core.training.pspace.kmeans import kmeans, sample_representations
from ptarl_core.training.pspace.warm_start import warm_start
from ptarl_core.training.trainer import Trainer


def phase1(trainer: Trainer) -> list[PlainNetwork]:
    networks = trainer.new_networks(PlainNetwork)
    trainer.minimise(networks, phase1_objective(trainer))  # line 2
    return networks


def phase1_objective(trainer: Trainer) -> Callable[[PlainNetwork, TensorRows], Losses]:
    task_loss = replace(trainer.task_loss, huber_delta=trainer.params.huber_delta)

    def objective(network: PlainNetwork, batch: TensorRows) -> Losses:
        with trainer.in_16_bits():
            z = network.backbone(batch.numbers, batch.categories)
        task = task_loss(network.head(z.float()), batch.y, batch.weights)  # Eq. 2
        return {"total": task, "task": task}

    return objective


def phase2(trainer: Trainer, of_phase1: list[PlainNetwork]) -> list[PSpaceNetwork]:
    networks = trainer.new_networks(PSpaceNetwork)  # line 5: fresh weights
    params = networks[0].spec.pspace
    assert params

    for network, plain, pool in zip(networks, of_phase1, trainer.pools, strict=True):
        z = sample_representations(plain, trainer.rows, pool)
        if params.prototype_init == "kmeans":
            centroids = kmeans(z, len(network.prototypes))  # line 3, Eq. 3
        else:
            centroids = torch.randn_like(network.prototypes) * z.square().mean().sqrt()
        network.prototypes.data.copy_(centroids)
        if params.warm_start:  # not in the paper
            warm_start(network, plain, z, trainer.budget.has_time)

    def objective(network: PSpaceNetwork, batch: TensorRows) -> Losses:
        z = network.backbone(batch.numbers, batch.categories)  # line 9
        r = network.estimator(z)  # line 10
        task = trainer.task_loss(network.mix(r), batch.y, batch.weights)  # line 15, Eq. 5
        return equation_8(task, z, r, network.prototypes, batch.y, params)

    trainer.minimise(networks, objective, is_warm=params.warm_start)  # lines 6 to 19
    return networks


def equation_8(
    task: Tensor, z: Tensor, r: Tensor, prototypes: Tensor, y: Tensor, params: PSpaceParams
) -> Losses:
    # Lines 11 to 14, Eq. 4.
    projection = losses.projection_loss(z, r, prototypes, params.distance)
    # Line 16, Eq. 6. A batch is in random order, so its first half is a random one.
    half = -(-len(y) // 2)
    groups = losses.pair_groups(y)[:half]
    diversity = losses.diversity_loss(r[:half].mean(1), groups, params.diversity_reduction)
    # Line 17, Eq. 7.
    orthogonality = losses.orthogonality_loss(prototypes)
    # Line 18.
    total = (
        (params.task_weight * task)
        .add(projection, alpha=params.projection_weight)
        .add(diversity, alpha=params.diversity_weight)
        .add(orthogonality, alpha=params.orthogonality_weight)
    )
    return {
        "total": total,
        "task": task,
        "projection": projection,
        "diversity": diversity,
        "orthogonality": orthogonality,
    }
