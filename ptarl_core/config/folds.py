"""Which rows each network of a model learns from, and which it holds out."""

from dataclasses import dataclass

import numpy as np

from ptarl_core.config.training import TrainConfig
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.preprocessing.splits import deal
from ptarl_core.tables.table import Indices, Table

_FEWEST_PARTS = 5
_MAX_VALIDATION_ROWS = 50_000


@dataclass(frozen=True)
class Folds:
    rows: Indices
    """All that any fold learns from."""
    held: list[Indices]
    """What each fold does not learn from. The first holds the validation rows."""
    test_fold: int | None = None
    """The one that holds the test rows, if the others learn from them."""

    @classmethod
    def of(cls, table: Table, plan: Plan, config: TrainConfig) -> "Folds":
        """`config` is resolved."""
        n_folds, seed = config.params.get("n_folds", 1), config.seed
        train, validation, test = plan.rows.values()
        if n_folds == 1:
            return cls(train, [validation])
        learns_test = len(test) > 0 and config.split_column is None
        held = [validation, test] if learns_test else [validation]
        rows = np.sort(np.concatenate([train, *held]))
        groups = None if config.group_column is None else table.values[config.group_column]
        parts = deal(train, max(n_folds, _FEWEST_PARTS) - len(held), plan.y, groups, seed)
        held = [*held, *parts][:n_folds]
        return cls(rows, held, 1 if learns_test else None)

    @classmethod
    def for_refit(cls, plan: Plan) -> "Folds":
        return cls(plan.labelled_rows(), [np.empty(0, np.int64)])

    def learned(self, fold: int) -> Indices:
        """As positions in `rows`."""
        return np.flatnonzero(~np.isin(self.rows, self.held[fold]))

    def validating(self) -> dict[int, Indices]:
        """By fold, the rows on which choices are made. No test row is among them."""
        own = {k: rows for k, rows in enumerate(self.held) if k != self.test_fold and len(rows)}
        rng, most = np.random.default_rng(0), _MAX_VALIDATION_ROWS // max(len(own), 1)
        return {k: np.sort(rng.permutation(rows)[:most]) for k, rows in own.items()}

    def fold_of(self, rows: Indices) -> Indices:
        """The one that holds each row out; -1 if none does, or all do."""
        folds = np.full(len(rows), -1)
        for fold, held in enumerate(self.held if len(self.held) > 1 else []):
            folds[np.isin(rows, held)] = fold
        return folds
