from typing import Self

from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Cost, Depth, EmbeddingWidth, Rate
from ptarl_core.networks.backbones.embedding import FeatureEmbedding, Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import attend, emit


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


class InteractingLayer(nn.Module):
    """ReLU(attention(e) + W_res e), with unscaled inner products as in the source."""

    def __init__(self, *, d_in: int, params: AutoIntParams) -> None:
        super().__init__()
        self.n_heads, self.dropout = params.n_heads, params.attention_dropout
        self.projection = nn.Linear(d_in, 4 * params.d_block, bias=False)
        nn.init.normal_(self.projection.weight, std=d_in**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        *parts, residual = self.projection(x).chunk(4, dim=-1)
        query, key, value = (p.unflatten(-1, (self.n_heads, -1)).transpose(1, 2) for p in parts)
        weights = (query @ key.transpose(-1, -2)).softmax(dim=-1)
        attended = F.dropout(weights, self.dropout, self.training) @ value
        return (attended.transpose(1, 2).flatten(2) + residual).relu()


@emit.register(InteractingLayer)
def _interacting_layer(layer: InteractingLayer, x: Value) -> Value:
    *parts, residual = (x @ weight.T for weight in layer.projection.weight.chunk(4))
    return (attend(parts, layer.n_heads) + residual).op("Relu")


class AutoInt(Backbone):
    """AutoInt (Song et al. 2019). z joins the vectors of all features.

    Departure: a number's embedding has a bias, as in Gorishniy et al. 2021.
    """

    Params = AutoIntParams

    def __init__(self, *, inputs: Inputs, params: AutoIntParams) -> None:
        super().__init__(inputs=inputs, params=params)
        d_embedding = params.d_embedding
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=d_embedding, tokens=True)
        self.d_out = inputs.n_features * params.d_block
        widths = [d_embedding] + [params.d_block] * (params.n_blocks - 1)
        self.body = nn.Sequential(*(InteractingLayer(d_in=d, params=params) for d in widths))

    @classmethod
    def cost(cls, inputs: Inputs, params: AutoIntParams) -> Cost:
        n, d = inputs.n_features, params.d_block
        n_weights = 4 * d * (params.d_embedding + d * (params.n_blocks - 1))
        a_row = params.n_blocks * n * (5 * d + params.n_heads * n)
        return Cost(n_weights, a_row, params.d_embedding, n * d)

    def represent(self, embedded: Tensor) -> Tensor:
        return self.body(embedded).flatten(1)

    def emit(self, embedded: Value) -> Value:
        return emit(self.body, embedded).op("Flatten")
