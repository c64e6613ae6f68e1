"""The ONNX operator for trees, held to scikit-learn's own answers."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from sklearn.tree import ExtraTreeClassifier

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.backbones.mlp import MLP
from ptarl_core.networks.onnx.graph import Graph
from ptarl_core.networks.onnx.network import GraphRows
from ptarl_core.networks.onnx.trees import emit_trees
from ptarl_core.networks.onnx.weights import Weights
from ptarl_core.networks.spec import NetworkSpec
from ptarl_core.training.members.tree_arrays import nodes_of_extra_tree, pack

RNG = np.random.default_rng(0)
X = RNG.integers(6, size=(300, 3)).astype(np.float32)  # rows repeat, so leaves mix classes
Y = RNG.integers(4, size=300)
NO_CATEGORIES = SimpleNamespace(sources=np.zeros(0, np.int32), tables=np.zeros(0, np.float32))


def packed(estimators):
    return pack([nodes_of_extra_tree(own, 4, 1) for own in estimators], NO_CATEGORIES)


def graph_of(folds, factor):
    graph, inputs = Graph(), Inputs(n_numbers=3, cardinalities=[], bins=None)
    spec = NetworkSpec("mlp", MLP.Params(), inputs, 4, None)
    rows = GraphRows(spec, graph.input("x", np.float32, 3), None)
    graph.output("sums", emit_trees(rows, list(map(Weights, folds)), factor), np.float32, 4)
    return graph.to_bytes()


def run(folds, factor=1):
    return onnxruntime.InferenceSession(graph_of(folds, factor)).run(None, {"x": X})[0]


@pytest.mark.parametrize(
    "options",
    [{}, {"max_depth": 1}, {"min_samples_leaf": 5}, {"min_samples_split": 1000}],
    ids=["grown in full", "stumps", "mixed leaves", "lone leaves"],
)
def test_the_sum_is_that_of_the_trees(options):
    first = [ExtraTreeClassifier(random_state=seed, **options).fit(X, Y) for seed in range(3)]
    second = [ExtraTreeClassifier(random_state=3).fit(X, Y), first[0]]
    expected = sum(0.5 * tree.predict_proba(X) for tree in first + second)
    assert run([packed(first), packed(second)], 0.5) == pytest.approx(expected, abs=1e-5)


def test_no_root_has_two_children_of_one_id():
    """ONNX Runtime 1.21 to 1.23 would take it for a leaf. Small trees have the most chances."""
    for seed in range(40):
        trees = [
            ExtraTreeClassifier(random_state=seed + n, max_leaf_nodes=3 + seed % 3).fit(X, Y)
            for n in range(3)
        ]
        node = onnx.load_from_string(graph_of([packed(trees)], 1)).graph.node[0]
        lists = {attribute.name: np.array(attribute.ints) for attribute in node.attribute}
        roots = lists["tree_roots"]
        assert (lists["nodes_truenodeids"][roots] != lists["nodes_falsenodeids"][roots]).all()
        expected = sum(tree.predict_proba(X) for tree in trees)
        assert run([packed(trees)]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("fault", ["a fork has a value", "one leaf has them all"])
def test_values_that_belong_to_no_leaf_are_refused(fault):
    trees = packed([ExtraTreeClassifier(random_state=0).fit(X, Y)])
    leaves = trees["leaves"].copy()
    if fault == "a fork has a value":
        leaves[0] = 0
    else:
        leaves[:] = leaves[0]
    with pytest.raises(ValueError, match="malformed"):
        run([trees | {"leaves": leaves}])
