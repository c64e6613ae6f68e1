"""Rules for where a version errs more than it expected.

Each row gives evidence, as a log-likelihood ratio, for each of several ways in which a model may
fail. A beam search finds the rule whose rows have the most for one of them. It is kept only if rows
that had no part in the search bear it out.
"""

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.insight.splitter import Mask, Splitter, meets
from ptarl_core.model.profile import PrototypeRule
from ptarl_core.model.rule_text import RuleWriter
from ptarl_core.monitoring.baseline import Baseline
from ptarl_core.monitoring.losses import losses_of
from ptarl_core.networks.segments import Split
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.tables.polling import poll
from ptarl_core.tables.table import Floats, Indices, Table

Rule = list[Split]

_MOST_CAUSES, _MOST_CONDITIONS = 3, 3
_BEAM = 4
_PRICE = 6.0  # of a condition, in evidence
_FEWEST_ROWS = 10
_CHECKING_SHARE = 1 / 3
_SURELY = 3.0  # standard errors
_LEAST_PART = 0.15  # of the extra error
_LEAST_RATIO = 1.5  # of a later cause's error to the expected, since any model has weak spots
_FAILING_SHARES = (0.2, 0.5, 0.9)  # of a rule's rows
_MOST_CLASSES = 5
_SIZES = (1.5, 3.0, 6.0, 15.0)  # of a failure, in expected errors


class Cause(Record):
    rule: PrototypeRule
    n_rows: int
    error: float
    """On the rows that meet the rule: the share of wrong classes, or the mean absolute error."""
    expected_error: float
    """What the model's own answers foretold, on the same rows."""


def find_causes(baseline: Baseline, table: Table, facts: np.ndarray, truths: Floats) -> list[Cause]:
    """The one with the most extra error first. Every row has a label, and an id of its own."""
    names = [column.name for column in baseline.features if column.type != "text"]
    rows, losses = np.arange(table.n_rows), losses_of(baseline, facts, truths)
    # Not the model's encoder, so that a rule can name a category that training never saw.
    encoder = Encoder.fit(table, names, rows, "quantile")
    if not (encoder.numbers or encoder.categories):
        return []
    search = _Search(Splitter(table, encoder, rows), _evidence(baseline, facts, truths))
    is_checking = np.random.default_rng(0).random(table.n_rows) < _CHECKING_SHARE
    extra, is_left = losses.errors - losses.expected_errors, np.ones(table.n_rows, bool)
    writer, causes = RuleWriter(encoder, baseline.features), list[Cause]()
    while len(causes) < _MOST_CAUSES:
        choosing, checking = rows[is_left & ~is_checking], rows[is_left & is_checking]
        rule = search.best_rule(choosing)
        if not search.bears_out(rule, choosing, checking):
            break
        rule = search.refined(rule, rows[is_left])
        inside = search.meeting(rule, rows)
        its_own = inside & is_left
        least = _LEAST_PART * max(extra.sum(), extra[~is_left].sum(), 0)
        if causes:
            least = max(least, (_LEAST_RATIO - 1) * losses.expected_errors[its_own].sum())
        if not rule or extra[its_own].sum() <= least:
            break
        is_left &= ~inside
        causes.append(
            Cause(
                rule=PrototypeRule.of(writer.conditions(rule), None, None),
                n_rows=inside.sum(),
                error=losses.errors[inside].mean() * baseline.scale,
                expected_error=losses.expected_errors[inside].mean() * baseline.scale,
            )
        )
    return sorted(causes, key=lambda cause: cause.n_rows * (cause.expected_error - cause.error))


