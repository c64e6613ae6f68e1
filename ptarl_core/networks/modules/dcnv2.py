from rtdl_revisiting_models import MLP
from torch import Tensor, nn

from ptarl_core.networks.backbones.dcnv2 import MAX_FULL_RANK, DCNv2Params
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.modules.embedding import FeatureEmbedding


class DCNv2Module(BackboneModule):
    def __init__(self, *, inputs: Inputs, params: DCNv2Params) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        d = self.embedding.d_out
        self.cross = nn.ModuleList(
            nn.Linear(d, d)
            if d <= MAX_FULL_RANK
            else nn.Sequential(nn.Linear(d, self.d_out, bias=False), nn.Linear(self.d_out, d))
            for _ in range(params.n_cross_layers)
        )
        self.deep = MLP(
            d_in=d, d_out=None, n_blocks=params.n_blocks, d_block=self.d_out, dropout=params.dropout
        )

    def represent(self, embedded: Tensor) -> Tensor:
        x = embedded
        for layer in self.cross:
            x = embedded * layer(x) + x
        return self.deep(x)
