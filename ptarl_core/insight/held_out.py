"""A model's answers for the rows of its own table, by the parts of it that did not learn them."""

from dataclasses import dataclass, replace

import numpy as np

from ptarl_core.config.folds import Folds
from ptarl_core.insight.evaluation import Answered
from ptarl_core.insight.scoring import Scored
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.model.scorers.blend import BlendScorer
from ptarl_core.preprocessing.plan import Plan, make_plan
from ptarl_core.preprocessing.text_fitting import with_scored_texts
from ptarl_core.tables.table import Indices, Table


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
        return self.answered(rows).scored

    def answered(self, rows: Indices) -> Answered:
        plan, found = self.plan, self.predict(rows)
        scored = Scored.of(self.predictor, plan.y[rows], found, plan.weights_of(rows))
        leads = None if found.coordinates is None else found.leads()
        return Answered(self.predictor, scored, leads, [])

    def _of_fold(self, fold: int) -> Predictor:
        return self.predictor if fold < 0 else self.predictor.of_fold(fold)


@dataclass(frozen=True)
class BlendHeldOut(HeldOut):
    members: list[HeldOut]

    @classmethod
    def of(cls, predictor: Predictor, members: list[HeldOut]) -> "BlendHeldOut":
        first = members[0]
        folds = Folds(first.folds.rows, [first.plan.rows["validation"]])
        return cls(predictor, first.table, first.plan, folds, members)

    def of_part(self, part: str) -> Predictor:
        scorer = BlendScorer(
            [member.of_part(part) for member in self.members], self._scorer.weights
        )
        return Predictor(self.predictor.spec, self.predictor.encoder, scorer)

    def predict(self, rows: Indices) -> Predictions:
        answers = [member.predict(rows).answers for member in self.members]
        return self.predictor.interpret(self._scorer.combine(answers))

    @property
    def _scorer(self) -> BlendScorer:
        assert isinstance(self.predictor.scorer, BlendScorer)
        return self.predictor.scorer


def reopen(predictor: Predictor, table: Table) -> HeldOut:
    """Of a model that was trained on this table, with no refit."""
    if isinstance(predictor.scorer, BlendScorer):
        return BlendHeldOut.of(predictor, [reopen(own, table) for own in predictor.scorer.members])
    config = predictor.spec.config
    plan = make_plan(table, config, config.seed)
    folds = Folds.of(table, plan, config)
    return HeldOut(predictor, with_scored_texts(table, plan, config, folds.rows), plan, folds)
