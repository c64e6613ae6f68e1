"""The bounds that a model's held-out errors put on a new prediction."""

import math

import numpy as np

from ptarl_core.errors import NotSupportedError
from ptarl_core.model.links import Link, from_link, to_link
from ptarl_core.model.manifest import Intervals
from ptarl_core.tables.table import Floats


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
    radius, centres = (
        score * usual_error(np.array(intervals.scales), coordinates),
        to_link(values, link),
    )
    if intervals.by_prediction:
        radius = radius * np.interp(centres, *intervals.by_prediction)
    lower, upper = from_link(centres - radius, link), from_link(centres + radius, link)
    if intervals.is_never_negative:
        lower = np.maximum(lower, values.clip(max=0))
    return np.stack([lower, upper], axis=1)


def usual_error(scales: Floats, coordinates: Floats | None) -> Floats:
    return scales if coordinates is None or len(scales) == 1 else coordinates @ scales
