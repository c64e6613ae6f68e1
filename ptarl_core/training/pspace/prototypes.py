"""The default recipe's prototypes: what each segment and each extreme outputs, and its vector."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.model.segments import meets
from ptarl_core.networks.onnx.graph import Graph
from ptarl_core.networks.onnx.runtime import compile_graph
from ptarl_core.networks.onnx.segments import SPARE_PENALTY
from ptarl_core.networks.onnx.tilts import simplex_tilt
from ptarl_core.networks.pspace import CoordinateEstimator
from ptarl_core.networks.segments import Segment
from ptarl_core.preprocessing.encoder import Encoded

# Stored with a model, so that it keeps its coordinates if they change.
_RULE_PENALTY = 3.0  # what each broken condition takes from a segment's logit
_EXTREME_PRIOR = 2e-3

_MARGIN = 0.1  # of the range of the log-odds, by which the extremes lie outside it
_SPARE_LOSS = 0.002  # of the answers' entropy, that `floor` and `reach` may each cost
_SEGMENTS_SHARE = 0.8  # of a usual row's coordinates, with more than two classes
_FITTING_CELLS = 200_000


@dataclass(frozen=True)
class FrozenRows:
    """Training rows, as phase 1 sees them."""

    encoded: Encoded
    z: Tensor
    """(n_rows, d): the first network's, and then the ensemble's outputs."""
    answers: Tensor
    """(n_rows, n_outputs), in 64 bits."""

    @property
    def outcomes(self) -> Tensor:
        """The answers on the scale on which they are averaged."""
        return self.answers.softmax(1) if self.answers.shape[1] > 1 else self.answers


class SegmentPrototypes:
    """A segment's output is its rows' mean answer, and the extremes' enclose all answers."""

    @torch.no_grad()
    def __init__(
        self,
        segments: list[Segment],
        sample: FrozenRows,
        d: int,
        bounds: tuple[float, float] | None,
    ) -> None:
        self._segments, self.sample, self._bounds = segments, sample, bounds
        self._classes = [segment.label for segment in segments if segment.label is not None]
        (n_rows, d_z), n_segments = sample.z.shape, max(1, len(segments))
        self.labels = self._segment_of(sample) if segments else torch.zeros(n_rows).long()
        """Each row's segment."""
        self.centres = _means(sample.z, self.labels, n_segments)[: len(segments)]
        self._outcomes = _means(sample.outcomes, self.labels, n_segments)[: len(segments)]
        self.estimator = CoordinateEstimator(
            d_in=d_z, d_hidden=d, n_prototypes=n_segments, warm_start=True
        )
        linear, output = self.estimator.linear, self.estimator.output
        assert linear is not None
        output.weight.zero_()
        if self._classes:
            linear.weight.copy_(torch.eye(d_z)[-sample.answers.shape[1] :][self._classes])
            output.bias.zero_()
        elif segments:  # -|z - B_k|^2 / 2 is linear in z, but for a term that the softmax cancels
            variance = sample.z.var(0).sum().clamp_min(1e-6)
            linear.weight.copy_(self.centres / variance)
            output.bias.copy_(-self.centres.square().sum(1) / (2 * variance))

    def correct(self, unseen: FrozenRows) -> None:
        """A network is surer of the rows that it has learned."""
        labels = self._segment_of(unseen)
        self._outcomes = _means(unseen.outcomes, labels, len(self._segments), self._outcomes)

    @torch.no_grad()
    def arrays(self) -> Arrays:
        sample, n_outputs = self.sample, self.sample.answers.shape[1]
        outputs = self._outcomes.clamp_min(1e-300).log() if n_outputs > 1 else self._outcomes
        if n_outputs <= 2:
            outputs, floor = torch.cat([outputs, _ends(sample.answers, self._bounds)]), np.inf
            heights = sample.outcomes[:, -1]
            farthest = torch.stack([heights.argmin(), heights.argmax()])
        else:
            (outputs, floor), farthest = self._fit_simplex(outputs), sample.outcomes.argmax(0)
        vectors = torch.cat([self.centres, sample.z[farthest]])
        vectors[:, -n_outputs:] = outputs  # the head reads only these, so head(B_k) is the output
        weights = self.estimator.state_dict().items() if self._segments else ()
        return {f"estimator.{name}": x.numpy().copy() for name, x in weights} | {
            "prototypes": vectors.numpy(),
            "outputs": outputs.numpy(),
            "floor": np.array(floor, np.float64),
            "rule_penalty": np.array(_RULE_PENALTY, np.float32),
            "extreme_prior": np.array(_EXTREME_PRIOR),
        }

    def _segment_of(self, rows: FrozenRows) -> Tensor:
        if self._classes:
            return rows.answers[:, self._classes].argmax(1)
        return self._penalties(rows.encoded).argmin(1)

    def _penalties(self, rows: Encoded) -> Tensor:
        penalties = np.zeros((len(rows), len(self._segments)), np.float32)
        for k, segment in enumerate(self._segments):
            n_broken = sum(~meets([split], rows) for split in segment.rule)
            penalties[:, k] = _RULE_PENALTY * n_broken + SPARE_PENALTY * segment.is_spare
        return torch.from_numpy(penalties)

    def _fit_simplex(self, of_segments: Tensor) -> tuple[Tensor, float]:
        """The least `floor` and reach that keep the answers, and leave the segments in the lead."""
        n_segments, n_classes = of_segments.shape
        rows, sample = slice(max(500, _FITTING_CELLS // n_classes)), self.sample
        answers, shares = sample.answers[rows], None
        if n_segments:
            logits = self.estimator.logits(sample.z[rows]) - self._penalties(sample.encoded[rows])
            shares = logits.softmax(1).double()
        # Points between rows stand for rows not seen, of which a network is less sure.
        steps = torch.linspace(0, 1, len(answers), dtype=torch.float64)[:, None] ** 3 / 2
        between = answers.lerp(answers.roll(1, 0), steps)

        def keeps(wanted: Tensor, got: Tensor) -> bool:
            entropy = F.cross_entropy(wanted, wanted.softmax(1))
            return bool(
                F.cross_entropy(got, wanted.softmax(1)) <= (1 + _SPARE_LOSS) * entropy + 1e-9
            )

        def floored(logits: Tensor, floor: float) -> Tensor:
            return logits.maximum(logits.amax(1, keepdim=True) - floor)

        floor = _least(lambda floor: keeps(answers, floored(answers, floor)))
        of_segments = floored(of_segments, floor)

        def outputs(reach: float) -> Tensor:
            return torch.cat([of_segments, reach * (torch.eye(n_classes).double() - 1)])

        def suffices(reach: float) -> bool:
            if shares is None:
                mixes = (tilted(outputs(reach), floor, None, x) * reach for x in (answers, between))
                return all(map(keeps, (answers, between), mixes))
            if n_classes * (of_segments.mean(1) - of_segments.amin(1)).max() >= reach:
                return False  # a segment lies outside the simplex
            theirs = tilted(outputs(reach), floor, shares, answers)[:, :n_segments].sum(1)
            return bool(theirs.median() >= _SEGMENTS_SHARE and theirs.quantile(0.01) >= 0.25)

        return outputs(_least(suffices)), floor


def tilted(outputs: Tensor, floor: float, shares: Tensor | None, answers: Tensor) -> Tensor:
    """The coordinates that serving would give."""
    graph = Graph()
    inputs = {"answers": answers.numpy()} | ({} if shares is None else {"shares": shares.numpy()})
    values = {name: graph.input(name, np.float64, x.shape[1]) for name, x in inputs.items()}
    tilt = simplex_tilt(
        outputs.numpy(), np.array(float(floor)), values.get("shares"), values["answers"]
    )
    graph.output("coordinates", tilt, np.float64, None)
    return torch.from_numpy(compile_graph(graph)(inputs))


def _ends(answers: Tensor, bounds: tuple[float, float] | None) -> Tensor:
    if bounds:
        return answers.new_tensor(bounds)[:, None]
    low, high = (answers[:, 1] - answers[:, 0]).aminmax()
    margin = _MARGIN * (high - low) + 0.1
    odds = torch.stack([low - margin, high + margin])
    return torch.stack([F.logsigmoid(-odds), F.logsigmoid(odds)], dim=1)


def _least(suffices: Callable[[float], bool]) -> float:
    return next((x for x in np.geomspace(4, 65_536, 57).round().tolist() if suffices(x)), 65_536)


def _means(values: Tensor, groups: Tensor, n_groups: int, prior: Tensor | None = None) -> Tensor:
    """`prior` counts as one row more in each group. Else an empty one has the mean of all."""
    members = F.one_hot(groups, n_groups).to(values).T
    sizes = members.sum(1, keepdim=True)
    if prior is None:
        return torch.where(sizes > 0, members @ values / sizes, values.mean(0))
    return (members @ values + prior) / (sizes + 1)
