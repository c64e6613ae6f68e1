"""The default recipe's prototypes: which segments there are, and what each one outputs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ptarl_core.insight.rule_search import tree_rules
from ptarl_core.insight.splitter import Splitter
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.networks.segment_network import SegmentNetwork
from ptarl_core.networks.segments import Segment, n_extremes
from ptarl_core.training.data import TensorRows

_MAX_TREE_CLASSES = 8  # a small tree cannot tell more apart
_MAX_CLASS_SEGMENTS = 128
_SURE = 0.95  # the accuracy from which a class's extreme is true of that class's rows
_MARGIN = 0.1  # of the range of the log-odds, by which the extremes lie outside it
_SPARE_LOSS = 0.002  # of the answers' entropy, that `floor` and `reach` may each cost
_SEGMENTS_SHARE = 0.8  # of a usual row's coordinates, with more than two classes
_FITTING_CELLS = 200_000


@dataclass(frozen=True)
class FrozenRows:
    """Training rows, as phase 1 sees them."""

    rows: TensorRows
    z: Tensor
    """(n_rows, d): the members' mean."""
    answers: Tensor
    """(n_rows, n_outputs), in 64 bits."""

    @classmethod
    @torch.no_grad()
    def of(
        cls,
        phase1: PlainNetwork,
        rows: TensorRows,
        bounds: tuple[float, float] | None,
        z: Tensor,
    ) -> "FrozenRows":
        answers = phase1.head(z).double()
        return cls(rows, z, answers.clamp(*bounds) if bounds else answers)

    @property
    def outcomes(self) -> Tensor:
        """The answers on the scale on which they are averaged."""
        return self.answers.softmax(1) if self.answers.shape[1] > 1 else self.answers


def find_segments(
    sample: FrozenRows, splitter: Callable[[], Splitter], n_prototypes: int | None, accuracy: float
) -> list[Segment]:
    """A tree's leaves; or with many classes, the predicted classes."""
    outcomes = sample.outcomes.cpu().numpy()
    n_outputs = outcomes.shape[1]
    wanted = None if n_prototypes is None else n_prototypes - n_extremes(n_outputs)
    if wanted == 0:
        return []
    if n_outputs > _MAX_TREE_CLASSES:
        labels = np.unique(outcomes.argmax(axis=1)).tolist()
        if wanted is None and (accuracy >= _SURE or n_outputs > _MAX_CLASS_SEGMENTS):
            return []
        if wanted in (None, len(labels)):
            return [Segment(label=label) for label in labels]
        outcomes = outcomes[:, np.argsort(-outcomes.sum(axis=0))[:_MAX_TREE_CLASSES]]
    rules = tree_rules(splitter(), outcomes[:, 1:] if n_outputs == 2 else outcomes, wanted)
    n_spare = (wanted or 0) - len(rules)
    return [Segment(rule=rule) for rule in rules] + [Segment(is_spare=True)] * n_spare


def segment_of(network: SegmentNetwork, sample: FrozenRows) -> Tensor:
    """Each row's segment."""
    if labels := [segment.label for segment in network.segments if segment.label is not None]:
        return sample.answers[:, labels].argmax(1)
    return (network.rules(sample.rows.numbers, sample.rows.categories) + network.handicaps).argmin(
        1
    )


@torch.no_grad()
def place_prototypes(
    network: SegmentNetwork,
    phase1: PlainNetwork,
    sample: FrozenRows,
    held_out: Callable[[PlainNetwork], FrozenRows | None],
    bounds: tuple[float, float] | None,
) -> None:
    """A segment's output is its rows' mean answer, and the extremes' enclose all answers."""
    network.head.load_state_dict(phase1.head.state_dict())
    n_segments, n_outputs = len(network.segments), network.head.out_features
    if n_outputs <= 2:
        network.outputs[n_segments:] = _ends(sample.answers, bounds)
        heights = sample.outcomes[:, -1]
        farthest = torch.stack([heights.argmin(), heights.argmax()])
    else:
        farthest = sample.outcomes.argmax(0)
    network.prototypes[n_segments:] = sample.z[farthest]
    if not n_segments:
        return
    groups = segment_of(network, sample)
    network.prototypes[:n_segments] = centres = _means(sample.z, groups, n_segments)
    outcomes = _means(sample.outcomes, groups, n_segments)
    linear, output = network.estimator.linear, network.estimator.output
    assert linear is not None
    output.weight.zero_()
    if labels := [segment.label for segment in network.segments if segment.label is not None]:
        linear.weight.copy_(phase1.head.weight[labels])
        output.bias.copy_(phase1.head.bias[labels])
        if unseen := held_out(phase1):  # a network is surer of the rows that it has learned
            groups = segment_of(network, unseen)
            outcomes = _means(unseen.outcomes, groups, n_segments, prior=outcomes)
    else:  # -|z - B_k|^2 / 2 is linear in z, but for a term that the softmax cancels
        variance = sample.z.var(0).sum().clamp_min(1e-6)
        linear.weight.copy_(centres / variance)
        output.bias.copy_(-centres.square().sum(1) / (2 * variance))
    network.outputs[:n_segments] = outcomes.clamp_min(1e-300).log() if n_outputs > 1 else outcomes


