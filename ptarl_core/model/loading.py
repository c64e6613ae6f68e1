"""A spec and its tensors -> a predictor that is known to work. They may be from anyone's file."""

from typing import TYPE_CHECKING

import numpy as np

from ptarl_core.base import tensor_file
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.config.sizing import network_size
from ptarl_core.errors import ModelFileError
from ptarl_core.model.manifest import Spec
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.model.scorers.blend import BlendScorer
from ptarl_core.model.scorers.classical import ClassicalScorer
from ptarl_core.model.scorers.network import NetworkScorer
from ptarl_core.networks.spec import CUSTOM_BACKBONE, NetworkSpec
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.scaling import Knots
from ptarl_core.preprocessing.text import TextModel, Vocabulary

if TYPE_CHECKING:
    from ptarl_core.networks.modules.custom import ModuleSource


def load_predictor(spec: Spec, tensors: Arrays, backbone: "ModuleSource | None") -> Predictor:
    if spec.members:
        members = [
            load_predictor(member, tensor_file.under(f"members/{index}", tensors), None)
            for index, member in enumerate(spec.members)
        ]
        blend = BlendScorer(members, tensors["weights"])
        predictor = Predictor(spec, blend.encoder(), blend)
    else:
        predictor = Predictor(
            spec, _load_encoder(spec, tensors), _load_scorer(spec, tensors, backbone)
        )
    _try_out(predictor)
    return predictor


def _load_encoder(spec: Spec, tensors: Arrays) -> Encoder:
    knots = [Knots(*tensors[f"knots/{i}"]) for i in range(len(spec.numbers))]
    texts = [
        TextModel(Vocabulary(terms, tensors[f"texts/{i}/rarities"]), tensors[f"texts/{i}/weights"])
        for i, terms in enumerate(spec.vocabularies)
    ]
    for text in texts:
        if not len(text.vocabulary.terms) == len(text.vocabulary.rarities) == len(text.weights) - 1:
            raise ValueError("a text's terms and their weights differ in number")
    is_scaled = not spec.config.method or spec.config.method.scaling is not None
    return Encoder(spec.numbers, knots, spec.categories, is_scaled=is_scaled, texts=texts)


def _load_scorer(spec: Spec, tensors: Arrays, backbone: "ModuleSource | None") -> Scorer:
    config, n_outputs = spec.config, spec.target.n_outputs
    if config.method:
        if not config.method.is_installed:
            raise ModelFileError(
                f"This model needs an extra: pip install 'ptarl[{config.method.optional_package}]'"
            )
        return ClassicalScorer.load(config.method, tensors)
    assert spec.inputs is not None
    network = config.network(
        spec.inputs, n_outputs, phase=2, segments=spec.segments, ensemble=spec.ensemble
    )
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
    outputs = answer.answers
    if outputs.shape != (1, spec.target.n_outputs) or not np.isfinite(outputs).all():
        raise ValueError("it gives no finite answer")
    if spec.positive not in (0, 1):
        raise ValueError("its positive class is neither of two")
    if len(spec.target.spellings or []) != len(spec.target.classes or []):
        raise ValueError("its classes and their spellings differ in number")
    types = {column.name: column.type for column in predictor.features}
    if any(types.get(feature.column) != "categorical" for feature in spec.categories) or any(
        types.get(feature.column)
        not in (("text",) if feature.part == "score" else ("numeric", "datetime"))
        for feature in spec.numbers
    ):
        raise ValueError("its features and its columns disagree")
    if any(knots.x.ndim != 1 or len(knots.x) < 1 for knots in predictor.encoder.knots):
        raise ValueError("a scaling has no knots")
