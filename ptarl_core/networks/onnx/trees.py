"""The trees of an ensemble: as plain arrays, and as one ONNX operator."""

from dataclasses import dataclass, fields

import numpy as np

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.weights import Weights

MAX_DEPTH = 64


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
        trees = cls(*(weights.read_any(field.name) for field in fields(cls)))
        level, n_reached = trees.roots, 0
        for _ in range(MAX_DEPTH + 1):
            if (n_reached := n_reached + len(level)) > len(trees.features):
                break
            level = (below := trees.children[level])[below[:, 0] >= 0].ravel()
        if len(level) or n_reached != len(trees.features) or (np.diff(trees.roots) <= 0).any():
            raise ValueError("its trees are malformed")  # the runtime would recurse without bound
        return trees


def emit_trees(
    groups: list[tuple[Trees, float]],
    inputs: Inputs,
    n_outputs: int,
    numbers: Value | None,
    categories: Value | None,
) -> Value:
    """The sum over all trees, each group's times its factor: (n_rows, n_outputs)."""
    parts: dict[str, list[np.ndarray]] = {}
    n_trees = n_added = 0
    for trees, factor in groups:
        nodes = np.arange(len(trees.features))
        tree_of = np.searchsorted(trees.roots, nodes, "right") - 1
        root, is_fork = trees.roots[tree_of], trees.children[:, 0] >= 0
        left, right = np.where(is_fork, trees.children.T - root, 0)
        features = trees.features + n_added * (trees.features >= inputs.n_numbers)
        own = {
            "nodes_treeids": tree_of + n_trees,
            "nodes_nodeids": nodes - root,
            "nodes_featureids": np.where(is_fork, features, 0),
            "nodes_values": trees.thresholds,
            "nodes_modes": np.array([b"LEAF", b"BRANCH_LEQ"], object)[is_fork.astype(np.int8)],
            "nodes_truenodeids": left,
            "nodes_falsenodeids": right,
            "target_treeids": tree_of[trees.leaves] + n_trees,
            "target_nodeids": (nodes - root)[trees.leaves],
            "target_ids": trees.outputs,
            "target_weights": trees.values * np.float32(factor),
        }
        n_trees, n_added = n_trees + len(trees.roots), n_added + len(trees.sources)
        for name, array in own.items():
            parts.setdefault(name, []).append(array)
    lists = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    for name, size in (("nodes_featureids", inputs.n_numbers + n_added), ("target_ids", n_outputs)):
        if not 0 <= lists[name].min() <= lists[name].max() < size:
            raise ValueError("its trees read or write what is not there")
    columns = [] if numbers is None else [numbers]
    if categories is not None and n_added:
        sources = np.concatenate([trees.sources for trees, _ in groups])
        tables = np.concatenate([trees.tables for trees, _ in groups])
        sizes = np.array(inputs.cardinalities)[sources]
        places = categories.op("Gather", sources, axis=1) + (sizes.cumsum() - sizes)
        columns.append(categories.graph.op("Gather", tables, places))
    rows = columns[0].graph.concat(columns, axis=1)
    return rows.op("TreeEnsembleRegressor", domain="ai.onnx.ml", n_targets=n_outputs, **lists)
