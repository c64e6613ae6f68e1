"""Finds where a join's newest rows begin to behave otherwise, and what the older ones are worth."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from ptarl_core.errors import counted
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Table
from ptarl_core.training.plan.probe import Probe
from ptarl_core.training.plan.time import probe_errors, probe_size

_FEWEST_HELD_OUT, _FEWEST_OLDER = 20, 60
_LEAST_Z = 3.3
_TAILS = 0.7 ** np.arange(1, 8)
_TAIL_PRICE = 0.5  # in z. Of so many cuts that no one named, one would often stand out by chance.
_OLDER_SHARES = (1, 1 / 3, 1 / 10, 1 / 30)  # their whole weight, over that of the newest rows
_LEAST_GAIN = 0.01


def with_change(table: Table, plan: Plan) -> Plan:
    if not (at := find_change(table, plan)):
        return plan
    weight = _older_weight(table, plan, at) if Probe.can_answer() else 1.0
    reason = (
        f"{plan.split.reason} The newest {counted(table.n_rows - at, 'row')} of the join behave "
        "unlike those before them, so the scores are of these alone."
    )
    reason += f" In training, an older row counts as {weight:.2g} of one." * (weight < 1)
    split = plan.split.model_copy(update={"reason": reason})
    return replace(plan, changed_at=at, older_weight=weight, split=split)


def find_change(table: Table, plan: Plan, since: int = 0) -> int:
    """The last row of a join from which a quick model of the rows before errs otherwise, or 0."""
    starts, rng = list(table.part_starts), np.random.default_rng(0)
    if starts and any(column.optional for column in table.columns):
        # A monitor's rows are in the order in which they came, so the change may lie among them.
        starts += [int(table.n_rows - (table.n_rows - starts[-1]) * share) for share in _TAILS]
    blocks = np.arange(table.n_rows) if plan.blocks is None else plan.blocks
    rows, held = rng.permutation(plan.labelled_rows()), [plan.rows["validation"], plan.rows["test"]]
    rows = rows[rows >= since]
    starts = [
        at
        for at in starts
        if min(len(np.unique(blocks[part[part >= at]])) for part in held) >= _FEWEST_HELD_OUT
        and len(np.unique(blocks[rows[rows < at]])) >= _FEWEST_OLDER
    ]
    if not starts:
        return since
    most = probe_size(plan) // 2
    rows = np.concatenate([rows[rows < starts[0]][:most], rows[rows >= starts[0]][:most]])
    block = np.unique(blocks[rows], return_inverse=True)[1]
    is_older = rows < starts[0]
    is_learned = np.isin(block, rng.permutation(np.unique(block[is_older]))[::2])
    learned, asked = np.flatnonzero(is_learned & is_older), np.flatnonzero(~is_learned)
    errors = probe_errors(table, plan, rows, learned, asked)
    ranks = rankdata(np.column_stack([np.abs(errors).sum(axis=1), errors[:, 0]]), axis=0)

    def z(is_later: np.ndarray) -> float:
        """The rows of one block count as one."""
        terms = (is_later - is_later.mean()) * (ranks - ranks.mean(axis=0)).T
        sums = [np.bincount(block[asked], x) for x in terms]
        return float(max(abs(x.sum()) / max(np.linalg.norm(x), 1) for x in sums))

    found = [z(rows[asked] >= at) - _TAIL_PRICE * (at not in table.part_starts) for at in starts]
    return find_change(table, plan, starts[np.argmax(found)]) if max(found) > _LEAST_Z else since


def _older_weight(table: Table, plan: Plan, at: int) -> float:
    """The most that lets quick trees predict the newest rows about as well as any weight does."""
    rows = np.random.default_rng(0).permutation(
        np.setdiff1d(plan.labelled_rows(), plan.rows["test"])
    )
    older, newer = rows[rows < at], rows[rows >= at]
    sample = np.concatenate([older[: 3 * len(newer)], newer])  # so that it has enough of both
    probe = Probe(table, replace(plan, rows={"train": sample, "validation": sample[:0]}))
    is_newer, given = probe.rows >= at, 1 if probe.weights is None else probe.weights
    n_older = len(older) / len(newer) * is_newer.sum()  # that the probe's older rows stand for
    losses = {}
    for weight in sorted({1, *(min(1, x * len(newer) / len(older)) for x in _OLDER_SHARES)}):
        weights = given * np.where(is_newer, 1, weight * n_older / (~is_newer).sum())
        probe.weights = weights / weights.mean()
        found = probe.losses(probe.answers(probe.values.values()))[is_newer]
        losses[weight] = found.sum() / probe.weights[is_newer].sum()
    return max(x for x, loss in losses.items() if loss <= (1 + _LEAST_GAIN) * min(losses.values()))
