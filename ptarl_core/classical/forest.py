"""Any number of trees as plain arrays, which depend on no library's version."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from scipy.special import softmax

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.classical.base import Estimator, Method
from ptarl_core.classical.design import Design
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

_WALKS_AT_ONCE = 2**16
_NODE_ARRAYS = ("features", "thresholds", "starts", "branches")


class Aggregation(IntEnum):
    """How the leaves that a row reaches become its answer."""

    SUM = 0
    SOFTMAX = 1
    WEIGHTED_MEDIAN = 2
    EXP = 3


def below_in_32_bits(exact: np.ndarray) -> NDArray[np.float32]:
    """Rows are float32, so the float32 just below a threshold divides them as it does."""
    thresholds = exact.astype(np.float32)
    thresholds[thresholds > exact] = np.nextafter(thresholds[thresholds > exact], -np.inf)
    return thresholds


@dataclass(frozen=True)
class Tree:
    """A fork's branches start at `branches[starts[fork]]`. A branch is a later fork, or ~leaf.

    A fork with a threshold has three: at most, above, and missing. One whose threshold is NaN has
    a branch for each whole value of its column. Fork 0 is the root, if there is any fork.
    """

    features: NDArray[np.int32]
    thresholds: NDArray[np.float32]
    starts: NDArray[np.int32]
    branches: NDArray[np.int32]
    values: csr_array
    """(n_leaves, n_outputs)"""
    sizes: NDArray[np.int32]
    """Training rows in each leaf."""

    @classmethod
    def binary(cls, is_leaf: np.ndarray, nodes: dict[str, np.ndarray]) -> "Tree":
        """From a library's arrays over all nodes, parents first."""
        forks = ~is_leaf
        number = np.where(is_leaf, ~(np.cumsum(is_leaf) - 1), np.cumsum(forks) - 1)
        left, right = number[nodes["left"][forks]], number[nodes["right"][forks]]
        missing = np.where(nodes["missing_left"][forks], left, right)
        return cls(
            nodes["feature"][forks].astype(np.int32),
            below_in_32_bits(nodes["threshold"][forks]),
            np.arange(len(left), dtype=np.int32) * 3,
            np.stack([left, right, missing], axis=1).ravel().astype(np.int32),
            csr_array(nodes["value"][is_leaf].astype(np.float32)),
            nodes["size"][is_leaf].astype(np.int32),
        )

    @classmethod
    def of_sklearn(cls, estimator: Any, values: np.ndarray | None = None) -> "Tree":
        tree = estimator.tree_
        nodes = {
            "left": tree.children_left,
            "right": tree.children_right,
            "missing_left": tree.missing_go_to_left,
            "feature": tree.feature,
            "threshold": tree.threshold,
            "value": tree.value.reshape(tree.node_count, -1) if values is None else values,
            "size": tree.n_node_samples,
        }
        return cls.binary(tree.children_left < 0, nodes)


