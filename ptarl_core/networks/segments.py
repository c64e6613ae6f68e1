"""Segments of a table's rows, and their rules as tables that a network can look up."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.embedding import Inputs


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


def n_extremes(n_outputs: int) -> int:
    return max(2, n_outputs)


class RuleTables(NamedTuple):
    """The tests that a row passes, @ weight + bias, count the conditions it breaks in each rule."""

    columns: np.ndarray
    thresholds: np.ndarray
    sources: np.ndarray
    offsets: np.ndarray
    members: np.ndarray
    weight: np.ndarray
    bias: np.ndarray


def rule_tables(segments: list[Segment], inputs: Inputs) -> RuleTables:
    tests = [(k, split) for k, segment in enumerate(segments) for split in segment.rule]
    tests.sort(key=lambda test: test[1].codes is not None)
    of_numbers = [split for _, split in tests if split.codes is None]
    of_categories = [split for _, split in tests if split.codes is not None]
    if any(split.threshold is None for split in of_numbers):
        raise ValueError("a rule's condition has neither a threshold nor categories")
    sources = [split.feature - inputs.n_numbers for split in of_categories]
    sizes = [inputs.cardinalities[source] for source in sources]
    members = [np.isin(range(n), s.codes or []) for n, s in zip(sizes, of_categories, strict=True)]
    weight = np.zeros((len(tests), len(segments)), np.float32)
    bias = np.zeros(len(segments), np.float32)
    for row, (k, split) in enumerate(tests):
        weight[row, k] = 1 if split.negated else -1
        bias[k] += not split.negated
    return RuleTables(
        columns=np.array([split.feature for split in of_numbers], np.int64),
        thresholds=np.array([split.threshold for split in of_numbers], np.float32),
        sources=np.array(sources, np.int64),
        offsets=np.array([*accumulate(sizes, initial=0)][:-1], np.int64),
        members=np.concatenate([[], *members]).astype(np.float32),
        weight=weight,
        bias=bias,
    )
