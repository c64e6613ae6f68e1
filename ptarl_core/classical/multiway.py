"""CLS, ID3 and C4.5: one tree with a branch for each category, and three rules to split by.

A number splits in two at its best threshold. Missing values get a branch of their own.
"""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, xlogy

from ptarl_core.classical.base import FitData, MethodFit
from ptarl_core.classical.design import Design
from ptarl_core.classical.forest import Forest, Tree
from ptarl_core.classical.single_tree import (
    SingleTree,
    TreeParams,
    round_threshold,
    with_best_leaf_size,
)
from ptarl_core.preprocessing.scaling import cut_points
from ptarl_core.tables.table import Floats, Indices

_N_BINS = 128
_CONFIDENCE = 0.25  # Quinlan's


class MultiwayParams(TreeParams):
    prune: bool = True
    """C4.5's pessimistic pruning. False also makes `min_samples_leaf` 1, unless it is given."""


@dataclass(frozen=True)
class Branching:
    feature: int
    threshold: float
    """NaN for a categorical feature."""
    child_of_way: Indices
    gain: float
    split_information: float


@dataclass
class Node:
    counts: np.ndarray
    """Weighted rows of each class."""
    size: int
    split: Branching | None = None
    children: list["Node"] = field(default_factory=list)

    def answer(self, row: np.ndarray) -> Floats:
        if self.split is None:
            return self.counts / self.counts.sum()
        way = _ways(row[self.split.feature, None], self.split)[0]
        return self.children[self.split.child_of_way[way]].answer(row)


class _Multiway(SingleTree):
    Params = MultiwayParams
    does_regression = False
    tries_every_feature: ClassVar[bool] = True

    def choose(self, splits: list[Branching]) -> Branching:
        return max(splits, key=lambda split: split.gain)

    def fit(self, data: FitData, params: MultiwayParams) -> MethodFit:
        design = Design.for_branches(data)
        splitter = _Splitter(data, design)

        def grow(min_leaf: int) -> MethodFit:
            root = self._grow(splitter, data, params.max_depth, min_leaf)
            if params.prune:
                _prune(root)
            return MethodFit(
                Forest.of([_flatten(root)], design),
                lambda rows: np.array([root.answer(row) for row in design.matrix(rows)]),
            )

        given = params.min_samples_leaf or (None if params.prune else 1)
        return with_best_leaf_size(data, given, grow)

    def _grow(self, splitter: "_Splitter", data: FitData, max_depth: int, min_leaf: int) -> Node:
        """Level by level, so that a time limit leaves an even tree."""
        rng = np.random.default_rng(data.seed)
        features, rows = np.arange(splitter.matrix.shape[1]), np.arange(len(data.train.y))
        root = splitter.node(rows)
        waiting = deque([(root, rows, 0)])
        while waiting and (root.split is None or data.seconds_left() > 0):
            node, rows, depth = waiting.popleft()
            if depth == max_depth or len(rows) < 2 * min_leaf or np.count_nonzero(node.counts) < 2:
                continue
            splits = []
            for feature in features if self.tries_every_feature else rng.permutation(features):
                if split := splitter.best_split(int(feature), rows, min_leaf):
                    splits.append(split)
                    if not self.tries_every_feature:
                        break
            if not splits:
                continue
            node.split = split = splitter.rounded(self.choose(splits))
            child_of_row = split.child_of_way[_ways(splitter.matrix[rows, split.feature], split)]
            for child in range(split.child_of_way.max() + 1):
                its_rows = rows[child_of_row == child]
                node.children.append(splitter.node(its_rows))
                waiting.append((node.children[-1], its_rows, depth + 1))
        return root


class CLS(_Multiway):
    """Hunt's: any attribute that parts the rows, at random."""

    tries_every_feature = False


class ID3(_Multiway):
    """The attribute with the highest information gain."""


class C45(_Multiway):
    """The highest gain ratio, among the attributes with at least the mean gain."""

    def choose(self, splits: list[Branching]) -> Branching:
        mean = sum(split.gain for split in splits) / len(splits)
        good = (split for split in splits if split.gain >= mean - 1e-12)
        return max(good, key=lambda split: split.gain / split.split_information)


