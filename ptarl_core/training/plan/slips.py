"""Finds targets that a slip of the hand or of a unit has put far beyond all others."""

from dataclasses import replace

import numpy as np

from ptarl_core.errors import quote
from ptarl_core.preprocessing.plan import DataConfig, Plan, split_again
from ptarl_core.tables.table import Categories, Floats, Indices, Table, Values

_TAIL_ROWS = range(8, 31)
_MOST_SLIPS, _ROWS_A_SLIP = 5, 100
_CHANCE = 0.002  # that a true power law leaves such a gap. Any lighter tail does so far less.
_LEAST_GAP = np.log(3)


def without_slips(table: Table, plan: Plan, config: DataConfig) -> Plan:
    """Such rows are in no part, so they steer neither the fit nor its choices and scores."""
    rows = plan.labelled_rows()
    if plan.target.classes or not len(far := _beyond_the_tail(plan.y[rows])):
        return plan
    slips, others = np.sort(rows[far]), np.delete(rows, far)
    features = (table.values[name] for name in plan.features)
    if np.ptp(plan.y[others]) == 0 or any(_sets_apart(x, slips, others) for x in features):
        return plan
    shown = ", ".join(f"row {row + 1} ({plan.y[row]:.10g})" for row in slips)
    warning = (
        f"Left out of training and of the scores, as {quote(plan.target.name)} lies far beyond "
        f"the other rows' {plan.y[others].min():.6g} to {plan.y[others].max():.6g}: {shown}. "
        "Check for a slip of a digit or of the unit."
    )
    y, warnings = plan.y.copy(), [*plan.target_warnings, warning]
    y[slips] = 0
    plan = replace(plan, y=y, rows={"train": others}, target_warnings=warnings)
    return split_again(plan, table, config, plan.split, config.group_column)


def _beyond_the_tail(y: Floats) -> Indices:
    """The places above a gap that the next values' own spacing (Hill's estimate) cannot explain."""
    distances = np.abs(y / 2 - np.quantile(y, 0.5, method="lower") / 2)
    order = np.argsort(-distances, kind="stable")[: np.count_nonzero(distances)]
    logs, k = np.log(distances[order]), min(len(order) // 3, _TAIL_ROWS[-1])
    if k in _TAIL_ROWS:
        for n in range(min(_MOST_SLIPS, 1 + len(order) // _ROWS_A_SLIP), 0, -1):
            spacing = np.mean(logs[n : n + k] - logs[n + k])
            if logs[n - 1] - logs[n] > max(_LEAST_GAP, spacing * k * (_CHANCE ** (-1 / k) - 1)):
                return order[:n]
    return order[:0]


def _sets_apart(values: Values, slips: Indices, others: Indices) -> bool:
    """Whether this column marks the same rows as unlike the rest, which makes them true."""
    if isinstance(values, Categories):
        codes = values.codes[slips]
        return len(slips) > 1 and np.ptp(codes) == 0 and codes[0] not in values.codes[others]
    low, high = np.fmin.reduce(values[others]) / 2, np.fmax.reduce(values[others]) / 2
    return bool((np.abs(values[slips] / 2 - low / 2 - high / 2) > high - low).all())
