"""The bounds that a model's held-out errors put on a new prediction."""

import math

import numpy as np

from ptarl_core.errors import NotSupportedError
from ptarl_core.model.links import Link, from_link, to_link
from ptarl_core.model.manifest import Intervals
from ptarl_core.model.predictions import Predictions
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

REPORTED_LEVEL = 0.9


def highest_level(intervals: Intervals) -> float:
    return len(intervals.scores) / (len(intervals.scores) + 1)


def spread_of(intervals: Intervals | None, rows: Encoded) -> Floats | None:
    """Later rows err more, and rows of known entities less."""
    if not intervals or not (by := intervals.by_input):
        return None
    inputs = (rows.numbers if by.is_number else rows.categories)[:, by.index]
    return np.interp(np.fmax(inputs, by.inputs[0]), by.inputs, by.factors)


def interval_bounds(intervals: Intervals, found: Predictions, level: float, link: Link) -> Floats:
    """(n_rows, 2)"""
    n_scores = len(intervals.scores)
    if not 0 < level <= highest_level(intervals):
        raise NotSupportedError(
            f"The model's {n_scores} validation rows support intervals above 0 and up to "
            f"{math.floor(highest_level(intervals) * 1e4) / 1e4}, not {level}. Ask for a lower "
            "level, or train on more rows."
        )
    score = intervals.scores[min(math.ceil((n_scores + 1) * level), n_scores) - 1]
    link = link if intervals.in_logs else "identity"
    centres = to_link(values := found.values, link)
    radius = score * _usual(intervals, centres, found)
    lower, upper = from_link(centres - radius, link), from_link(centres + radius, link)
    if intervals.is_never_negative:
        lower = np.maximum(lower, values.clip(max=0))
    return np.stack([lower, upper], axis=1)


def expected_errors(intervals: Intervals, found: Predictions, link: Link) -> Floats:
    """(n_rows, 2): each row's absolute error, as a mean and as a root mean square."""
    link = link if intervals.in_logs else "identity"
    centres, scores = to_link(found.values, link), np.array(intervals.scores)
    slopes = np.ones(len(centres)) if link == "identity" else from_link(centres, "log")
    unit = _usual(intervals, centres, found) * slopes
    return np.outer(unit, [scores.mean(), np.hypot.reduce(scores) / len(scores) ** 0.5])


def _usual(intervals: Intervals, centres: Floats, found: Predictions) -> Floats:
    usual = usual_error(np.array(intervals.scales), found.coordinates)
    usual = usual * np.interp(centres, *intervals.by_prediction)
    return usual if found.spread is None else usual * found.spread


def usual_error(scales: Floats, coordinates: Floats | None) -> Floats:
    return scales if coordinates is None or len(scales) == 1 else coordinates @ scales
