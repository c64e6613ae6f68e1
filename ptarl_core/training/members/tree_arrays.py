"""From LightGBM's and scikit-learn's trees to the arrays that a model file holds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.classical.design import Design
from ptarl_core.classical.forest import below_in_32_bits
from ptarl_core.networks.onnx.trees import Trees
from ptarl_core.tables.table import Floats


@dataclass(frozen=True)
class Nodes:
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    values: np.ndarray
    """(n_nodes, n_outputs)"""


def nodes_of_booster(dump: dict[str, Any], start: Floats, n_outputs: int) -> Iterator[Nodes]:
    for number, tree in enumerate(dump["tree_info"]):
        nodes, children = [tree["tree_structure"]], []
        for node in nodes:  # which grows as it is read
            is_fork = "left_child" in node
            children.append((len(nodes), len(nodes) + 1) if is_fork else (-1, -1))
            nodes += [node["left_child"], node["right_child"]] if is_fork else []
        features, thresholds, leaves = (
            np.array([node.get(key, 0) for node in nodes])
            for key in ("split_feature", "threshold", "leaf_value")
        )
        values = np.zeros((len(nodes), n_outputs))
        values[:, number % len(start) - len(start)] = leaves + (
            start[number] if number < len(start) else 0
        )
        yield Nodes(features, thresholds, np.array(children), values)


def nodes_of_extra_tree(estimator: Any, n_outputs: int, share: float) -> Nodes:
    tree = estimator.tree_
    values = np.zeros((tree.node_count, n_outputs))
    values[:, getattr(estimator, "classes_", [0])] = tree.value[:, 0] * share
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    return Nodes(tree.feature, tree.threshold, children, values)


def pack(grown: Iterable[Nodes], design: Design) -> Arrays:
    trees = list(grown)
    roots = np.cumsum([0, *(len(tree.features) for tree in trees)])[:-1]
    linked = (
        np.where(t.children < 0, -1, t.children + root)
        for t, root in zip(trees, roots, strict=True)
    )
    children, values = np.concatenate(list(linked)), np.concatenate([t.values for t in trees])
    is_given = values != 0
    is_given[:, -1] |= ~is_given.any(axis=1)  # every leaf needs an entry
    leaves, outputs = np.nonzero(is_given & (children[:, :1] < 0))
    packed = Trees(
        roots=roots.astype(np.int32),
        features=np.concatenate([tree.features for tree in trees]).astype(np.int32),
        thresholds=below_in_32_bits(np.concatenate([tree.thresholds for tree in trees])),
        children=children.astype(np.int32),
        leaves=leaves.astype(np.int32),
        outputs=outputs.astype(np.int32),
        values=values[leaves, outputs].astype(np.float32),
        sources=design.sources,
        tables=design.tables,
    )
    return vars(packed)
