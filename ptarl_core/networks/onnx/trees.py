"""The trees of an ensemble: as plain arrays, and as one ONNX operator."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
from onnx.numpy_helper import from_array

from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.network import GraphRows
from ptarl_core.networks.onnx.weights import Weights

MAX_DEPTH = 64

_BRANCH_LEQ = 0
_TENSORS = ("nodes_splits", "nodes_modes", "leaf_weights")


@dataclass(frozen=True)
class Trees:
    """Nodes are counted over all trees, each after its parent. A row goes left up to a threshold.

    Features are the numbers, and then columns that each look a category up in a table.
    """

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    """(n_nodes, 2), negative for a leaf."""
    leaves: np.ndarray
    """With `outputs` and `values`: what a leaf adds to which output."""
    outputs: np.ndarray
    values: np.ndarray
    sources: np.ndarray
    """The categorical feature that each added column reads."""
    tables: np.ndarray
    """The added columns' tables, end to end."""

    @classmethod
    def read(cls, weights: Weights) -> "Trees":
        return cls(*(weights.read_any(field.name) for field in fields(cls)))

    def levels(self) -> list[np.ndarray]:
        """The forks at each depth."""
        level, n_reached, levels = self.roots, 0, []
        for _ in range(MAX_DEPTH + 1):
            if (n_reached := n_reached + len(level)) > len(self.features):
                break
            levels.append(forks := level[self.children[level, 0] >= 0])
            level = self.children[forks].ravel()
        if len(level) or n_reached != len(self.features) or (np.diff(self.roots) <= 0).any():
            raise ValueError("its trees are malformed")  # the runtime would recurse without bound
        return levels


def _layers(trees: Trees, n_outputs: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Entries, one a leaf, and the forks above them. In ONNX a leaf adds to one output only."""
    order, levels = np.argsort(trees.leaves, kind="stable"), trees.levels()
    ranks = np.arange(len(order)) - np.searchsorted(trees.leaves[order], trees.leaves[order])
    if ranks.max() >= n_outputs or (trees.children[trees.leaves, 0] >= 0).any():
        raise ValueError("its trees are malformed")
    for rank in range(ranks.max() + 1):
        entries, is_kept = order[ranks == rank], np.zeros(len(trees.features), bool)
        is_kept[trees.leaves[entries]] = True
        for forks in reversed(levels):
            is_kept[forks] = is_kept[trees.children[forks]].any(axis=1)
        is_fork = trees.children[:, 0] >= 0
        is_fork[trees.roots] = True  # a tree of one leaf needs a fork to hang it on
        yield entries, np.flatnonzero(is_kept & is_fork)


def emit_trees(rows: GraphRows, folds: list[Weights], factor: float) -> Value:
    """The sum over all their trees, times `factor`: (n_rows, n_outputs).

    TreeEnsemble takes under half the memory of the older TreeEnsembleRegressor.
    """
    groups, inputs, n_outputs = list(map(Trees.read, folds)), rows.spec.inputs, rows.spec.n_outputs
    # The first leaf adds nothing. It stands for the branches that a layer leaves out.
    parts: dict[str, list[np.ndarray]] = {
        "leaf_targetids": [np.zeros(1, np.int64)],
        "leaf_weights": [np.zeros(1, np.float32)],
    }
    n_forks, n_leaves, n_added = 0, 1, 0
    for trees in groups:
        features = trees.features + n_added * (trees.features >= inputs.n_numbers)
        for entries, forks in _layers(trees, n_outputs):
            as_fork, as_leaf = np.full(len(features), -1), np.zeros(len(features), np.int64)
            as_fork[forks] = n_forks + np.arange(len(forks))
            as_leaf[trees.leaves[entries]] = n_leaves + np.arange(len(entries))
            is_lone = trees.children[forks, 0] < 0
            children = np.where(is_lone, forks, trees.children[forks].T)
            is_leaf = is_lone | (as_fork[children] < 0)
            left, right = np.where(is_leaf, as_leaf[children], as_fork[children])
            layer = {  # older runtimes abort on a fork with one leaf twice, so lone leaves go left
                "tree_roots": (roots := as_fork[trees.roots])[roots >= 0],
                "nodes_featureids": np.where(is_lone, 0, features[forks]),
                "nodes_splits": np.where(is_lone, np.float32(np.inf), trees.thresholds[forks]),
                "nodes_truenodeids": left,
                "nodes_falsenodeids": np.where(is_lone, 0, right),
                "nodes_trueleafs": is_leaf[0].astype(np.int8),
                "nodes_falseleafs": is_leaf[1].astype(np.int8),
                "leaf_targetids": trees.outputs[entries],
                "leaf_weights": trees.values[entries] * np.float32(factor),
            }
            n_forks, n_leaves = n_forks + len(forks), n_leaves + len(entries)
            for name, array in layer.items():
                parts.setdefault(name, []).append(array)
        n_added += len(trees.sources)
    lists = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    sizes_of = {"nodes_featureids": inputs.n_numbers + n_added, "leaf_targetids": n_outputs}
    if not all(0 <= lists[name].min() <= lists[name].max() < n for name, n in sizes_of.items()):
        raise ValueError("its trees read or write what is not there")
    _part_root_children(lists)
    lists["nodes_modes"] = np.full(n_forks, _BRANCH_LEQ, np.uint8)
    tensors = {name: from_array(lists.pop(name)) for name in _TENSORS}
    columns = [] if rows.numbers is None else [rows.numbers]
    if (categories := rows.categories) is not None and n_added:
        sources = np.concatenate([trees.sources for trees in groups])
        tables = np.concatenate([trees.tables for trees in groups])
        sizes = np.array(inputs.cardinalities)[sources]
        places = categories.op("Gather", sources, axis=1) + (sizes.cumsum() - sizes)
        columns.append(categories.graph.op("Gather", tables, places))
    matrix = columns[0].graph.concat(columns, axis=1)
    return matrix.op("TreeEnsemble", domain="ai.onnx.ml", n_targets=n_outputs, **lists, **tensors)


def _part_root_children(lists: dict[str, np.ndarray]) -> None:
    """ONNX Runtime 1.21 to 1.23 takes a root whose two child ids are equal for a leaf.

    One child is then a leaf and the other a fork, so the leaf gets a copy with an id of its own.
    """
    for side in ("true", "false"):
        roots, ids = lists["tree_roots"], lists[f"nodes_{side}nodeids"]
        is_clash = lists["nodes_truenodeids"][roots] == lists["nodes_falsenodeids"][roots]
        roots = roots[is_clash & (lists[f"nodes_{side}leafs"][roots] == 1)]
        copied, ids[roots] = ids[roots], len(lists["leaf_weights"]) + np.arange(len(roots))
        for name in ("leaf_targetids", "leaf_weights"):
            lists[name] = np.append(lists[name], lists[name][copied])