@torch.no_grad()
def close_hull(network: SegmentNetwork, sample: FrozenRows) -> None:
    """Sets the extremes of more than two classes, and makes head(B_k) each prototype's output."""
    if network.head.out_features > 2:
        _fit_simplex(network, sample)
    missing = network.outputs - network.head(network.prototypes)
    inverse = torch.linalg.pinv(network.head.weight.double().cpu(), rtol=1e-6).to(missing)
    network.prototypes.add_((missing @ inverse.T).float())


def _ends(answers: Tensor, bounds: tuple[float, float] | None) -> Tensor:
    if bounds:
        return answers.new_tensor(bounds)[:, None]
    low, high = (answers[:, 1] - answers[:, 0]).aminmax()
    margin = _MARGIN * (high - low) + 0.1
    odds = torch.stack([low - margin, high + margin])
    return torch.stack([F.logsigmoid(-odds), F.logsigmoid(odds)], dim=1)


def _fit_simplex(network: SegmentNetwork, sample: FrozenRows) -> None:
    """The least `floor` and reach that keep the answers, and leave the segments in the lead."""
    n_segments, n_classes = len(network.segments), network.head.out_features
    n_rows = max(500, _FITTING_CELLS // n_classes)
    rows, z, answers = sample.rows[:n_rows], sample.z[:n_rows], sample.answers[:n_rows]
    shares = network.shares(z, rows.numbers, rows.categories)
    # Points between rows stand for rows not seen, of which a network is less sure.
    blend = torch.linspace(0, 1, len(answers), device=z.device)[:, None] ** 3 / 2
    between = answers.lerp(answers.roll(1, 0), blend.double())

    def keeps(wanted: Tensor, given: Tensor) -> bool:
        entropy = F.cross_entropy(wanted, wanted.softmax(1))
        return bool(F.cross_entropy(given, wanted.softmax(1)) <= (1 + _SPARE_LOSS) * entropy + 1e-9)

    def floored(logits: Tensor, floor: float) -> Tensor:
        return logits.maximum(logits.amax(1, keepdim=True) - floor)

    def suffices(reach: float) -> bool:
        network.outputs[n_segments:] = reach * (torch.eye(n_classes) - 1)
        if shares is None:
            mixes = (network.tilt()(None, x) * reach for x in (answers, between))
            return all(map(keeps, (answers, between), mixes))
        own = network.outputs[:n_segments]
        if n_classes * (own.mean(1) - own.amin(1)).max() >= reach:
            return False  # a segment lies outside the simplex
        theirs = network.tilt()(shares, answers)[:, :n_segments].sum(1)
        return bool(theirs.median() >= _SEGMENTS_SHARE and theirs.quantile(0.01) >= 0.25)

    floor = _least(lambda floor: keeps(answers, floored(answers, floor)))
    network.floor.fill_(floor)
    network.outputs[:n_segments] = floored(network.outputs[:n_segments], floor)
    _least(suffices)


def _least(suffices: Callable[[float], bool]) -> float:
    return next((x for x in np.geomspace(4, 65_536, 57).round().tolist() if suffices(x)), 65_536)


def _means(values: Tensor, groups: Tensor, n_groups: int, prior: Tensor | None = None) -> Tensor:
    """`prior` counts as one row more in each group. Else an empty one has the mean of all."""
    members = F.one_hot(groups, n_groups).to(values).T
    sizes = members.sum(1, keepdim=True)
    if prior is None:
        return torch.where(sizes > 0, members @ values / sizes, values.mean(0))
    return (members @ values + prior) / (sizes + 1)
