"""A whole model as one ONNX file: the user's columns in, prediction and coordinates out."""

import json

import numpy as np

from ptarl_core.errors import NotSupportedError, listing
from ptarl_core.model.export.columns import NumberColumn, encode_category
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.graph import GraphScorer
from ptarl_core.networks.onnx.graph import Graph, Value

_OUTPUTS = ("prediction", "probabilities", "coordinates")
_MAX_BYTES = 2**31 - 2**27  # protobuf's limit, less room for the rest


def to_onnx(predictor: Predictor) -> bytes:
    scorer, spec = predictor.scorer, predictor.spec
    if not isinstance(scorer, GraphScorer) or scorer.custom_module is not None:
        raise NotSupportedError(
            "Only algorithms 'ptarl' and 'backbone', on a built-in backbone, export to ONNX. "
            "Download the model's file instead."
        )
    if texts := [column.name for column in predictor.features if column.type == "text"]:
        raise NotSupportedError(
            f"The model reads the words of {listing(texts)}, which ONNX cannot part as we do. "
            "Download the model's file instead, or train with them in `ignore_columns`."
        )
    if sum(tensor.nbytes for tensor in scorer.arrays.values()) > _MAX_BYTES:
        raise NotSupportedError("The model is too large for one ONNX file, which holds 2 GiB.")
    names = _input_names([column.name for column in predictor.features])
    graph = Graph(frozenset(names.values()))
    scores = scorer.emit(*_encode(graph, predictor, names))
    if (mixed := predictor.prototype_outputs) is None:
        outputs = scores * spec.target_scale + spec.target_mean
        if spec.target_bounds:
            outputs = outputs.op("Max", spec.target_bounds[0]).op("Min", spec.target_bounds[1])
        _emit_answers(outputs, predictor)
    else:
        coordinates = scores / scores.op("ReduceSum", np.array([1]))
        _emit_answers(coordinates @ mixed, predictor)
        graph.output("coordinates", coordinates, np.float64, len(mixed))
    metadata = {
        "target": spec.target.name,
        "classes": spec.target.classes,
        "threshold": spec.threshold,
        "link": spec.link,
        "inputs": [
            {"name": names[column.name], "column": column.name, "type": column.type}
            for column in predictor.features
        ],
        "prototype_outputs": None if mixed is None else mixed.tolist(),
    }
    return graph.to_bytes({key: json.dumps(value) for key, value in metadata.items()})


def _input_names(columns: list[str]) -> dict[str, str]:
    """Inputs and outputs share one set of names."""
    names = {}
    for column in columns:
        name = column
        while name in _OUTPUTS or (name != column and name in columns):
            name += "_"
        names[column] = name
    return names


def _encode(
    graph: Graph, predictor: Predictor, names: dict[str, str]
) -> tuple[Value | None, Value | None]:
    encoder = predictor.encoder
    by_name = {feature.column: feature for feature in encoder.categories}
    sources, codes = {}, []
    for column in predictor.features:
        if feature := by_name.get(column.name):
            codes.append(encode_category(graph.input(names[column.name], object), feature, column))
        else:
            sources[column.name] = NumberColumn(graph.input(names[column.name], np.float64), column)
    numbers = [
        sources[number.column].encode(number.part, knots)
        for number, knots in zip(encoder.numbers, encoder.knots, strict=True)
    ]
    return (
        graph.concat(numbers, axis=1).cast(np.float32) if numbers else None,
        graph.concat(codes, axis=1) if codes else None,
    )


def _emit_answers(outputs: Value, predictor: Predictor) -> None:
    graph, spec = outputs.graph, predictor.spec
    if not spec.target.classes:
        if spec.link != "identity":
            outputs = outputs.op("Exp") - float(spec.link == "log1p")
        graph.output("prediction", outputs.reshape(-1), np.float64)
        return
    probabilities = outputs.op("Softmax")
    if spec.threshold is None:
        chosen = probabilities.op("ArgMax", axis=1, keepdims=0)
    else:
        positive = probabilities.slice(1, spec.positive, spec.positive + 1).reshape(-1)
        is_second = positive.op("GreaterOrEqual" if spec.positive else "Less", spec.threshold)
        chosen = is_second.cast(np.int64)
    labels = spec.target.label_array()
    dtype = object if labels.dtype == object else labels.dtype.type
    graph.output("prediction", graph.op("Gather", labels, chosen), dtype)
    graph.output("probabilities", probabilities, np.float64, len(labels))
