from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import relu_stack
from ptarl_core.networks.onnx.weights import Weights


class MLPParams(Record):
    n_blocks: Depth = 3
    """Hidden layers."""
    d_block: Width = 256
    """Their width."""
    dropout: Rate = 0.1
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""


class MLP(Backbone):
    """Blocks of Dropout(ReLU(Linear(x))), as in Gorishniy et al. 2021."""

    Params = MLPParams

    def emit(self, inputs: Inputs, params: MLPParams, weights: Weights, x: Value) -> Value:
        widths = self.widths(inputs, params)
        return relu_stack(weights, "body.blocks.{}.linear", x, widths)
