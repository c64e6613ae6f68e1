"""Which rows each fold learns from, and which it answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptarl_core.config.training import TrainConfig
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.preprocessing.splits import deal
from ptarl_core.tables.table import Indices, Table

ALL_FOLDS = -1
_FEWEST_PARTS = 5
_MAX_CHOOSING_ROWS = 50_000
_MAX_ANSWERED_CELLS = 2_000_000  # of each part, which the model's file holds


@dataclass(frozen=True)
class Fold:
    """Two sets of the table's rows."""

    learned: Indices
    choosing: Indices
    """The rows that it answers for the sake of choices, such as when to stop. Never test rows."""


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
    def of(cls, table: Table, plan: Plan, config: TrainConfig) -> "Folds":
        """`config` is resolved."""
        n_folds, (train, validation, test) = config.params.get("n_folds", 1), plan.rows.values()
        answered = [(0, "validation", validation), (0, "test", test)]
        learned = [train]
        if n_folds > 1:
            learns_test = len(test) > 0 and config.split_column is None
            held = [("validation", validation), *[("test", test)] * learns_test]
            usable = np.sort(np.concatenate([train, *(rows for _, rows in held)]))
            groups = None if config.group_column is None else table.values[config.group_column]
            n_hands = max(n_folds, _FEWEST_PARTS) - len(held)
            held += [("train", rows) for rows in deal(train, n_hands, plan.y, groups, config.seed)]
            answered = [(k, *part) for k, part in enumerate(held[:n_folds])]
            learned = [np.setdiff1d(usable, rows) for *_, rows in answered]
            answered += [] if learns_test else [(ALL_FOLDS, "test", test)]
        return cls._of(learned, answered, [plan.labelled_rows()] * config.refit, plan)

    @classmethod
    def _of(
        cls,
        learned: list[Indices],
        answered: list[tuple[int, str, Indices]],
        refit: list[Indices],
        plan: Plan,
    ) -> "Folds":
        def sample(rows: Indices, most: int) -> Indices:
            return np.sort(np.random.default_rng(0).permutation(rows)[:most])

        most = max(2_000, _MAX_ANSWERED_CELLS // plan.target.n_outputs)
        answered = [(fold, part, sample(rows, most)) for fold, part, rows in answered]
        choosing = {fold: rows for fold, part, rows in answered if part != "test"}
        most, none = _MAX_CHOOSING_ROWS // len(choosing), np.empty(0, np.int64)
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
    def validating_share(self) -> float:
        """Of a time limit. The refit must end, or its time is lost, so it gets a little more."""
        before, after = (sum(len(f.learned) for f in x) for x in (self.validating, self.refit))
        return before / (before + 1.1 * after)


def learned_by(folds: list[Fold]) -> Indices:
    return np.unique(np.concatenate([fold.learned for fold in folds]))
