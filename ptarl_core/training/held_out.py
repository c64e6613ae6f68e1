"""A model's answers for the rows of its own table, by the parts of it that did not learn them."""

from dataclasses import dataclass, replace

import numpy as np

from ptarl_core.insight.scoring import Scored
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Indices, Table
from ptarl_core.training.folds import Folds


@dataclass(frozen=True)
class HeldOut:
    predictor: Predictor
    """The whole model."""
    table: Table
    plan: Plan
    folds: Folds

    def amended(self, **changes: object) -> "HeldOut":
        return replace(self, predictor=self.predictor.amended(**changes))

    def of_part(self, part: str) -> Predictor:
        """One that has learned no row of `validation`, or of `test`."""
        return self._of_fold(int(self.folds.fold_of(self.plan.rows[part][:1])[0]))

    def predict(self, rows: Indices) -> Predictions:
        folds = self.folds.fold_of(rows)
        parts = [self._of_fold(k).predict(self.table, rows[folds == k]) for k in np.unique(folds)]
        return Predictions.joined(parts)[np.argsort(np.argsort(folds, kind="stable"))]

    def scored(self, rows: Indices) -> Scored:
        plan = self.plan
        return Scored.of(self.predictor, plan.y[rows], self.predict(rows), plan.weights_of(rows))

    def _of_fold(self, fold: int) -> Predictor:
        return self.predictor if fold < 0 else self.predictor.of_fold(fold)
