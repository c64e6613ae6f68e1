"""Each layer and backbone in evaluation mode, as ONNX operators."""

from functools import singledispatch
from typing import Any

import numpy as np
import torch
from rtdl_num_embeddings import LinearEmbeddings, PiecewiseLinearEmbeddings
from rtdl_revisiting_models import MLP as ReferenceMLP
from torch import nn

from ptarl_core.errors import NotSupportedError
from ptarl_core.networks.backbones.autoint import AutoInt, InteractingLayer
from ptarl_core.networks.backbones.dcnv2 import DCNv2
from ptarl_core.networks.backbones.embedding import FeatureEmbedding
from ptarl_core.networks.backbones.ft_transformer import FTTransformer
from ptarl_core.networks.backbones.mlp import MLP
from ptarl_core.networks.backbones.resnet import ResNet
from ptarl_core.networks.backbones.snn import SNN
from ptarl_core.networks.backbones.tabm import TabM
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork


@torch.no_grad()
def emit_network(network: PlainNetwork, numbers: Value | None, categories: Value | None) -> Value:
    """The members' mean coordinates; with no P-Space, their mean output."""
    backbone = network.backbone
    z = emit(backbone, _embed(backbone.embedding, numbers, categories))
    if isinstance(network, PSpaceNetwork):
        estimator = network.estimator
        logits = emit(estimator.output, emit(estimator.hidden, z))
        if estimator.linear is not None:
            logits = logits + emit(estimator.linear, z)
        result, width = logits.op("Softmax"), len(network.prototypes)
    else:
        result, width = emit(network.head, z), network.head.out_features
    # ReduceMean adds in an order that depends on the batch, and a row's answer must not.
    n_members = getattr(backbone, "n_members", 1)
    by_member = result.reshape(-1, n_members, width).op("CumSum", np.int64(1))
    return by_member.slice(1, n_members - 1, n_members).op("Flatten") / np.float32(n_members)


def _embed(embedding: FeatureEmbedding, numbers: Value | None, categories: Value | None) -> Value:
    parts = []
    if numbers is not None:
        parts.append(numbers if embedding.numbers is None else emit(embedding.numbers, numbers))
    if categories is not None and embedding.categories is not None:
        codes = categories + embedding.offsets
        parts.append(codes.graph.op("Gather", embedding.categories.weight, codes))
    if not embedding.tokens:
        parts = [part.op("Flatten") for part in parts]
    return parts[0].graph.concat(parts, axis=1)


@singledispatch
def emit(module: Any, x: Value) -> Value:
    """A backbone takes its embedding's output, and gives (n_rows * n_members, d_out)."""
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


@emit.register(MLP)
@emit.register(SNN)
def _body(backbone: MLP, x: Value) -> Value:
    return emit(backbone.body, x)


@emit.register(TabM)
def _tabm(backbone: TabM, x: Value) -> Value:
    x = (x.reshape(0, 1, -1) * backbone.body.affine.weight).reshape(-1, backbone.embedding.d_out)
    z = emit(backbone.body.blocks, x).reshape(-1, backbone.n_members, backbone.d_out)
    return (z * backbone.output_scale).reshape(-1, backbone.d_out)


@emit.register(ResNet)
def _resnet(backbone: ResNet, x: Value) -> Value:
    x = emit(backbone.body.input_projection, x)
    for block in backbone.body.blocks:
        x = x + emit(block, x)
    return emit(backbone.normalization, x).op("Relu")


@emit.register(DCNv2)
def _dcnv2(backbone: DCNv2, embedded: Value) -> Value:
    x = embedded
    for layer in backbone.cross:
        x = embedded * emit(layer, x) + x
    return emit(backbone.deep, x)


@emit.register(InteractingLayer)
def _interacting_layer(layer: InteractingLayer, x: Value) -> Value:
    *parts, residual = (x @ weight.T for weight in layer.projection.weight.chunk(4))
    return (_attend(parts, layer.n_heads) + residual).op("Relu")


@emit.register(AutoInt)
def _autoint(backbone: AutoInt, x: Value) -> Value:
    return emit(backbone.body, x).op("Flatten")


@emit.register(FTTransformer)
def _ft_transformer(backbone: FTTransformer, tokens: Value) -> Value:
    cls = tokens.slice(1, 0, 1) * np.float32(0) + backbone.cls
    x = tokens.graph.concat([cls, tokens], axis=1)
    for block in backbone.body.blocks:
        attention, ffn = block["attention"], block["ffn"]
        keys = x
        if "attention_normalization" in block:
            keys = emit(block["attention_normalization"], x)
        queries = keys
        if block is backbone.body.blocks[-1]:  # only [CLS] is read after it
            x, queries = x.slice(1, 0, 1), keys.slice(1, 0, 1)
        scale = np.float32((backbone.d_out // attention._n_heads) ** -0.5)
        query = emit(attention.W_q, queries) * scale
        parts = [query, emit(attention.W_k, keys), emit(attention.W_v, keys)]
        attended = _attend(parts, attention._n_heads)
        x = x + (attended if attention.W_out is None else emit(attention.W_out, attended))
        hidden = emit(ffn.linear1, emit(block["ffn_normalization"], x))
        half = ffn.linear2.in_features
        gated = hidden.slice(2, 0, half) * hidden.slice(2, half, 2 * half).op("Relu")
        x = x + emit(ffn.linear2, gated)
    return emit(backbone.normalization, x.op("Flatten")).op("Relu")


def _attend(parts: list[Value], n_heads: int) -> Value:
    query, key, value = (part.reshape(0, 0, n_heads, -1) for part in parts)
    weights = (query.transpose(0, 2, 1, 3) @ key.transpose(0, 2, 3, 1)).op("Softmax")
    return (weights @ value.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3).reshape(0, 0, -1)