def _evidence(baseline: Baseline, facts: np.ndarray, truths: Floats) -> Floats:
    """(n_rows, n_failures): that some of a rule's rows get one class, or any but the likely ones;
    or that their numbers are higher, lower or more scattered."""
    answers = facts["answers"].astype(np.float64)
    if baseline.target.classes:
        y, n_classes = truths.astype(np.int64), answers.shape[1]
        chances = np.pad(baseline.chances(answers), ((0, 0), (0, 1)))  # the last is a new class
        chance = 0.95 * chances[np.arange(len(y)), y] + 0.05 / n_classes  # none is that sure
        risen = np.argsort(chances.sum(axis=0) - np.bincount(y, None, n_classes + 1))
        failures = [(1 - chance) / (n_classes - 1), *(y == c for c in risen[:_MOST_CLASSES])]
    else:
        usual = (facts["expected_errors"][:, 0] / baseline.scale).clip(1e-9)
        errors = (baseline.in_units(truths) - baseline.in_units(answers[:, 0])) / usual
        chance, failures = _density(errors, 1.0), [_density(errors, 1 + size) for size in _SIZES]
        for size in _SIZES:
            failures += [_density(errors - shift, 1 + size / 4) for shift in (size, -size)]
    ratios = np.column_stack(failures) / chance[:, None]
    return np.hstack([np.log1p(share * (ratios - 1)) for share in _FAILING_SHARES])


def _density(errors: Floats, size: float) -> Floats:
    """Student's t with three degrees of freedom, so that no lone row makes a cause."""
    return (1 + np.square(errors / size) / 3) ** -2 / size


class _Search:
    def __init__(self, splitter: Splitter, evidence: Floats) -> None:
        self.splitter, self._evidence = splitter, evidence

    def meeting(self, rule: Rule, rows: Indices) -> Mask:
        return meets(rule, self.splitter.encoded)[rows]

    def best_rule(self, rows: Indices) -> Rule:
        """Empty if all rows fail alike."""
        beam, found = [Rule()], [Rule()]
        for _ in range(_MOST_CONDITIONS):
            longer = [new for rule in beam for new in self._narrowed(rule, rows)]
            longer.sort(key=lambda rule: -self._worth(rule, rows))
            distinct = {frozenset(map(repr, rule)): rule for rule in longer}
            beam = list(distinct.values())[:_BEAM]
            found += [self.refined(rule, rows) for rule in beam[:2]]
        return max(found, key=lambda rule: self._worth(rule, rows))

    def refined(self, rule: Rule, rows: Indices) -> Rule:
        """Each test is chosen anew among the rows that pass the others, or else is dropped."""
        for split in list(rule):
            rest = [other for other in rule if other is not split]
            rivals = self._narrowed(rest, rows, self._sums(rule, rows).argmax())
            rule = max([rule, rest, *rivals], key=lambda rule: self._worth(rule, rows))
        return rule

    def bears_out(self, rule: Rule, choosing: Indices, checking: Indices) -> bool:
        """Whether the checking rows too have more evidence inside the rule than outside."""
        evidence = self._evidence[checking, self._sums(rule, choosing).argmax()]
        inside = self.meeting(rule, checking)
        if min(inside.sum(), (~inside).sum()) < _FEWEST_ROWS / 2 or evidence[inside].sum() <= 0:
            return False
        noise = evidence.std() * (1 / inside.sum() + 1 / (~inside).sum()) ** 0.5
        return bool(evidence[inside].mean() - evidence[~inside].mean() > _SURELY * noise)

    def _narrowed(self, rule: Rule, rows: Indices, failure: np.intp | None = None) -> list[Rule]:
        poll()
        if len(rows := rows[self.meeting(rule, rows)]) < 2 * _FEWEST_ROWS:
            return []
        targets = self._evidence[rows] if failure is None else self._evidence[rows, failure, None]
        found = self.splitter.ranked(rows, targets, _FEWEST_ROWS, _BEAM)
        return [[*rule, side] for split, _ in found for side in (split, split.opposite())]

    def _sums(self, rule: Rule, rows: Indices) -> Floats:
        return self._evidence[rows[self.meeting(rule, rows)]].sum(axis=0)

    def _worth(self, rule: Rule, rows: Indices) -> float:
        return float(self._sums(rule, rows).max()) - _PRICE * len(rule)
