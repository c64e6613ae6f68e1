from itertools import pairwise

from torch import Tensor, nn

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.backbones.snn import SNNParams
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.modules.embedding import FeatureEmbedding


class SNNModule(BackboneModule):
    def __init__(self, *, inputs: Inputs, params: SNNParams) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        self.body = nn.Sequential()
        for d_in, d_out in pairwise([self.embedding.d_out] + [params.d_block] * params.n_blocks):
            linear = nn.Linear(d_in, d_out)
            nn.init.normal_(linear.weight, std=d_in**-0.5)
            nn.init.zeros_(linear.bias)
            self.body.extend([linear, nn.SELU(), nn.AlphaDropout(params.dropout)])

    def represent(self, embedded: Tensor) -> Tensor:
        return self.body(embedded)
