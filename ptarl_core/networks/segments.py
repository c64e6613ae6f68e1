"""Segments of a table's rows, and the check of their rules inside a network."""

from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Value


class Split(Record):
    """A test of one encoded feature: a number above `threshold`, or a category among `codes`."""

    feature: int
    """Counted over the numbers, then the categories."""
    cut: float | None = None
    """`threshold` in the user's units."""
    threshold: float | None = None
    codes: list[int] | None = None
    negated: bool = False

    def opposite(self) -> "Split":
        return self.model_copy(update={"negated": not self.negated})


class Segment(Record):
    rule: list[Split] = []
    label: int | None = None
    """In place of a rule: the class that its rows are predicted to have."""
    is_spare: bool = False
    """It has no rows, and only makes up the number of prototypes that was asked for."""


class RuleCheck(nn.Module):
    """Encoded rows -> (batch, n_segments): how many conditions of each rule a row breaks."""

    columns: Tensor
    thresholds: Tensor
    sources: Tensor
    offsets: Tensor
    members: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, segments: list[Segment], inputs: Inputs) -> None:
        super().__init__()
        tests = [(k, split) for k, segment in enumerate(segments) for split in segment.rule]
        tests.sort(key=lambda test: test[1].codes is not None)
        of_numbers = [split for _, split in tests if split.codes is None]
        of_categories = [split for _, split in tests if split.codes is not None]
        sources = [split.feature - inputs.n_numbers for split in of_categories]
        sizes = [inputs.cardinalities[source] for source in sources]
        members = [
            np.isin(range(n), s.codes or []) for n, s in zip(sizes, of_categories, strict=True)
        ]
        weight, bias = torch.zeros(len(tests), len(segments)), torch.zeros(len(segments))
        for row, (k, split) in enumerate(tests):
            weight[row, k] = 1 if split.negated else -1
            bias[k] += not split.negated
        buffers = {
            "columns": torch.tensor([split.feature for split in of_numbers], dtype=torch.int64),
            "thresholds": torch.tensor([split.threshold for split in of_numbers]),
            "sources": torch.tensor(sources, dtype=torch.int64),
            "offsets": torch.tensor([*accumulate(sizes, initial=0)][:-1], dtype=torch.int64),
            "members": torch.tensor(np.concatenate([[], *members]), dtype=torch.float32),
            "weight": weight,
            "bias": bias,
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        above = (numbers[:, self.columns] > self.thresholds).float()
        among = self.members[categories[:, self.sources] + self.offsets]
        return torch.cat([above, among], dim=1) @ self.weight + self.bias

    def emit(self, numbers: Value | None, categories: Value | None, factor: Tensor) -> Value | None:
        """The counts times `factor`. None if no segment has a rule."""
        passed = []
        if numbers is not None and len(self.columns):
            cells = numbers.op("Gather", self.columns, axis=1)
            passed.append(cells.op("Greater", self.thresholds).cast(np.float32))
        if categories is not None and len(self.sources):
            codes = categories.op("Gather", self.sources, axis=1) + self.offsets
            passed.append(codes.graph.op("Gather", self.members, codes))
        weight, bias = factor * self.weight, factor * self.bias
        return passed[0].graph.concat(passed, axis=1) @ weight + bias if passed else None
