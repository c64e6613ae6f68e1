from pydantic import Field

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Cost, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import batch_norm, linear
from ptarl_core.networks.onnx.weights import Weights


class ResNetParams(Record):
    n_blocks: Depth = 2
    """Residual blocks."""
    d_block: Width = 192
    """The width between blocks."""
    d_hidden_multiplier: float = Field(2.0, ge=0.5, le=8)
    """The width inside a block, over `d_block`."""
    dropout: Rate = 0.15
    """Dropout inside a block."""
    residual_dropout: Rate = 0.0
    """Dropout of a block's output."""
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""


class ResNet(Backbone):
    """The tabular ResNet of Gorishniy et al. 2021. z is what its last linear layer would read."""

    Params = ResNetParams

    def cost(self, inputs: Inputs, params: ResNetParams) -> Cost:
        d_in, d = inputs.d_flat(params.d_embedding), params.d_block
        d_hidden = int(d * params.d_hidden_multiplier) * params.n_blocks
        a_row = d_in + 3 * d_hidden + 2 * d * params.n_blocks
        return Cost(d * (d_in + 2 * d_hidden), a_row, params.d_embedding, d)

    def emit(self, inputs: Inputs, params: ResNetParams, weights: Weights, x: Value) -> Value:
        d_in, d = inputs.d_flat(params.d_embedding), params.d_block
        d_hidden = int(d * params.d_hidden_multiplier)
        x = linear(weights.under("body.input_projection"), x, d_in, d)
        for n in range(params.n_blocks):
            block = weights.under(f"body.blocks.{n}")
            hidden = batch_norm(block.under("normalization"), x, d)
            hidden = linear(block.under("linear1"), hidden, d, d_hidden).op("Relu")
            x = x + linear(block.under("linear2"), hidden, d_hidden, d)
        return batch_norm(weights.under("normalization"), x, d).op("Relu")
