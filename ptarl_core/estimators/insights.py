"""What a fitted estimator can tell about itself and about rows."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ptarl_core.base.ranking import Metric
from ptarl_core.errors import ConfigError
from ptarl_core.estimators.base import FittedEstimator, extras_of, warn
from ptarl_core.insight.comparison import Comparison, compare
from ptarl_core.insight.drift import SIGNIFICANCE, Drift, measure_drift
from ptarl_core.insight.evaluation import (
    Answered,
    Evaluation,
    answer_labelled,
    evaluation_of,
)
from ptarl_core.insight.explanations import Explanation, explain
from ptarl_core.insight.grouping import with_cells
from ptarl_core.insight.neighbours import N_NEIGHBOURS, find_neighbours
from ptarl_core.insight.report import Origin, report_html
from ptarl_core.insight.what_if import N_POINTS, sweep_column
from ptarl_core.model.answers import Extras, as_table
from ptarl_core.model.file import PrototypeCard
from ptarl_core.preprocessing.target import Label
from ptarl_core.tables import frames
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.vectors import as_vector, unused_name, with_column, with_weights


class Insights(FittedEstimator):
    def segment(self, X: Any) -> np.ndarray:
        """The name of each row's segment: the prototype whose rule it meets."""
        found, predictor = self._predict(X), self.model_.predictor
        predictor.require_pspace()
        return np.array(found.names(predictor.segments), dtype=object)

    def describe_prototypes(self) -> list[PrototypeCard]:
        """Each prototype's name, output, rule and rows, as the service's `/prototypes` has them."""
        check_is_fitted(self)
        return self.model_.prototype_cards()

    def explain(
        self, X: Any, *, for_class: Label | None = None, threshold: float | None = None
    ) -> list[Explanation]:
        """Each row's prediction, split by prototype and by column."""
        rows, label = ParsedRows(self._read(X), {}), None if for_class is None else str(for_class)
        return list(explain(self._explainer, rows, extras_of(threshold=threshold), label)[0])

    def what_if(self, X: Any, column: str, *, n_points: int = N_POINTS) -> list[dict[str, Any]]:
        """A table for each row, by column: its answers as `column` runs over its values."""
        rows, model = ParsedRows(self._read(X), {}), self.model_
        reference = model.require_reference()
        sweep = sweep_column(model.predictor, reference, rows, column, Extras(), n_points)
        warn(sweep.warnings[len(self._warnings(rows.table)) :])
        return [{"value": sweep.values} | as_table(curve).to_pydict() for curve in sweep.curves]

    def neighbours(
        self, X: Any, among: Any, *, k: int = N_NEIGHBOURS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the nearest rows of `among`, and their positions: (n_rows, k) each."""
        rows = self._read(X)
        nearest = find_neighbours(self.model_, rows, [self._read(among)], k)
        return nearest.distances, nearest.positions

    def evaluate(self, X: Any, y: Any, *, by: Any = None, sample_weight: Any = None) -> Evaluation:
        """Scores, overall and by class, threshold and prototype.

        `by` adds those of groups. It names a column of X, or has a value for each row.
        """
        answered, names = self._answer(X, y, sample_weight, [] if by is None else [by])
        return evaluation_of(answered, next(iter(names), None), self.model_.card.split)

    def report(
        self,
        path: str | PathLike[str],
        X: Any = None,
        y: Any = None,
        *,
        by: str | Sequence[str] = (),
        sample_weight: Any = None,
        description: str | None = None,
    ) -> None:
        """Writes the model's report as one HTML file. `by` names columns of X to group rows by."""
        check_is_fitted(self)
        answered, names = None, [by] if isinstance(by, str) else list(by)
        if (X is None) != (y is None) or (names and X is None):
            raise ConfigError("To score rows or their groups, a report needs both X and y.")
        if X is not None:
            answered, names = self._answer(X, y, sample_weight, names)
        page = report_html(self.model_, answered, names, Origin(description=description))
        Path(path).write_text(page, "utf-8")

    def compare(
        self,
        other: Self,
        X: Any,
        y: Any,
        *,
        metric: Metric | None = None,
        sample_weight: Any = None,
    ) -> Comparison:
        """Whether this model is better than `other`, on those rows that flatter neither."""
        answers = self._answer(X, y, sample_weight)[0], other._answer(X, y, None)[0]
        return compare(*answers, metric, (self.model_, other.model_))

    def _answer(
        self, X: Any, y: Any, sample_weight: Any, by: Sequence[Any] = ()
    ) -> tuple[Answered, list[str]]:
        """With the name of each of `by` among the answered rows' columns."""
        table = self._read(X)
        weight_column = self.model_.card.config.weight_column
        if sample_weight is None and weight_column is not None and frames.has_names(X):
            sample_weight = frames.as_frame(X).get(weight_column)
        if sample_weight is not None:
            weight_column = weight_column or unused_name(None, "sample_weight", table)
            table = with_weights(table, weight_column, sample_weight)
        name = self.model_.predictor.spec.target.name
        column, values, _ = self._read_target(name, as_vector(y, "y", table))
        labelled, model = with_column(table, column, values), self.model_
        names = []
        for group in by:
            if not isinstance(name := group, str):
                name = unused_name(getattr(group, "name", None), "group", labelled)
                labelled = with_cells(labelled, name, as_vector(group, "by", table))
            elif name not in labelled.values and name in (frame := frames.as_frame(X)):
                labelled = with_cells(labelled, name, frame[name])
            names.append(name)
        found = answer_labelled(model.predictor, labelled, None, model.reference, weight_column)
        return found, names

    def drift(self, X: Any, *, significance: float = SIGNIFICANCE) -> Drift:
        """Whether these rows differ from the training rows, by column and by prototype."""
        table, model = self._read(X), self.model_
        reference, importance = model.require_reference(), model.card.feature_importance
        return measure_drift(model.predictor, reference, table, significance, importance=importance)
