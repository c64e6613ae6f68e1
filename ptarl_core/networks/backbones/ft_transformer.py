from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Cost, Depth, Rate
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import attend, layer_norm, linear
from ptarl_core.networks.onnx.weights import Weights


class FTTransformerParams(Record):
    n_blocks: Depth = 3
    """Transformer blocks."""
    d_block: int = Field(192, ge=2, le=1024)
    """The width of a token."""
    n_heads: int = Field(8, ge=1, le=64)
    d_hidden_multiplier: float = Field(4 / 3, ge=0.5, le=8)
    """The feed-forward width, over `d_block`."""
    attention_dropout: Rate = 0.2
    dropout: Rate = 0.1
    """Dropout in the feed-forward layers."""
    residual_dropout: Rate = 0.0

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.d_block % self.n_heads:
            raise ValueError("d_block must be a multiple of n_heads")
        return self


class FTTransformer(Backbone):
    """FT-Transformer (Gorishniy et al. 2021) at its default size. z comes from the [CLS] token."""

    Params = FTTransformerParams
    training_defaults: ClassVar[dict[str, float]] = {"learning_rate": 1e-4}
    takes_tokens = True

    def cost(self, inputs: Inputs, params: FTTransformerParams) -> Cost:
        n, d = inputs.n_features + 1, params.d_block
        d_hidden = int(d * params.d_hidden_multiplier)
        a_row = params.n_blocks * n * (8 * d + 4 * d_hidden + 3 * params.n_heads * n)
        return Cost(params.n_blocks * d * (4 * d + 3 * d_hidden), a_row, d, d)

    def emit(
        self, inputs: Inputs, params: FTTransformerParams, weights: Weights, x: Value
    ) -> Value:
        d = params.d_block
        cls = x.slice(1, 0, 1) * np.float32(0) + weights.read("cls", d)
        x = x.graph.concat([cls, x], axis=1)
        for n in range(params.n_blocks):
            block = weights.under(f"body.blocks.{n}")
            queries = keys = layer_norm(block.under("attention_normalization"), x, d) if n else x
            if n == params.n_blocks - 1:  # only [CLS] is read after it
                x, queries = x.slice(1, 0, 1), keys.slice(1, 0, 1)
            x = x + _attention(params, block.under("attention"), queries, keys)
            normalized = layer_norm(block.under("ffn_normalization"), x, d)
            x = x + _feed_forward(params, block.under("ffn"), normalized)
        return layer_norm(weights.under("normalization"), x.op("Flatten"), d).op("Relu")


def _attention(params: FTTransformerParams, weights: Weights, queries: Value, keys: Value) -> Value:
    d, n_heads = params.d_block, params.n_heads
    query = linear(weights.under("W_q"), queries, d, d) * np.float32((d // n_heads) ** -0.5)
    key, value = (linear(weights.under(name), keys, d, d) for name in ("W_k", "W_v"))
    attended = attend([query, key, value], n_heads)
    return linear(weights.under("W_out"), attended, d, d) if n_heads > 1 else attended


def _feed_forward(params: FTTransformerParams, weights: Weights, x: Value) -> Value:
    d, half = params.d_block, int(params.d_block * params.d_hidden_multiplier)
    hidden = linear(weights.under("linear1"), x, d, 2 * half)
    gated = hidden.slice(2, 0, half) * hidden.slice(2, half, 2 * half).op("Relu")
    return linear(weights.under("linear2"), gated, half, d)
