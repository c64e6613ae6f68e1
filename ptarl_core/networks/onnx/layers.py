"""The layers that backbones are made of, in evaluation mode, as ONNX operators."""

from functools import singledispatch
from typing import Any

import numpy as np
import torch
from rtdl_num_embeddings import LinearEmbeddings, PiecewiseLinearEmbeddings
from rtdl_revisiting_models import MLP as ReferenceMLP
from torch import nn

from ptarl_core.errors import NotSupportedError
from ptarl_core.networks.onnx.graph import Value


@singledispatch
def emit(module: Any, x: Value) -> Value:
    raise NotSupportedError(f"A {type(module).__name__} has no ONNX form.")


@emit.register(nn.Identity)
@emit.register(nn.Dropout)
@emit.register(nn.AlphaDropout)
def _nothing(_: nn.Module, x: Value) -> Value:
    return x


@emit.register(nn.ReLU)
def _relu(_: nn.ReLU, x: Value) -> Value:
    return x.op("Relu")


@emit.register(nn.SELU)
def _selu(_: nn.SELU, x: Value) -> Value:
    return x.op("Selu")


@emit.register(nn.Sequential)
@emit.register(nn.ModuleList)
def _in_turn(modules: nn.Sequential, x: Value) -> Value:
    for module in modules:
        x = emit(module, x)
    return x


@emit.register(nn.Linear)
def _linear(layer: nn.Linear, x: Value) -> Value:
    x = x @ layer.weight.T
    return x if layer.bias is None else x + layer.bias


@emit.register(nn.BatchNorm1d)
def _batch_norm(layer: Any, x: Value) -> Value:
    x = (x - layer.running_mean) * (layer.running_var + layer.eps).rsqrt()
    return x * layer.weight + layer.bias if layer.affine else x


@emit.register(nn.LayerNorm)
def _layer_norm(layer: nn.LayerNorm, x: Value) -> Value:
    return x.op("LayerNormalization", layer.weight, layer.bias, epsilon=layer.eps)


@emit.register(LinearEmbeddings)
def _linear_embeddings(layer: Any, x: Value) -> Value:
    return x.reshape(0, 0, 1) * layer.weight + layer.bias


@emit.register(PiecewiseLinearEmbeddings)
def _piecewise_linear_embeddings(layer: Any, x: Value) -> Value:
    """The bins below a number are full, so their sum is looked up rather than multiplied out."""
    # Of a feature with fewer bins than the most, the last stands at the end, after padding.
    slopes, shifts, steps = layer.impl.weight, layer.impl.bias, layer.linear.weight
    n_features, n_bins = slopes.shape
    is_inner = (slopes != 0) & (torch.arange(n_bins) < n_bins - 1)
    ends = torch.where(is_inner, (1 - shifts) / slopes, torch.inf)
    inner_steps = steps * is_inner[..., None]
    below = inner_steps.double().cumsum(dim=1).float() - inner_steps

    passed = x.reshape(0, 0, 1).op("GreaterOrEqual", ends).cast(np.float32)
    own = passed.op("ReduceSum", np.array([2]), keepdims=0).cast(np.int64)
    own = own + torch.arange(n_features) * n_bins

    def of_own_bin(table: torch.Tensor) -> Value:
        table = table.view(n_features, n_bins, -1)
        table = torch.where(is_inner[..., None], table, table[:, -1:])
        return x.graph.op("Gather", table.flatten(0, 1), own)

    filled = x.reshape(0, 0, 1) * of_own_bin(slopes) + of_own_bin(shifts)
    return filled * of_own_bin(steps) + of_own_bin(below) + emit(layer.linear0, x)


@emit.register(ReferenceMLP)
def _blocks(module: Any, x: Value) -> Value:
    return emit(module.blocks, x)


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
