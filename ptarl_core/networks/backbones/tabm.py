from pydantic import Field

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import relu_stack
from ptarl_core.networks.onnx.weights import Weights


class TabMParams(Record):
    n_members: int = Field(8, ge=1, le=128)
    """Members of the ensemble."""
    members_a_row: int | None = Field(None, ge=1, le=128)
    """The members that learn from a row in one step, if not all. Rows take them in turn."""
    n_blocks: Depth = 3
    """Hidden layers."""
    d_block: Width = 192
    """Their width."""
    dropout: Rate = 0.1
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""


class TabM(Backbone):
    """TabM-mini (Gorishniy et al. 2025): one MLP, whose members scale its input in their own ways.

    Departure: in place of a head each, the members scale their outputs in their own ways and share
    one head, so that they can share one P-Space.
    """

    Params = TabMParams

    def emit(self, inputs: Inputs, params: TabMParams, weights: Weights, x: Value) -> Value:
        k, widths = params.n_members, self.widths(inputs, params)
        d_in, d = widths[0], widths[-1]
        x = (x.reshape(0, 1, -1) * weights.read("body.affine.weight", k, d_in)).reshape(-1, d_in)
        z = relu_stack(weights, "body.blocks.{}.0", x, widths).reshape(-1, k, d)
        return (z * weights.read("output_scale", k, d)).reshape(-1, d)
