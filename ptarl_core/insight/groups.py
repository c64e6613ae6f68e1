"""How a model does for each group of rows, and where the groups differ most."""

from dataclasses import replace
from itertools import permutations
from math import hypot
from typing import Literal

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.insight.grouping import FEWEST_ROWS, RowGroup
from ptarl_core.insight.means import ALPHA, Mean
from ptarl_core.insight.scoring import Scored
from ptarl_core.tables.schema import Cell
from ptarl_core.tables.table import Indices

_FEWEST_COUNTED = 10  # of a group's rows: only its positive ones count in a false negative rate
_MOST_DRAWS = 200
_RANKED = ("roc_auc", "average_precision")


class GroupScores(Record):
    """Where rows have weights, each counts as its weight. What does not suit the task is null."""

    value: Cell
    """The cell, a band in words, `N other values`, or null for the rows that have none."""
    above: Cell = None
    at_most: Cell = None
    """With `above`, a band's ends. An open end is null."""
    n_rows: int
    metrics: dict[str, float | None]
    share_positive: float | None = None
    """That truly have the positive class."""
    share_flagged: float | None = None
    """That are given it, at the model's threshold."""
    false_positive_rate: float | None = None
    """Of its negative rows, the share flagged."""
    false_negative_rate: float | None = None
    """Of its positive rows, the share missed."""
    mean_residual: float | None = None
    """True values less predictions."""
    intervals: dict[str, tuple[float, float]]
    """Of 95%, for those figures and metrics that have enough rows."""


class GroupGap(Record):
    """The largest difference between two groups that is clear, or if none is, the largest."""

    measure: str
    highest: Cell
    lowest: Cell
    """Like `highest`, a group's `value`."""
    difference: float
    interval: tuple[float, float]
    """The intervals of all pairs and measures hold 95% together."""
    verdict: Literal["clear", "unclear"]
    """`unclear` if chance may explain it."""


def means_of(scored: Scored, blocks: Indices | None, rows: Indices) -> dict[str, Mean]:
    """The figures that are a mean over some of `rows`, but for those that no row counts in."""
    part, every = scored[rows], np.ones(len(rows), bool)
    y, values, positive = part.y, part.values, part.spec.positive
    terms: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    if part.spec.target.task == "binary":
        is_positive, is_flagged = y == positive, values == positive
        terms["share_positive"] = is_positive, every
        terms["share_flagged"] = is_flagged, every
        terms["false_positive_rate"] = is_flagged, ~is_positive
        terms["false_negative_rate"] = ~is_flagged, is_positive
    if part.probabilities is not None:
        terms["accuracy"] = values == y, every
    else:
        terms |= {"mae": (np.abs(y - values), every), "mean_residual": (y - values, every)}
    if part.is_covered is not None:
        terms["coverage_90"] = part.is_covered.astype(bool), every
    inside = None if blocks is None else blocks[rows]
    found = {k: Mean.of(x, part.row_weights * counts, inside) for k, (x, counts) in terms.items()}
    return {name: mean for name, mean in found.items() if mean}


def score_groups(
    scored: Scored, blocks: Indices | None, groups: list[RowGroup]
) -> tuple[list[GroupScores], list[GroupGap]]:
    found, rivals = [], dict[str, list[tuple[Cell, Mean]]]()
    overall = means_of(scored, blocks, np.arange(len(scored.y)))
    for group in groups:
        rows = group.rows[scored.row_weights[group.rows] > 0]
        means = means_of(scored, blocks, rows)
        metrics = scored[rows].metrics() if means else dict.fromkeys(scored.metrics())
        found.append(
            GroupScores(
                value=group.value,
                above=group.above,
                at_most=group.at_most,
                n_rows=len(group.rows),
                metrics=metrics,
                intervals=_intervals(scored[rows], None if blocks is None else blocks[rows], means),
                **{name: mean.value for name, mean in means.items() if name not in metrics},
            )
        )
        if len(rows) < FEWEST_ROWS or group.is_rest:
            continue
        for name, mean in means.items():
            if name != "share_positive" and mean.n_blocks >= _FEWEST_COUNTED:
                # A small group that met none of the rare large errors would seem too sure.
                usual = overall[name].error * (overall[name].n_rows / mean.n_rows) ** 0.5
                wary = mean if mean.is_rate else replace(mean, error=max(mean.error, usual))
                rivals.setdefault(name, []).append((group.value, wary))
    n_pairs = sum(len(each) * (len(each) - 1) // 2 for each in rivals.values())
    compared = [name for name in overall if len(rivals.get(name, [])) > 1]
    return found, [_largest_gap(name, rivals[name], ALPHA / n_pairs) for name in compared]


def _intervals(
    scored: Scored, blocks: Indices | None, means: dict[str, Mean]
) -> dict[str, tuple[float, float]]:
    """A rate always has one. Of a few rows, any other would be too sure."""
    found = {name: mean.interval() for name, mean in means.items() if mean.is_rate}
    sizes = [mean.n_blocks for mean in means.values()]
    if max(sizes, default=0) < FEWEST_ROWS:
        return found
    if "mean_residual" in means:
        found["mean_residual"] = means["mean_residual"].interval()
    unsure = _RANKED if min(sizes) < _FEWEST_COUNTED else ()
    drawn = scored.intervals(blocks, _MOST_DRAWS).items()
    return {k: (low, high) for k, (low, high) in drawn if low < high and k not in unsure} | found


def _largest_gap(measure: str, rivals: list[tuple[Cell, Mean]], alpha: float) -> GroupGap:
    """A difference's interval comes from those of its two sides (Newcombe)."""
    sides, gaps = [(value, x.value, *x.interval(alpha)) for value, x in rivals], []
    for (highest, a, a_low, a_high), (lowest, b, b_low, b_high) in permutations(sides, 2):
        low, high = a - b - hypot(a - a_low, b_high - b), a - b + hypot(a_high - a, b - b_low)
        gaps.append(
            GroupGap(
                measure=measure,
                highest=highest,
                lowest=lowest,
                difference=a - b,
                interval=(low, high),
                verdict="clear" if low > 0 else "unclear",
            )
        )
    return max(gaps, key=lambda gap: (gap.verdict == "clear", gap.difference))
