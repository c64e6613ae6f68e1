"""The model file: safetensors, with all else as JSON in its header. See docs/model-file.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ptarl_core.base import tensor_file
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.config.sizing import network_size
from ptarl_core.errors import ModelFileError, NotSupportedError
from ptarl_core.model.manifest import Figures, Manifest, ModelCard, Spec
from ptarl_core.model.predictor import Predictor, Prototype
from ptarl_core.model.profile import Profile, is_used
from ptarl_core.model.reference import Reference
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.model.scorers.classical import ClassicalScorer
from ptarl_core.model.scorers.network import NetworkScorer
from ptarl_core.networks.spec import CUSTOM_BACKBONE, NetworkSpec
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.scaling import Knots

if TYPE_CHECKING:
    from ptarl_core.networks.modules.custom import ModuleSource

FORMAT = "ptarl-model"
FORMAT_VERSION = 3


class PrototypeCard(Profile, Prototype):
    used: bool
    """False if next to no row has weight on it. It is then not described."""


@dataclass(frozen=True)
class Model:
    predictor: Predictor
    card: ModelCard
    figures: Figures | None = None
    profiles: list[Profile] | None = None
    reference: Reference | None = None

    def to_bytes(self) -> bytes:
        parts = {name: value for name, value in vars(self).items() if name != "predictor"}
        manifest = Manifest(spec=self.predictor.spec, **parts)
        tensors = self.predictor.scorer.tensors()
        for index, knots in enumerate(self.predictor.encoder.knots):
            tensors[f"knots/{index}"] = np.stack(knots)
        return tensor_file.pack(FORMAT, FORMAT_VERSION, manifest.model_dump(mode="json"), tensors)

    @classmethod
    def from_bytes(cls, data: bytes, *, backbone: "ModuleSource | None" = None) -> "Model":
        """The model has answered once when this returns, so it is ready and known to work."""
        content, tensors = tensor_file.unpack(FORMAT, FORMAT_VERSION, data)
        with blaming_the_file():
            parts = dict(Manifest.model_validate(content))
            spec: Spec = parts.pop("spec")
            knots = [Knots(*tensors[f"knots/{i}"]) for i in range(len(spec.numbers))]
            is_scaled = not spec.config.method or spec.config.method.scaling is not None
            encoder = Encoder(spec.numbers, knots, spec.categories, is_scaled=is_scaled)
            predictor = Predictor(spec, encoder, _load_scorer(spec, tensors, backbone))
            _try_out(predictor)
        return cls(predictor, **parts)

    def prototype_cards(self) -> list[PrototypeCard]:
        plain = self.predictor.prototypes()
        return [
            PrototypeCard(
                **dict(own),
                **dict(profile),
                used=profile.described_rows is not None or is_used(own.share, len(plain)),
            )
            for own, profile in zip(plain, self.profiles or [Profile()] * len(plain), strict=True)
        ]

    def require_reference(self) -> Reference:
        if self.reference is None:
            raise NotSupportedError(
                "This model's file has no summary of its training rows. Train it again."
            )
        return self.reference


@contextmanager
def blaming_the_file() -> Iterator[None]:
    try:
        yield
    except (ModelFileError, MemoryError):
        raise
    except Exception as error:  # each library has its own, and all mean the same here
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ModelFileError(f"The model file does not fit together: {cause}") from error


def _load_scorer(spec: Spec, tensors: Arrays, backbone: "ModuleSource | None") -> Scorer:
    config, n_outputs = spec.config, spec.target.n_outputs
    if config.method:
        if not config.method.is_installed:
            raise ModelFileError(
                f"This model needs an extra: pip install 'ptarl[{config.method.optional_package}]'"
            )
        return ClassicalScorer.load(config.method, tensors)
    assert spec.inputs is not None
    network = config.network(spec.inputs, n_outputs, phase=2, segments=spec.segments)
    arrays = tensor_file.under("network", tensors)
    if config.backbone == CUSTOM_BACKBONE:
        return _load_custom(network, arrays, backbone)
    _check_size(spec, tensors)
    return NetworkScorer(network, arrays)


def _load_custom(network: NetworkSpec, arrays: Arrays, backbone: "ModuleSource | None") -> Scorer:
    if backbone is None:
        raise ModelFileError(
            "This model has a custom backbone, whose code is not in the file. It loads "
            "only in ptarl_core, with that module passed as `backbone`."
        )
    # These load torch, which whoever passes a module has done already.
    from ptarl_core.model.scorers.in_torch import TorchScorer
    from ptarl_core.networks.modules.building import restore_network

    return TorchScorer(restore_network(network, arrays, backbone))


def _check_size(spec: Spec, tensors: Arrays) -> None:
    """No bound holds a stored config, so the file itself must bear it out."""
    assert spec.inputs is not None
    sizes = {k: x for k, x in spec.config.sort_params({}).architecture if isinstance(x, int)}
    n_layers = sizes.get("n_blocks", 0) + sizes.get("n_cross_layers", 0)
    n_bytes = network_size(spec.config, spec.inputs, spec.target.n_outputs).weight_bytes
    held = sum(tensor.nbytes for tensor in tensors.values())
    if min(sizes.values()) < 1 or n_layers > len(tensors) or n_bytes > 4 * held + 2**24:
        raise ModelFileError("The model file describes a larger network than it holds.")


def _try_out(predictor: Predictor) -> None:
    spec, row = predictor.spec, predictor.encoder.blank()
    row.categories[0] = np.array(predictor.encoder.cardinalities) - 1
    with np.errstate(all="ignore"):
        answer = predictor.predict_encoded(row)
    outputs = answer.values[:, None] if answer.probabilities is None else answer.probabilities
    if outputs.shape != (1, spec.target.n_outputs) or not np.isfinite(outputs).all():
        raise ValueError("it gives no finite answer")
    if len(spec.target.spellings or []) != len(spec.target.classes or []):
        raise ValueError("its classes and their spellings differ in number")
    types = {column.name: column.type for column in predictor.features}
    if any(types.get(feature.column) != "categorical" for feature in spec.categories) or any(
        types.get(feature.column) not in ("numeric", "datetime") for feature in spec.numbers
    ):
        raise ValueError("its features and its columns disagree")
    if any(knots.x.ndim != 1 or len(knots.x) < 1 for knots in predictor.encoder.knots):
        raise ValueError("a scaling has no knots")
