"""The layers that networks are made of, in evaluation mode, as ONNX operators."""

from itertools import pairwise

import numpy as np

from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.weights import Weights

_EPSILON = 1e-5  # torch's, in both normalisations


def linear(weights: Weights, x: Value, d_in: int, d_out: int, *, bias: bool = True) -> Value:
    x = x @ weights.read("weight", d_out, d_in).T
    return x + weights.read("bias", d_out) if bias else x


def relu_stack(weights: Weights, name: str, x: Value, widths: list[int]) -> Value:
    """`name` is each linear layer's, with {} for its number."""
    for n, sizes in enumerate(pairwise(widths)):
        x = linear(weights.under(name.format(n)), x, *sizes).op("Relu")
    return x


def batch_norm(weights: Weights, x: Value, d: int, *, affine: bool = True) -> Value:
    weights.skip("num_batches_tracked")
    scale = 1 / np.sqrt(weights.read("running_var", d) + np.float32(_EPSILON))
    x = (x - weights.read("running_mean", d)) * scale
    return x * weights.read("weight", d) + weights.read("bias", d) if affine else x


def layer_norm(weights: Weights, x: Value, d: int) -> Value:
    weight, bias = weights.read("weight", d), weights.read("bias", d)
    return x.op("LayerNormalization", weight, bias, epsilon=_EPSILON)


def attend(parts: list[Value], n_heads: int) -> Value:
    """`parts` are the queries, keys and values."""
    query, key, value = (part.reshape(0, 0, n_heads, -1) for part in parts)
    weights = (query.transpose(0, 2, 1, 3) @ key.transpose(0, 2, 3, 1)).op("Softmax")
    return (weights @ value.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3).reshape(0, 0, -1)


def mean_of_members(x: Value, n_members: int, width: int) -> Value:
    """(n_rows * n_members, width) -> (n_rows, width)"""
    # ReduceMean adds in an order that depends on the batch, and a row's answer must not.
    by_member = x.reshape(-1, n_members, width).op("CumSum", np.int64(1))
    return by_member.slice(1, n_members - 1, n_members).op("Flatten") / np.float32(n_members)


def mean_z(z: Value, n_members: int, d: int) -> Value:
    """The same for wide rows, where it is quicker."""
    if n_members == 1:
        return z
    even = np.full(n_members, 1 / n_members, np.float32)
    return z.graph.op("MatMul", even, z.reshape(-1, n_members, d))
