"""The bounds that a model's held-out errors put on a new prediction."""

import math

import numpy as np

from ptarl_core.errors import NotSupportedError
from ptarl_core.model.links import Link, from_link, to_link
from ptarl_core.model.manifest import Intervals
from ptarl_core.tables.table import Floats

REPORTED_LEVEL = 0.9


def highest_level(intervals: Intervals) -> float:
    return len(intervals.scores) / (len(intervals.scores) + 1)


def interval_bounds(
    intervals: Intervals, values: Floats, coordinates: Floats | None, level: float, link: Link
) -> Floats:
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
    centres = to_link(values, link)
    radius = _scaled(score, intervals, centres, coordinates)
    lower, upper = from_link(centres - radius, link), from_link(centres + radius, link)
    if intervals.is_never_negative:
        lower = np.maximum(lower, values.clip(max=0))
    return np.stack([lower, upper], axis=1)


def expected_errors(
    intervals: Intervals, values: Floats, coordinates: Floats | None, link: Link
) -> Floats:
    """(n_rows, 2): each row's absolute error, as a mean and as a root mean square."""
    link = link if intervals.in_logs else "identity"
    centres, scores = to_link(values, link), np.array(intervals.scores)
    slopes = np.ones(len(values)) if link == "identity" else from_link(centres, "log")
    unit = _scaled(1.0, intervals, centres, coordinates) * slopes
    return np.outer(unit, [scores.mean(), np.hypot.reduce(scores) / len(scores) ** 0.5])


def _scaled(
    score: float, intervals: Intervals, centres: Floats, coordinates: Floats | None
) -> Floats:
    radius = score * usual_error(np.array(intervals.scales), coordinates)
    return radius * np.interp(centres, *intervals.by_prediction)


def usual_error(scales: Floats, coordinates: Floats | None) -> Floats:
    return scales if coordinates is None or len(scales) == 1 else coordinates @ scales
