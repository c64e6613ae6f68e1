from rtdl_revisiting_models import ResNet
from torch import Tensor, nn

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.backbones.resnet import ResNetParams
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.modules.embedding import FeatureEmbedding


class ResNetModule(BackboneModule):
    def __init__(self, *, inputs: Inputs, params: ResNetParams) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        self.body = ResNet(
            d_in=self.embedding.d_out,
            d_out=None,
            n_blocks=params.n_blocks,
            d_block=params.d_block,
            d_hidden_multiplier=params.d_hidden_multiplier,
            dropout1=params.dropout,
            dropout2=params.residual_dropout,
        )
        self.normalization = nn.BatchNorm1d(params.d_block)

    def represent(self, embedded: Tensor) -> Tensor:
        return self.normalization(self.body(embedded)).relu()
