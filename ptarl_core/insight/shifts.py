"""Two-sample tests on columns' counts, and the verdict that they add up to.

A shift is drift if it is both significant and large enough to matter. Holm's correction holds the
chance of any false alarm, over all the tests together, to `significance`.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.model.manifest import Importance
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.reference import WILD_WIDTHS, ColumnReference
from ptarl_core.preprocessing.features import FIRST_CATEGORY, MISSING, OTHER
from ptarl_core.tables.table import Floats, Indices

SIGNIFICANCE = 0.01
FEWEST_FOR_ALARM, FEWEST_FOR_CALM = 10, 50

Verdict = Literal["drifted", "stable", "too_few_rows"]
Finding = dict[str, Any]

_LEAST_GAP = 0.05  # as a share of the rows, like the next two
_LEAST_SURGE = 0.02  # for a kind of cell that has become three times as common
_LEAST_WILD = 0.002
_FEWEST_EXPECTED = 10
_BARELY_SEEN = 2  # rows of a category


class WatchedColumn(ColumnReference):
    importance: float | None = None
    is_date: bool = False
    orders_rows: bool = False


class Shift(NamedTuple):
    p_value: float
    p_notable: float
    """The same, of those of its tests whose difference is large enough to matter."""

    @classmethod
    def of(cls, p_value: float, *, matters: bool) -> "Shift":
        return cls(p_value, p_value if matters else 1.0)

    def among(self, n_tests: int) -> "Shift":
        return Shift(*(min(1.0, p * n_tests) for p in self))


NO_SHIFT = Shift(1.0, 1.0)


def watched(
    columns: list[ColumnReference], predictor: Predictor, importance: list[Importance] | None
) -> list[WatchedColumn]:
    rises = {item.name: max(item.importance, 0) for item in importance or []}
    shares = {name: rise / (sum(rises.values()) or 1) for name, rise in rises.items()}
    dates = {c.name for c in predictor.features if c.resolution in ("date", "datetime")}
    times = {x.column for x in predictor.encoder.numbers if x.is_time}
    # A file that lacks a design effect gets the largest that there can be.
    sizes = next((np.array(c.counts[FIRST_CATEGORY:]) for c in columns if c.is_entity), np.ones(1))
    largest = max(1, sizes @ sizes / max(1, sizes.sum()))
    return [
        WatchedColumn(
            **dict(column) | {"design_effect": column.design_effect or largest},
            importance=shares.get(column.name),
            is_date=column.name in dates,
            orders_rows=column.name in (*times, predictor.spec.config.time_column),
        )
        for column in columns
    ]


def judge(
    columns: list[WatchedColumn],
    counts: list[Indices],
    prototypes: list[Shift],
    significance: float = SIGNIFICANCE,
) -> tuple[Verdict, list[Finding], list[Finding]]:
    """The verdict, and what was found of each column and prototype. `counts` are by `count`."""
    pairs = list(zip(columns, counts, strict=True))
    scores, shifts = zip(*(_compare(*pair) for pair in pairs), strict=True)
    if any(_has_time_passed(*pair) for pair in pairs):  # the answers may follow it, and rightly
        prototypes = [Shift(shift.p_value, 1.0) for shift in prototypes]
    # The log of a p-value goes about with the number of independent rows.
    effect = max((c.design_effect or 1 for c in columns if not c.is_entity), default=1)
    prototypes = [Shift(*np.power(shift, 1 / effect)) for shift in prototypes]
    n_rows = min(counts[0].sum(), max(sum(column.counts) for column in columns))
    found: list[Finding] = [
        {"p_value": p, "drifted": bool(p_notable <= significance and n_rows >= FEWEST_FOR_ALARM)}
        for p, p_notable in zip(*map(_holm, np.transpose([*shifts, *prototypes])), strict=True)
    ]
    for finding, column, score in zip(found, columns, scores, strict=False):
        finding |= {"name": column.name, "score": score, "importance": column.importance}
    of_columns = sorted(
        found[: len(columns)], key=lambda x: (-x["drifted"], -(x["importance"] or 0), -x["score"])
    )
    calm: Verdict = "stable" if n_rows >= FEWEST_FOR_CALM else "too_few_rows"
    return (
        "drifted" if any(x["drifted"] for x in found) else calm,
        of_columns,
        found[len(columns) :],
    )


def share_shift(hits: float, n_before: float, new_hits: float, n_after: float) -> Shift:
    before, after = hits / n_before, new_hits / n_after
    has_surged = after >= max(before + _LEAST_SURGE, 3 * before)
    tails = (
        _p_of_rise(hits, n_before, new_hits, n_after),
        _p_of_rise(new_hits, n_after, hits, n_before),
    )
    return Shift.of(min(tails), matters=has_surged or abs(after - before) >= _LEAST_GAP).among(2)


def gap_shift(gap: float, n: float, m: float) -> Shift:
    """Kolmogorov-Smirnov."""
    p = scipy.special.kolmogorov(gap * np.sqrt(n * m / (n + m)))
    return Shift.of(float(p), matters=gap >= _LEAST_GAP)


def any_of(*shifts: Shift) -> Shift:
    return Shift(*np.min(shifts, axis=0).tolist()).among(len(shifts))


def _compare(column: WatchedColumn, after: Indices) -> tuple[float, Shift]:
    """With the largest gap between the two distributions."""
    if column.is_entity or not any(column.counts):
        return 0.0, NO_SHIFT
    if column.cuts is None:
        counts = np.array([column.counts, after[: column.n_bins]])
        return _of_categories(*np.divide(counts, column.design_effect or 1))
    return _of_numbers(column, after, may_rise=column.is_date or column.orders_rows)


def _has_time_passed(column: WatchedColumn, after: Indices) -> bool:
    if column.orders_rows:  # the prototypes' reference is of one period
        return True
    is_date = column.is_date and any(column.counts)
    return is_date and _of_numbers(column, after, may_rise=False)[1].p_value < 0.1


def _of_numbers(column: WatchedColumn, after: Indices, *, may_rise: bool) -> tuple[float, Shift]:
    effect = column.design_effect or 1
    before, n_rows = np.divide(column.counts, effect), after.sum() / effect
    under, *inside, over, n_missing, far_under, far_over = after / effect
    known = np.array([under + far_under, *inside, over + far_over])
    n_before, n_known = before.sum(), known.sum()
    n_trained = n_before + (were_missing := column.n_missing / effect)
    score = abs(were_missing / n_trained - n_missing / n_rows)
    missing = share_shift(were_missing, n_trained, n_missing, n_rows)
    if not n_known:
        return score, missing
    # At the cuts alone, and just under the first, which can only understate.
    gaps = known[:-1].cumsum() / n_known - np.cumsum([0, *before]) / n_before
    widest = max(gaps.max(), 0 if may_rise else -gaps.min(), 0)
    odd = [missing]
    for n_beyond, n_far in [(known[0], far_under), (known[-1], far_over)][: 2 - may_rise]:
        # Even in a tail as heavy as Cauchy's, a wild number is that much rarer than a record.
        p = _p_of_rise(0, n_before * (1 + WILD_WIDTHS), n_far, n_known)
        odd.append(Shift.of(p, matters=n_far >= max(_LEAST_WILD * n_known, 2)))
        p = _p_of_rise(0, n_before, n_beyond, n_known)
        odd.append(Shift.of(p, matters=n_beyond >= _LEAST_SURGE * n_known))
    return max(score, widest), any_of(gap_shift(widest, n_before, n_known), any_of(*odd))


def _of_categories(before: Floats, after: Floats) -> tuple[float, Shift]:
    """Chi-squared on the common categories; exact tests on what that cannot judge."""
    n, m = before.sum(), after.sum()
    score, is_named = np.abs(before / n - after / m).sum() / 2, np.arange(len(before)) != OTHER
    risen = np.where(is_named, (after / m - before / n) / np.sqrt(before + 1), -np.inf).argmax()
    # Good-Turing: new rows are unseen as often as a training row would be, had it been left out.
    kept = before[FIRST_CATEGORY:]
    n_unseen = before[OTHER] + kept[kept <= _BARELY_SEEN].sum()
    has_more_unseen = after[OTHER] / m > n_unseen / n
    is_common = is_named & ((before + after) * min(n, m) / (n + m) >= _FEWEST_EXPECTED)
    exact = any_of(
        share_shift(before[risen], n, after[risen], m).among(len(before) + before[OTHER]),
        share_shift(before[MISSING], n, after[MISSING], m),
        share_shift(n_unseen, n, after[OTHER], m) if has_more_unseen else NO_SHIFT,
        share_shift(before[~is_common].sum(), n, after[~is_common].sum(), m),
    )
    counts = np.array([before[is_common], after[is_common]])
    if is_common.sum() < 2 or not counts.sum(axis=1).all():
        return score, exact
    shares = counts.sum(axis=0) / (n + m)
    by_chance = np.sqrt(2 / np.pi * shares * (1 - shares) * (1 / n + 1 / m))
    gap = (np.abs(counts[0] / n - counts[1] / m) - by_chance).sum() / 2
    p = scipy.stats.chi2_contingency(counts).pvalue
    return score, any_of(Shift.of(p, matters=gap >= _LEAST_GAP), exact)


def _p_of_rise(hits: float, n_before: float, new_hits: float, n_after: float) -> float:
    """Fisher's exact test, on one side."""
    hits, n_before, new_hits, n_after = map(round, (hits, n_before, new_hits, n_after))
    if new_hits * n_before <= hits * n_after:
        return 1.0
    shape = n_before + n_after, hits + new_hits, n_after
    return float(scipy.stats.hypergeom.sf(new_hits - 1, *shape))


def _holm(p_values: Floats) -> list[float]:
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1).tolist()
