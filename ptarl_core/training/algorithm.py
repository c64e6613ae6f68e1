"""Algorithm 1 of Ye et al. 2024 (appendix A.3), with the paper's line and equation numbers.

`trainer.minimise` is the paper's "while not converged". Epochs, early stopping, checkpoints, time
limits and refits are all behind it.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ptarl_core.model.predictor import Predictor
from ptarl_core.networks import losses
from ptarl_core.networks.params import PSpaceParams
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork, networks_in
from ptarl_core.networks.segment_network import SegmentNetwork
from ptarl_core.training.context import Run
from ptarl_core.training.data import TensorRows
from ptarl_core.training.finishing import finish_phase1
from ptarl_core.training.kmeans import kmeans, sample_representations
from ptarl_core.training.learner import Losses
from ptarl_core.training.segment_trainer import SegmentTrainer
from ptarl_core.training.segments import close_hull, find_segments, place_prototypes, segment_of
from ptarl_core.training.trainer import Trainer
from ptarl_core.training.warm_start import warm_start


def train_networks(run: Run, deadline_s: float) -> list[Predictor]:
    """The model of each phase."""
    params = run.config.sort_params({}).pspace
    has_segments = params is not None and params.pspace == "segments"
    trainer = (SegmentTrainer if has_segments else Trainer)(run, deadline_s)
    networks = [plain := phase1(trainer)]
    if params and isinstance(trainer, SegmentTrainer):
        networks.append(segment_phase2(trainer, plain, params))
    elif params:
        networks.append(phase2(trainer, plain, params))
    return [trainer.predictor(network) for network in networks]


def phase1(trainer: Trainer) -> PlainNetwork:
    """The paper has one network. The default recipe has one for each fold, and then joins them."""
    networks = networks_in(module := trainer.new_networks())
    task_loss = replace(trainer.task_loss, huber_delta=trainer.params.training.huber_delta)

    def loss_of(network: PlainNetwork, batch: TensorRows) -> Tensor:
        with trainer.in_16_bits():
            z = network.backbone(batch.numbers, batch.categories)
        return task_loss(network.head(z.float()), batch.y, batch.weights)  # Eq. 2

    def objective(batch: TensorRows) -> Losses:
        parts = batch.split([len(batch) // len(networks)] * len(networks))
        task = torch.stack(list(map(loss_of, networks, parts))).mean()
        return {"total": task, "task": task}

    trainer.minimise(module, objective)  # line 2
    return finish_phase1(trainer, networks)


def phase2(trainer: Trainer, plain: PlainNetwork, params: PSpaceParams) -> PSpaceNetwork:
    network = trainer.new_pspace_network()  # line 5: fresh weights
    assert isinstance(network, PSpaceNetwork)

    z = sample_representations(plain, trainer.rows)
    if params.prototype_init == "kmeans":
        centroids = kmeans(z, len(network.prototypes))  # line 3, Eq. 3
    else:
        centroids = torch.randn_like(network.prototypes) * z.square().mean().sqrt()
    network.prototypes.data.copy_(centroids)
    if params.warm_start:  # not in the paper
        warm_start(network, plain, z, trainer.has_time)

    def objective(batch: TensorRows) -> Losses:
        z = network.backbone(batch.numbers, batch.categories)  # line 9
        r = network.estimator(z)  # line 10
        task = trainer.task_loss(network.mix(r), batch.y, batch.weights)  # line 15, Eq. 5
        return _equation_8(task, z, r, network.prototypes, batch.y, params)

    trainer.minimise(network, objective)  # lines 6 to 19
    return network


def segment_phase2(
    trainer: SegmentTrainer, plain: PlainNetwork, params: PSpaceParams
) -> SegmentNetwork:
    """The default recipe's departure from lines 3 to 19. docs/method.md gives the reasons."""
    sample = trainer.freeze(plain)  # in place of line 5
    segments = trainer.once(
        lambda: find_segments(sample, trainer.splitter, params.n_prototypes, trainer.accuracy)
    )
    network = trainer.new_segment_network(plain, segments)
    place_prototypes(network, plain, sample, trainer.held_out, trainer.bounds)  # for line 3

    def objective(batch: TensorRows) -> Losses:
        z = batch.numbers  # line 9 is done, as the backbone is frozen
        logits = network.estimator.logits(z)  # line 10
        task = F.cross_entropy(logits, batch.y, label_smoothing=0.1)  # to name the row's segment
        r, prototypes = logits.softmax(1), network.prototypes[: logits.shape[1]]
        return _equation_8(task, z[:, None], r[:, None], prototypes, batch.y, params)

    labels = segment_of(network, sample) if segments else torch.zeros_like(sample.rows.y).long()
    trainer.minimise_estimator(network.estimator, objective, sample.z, labels)
    close_hull(network, sample)  # line 15's sum then holds by `network.tilt`, not by training
    return network


def _equation_8(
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
