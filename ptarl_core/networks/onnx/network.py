"""A whole network's graph: encoded rows -> z by its backbone, and z -> scores here."""

import numpy as np

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.networks.onnx.ensemble import emit_z
from ptarl_core.networks.onnx.graph import Graph, Value
from ptarl_core.networks.onnx.layers import batch_norm, linear, mean_of_members, mean_z
from ptarl_core.networks.onnx.tilts import line_tilt, simplex_tilt
from ptarl_core.networks.onnx.weights import Weights
from ptarl_core.networks.segments import RuleTables, rule_tables
from ptarl_core.networks.spec import NetworkSpec


def network_graph(spec: NetworkSpec, arrays: Arrays) -> Graph:
    """Encoded rows in, `scores` out."""
    graph = Graph()
    scores = emit_network(spec, arrays, *_inputs(graph, spec))
    graph.output("scores", scores, np.float64, spec.n_prototypes if spec.pspace else spec.n_outputs)
    return graph


def backbone_graph(spec: NetworkSpec, arrays: Arrays) -> Graph:
    """The same with z for `scores`."""
    graph = Graph()
    z = emit_z(spec, Weights(arrays).under("backbone"), *_inputs(graph, spec))
    graph.output("scores", z, np.float32, spec.cost.d_out)
    return graph


def _inputs(graph: Graph, spec: NetworkSpec) -> tuple[Value | None, Value | None]:
    inputs = spec.inputs
    numbers = graph.input("numbers", np.float32, inputs.n_numbers)
    categories = graph.input("categories", np.int64, len(inputs.cardinalities))
    return numbers if inputs.n_numbers else None, categories if inputs.cardinalities else None


@np.errstate(all="ignore")  # weights that are not finite show in the answers
def emit_network(
    spec: NetworkSpec, arrays: Arrays, numbers: Value | None, categories: Value | None
) -> Value:
    """The scores, in 64 bits. Raises ValueError unless `arrays` are just what `spec` calls for."""
    weights = Weights(arrays)
    z = emit_z(spec, weights.under("backbone"), numbers, categories)
    scores = emit_scores(spec, weights, z, numbers, categories)
    weights.require_all_read()
    return scores.cast(np.float64)


def emit_scores(
    spec: NetworkSpec, weights: Weights, z: Value, numbers: Value | None, categories: Value | None
) -> Value:
    """z (n_rows * n_members, d_out) -> coordinates if there is a P-Space, else outputs."""
    n_members, d = spec.cost.n_members, spec.cost.d_out
    if spec.pspace is None:
        outputs = linear(weights.under("head"), z, d, spec.n_outputs)
        return mean_of_members(outputs, n_members, spec.n_outputs)
    weights.read("prototypes", spec.n_prototypes, d)
    if spec.segments is not None:
        return _segment_coordinates(spec, weights, z, numbers, categories)
    weights.skip("head")  # it is in the prototypes' outputs
    logits = _estimate(spec, weights, z, spec.n_prototypes)
    return mean_of_members(logits.op("Softmax"), n_members, spec.n_prototypes)


@np.errstate(all="ignore")
def prototype_outputs(spec: NetworkSpec, weights: Weights) -> np.ndarray:
    """(K, n_outputs), in 64 bits."""
    if spec.segments is not None:
        return weights.read("outputs", spec.n_prototypes, spec.n_outputs, dtype=np.float64)
    vectors = weights.read("prototypes", spec.n_prototypes, spec.cost.d_out).astype(np.float64)
    head = weights.read("head.weight", spec.n_outputs, spec.cost.d_out)
    # Rounded once, to the head's own 32 bits, so that a CPU's order of adding does not show.
    outputs = vectors @ head.T + weights.read("head.bias", spec.n_outputs)
    return outputs.astype(np.float32).astype(np.float64)


def _estimate(spec: NetworkSpec, weights: Weights, z: Value, n_logits: int) -> Value:
    """The logits of `CoordinateEstimator`."""
    assert spec.pspace
    own, d_in, d = weights.under("estimator"), spec.cost.d_out, spec.pspace.d_estimator
    is_warm = spec.pspace.warm_start or spec.segments is not None
    x = linear(own.under("hidden.0"), z, d_in, d)
    if not is_warm:
        x = batch_norm(own.under("hidden.1"), x, d, affine=False)
    x = linear(own.under("hidden.3"), x.op("Relu"), d, d).op("Relu")
    logits = linear(own.under("output"), x, d, n_logits)
    if is_warm:
        return logits + linear(own.under("linear"), z, d_in, n_logits, bias=False)
    return logits


def _segment_coordinates(
    spec: NetworkSpec, weights: Weights, z: Value, numbers: Value | None, categories: Value | None
) -> Value:
    """The scores of `SegmentNetwork`."""
    assert spec.segments is not None
    n_members, d, shares = spec.cost.n_members, spec.cost.d_out, None
    handicaps, penalty = weights.read("handicaps", len(spec.segments)), weights.read("rule_penalty")
    prior, floor = (weights.read(name, dtype=np.float64) for name in ("extreme_prior", "floor"))
    z = mean_z(z, n_members, d)
    if spec.segments:
        logits = _estimate(spec, weights, z, len(spec.segments))
        if handicaps.any():
            logits = logits - handicaps
        rules = rule_tables(spec.segments, spec.inputs)
        if passed := _tests_passed(rules, numbers, categories):
            tests = z.graph.concat(passed, axis=1)
            logits = logits - (tests @ (penalty * rules.weight) + penalty * rules.bias)
        shares = logits.op("Softmax").cast(np.float64)
    else:
        weights.skip("estimator")
    answers = linear(weights.under("head"), z, d, spec.n_outputs).cast(np.float64)
    outputs = prototype_outputs(spec, weights)
    if spec.n_outputs <= 2:
        return line_tilt(outputs, prior, shares, answers)
    return simplex_tilt(outputs, floor, shares, answers)


def _tests_passed(
    rules: RuleTables, numbers: Value | None, categories: Value | None
) -> list[Value]:
    passed = []
    if numbers is not None and len(rules.columns):
        cells = numbers.op("Gather", rules.columns, axis=1)
        passed.append(cells.op("Greater", rules.thresholds).cast(np.float32))
    if categories is not None and len(rules.sources):
        codes = categories.op("Gather", rules.sources, axis=1) + rules.offsets
        passed.append(codes.graph.op("Gather", rules.members, codes))
    return passed
