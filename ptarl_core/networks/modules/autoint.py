from torch import Tensor, nn
from torch.nn import functional as F

from ptarl_core.networks.backbones.autoint import AutoIntParams
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.modules.embedding import FeatureEmbedding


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


class AutoIntModule(BackboneModule):
    def __init__(self, *, inputs: Inputs, params: AutoIntParams) -> None:
        super().__init__(inputs=inputs, params=params)
        d_embedding = params.d_embedding
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=d_embedding, tokens=True)
        self.d_out = inputs.n_features * params.d_block
        widths = [d_embedding] + [params.d_block] * (params.n_blocks - 1)
        self.body = nn.Sequential(*(InteractingLayer(d_in=d, params=params) for d in widths))

    def represent(self, embedded: Tensor) -> Tensor:
        return self.body(embedded).flatten(1)
