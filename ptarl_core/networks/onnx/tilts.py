"""Turns the estimator's shares of the segments into coordinates whose mix is the model's answer.

Both tilts have a closed form, in 64 bits. Shapes: shares q (n_rows, S); answers (n_rows,
n_outputs); outputs (S + n_extremes, n_outputs), with the extremes last; coordinates (n_rows,
S + n_extremes), not yet divided by their sum.
"""

import numpy as np

from ptarl_core.networks.onnx.graph import Value

_TINY = 1e-100  # in place of zero, where q falls short on neither side
_INSET = 1e-9  # of the line's length, so that an end lies beyond every answer


def line_tilt(
    outputs: np.ndarray, extreme_prior: np.ndarray, shares: Value | None, answers: Value
) -> Value:
    """For a number, or the log-odds of two classes. The extremes are the line's two ends.

    With d_k = o_k - answer, r_k = q_k (1 + mu |d_k|) for the prototypes on the side that q falls
    short of, and q_k for the rest. sum_k r_k d_k = 0 is linear in mu.
    """
    axis = np.array([[1.0]] if outputs.shape[1] == 1 else [[-1.0], [1.0]])
    places = (outputs @ axis)[:, 0]
    low, high = places[-2:]
    bounds = low + _INSET * (high - low), high + _INSET * (low - high)
    q = extreme_prior if shares is None else shares.op("Pad", np.array([0, 0, 0, 2]), extreme_prior)
    place = answers if len(axis) == 1 else answers @ axis
    d = answers.graph.op("Sub", places, place.op("Clip", *bounds))
    excess = (d * q).total()
    far = (d * excess).op("Min", -_TINY)
    pulls = far * q
    return d.graph.op("Sub", q, pulls * (excess * excess / (pulls * far).total()))


def simplex_tilt(
    outputs: np.ndarray, floor: np.ndarray, shares: Value | None, answers: Value
) -> Value:
    """For more classes. Extreme c has the logit 0 for class c, and -reach for every other.

    The extremes are a simplex's corners, and sparsemax gives the answer's place among them, after
    logits more than `floor` below the top one are raised to that. The segments then take as much
    of that place as they can, in the proportions q, and the extremes keep the rest.
    """
    n_classes, reach = outputs.shape[1], -outputs[-1, 0]
    x = answers.op("Max", answers.op("ReduceMax", axes=[1]) - floor) / reach
    levels = (x.sorted(n_classes).op("CumSum", np.int64(1)) - 1.0) / np.arange(1.0, n_classes + 1)
    place = (x - levels.op("ReduceMax", axes=[1])).op("Max", 0.0)
    if shares is None:
        return place
    segments = outputs[:-n_classes]
    places = (segments - segments.mean(axis=1, keepdims=True)) / reach + 1 / n_classes
    # In 64 bits the product would add in an order that depends on the batch.
    theirs = (shares.cast(np.float32) @ places.astype(np.float32)).cast(np.float64)
    most = (place / theirs).op("ReduceMin", axes=[1])
    return x.graph.concat([most * shares, (place - most * theirs).op("Max", 0.0)], axis=1)
