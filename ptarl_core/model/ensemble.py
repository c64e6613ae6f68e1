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


def _line(numbers: Value | None, rows: GraphRows, weights: np.ndarray, bias: np.ndarray) -> Value:
    """`weights` has a row for each of `numbers`, and then one for each category of each column."""
    sizes, parts = rows.spec.inputs.cardinalities, []
    n = len(weights) - sum(sizes)
    if numbers:
        parts.append(numbers @ weights[:n] + bias)
    if categories := rows.categories:
        graph, codes = categories.graph, categories + np.cumsum([n, *sizes[:-1]])
        ones = np.ones(len(sizes), np.float32)
        parts.append(graph.op("MatMul", ones, graph.op("Gather", weights, codes)))
    return reduce(add, parts) if numbers else parts[0] + bias


def _shared(folds: list[Weights], name: str) -> np.ndarray:
    array = folds[0].read_any(name).astype(np.float32)
    if array.ndim != 2 or not all(np.array_equal(x.read_any(name), array) for x in folds):
        raise ValueError(f"the folds' {name} are not one matrix")
    return array


def _emit_splines(rows: GraphRows, folds: list[Weights], factor: float) -> Value:
    inputs, n_outputs, knots = rows.spec.inputs, rows.spec.n_outputs, _shared(folds, "knots")
    shape = knots.size + sum(inputs.cardinalities), n_outputs
    weights = reduce(add, (fold.read("weights", *shape) for fold in folds)) * np.float32(factor)
    bias = reduce(add, (fold.read("bias", n_outputs) for fold in folds)) * np.float32(factor)
    knots = knots.reshape(inputs.n_numbers, knots.shape[1])
    hinges = rows.numbers and (rows.numbers.reshape(0, 0, 1) - knots).op("Relu")
    return _line(hinges and hinges.reshape(0, knots.size), rows, weights, bias)


def _emit_kernel(rows: GraphRows, folds: list[Weights], factor: float) -> Value:
    """The squared distances to all folds' landmarks are one line, but for the numbers' squares."""
    n, n_outputs = rows.spec.inputs.n_numbers, rows.spec.n_outputs
    landmarks, width = _shared(folds, "landmarks").T, n + sum(rows.spec.inputs.cardinalities)
    size = landmarks.shape[1]
    squares = np.stack([fold.read("scales", width) ** 2 for fold in folds], axis=1)
    slopes = (np.arange(width) >= n)[:, None] - 2 * landmarks  # a category's 1 is its own square
    weights = (squares[:, :, None] * slopes[:, None]).reshape(width, -1)
    x = _line(rows.numbers, rows, weights, (squares.T @ landmarks**2).ravel())
    if rows.numbers:
        own = ((rows.numbers * rows.numbers) @ squares[:n]).reshape(0, len(folds), 1)
        x = (x.reshape(0, len(folds), size) + own).reshape(0, len(folds) * size)
    duals = np.vstack([fold.read("weights", size, n_outputs) for fold in folds])
    bias = reduce(add, (fold.read("bias", n_outputs) for fold in folds))
    kernel = x.op("Relu").op("Sqrt").op("Neg").op("Exp")
    return kernel @ (np.float32(factor) * duals) + np.float32(factor) * bias


def _emit_trend(rows: GraphRows, folds: list[Weights], factor: float) -> Value:
    """A line, plus any trees; of the logarithm if the fold has `exp`."""
    assert rows.trends
    (trends, n), sizes, n_outputs = rows.trends, rows.spec.inputs.cardinalities, rows.spec.n_outputs
    answers = []
    for fold in folds:
        weights = fold.read("line.weights", n + sum(sizes), n_outputs)
        x = _line(trends, rows, weights, fold.read("line.bias", n_outputs))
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
    "splines": _emit_splines,
    "kernel": _emit_kernel,
    "trend": _emit_trend,
    "log_trend": _emit_trend,
    ENTITY: _emit_effects,
}
"""For each member that can answer inside a graph: the sum of its folds' outputs, times a factor."""
