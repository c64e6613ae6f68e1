"""A spec and its tensors -> a predictor that is known to work. They may be from anyone's file."""

from typing import Any

import numpy as np

from ptarl_core.base.tensor_file import Arrays, under
from ptarl_core.config.sizing import network_size
from ptarl_core.errors import ModelFileError
from ptarl_core.model.manifest import Spec
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.model.scorers.blend import BlendScorer
from ptarl_core.model.scorers.classical import ClassicalScorer
from ptarl_core.model.scorers.graph import GraphScorer
from ptarl_core.networks.spec import CUSTOM_BACKBONE
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.scaling import Knots
from ptarl_core.preprocessing.text import TextModel, Vocabulary


def load_predictor(spec: Spec, tensors: Arrays, module: Any = None) -> Predictor:
    """`module` is the source of a custom backbone."""
    if spec.members:
        members = zip(spec.members, spec.ensemble.weights, strict=True)
        loaded = [load_predictor(member, under(f"{name}/0", tensors)) for member, name in members]
        blend = BlendScorer(spec.ensemble, loaded)
        predictor = Predictor(spec, blend.encoder(), blend)
    else:
        others = ("knots/", "texts/", "held_out/", "background/")
        arrays = {name: x for name, x in tensors.items() if not name.startswith(others)}
        if not spec.config.method and spec.config.backbone != CUSTOM_BACKBONE:
            _check_size(spec, arrays)
        predictor = Predictor(spec, _load_encoder(spec, tensors), scorer_of(spec, arrays, module))
    _try_out(predictor)
    return predictor


def scorer_of(spec: Spec, arrays: Arrays, module: Any = None) -> Scorer:
    return (
        ClassicalScorer(spec, arrays) if spec.config.method else GraphScorer(spec, arrays, module)
    )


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
    if answer.coordinates is not None:
        answer.names(predictor.segments)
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
