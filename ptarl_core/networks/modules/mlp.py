from rtdl_revisiting_models import MLP
from torch import Tensor

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.backbones.mlp import MLPParams
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.modules.embedding import FeatureEmbedding


class MLPModule(BackboneModule):
    def __init__(self, *, inputs: Inputs, params: MLPParams) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        self.body = MLP(
            d_in=self.embedding.d_out,
            d_out=None,
            n_blocks=params.n_blocks,
            d_block=params.d_block,
            dropout=params.dropout,
        )

    def represent(self, embedded: Tensor) -> Tensor:
        return self.body(embedded)
