from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from rtdl_revisiting_models import FTTransformerBackbone
from torch import Tensor, nn

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Cost, Depth, Rate
from ptarl_core.networks.backbones.embedding import FeatureEmbedding, Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import attend, emit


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

    def __init__(self, *, inputs: Inputs, params: FTTransformerParams) -> None:
        super().__init__(inputs=inputs, params=params)
        d = self.d_out = params.d_block
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=d, tokens=True)
        self.cls = nn.Parameter(torch.empty(d).uniform_(-(d**-0.5), d**-0.5))
        self.body = FTTransformerBackbone(
            d_out=None,
            n_blocks=params.n_blocks,
            d_block=d,
            attention_n_heads=params.n_heads,
            attention_dropout=params.attention_dropout,
            ffn_d_hidden_multiplier=params.d_hidden_multiplier,
            ffn_dropout=params.dropout,
            residual_dropout=params.residual_dropout,
        )
        self.normalization = nn.LayerNorm(d)

    @classmethod
    def cost(cls, inputs: Inputs, params: FTTransformerParams) -> Cost:
        n, d = inputs.n_features + 1, params.d_block
        d_hidden = int(d * params.d_hidden_multiplier)
        a_row = params.n_blocks * n * (8 * d + 4 * d_hidden + 3 * params.n_heads * n)
        return Cost(params.n_blocks * d * (4 * d + 3 * d_hidden), a_row, d, d)

    def represent(self, embedded: Tensor) -> Tensor:
        tokens = torch.cat([self.cls.expand(len(embedded), 1, -1), embedded], dim=1)
        return self.normalization(self.body(tokens)).relu()

    def emit(self, embedded: Value) -> Value:
        cls = embedded.slice(1, 0, 1) * np.float32(0) + self.cls
        x = embedded.graph.concat([cls, embedded], axis=1)
        for block in self.body.blocks:
            attention, ffn = block["attention"], block["ffn"]
            keys = x
            if "attention_normalization" in block:
                keys = emit(block["attention_normalization"], x)
            queries = keys
            if block is self.body.blocks[-1]:  # only [CLS] is read after it
                x, queries = x.slice(1, 0, 1), keys.slice(1, 0, 1)
            scale = np.float32((self.d_out // attention._n_heads) ** -0.5)
            query = emit(attention.W_q, queries) * scale
            parts = [query, emit(attention.W_k, keys), emit(attention.W_v, keys)]
            attended = attend(parts, attention._n_heads)
            x = x + (attended if attention.W_out is None else emit(attention.W_out, attended))
            hidden = emit(ffn.linear1, emit(block["ffn_normalization"], x))
            half = ffn.linear2.in_features
            gated = hidden.slice(2, 0, half) * hidden.slice(2, half, 2 * half).op("Relu")
            x = x + emit(ffn.linear2, gated)
        return emit(self.normalization, x.op("Flatten")).op("Relu")