class _Splitter:
    def __init__(self, data: FitData, design: Design) -> None:
        train = data.train
        self.matrix, self._y, self._n_classes = design.matrix(train.x), train.y, data.n_outputs
        self._weights = np.ones(len(train.y)) if train.weights is None else train.weights
        self._n_numbers = train.x.numbers.shape[1]
        self._distinct, self._edges, self._bins = [], [], []
        for column in train.x.numbers.T:
            known = column[~np.isnan(column)]
            self._distinct.append(np.unique(known).astype(np.float64))
            self._edges.append(cut_points(known, _N_BINS))
            self._bins.append(np.searchsorted(self._edges[-1], column))  # NaN sorts last
        self._bins += [column.astype(np.int64) for column in self.matrix.T[self._n_numbers :]]
        self._n_bins = [len(edges) + 1 for edges in self._edges]
        self._n_bins += [int(design.table(i).max()) + 1 for i in range(len(design.sources))]

    def node(self, rows: Indices) -> Node:
        return Node(np.bincount(self._y[rows], self._weights[rows], self._n_classes), len(rows))

    def best_split(self, feature: int, rows: Indices, min_leaf: int) -> Branching | None:
        bins, n_classes = self._bins[feature][rows], self._n_classes
        sizes = np.bincount(bins, minlength=self._n_bins[feature])
        cells = np.bincount(
            bins * n_classes + self._y[rows], self._weights[rows], len(sizes) * n_classes
        )
        counts = cells.reshape(-1, n_classes)
        if feature >= self._n_numbers:
            return _split(feature, math.nan, counts, sizes, min_leaf)
        seen = np.flatnonzero(sizes[:-1])
        if not len(seen):
            return None
        below, n_below = counts[seen].cumsum(axis=0), sizes[seen].cumsum()
        above, n_above = below[-1] - below, n_below[-1] - n_below
        # The last cut leaves nothing above it, and parts known values from missing ones.
        allowed = (n_below >= min_leaf) & ((n_above >= min_leaf) | (n_above == 0))
        cut = int(np.where(allowed, _information(below) + _information(above), np.inf).argmin())
        if not n_above[cut] and not sizes[-1] and allowed[:-1].any():
            cut = int(allowed.argmax())
        return _split(
            feature,
            float(self._edges[feature][seen[cut]]) if n_above[cut] else math.inf,
            np.stack([below[cut], above[cut], counts[-1]]),
            np.array([n_below[cut], n_above[cut], sizes[-1]]),
            min_leaf,
        )

    def rounded(self, split: Branching) -> Branching:
        if not math.isfinite(split.threshold):
            return split
        distinct = self._distinct[split.feature]
        following = distinct[np.searchsorted(distinct, split.threshold, "right")]
        threshold = round_threshold((split.threshold + following) / 2, distinct)
        return replace(split, threshold=threshold)


def _split(
    feature: int, threshold: float, counts: np.ndarray, sizes: Indices, min_leaf: int
) -> Branching | None:
    """Ways with too few rows share a child if together they have enough; else the largest's."""
    is_large = sizes >= min_leaf
    child_of_way = np.cumsum(is_large) - 1
    n_children = int(is_large.sum())
    child_of_way[~is_large] = child_of_way[sizes.argmax()]
    if sizes[~is_large].sum() >= min_leaf:
        child_of_way[~is_large] = n_children
        n_children += 1
    if n_children < 2:
        return None
    children = np.zeros((n_children, counts.shape[1]))
    np.add.at(children, child_of_way, counts)
    total = children.sum()
    gain = (_information(children.sum(axis=0)) - _information(children).sum()) / total
    return Branching(
        feature, threshold, child_of_way, gain, _information(children.sum(axis=1)) / total
    )


def _information(counts: Floats) -> Floats:
    """Entropy along the last axis, times the number of rows."""
    counts = counts.clip(0)
    totals = counts.sum(axis=-1)
    return xlogy(totals, totals) - xlogy(counts, counts).sum(axis=-1)


def _ways(values: np.ndarray, split: Branching) -> Indices:
    if math.isnan(split.threshold):
        return values.astype(np.int64)
    return (values > np.float32(split.threshold)) + 2 * np.isnan(values)


def _prune(node: Node) -> float:
    """Cuts what does not lower the upper bound on the errors, and returns that bound."""
    total = node.counts.sum()
    n_wrong = node.size * (1 - node.counts.max() / total)
    as_leaf = total * betaincinv(n_wrong + 1, node.size - n_wrong, 1 - _CONFIDENCE)
    as_fork = sum(map(_prune, node.children)) if node.split else math.inf
    if as_leaf <= as_fork:
        node.split, node.children = None, []
    return min(as_leaf, as_fork)


def _flatten(root: Node) -> Tree:
    nodes = [root]
    for node in nodes:
        nodes += node.children
    forks = [(node, node.split) for node in nodes if node.split]
    leaves = [node for node in nodes if not node.split]
    number = {id(node): i for i, (node, _) in enumerate(forks)}
    number |= {id(node): ~i for i, node in enumerate(leaves)}
    ways = [[number[id(node.children[c])] for c in split.child_of_way] for node, split in forks]
    return Tree(
        np.array([split.feature for _, split in forks], np.int32),
        np.array([split.threshold for _, split in forks], np.float32),
        np.cumsum([0, *map(len, ways)], dtype=np.int32)[:-1],
        np.array([branch for branches in ways for branch in branches], np.int32),
        csr_array(np.array([leaf.counts / leaf.counts.sum() for leaf in leaves], np.float32)),
        np.array([leaf.size for leaf in leaves], np.int32),
    )
