"""A model is an ensemble: the weighted sum of its members, each the mean of its folds."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import add

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.base.tensor_file import Arrays, prefixed
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.network import GraphRows, emit_networks
from ptarl_core.networks.onnx.trees import emit_trees
from ptarl_core.networks.onnx.weights import Weights

NETWORK = "network"
ENTITY = "entity"
"""Known entities' effects. They are added to the other members, and have no share of the weight."""


class Ensemble(Record):
    weights: dict[str, float]
    """By member."""
    shift: list[float] = [0.0]
    """What is added to each output, or to all."""

    def combine(self, outputs: Iterable[np.ndarray]) -> np.ndarray:
        """`outputs` are the members', in their order."""
        weighted = (weight * x for weight, x in zip(self.weights.values(), outputs, strict=True))
        return sum(weighted, np.array(self.shift))

    @property
    def total(self) -> float:
        return sum(weight for name, weight in self.weights.items() if name != ENTITY)

    def shares(self) -> dict[str, float]:
        return {name: x / self.total for name, x in self.weights.items() if name != ENTITY}


def member_tensors(members: Mapping[str, list[Arrays]]) -> Arrays:
    """Each member's arrays for each of its folds, as a model file names them."""
    tensors: Arrays = {}
    for name, folds in members.items():
        for k, arrays in enumerate(folds):
            tensors |= prefixed(f"{name}/{k}", arrays)
    return tensors


def _emit_extra_trees(rows: GraphRows, folds: list[Weights], factor: float) -> Value:
    if (n_classes := rows.spec.n_outputs) == 1:
        return emit_trees(rows, folds, factor)
    # They give probabilities, of which some are 0.
    probabilities = emit_trees(rows, folds, 1 / len(folds)) + np.float32(0.03 / n_classes)
    return probabilities.op("Log") * np.float32(factor * len(folds))


def _emit_trend(rows: GraphRows, folds: list[Weights], factor: float) -> Value:
    """A line, plus any trees; of the logarithm if the fold has `exp`."""
    assert rows.trends
    (trends, n), sizes, n_outputs = rows.trends, rows.spec.inputs.cardinalities, rows.spec.n_outputs
    answers = []
    for fold in folds:
        weights = fold.read("line.weights", n + sum(sizes), n_outputs)
        x = trends @ weights[:n] + fold.read("line.bias", n_outputs)
        if rows.categories:
            codes = rows.categories + np.cumsum([n, *sizes[:-1]])
            x += x.graph.op(
                "MatMul", np.ones(len(sizes), np.float32), x.graph.op("Gather", weights, codes)
            )
        if fold.has("roots"):
            x += emit_trees(rows, [fold], 1.0)
        if fold.has("exp"):
            scale, mean, largest, shift = fold.read("exp", 4)
            x = (x * scale + mean).op("Min", largest).op("Exp") - shift
        answers.append(x)
    return reduce(add, answers) * np.float32(factor)


def _emit_effects(rows: GraphRows, folds: list[Weights], factor: float) -> Value:
    assert rows.entities
    (codes, n_codes), (fold,) = rows.entities, folds
    effects = fold.read("effects", n_codes, rows.spec.n_outputs) * np.float32(factor)
    return codes.graph.op("Gather", effects, codes.reshape(-1))


EMITTERS: dict[str, Callable[[GraphRows, list[Weights], float], Value]] = {
    NETWORK: emit_networks,
    "boosted_trees": emit_trees,
    "extra_trees": _emit_extra_trees,
    "trend": _emit_trend,
    "log_trend": _emit_trend,
    ENTITY: _emit_effects,
}
"""For each member that can answer inside a graph: the sum of its folds' outputs, times a factor."""
