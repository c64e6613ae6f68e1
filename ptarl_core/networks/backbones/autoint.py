from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Cost, Depth, EmbeddingWidth, Rate
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import attend
from ptarl_core.networks.onnx.weights import Weights


class AutoIntParams(Record):
    n_blocks: Depth = 3
    """Interacting layers."""
    d_block: int = Field(64, ge=2, le=512)
    """A feature's width in them, over all heads."""
    n_heads: int = Field(2, ge=1, le=64)
    attention_dropout: Rate = 0.0
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.d_block % self.n_heads:
            raise ValueError("d_block must be a multiple of n_heads")
        return self


class AutoInt(Backbone):
    """AutoInt (Song et al. 2019). z joins the vectors of all features.

    Departure: a number's embedding has a bias, as in Gorishniy et al. 2021.
    """

    Params = AutoIntParams
    takes_tokens = True

    def cost(self, inputs: Inputs, params: AutoIntParams) -> Cost:
        n, d = inputs.n_features, params.d_block
        n_weights = 4 * d * (params.d_embedding + d * (params.n_blocks - 1))
        a_row = params.n_blocks * n * (5 * d + params.n_heads * n)
        return Cost(n_weights, a_row, params.d_embedding, n * d)

    def emit(self, inputs: Inputs, params: AutoIntParams, weights: Weights, x: Value) -> Value:
        d = params.d_block
        for n in range(params.n_blocks):
            d_in = d if n else params.d_embedding
            projection = weights.read(f"body.{n}.projection.weight", 4 * d, d_in)
            *parts, residual = (x @ weight.T for weight in np.split(projection, 4))
            x = (attend(parts, params.n_heads) + residual).op("Relu")
        return x.op("Flatten")
