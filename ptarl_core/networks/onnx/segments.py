"""The default recipe's P-Space: the ensemble gives the answer, and coordinates account for it."""

from itertools import accumulate

import numpy as np

from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.network import GraphRows, emit_estimator
from ptarl_core.networks.onnx.tilts import line_tilt, simplex_tilt
from ptarl_core.networks.onnx.weights import Weights
from ptarl_core.networks.segments import Segment, n_extremes

SPARE_PENALTY = 40


def emit_segment_coordinates(
    rows: GraphRows, weights: Weights, segments: list[Segment], z: Value, answers: Value
) -> Value:
    """Of the segments, and then the extremes. The estimator reads z and the answers."""
    spec, shares = rows.spec, None
    assert spec.pspace
    n_prototypes = len(segments) + n_extremes(spec.n_outputs)
    outputs = weights.read("outputs", n_prototypes, spec.n_outputs, dtype=np.float64)
    prior, floor = (weights.read(name, dtype=np.float64) for name in ("extreme_prior", "floor"))
    penalty = weights.read("rule_penalty")
    if weights.read_any("prototypes").shape[:-1] != (n_prototypes,):
        raise ValueError(f"the weight {weights.prefix}prototypes has not one row for each output")
    if segments:
        sizes = rows.d_z + spec.n_outputs, spec.pspace.d_estimator, len(segments)
        logits = emit_estimator(weights, z.graph.concat([z, answers], 1), *sizes, is_warm=True)
        if (spares := np.array([segment.is_spare for segment in segments], np.float32)).any():
            logits = logits - SPARE_PENALTY * spares
        if broken := _broken_conditions(rows, segments, penalty):
            logits = logits - broken
        shares = logits.op("Softmax").cast(np.float64)
    if spec.n_outputs <= 2:
        return line_tilt(outputs, prior, shares, answers.cast(np.float64))
    return simplex_tilt(outputs, floor, shares, answers.cast(np.float64))


def _broken_conditions(
    rows: GraphRows, segments: list[Segment], penalty: np.ndarray
) -> Value | None:
    """(n_rows, n_segments): how many conditions of each rule a row breaks, times `penalty`."""
    tests = [(k, split) for k, segment in enumerate(segments) for split in segment.rule]
    tests.sort(key=lambda test: test[1].codes is not None)
    inputs, passed = rows.spec.inputs, []
    if of_numbers := [split for _, split in tests if split.codes is None]:
        if rows.numbers is None or any(split.threshold is None for split in of_numbers):
            raise ValueError("a rule's condition has neither a threshold nor categories")
        cells = rows.numbers.op("Gather", np.array([s.feature for s in of_numbers]), axis=1)
        thresholds = np.array([split.threshold for split in of_numbers], np.float32)
        above = cells.op("Greater", thresholds)
        if (is_flagged := np.array([s.flag is not None for s in of_numbers])).any():
            flags = rows.numbers.op("Gather", np.array([s.flag or 0 for s in of_numbers]), axis=1)
            above = above.op(
                "Xor", flags.op("Greater", np.float32(np.where(is_flagged, 0, np.inf)))
            )
        passed.append(above.cast(np.float32))
    if of_categories := [split for _, split in tests if split.codes is not None]:
        assert rows.categories is not None
        sources = [split.feature - inputs.n_numbers for split in of_categories]
        sizes = [inputs.cardinalities[source] for source in sources]
        tables = [
            np.isin(range(n), s.codes or []) for n, s in zip(sizes, of_categories, strict=True)
        ]
        codes = rows.categories.op("Gather", np.array(sources), axis=1)
        codes += np.array([*accumulate(sizes[:-1], initial=0)])
        passed.append(codes.graph.op("Gather", np.concatenate(tables).astype(np.float32), codes))
    if not passed:
        return None
    weight = np.zeros((len(tests), len(segments)), np.float32)
    for row, (k, split) in enumerate(tests):
        weight[row, k] = 1 if split.negated else -1
    bias = (weight < 0).sum(axis=0, dtype=np.float32)
    return passed[0].graph.concat(passed, axis=1) @ (penalty * weight) + penalty * bias
