"""The model file: safetensors, with all else as JSON in its header. See docs/model-file.md."""

from dataclasses import dataclass

import torch

from ptarl_core import tensor_file
from ptarl_core.backbones.custom import ModuleSource
from ptarl_core.config import CUSTOM_BACKBONE
from ptarl_core.errors import ModelFileError
from ptarl_core.manifest import Figures, Manifest, ModelCard
from ptarl_core.networks import build_network
from ptarl_core.predictor import Predictor
from ptarl_core.tables.features import Encoder
from ptarl_core.tables.scaling import Knots

FORMAT = "ptarl-model"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Model:
    predictor: Predictor
    card: ModelCard
    figures: Figures | None

    def to_bytes(self) -> bytes:
        manifest = Manifest(spec=self.predictor.spec, card=self.card, figures=self.figures)
        tensors = tensor_file.prefixed("network", self.predictor.network.state_dict())
        for index, knots in enumerate(self.predictor.encoder.knots):
            tensors[f"knots/{index}"] = torch.stack([torch.from_numpy(axis) for axis in knots])
        return tensor_file.pack(FORMAT, FORMAT_VERSION, manifest.model_dump(mode="json"), tensors)

    @classmethod
    def from_bytes(cls, data: bytes, *, backbone: ModuleSource | None = None) -> "Model":
        content, tensors = tensor_file.unpack(FORMAT, FORMAT_VERSION, data)
        try:
            manifest = Manifest.model_validate(content)
            spec = manifest.spec
            if spec.config.backbone == CUSTOM_BACKBONE and backbone is None:
                raise ModelFileError(
                    "This model has a custom backbone, whose code is not in the file. It loads "
                    "only in ptarl_core, with that module passed as `backbone`."
                )
            with torch.random.fork_rng(devices=[]):
                network = build_network(
                    spec.config, spec.inputs, spec.target.n_outputs, phase=2, module=backbone
                )
            network.load_state_dict(tensor_file.under("network", tensors))
            knots = [Knots(*tensors[f"knots/{i}"].numpy()) for i in range(len(spec.numbers))]
        except ModelFileError:
            raise
        except (ValueError, RuntimeError, KeyError, TypeError) as error:
            raise ModelFileError(f"The model file does not fit its own network: {error}") from error
        predictor = Predictor(spec, Encoder(spec.numbers, knots, spec.categories), network)
        return cls(predictor, manifest.card, manifest.figures)