class Forest(Estimator):
    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self.design = arrays, Design.load(arrays)
        self.features, self.thresholds, self.starts, self.branches = map(
            arrays.__getitem__, _NODE_ARRAYS
        )
        self.roots, self.sizes = arrays["roots"], arrays["sizes"]
        self._base, self._weights = arrays["base"], arrays["weights"]
        self._link = Aggregation(int(arrays["link"][0]))
        self._is_multiway = bool(np.isnan(self.thresholds).any())
        sparse = arrays["values"], arrays["value_outputs"], arrays["value_starts"]
        self.values = csr_array(sparse, (len(sparse[2]) - 1, len(self._base)), np.float64)
        self.values.check_format()
        self._is_checked = False

    @classmethod
    def of(
        cls,
        trees: list[Tree],
        design: Design,
        *,
        weights: Any = 1.0,
        base: Any = 0.0,
        link: Aggregation = Aggregation.SUM,
    ) -> "Forest":
        roots, starts, branches = [], [], []
        n_forks = n_leaves = n_branches = 0
        for tree in trees:
            roots.append(n_forks if len(tree.features) else ~n_leaves)
            starts.append(tree.starts + n_branches)
            branches.append(tree.branches + np.where(tree.branches < 0, -n_leaves, n_forks))
            n_forks += len(tree.features)
            n_leaves += len(tree.sizes)
            n_branches += len(tree.branches)
        values = vstack([tree.values for tree in trees], "csr")
        arrays = {
            "roots": np.array(roots, np.int32),
            "features": np.concatenate([tree.features for tree in trees]),
            "thresholds": np.concatenate([tree.thresholds for tree in trees]),
            "starts": np.concatenate(starts, dtype=np.int32),
            "branches": np.concatenate(branches, dtype=np.int32),
            "values": values.data,
            "value_outputs": values.indices,
            "value_starts": values.indptr,
            "sizes": trees[0].sizes if len(trees) == 1 else np.empty(0, np.int32),
            "weights": np.full(len(trees), weights, np.float64),
            "base": np.full(values.shape[1], base, np.float64),
            "link": np.array([link], np.int32),
        }
        return cls(arrays | design.arrays())

    def arrays(self) -> Arrays:
        return self._arrays

    def n_branches(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.branches))

    def answer(self, rows: Encoded) -> Floats:
        size = max(1, _WALKS_AT_ONCE // len(self.roots))
        chunks = (rows[start : start + size] for start in range(0, len(rows), size))
        return np.concatenate([self._combine(self.leaves(chunk)) for chunk in chunks])

    def leaves(self, rows: Encoded) -> np.ndarray:
        """(n_rows, n_trees). All walks take their steps together."""
        matrix = self.design.matrix(rows)
        if not self._is_checked:
            self._check(rows.numbers.shape[1], matrix.shape[1])
        cells, n_trees = matrix.ravel(), len(self.roots)
        places = np.tile(self.roots.astype(np.int64), len(rows))
        walking = np.flatnonzero(places >= 0)
        forks, row_starts = places[walking], walking // n_trees * matrix.shape[1]
        for _ in range(len(self.features)):
            x, thresholds = cells[row_starts + self.features[forks]], self.thresholds[forks]
            way = (x > thresholds) + 2 * np.isnan(x)
            if self._is_multiway:
                way = np.where(np.isnan(thresholds), x, way).astype(np.int64)
            places[walking] = forks = self.branches[self.starts[forks] + way]
            if not (going := forks >= 0).any():
                break
            walking, forks, row_starts = walking[going], forks[going], row_starts[going]
        return ~places.reshape(len(rows), n_trees)

    def _check(self, n_numbers: int, width: int) -> None:
        """That every walk ends at a leaf. The arrays may have come from anyone's file."""
        n_branches, n_forks = self.n_branches(), len(self.starts)
        ways = [int(self.design.table(i).max()) + 1 for i in range(width - n_numbers)]
        never = len(self.branches) + 1  # a number has no whole values to branch by
        needed = np.array([never] * n_numbers + ways)[self.features]
        links = np.concatenate([self.branches, self.roots])
        owners = np.concatenate([np.repeat(np.arange(n_forks), n_branches), self.roots * 0 - 1])
        if (
            self.features.min(initial=0) < 0
            or (n_branches < np.where(np.isnan(self.thresholds), needed, 3)).any()
            or not (self.design.tables >= 0).all()
            or ((links >= 0) & (links <= owners)).any()
            or not -self.values.shape[0] <= links.min() <= links.max() < n_forks
        ):
            raise ValueError("its trees are malformed")
        self._is_checked = True

    def _combine(self, leaves: np.ndarray) -> Floats:
        n_rows, n_trees = leaves.shape
        if self._link == Aggregation.WEIGHTED_MEDIAN:
            values = self.values[leaves.ravel()].toarray().reshape(leaves.shape)
            order = values.argsort(axis=1)
            middle = (self._weights[order].cumsum(axis=1) >= self._weights.sum() / 2).argmax(axis=1)
            return np.take_along_axis(values, order, 1)[np.arange(n_rows), middle, None]
        parts = np.tile(self._weights, n_rows), leaves.ravel(), np.arange(n_rows + 1) * n_trees
        sums = (csr_array(parts, (n_rows, self.values.shape[0])) @ self.values).toarray()
        sums += self._base
        if self._link == Aggregation.EXP:
            return np.exp(sums)
        return softmax(sums, axis=1) if self._link == Aggregation.SOFTMAX else sums


class ForestMethod(Method):
    def load(self, arrays: Arrays) -> Estimator:
        return Forest(arrays)
