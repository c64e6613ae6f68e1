"""The first layer of every backbone: encoded features -> vectors."""

from itertools import accumulate

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.weights import Weights


class Inputs(Record):
    n_numbers: int
    cardinalities: list[int]
    bins: list[list[float]] | None = None
    """Each number's bin edges, where numbers have piecewise-linear embeddings."""

    @property
    def n_features(self) -> int:
        return self.n_numbers + len(self.cardinalities)

    def d_flat(self, d_embedding: int) -> int:
        n_bare = 0 if self.bins else self.n_numbers
        return n_bare + (self.n_features - n_bare) * d_embedding


def emit_embedding(
    inputs: Inputs,
    d: int,
    weights: Weights,
    numbers: Value | None,
    categories: Value | None,
    *,
    tokens: bool,
) -> Value:
    """(n_rows, n_features, d) as `tokens`, else (n_rows, inputs.d_flat(d))."""
    parts = []
    if numbers is not None:
        if inputs.bins:
            numbers = _piecewise_linear(weights.under("numbers"), numbers, inputs.bins, d)
        elif tokens:
            numbers = _linear(weights.under("numbers"), numbers, inputs.n_numbers, d)
        parts.append(numbers)
    if categories is not None:
        *starts, total = accumulate(inputs.cardinalities, initial=0)
        table = weights.read("categories.weight", total, d)
        parts.append(categories.graph.op("Gather", table, categories + np.array(starts, np.int64)))
    if not tokens:
        parts = [part.op("Flatten") for part in parts]
    return parts[0].graph.concat(parts, axis=1)


def _linear(weights: Weights, x: Value, n_features: int, d: int) -> Value:
    weight, bias = (weights.read(name, n_features, d) for name in ("weight", "bias"))
    return x.reshape(0, 0, 1) * weight + bias


def _piecewise_linear(weights: Weights, x: Value, bins: list[list[float]], d: int) -> Value:
    """The bins below a number are full, so their sum is looked up rather than multiplied out."""
    n_features, n_bins = len(bins), max(map(len, bins)) - 1
    slopes = weights.read("impl.weight", n_features, n_bins)
    shifts = weights.read("impl.bias", n_features, n_bins)
    steps = weights.read("linear.weight", n_features, n_bins, d)
    weights.skip("impl.mask", "impl.single_bin_mask")
    # Of a feature with fewer bins than the most, the last stands at the end, after padding.
    is_inner = (slopes != 0) & (np.arange(n_bins) < n_bins - 1)
    ends = np.divide(1 - shifts, slopes, out=np.full_like(slopes, np.inf), where=is_inner)
    inner_steps = steps * is_inner[..., None]
    below = inner_steps.cumsum(axis=1, dtype=np.float64).astype(np.float32) - inner_steps

    passed = x.reshape(0, 0, 1).op("GreaterOrEqual", ends).cast(np.float32)
    places = passed.op("ReduceSum", np.array([2]), keepdims=0).cast(np.int64)
    places = places + np.arange(n_features) * n_bins

    def of_own_bin(table: np.ndarray) -> Value:
        table = table.reshape(n_features, n_bins, -1)
        table = np.where(is_inner[..., None], table, table[:, -1:])
        return x.graph.op("Gather", table.reshape(n_features * n_bins, -1), places)

    filled = x.reshape(0, 0, 1) * of_own_bin(slopes) + of_own_bin(shifts)
    of_bins = filled * of_own_bin(steps) + of_own_bin(below)
    return of_bins + _linear(weights.under("linear0"), x, n_features, d)
