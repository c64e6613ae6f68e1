import torch
from rtdl_revisiting_models import FTTransformerBackbone
from torch import Tensor, nn

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.backbones.ft_transformer import FTTransformerParams
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.modules.embedding import FeatureEmbedding


class FTTransformerModule(BackboneModule):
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

    def represent(self, embedded: Tensor) -> Tensor:
        tokens = torch.cat([self.cls.expand(len(embedded), 1, -1), embedded], dim=1)
        return self.normalization(self.body(tokens)).relu()
