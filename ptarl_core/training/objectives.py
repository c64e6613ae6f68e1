"""What each phase minimises."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ptarl_core.networks import losses
from ptarl_core.networks.params import PSpaceParams
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork
from ptarl_core.training.data import TensorRows


@dataclass(frozen=True)
class Objective:
    pspace: PSpaceParams | None
    class_weights: Tensor | None
    huber_delta: float = 0.0

    def __call__(self, network: PlainNetwork, batch: TensorRows) -> dict[str, Tensor]:
        """The named losses. `total` is the one to descend: Eq. 2 in phase 1, Eq. 8 in phase 2."""
        if not isinstance(network, PSpaceNetwork):
            outputs = network(batch.numbers, batch.categories)
            task = losses.task_loss(outputs, batch.y, self.class_weights, self.huber_delta)
            return {"total": task, "task": task}
        params = self.pspace
        assert params is not None
        z = network.backbone(batch.numbers, batch.categories)
        coordinates = network.estimator(z)
        half = -(-len(batch) // 2)  # a batch is in random order, so this half is a random one
        parts = {
            "task": losses.task_loss(network.mix(coordinates), batch.y, self.class_weights),
            "projection": losses.projection_loss(
                z, coordinates, network.prototypes, params.distance
            ),
            "diversity": losses.diversity_loss(
                coordinates[:half].mean(1),
                losses.pair_groups(batch.y)[:half],
                params.diversity_reduction,
            ),
            "orthogonality": losses.orthogonality_loss(network.prototypes),
        }
        total = params.task_weight * parts["task"]
        total = torch.add(total, parts["projection"], alpha=params.projection_weight)
        total = torch.add(total, parts["diversity"], alpha=params.diversity_weight)
        total = torch.add(total, parts["orthogonality"], alpha=params.orthogonality_weight)
        return {"total": total, **parts}
