from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Cost, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import linear, relu_stack
from ptarl_core.networks.onnx.weights import Weights

MAX_FULL_RANK = 1024


class DCNv2Params(Record):
    n_cross_layers: Depth = 2
    n_blocks: Depth = 2
    """Hidden layers after the cross layers."""
    d_block: Width = 256
    """Their width."""
    dropout: Rate = 0.1
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""


class DCNv2(Backbone):
    """The stacked DCN V2 of Wang et al. 2021: x' = x0 * (W x + b) + x, and then an MLP.

    On a wide input W takes that paper's low-rank form, at rank `d_block`.
    """

    Params = DCNv2Params

    def cost(self, inputs: Inputs, params: DCNv2Params) -> Cost:
        deep, d = super().cost(inputs, params), inputs.d_flat(params.d_embedding)
        a_layer = d * (d if d <= MAX_FULL_RANK else 2 * params.d_block)
        return deep._replace(
            n_weights=deep.n_weights + params.n_cross_layers * a_layer,
            floats_a_row=deep.floats_a_row + params.n_cross_layers * 2 * d,
        )

    def emit(self, inputs: Inputs, params: DCNv2Params, weights: Weights, x: Value) -> Value:
        first, widths = x, self.widths(inputs, params)
        d, rank = widths[0], params.d_block
        for n in range(params.n_cross_layers):
            layer = weights.under(f"cross.{n}")
            if d <= MAX_FULL_RANK:
                crossed = linear(layer, x, d, d)
            else:
                narrow = linear(layer.under("0"), x, d, rank, bias=False)
                crossed = linear(layer.under("1"), narrow, rank, d)
            x = first * crossed + x
        return relu_stack(weights, "deep.blocks.{}.linear", x, widths)
