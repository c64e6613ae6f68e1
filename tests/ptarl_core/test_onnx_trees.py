"""The ONNX operator for trees, held to scikit-learn's own answers."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from sklearn.tree import ExtraTreeClassifier

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Graph
from ptarl_core.networks.onnx.trees import emit_trees
from ptarl_core.training.tree_arrays import nodes_of_extra_tree, pack

RNG = np.random.default_rng(0)
X = RNG.integers(6, size=(300, 3)).astype(np.float32)  # rows repeat, so leaves mix classes
Y = RNG.integers(4, size=300)
NO_CATEGORIES = SimpleNamespace(sources=np.zeros(0, np.int32), tables=np.zeros(0, np.float32))


def packed(estimators):
    return pack([nodes_of_extra_tree(own, 4, 1) for own in estimators], NO_CATEGORIES)


def run(groups):
    graph, inputs = Graph(), Inputs(n_numbers=3, cardinalities=[], bins=None)
    sums = emit_trees(groups, inputs, 4, graph.input("x", np.float32, 3), None)
    graph.output("sums", sums, np.float32, 4)
    return onnxruntime.InferenceSession(graph.to_bytes()).run(None, {"x": X})[0]


@pytest.mark.parametrize(
    "options",
    [{}, {"max_depth": 1}, {"min_samples_leaf": 5}, {"min_samples_split": 1000}],
    ids=["grown in full", "stumps", "mixed leaves", "lone leaves"],
)
def test_the_sum_is_that_of_the_trees(options):
    first = [ExtraTreeClassifier(random_state=seed, **options).fit(X, Y) for seed in range(3)]
    second = [ExtraTreeClassifier(random_state=3).fit(X, Y), first[0]]
    expected = sum(0.5 * own.predict_proba(X) for own in first)
    expected += sum(2 * own.predict_proba(X) for own in second)
    assert run([(packed(first), 0.5), (packed(second), 2)]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("fault", ["a fork has a value", "one leaf has them all"])
def test_values_that_belong_to_no_leaf_are_refused(fault):
    trees = packed([ExtraTreeClassifier(random_state=0).fit(X, Y)])
    leaves = trees.leaves.copy()
    if fault == "a fork has a value":
        leaves[0] = 0
    else:
        leaves[:] = leaves[0]
    with pytest.raises(ValueError, match="malformed"):
        run([(replace(trees, leaves=leaves), 1)])
