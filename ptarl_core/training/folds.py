"""Which rows each fold learns from, and which it answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptarl_core.config.training import TrainConfig
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.preprocessing.splits import deal
from ptarl_core.tables.table import Indices

ALL_FOLDS = -1
_FEWEST_PARTS = 5
_MAX_CHOOSING_ROWS = 50_000
_MAX_ANSWERED_CELLS = 1_000_000  # of each part, which the model's file holds
_SCORED = "validation", "test"
_KNOWN_SHARE = 10  # one in so many of the rows before the test period

_Answered = list[tuple[int, str, Indices]]
"""A fold's number, a part of the plan, and the rows of it that the fold answers."""


@dataclass(frozen=True)
class Fold:
    """Two sets of the table's rows."""

    learned: Indices
    choosing: Indices
    """The rows that it answers for the sake of choices, such as when to stop. Never test rows."""

    def shuffled(self) -> Indices:
        return self.learned[np.random.default_rng(0).permutation(len(self.learned))]


@dataclass(frozen=True)
class Folds:
    validating: list[Fold]
    """The first holds out the validation rows."""
    refit: list[Fold]
    """They answer no row. Where there are any, they are served in the others' place."""
    rows: Indices
    """Every answered row, with the fold that answers it and its part of the plan."""
    folds: Indices
    parts: np.ndarray

    @classmethod
    def of(cls, plan: Plan, config: TrainConfig) -> "Folds":
        """`config` is resolved."""
        n_folds, n_refits = config.params.get("n_folds", 1), int(config.refit)
        if config.method and plan.split.by == "group" and plan.entity:
            n_folds = _FEWEST_PARTS  # so that every row has an out-of-fold error
        if plan.periods is not None:
            (learned, answered), n_refits = _backtests(plan, plan.periods), n_folds
        elif n_folds > 1:
            learned, answered = _cross_validation(plan, n_folds, config.seed)
        else:
            learned = [plan.rows["train"]]
            answered = [(0, part, plan.rows[part]) for part in ("validation", "test")]
        at = plan.changed_at
        if plan.split.by == "group":
            answered += [(fold, "known", rows) for fold, part, rows in answered if part == "test"]
        elif at:
            answered += [(fold, "known", x[x < at]) for fold, part, x in answered if part == "test"]
        if at:
            older = [(k, "train", x[x < at]) for k, part, x in answered if part == "validation"]
            answered = [(k, p, x[x >= at] if p in _SCORED else x) for k, p, x in answered] + older
        return cls._of(learned, answered, [plan.labelled_rows()] * n_refits, plan)

    @classmethod
    def _of(
        cls,
        learned: list[Indices],
        answered: _Answered,
        refit: list[Indices],
        plan: Plan,
    ) -> "Folds":
        def sample(rows: Indices, most: int) -> Indices:
            return np.sort(np.random.default_rng(0).permutation(rows)[:most])

        most = max(2_000, _MAX_ANSWERED_CELLS // plan.target.n_outputs)
        answered = [(fold, part, sample(rows, most)) for fold, part, rows in answered]
        choosing, none = dict[int, Indices](), np.empty(0, np.int64)
        for fold, part, rows in answered:
            if part in ("train", "validation"):
                choosing[fold] = np.append(choosing.get(fold, none), rows)
        most = _MAX_CHOOSING_ROWS // len(choosing)
        folds, parts, held = zip(*answered, strict=True)
        sizes = [len(rows) for rows in held]
        return cls(
            [Fold(rows, sample(choosing.get(k, none), most)) for k, rows in enumerate(learned)],
            [Fold(rows, none) for rows in refit],
            np.concatenate(held),
            np.repeat(folds, sizes),
            np.repeat(parts, sizes),
        )

    def places(self, part: str) -> Indices:
        """Of that part's answers, among `rows`."""
        return np.flatnonzero(self.parts == part)

    @cached_property
    def choosing(self) -> Indices:
        """The places of the answers on which choices are made."""
        is_choosing = np.zeros(len(self.rows), bool)
        for k, fold in enumerate(self.validating):
            is_choosing |= (self.folds == k) & np.isin(self.rows, fold.choosing)
        return np.flatnonzero(is_choosing)

    @property
    def backtested(self) -> Indices:
        """Those and the test rows', which have a say once they have been scored."""
        return np.union1d(self.choosing, self.places("test")[:_MAX_CHOOSING_ROWS])

    @property
    def validating_share(self) -> float:
        """Of a time limit. The refit must end, or its time is lost, so it gets a little more."""
        before, after = (sum(len(f.learned) for f in x) for x in (self.validating, self.refit))
        return before / (before + 1.1 * after)


def _cross_validation(plan: Plan, n_folds: int, seed: int) -> tuple[list[Indices], _Answered]:
    train, validation, test = plan.rows.values()
    learns_test = len(test) > 0 and plan.split.by != "column"
    held = [("validation", validation), *[("test", test)] * learns_test]
    usable = np.sort(np.concatenate([train, *(rows for _, rows in held)]))
    n_hands = max(n_folds, _FEWEST_PARTS) - len(held)
    held += [("train", rows) for rows in deal(train, n_hands, plan.y, plan.blocks, seed)]
    answered = [(k, *part) for k, part in enumerate(held[:n_folds])]
    learned = [usable[~np.isin(usable, rows, kind="table")] for *_, rows in answered]
    return learned, answered + ([] if learns_test else [(ALL_FOLDS, "test", test)])


def _backtests(plan: Plan, periods: Indices) -> tuple[list[Indices], _Answered]:
    """Each learns from all rows before a period, and answers that period."""
    rows, learned, answered = plan.labelled_rows(), [], _Answered()
    for k, period in enumerate(np.unique(periods[rows])[1:]):
        earlier, later = rows[periods[rows] < period], rows[periods[rows] == period]
        is_test = np.isin(later[0], plan.rows["test"])
        answered.append((k, "test" if is_test else "validation", later))
        if is_test:  # it also leaves some earlier rows out, to show what the passing of time costs
            known = deal(earlier, _KNOWN_SHARE, plan.y, plan.copies, plan.seed)[-1]
            earlier = np.setdiff1d(earlier, known)
            answered.append((k, "known", known))
        learned.append(earlier)
    return learned, answered


def learned_by(folds: list[Fold]) -> Indices:
    is_learned = np.zeros(max(fold.learned.max() for fold in folds) + 1, bool)
    for fold in folds:
        is_learned[fold.learned] = True
    return np.flatnonzero(is_learned)
