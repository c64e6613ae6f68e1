"""What can be asked about rows beyond their predictions."""

from collections.abc import Iterator

from app.services.runtime.control import WorkControl
from app.services.serving.rows import Reader, bounded
from app.settings import Settings
from ptarl_core.base import Metric
from ptarl_core.insight import (
    Answered,
    Comparison,
    Drift,
    Evaluation,
    Explanation,
    Sweep,
    answer_labelled,
    comparable_metric,
    compare,
    evaluation_of,
    explain_each,
    measure_drift,
    sweep_column,
)
from ptarl_core.model import Extras, Model, expected_of
from ptarl_core.tables import ParsedRows, RowSpec

FEWER_ROWS = "Send fewer rows at a time."
FEWER_POINTS = "Send fewer rows at a time, or lower `n_points`."


class Insights:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def explain(
        self,
        model: Model,
        read: Reader,
        extras: Extras,
        for_class: str | None,
        control: WorkControl,
    ) -> tuple[int, Iterator[Explanation], list[str]]:
        """The number of rows, their explanations, and warnings."""
        rows, reference = self._few_rows(model, read, extras), model.require_reference()
        found = explain_each(model.predictor, reference, rows, extras, for_class, control)
        control.limit_cost(self._settings.max_insight_s, FEWER_ROWS)
        return rows.table.n_rows, *found

    def what_if(
        self,
        model: Model,
        read: Reader,
        extras: Extras,
        column: str,
        n_points: int,
        control: WorkControl,
    ) -> Sweep:
        rows, reference = self._few_rows(model, read, extras), model.require_reference()
        sweep = sweep_column(model.predictor, reference, rows, column, extras, n_points)
        control.limit_cost(self._settings.max_insight_s, FEWER_POINTS)
        return sweep

    def evaluate(
        self,
        model: Model,
        other: Model | None,
        metric: Metric | None,
        read: Reader,
        control: WorkControl,
    ) -> tuple[Evaluation, Comparison | None]:
        if other is None:
            return evaluation_of(self._answer(model, read, control)), None
        metric = comparable_metric(model.predictor.spec, other.predictor.spec, metric)
        ours, theirs = self._answer(model, read, control), self._answer(other, read, control)
        more = [f"For the other model: {t}" for t in theirs.warnings if t not in ours.warnings]
        ours.warnings.extend(more)
        return evaluation_of(ours), compare(ours, theirs, metric)

    def _answer(self, model: Model, read: Reader, control: WorkControl) -> Answered:
        spec, target = model.predictor.spec, model.predictor.spec.label_column
        expected = RowSpec(
            spec.columns,
            [*model.predictor.features, target],
            target=target.name,
            remedy="Send a sample of them.",
            optional=next((c for c in spec.columns if c.name == spec.config.weight_column), None),
        )
        # The area under the curve ranks every probability.
        rows = read(bounded(expected, self._settings, n_outputs=spec.target.n_outputs))
        return answer_labelled(model.predictor, rows.table, control, model.reference)

    def drift(
        self, model: Model, read: Reader, significance: float, control: WorkControl
    ) -> tuple[Drift, list[str]]:
        predictor, reference = model.predictor, model.require_reference()
        table = read(bounded(expected_of(predictor, Extras()), self._settings)).table
        warnings = [*table.warnings, *predictor.encoder.warnings(table)]
        return measure_drift(predictor, reference, table, significance, control), warnings

    def _few_rows(self, model: Model, read: Reader, extras: Extras) -> ParsedRows:
        return read(bounded(expected_of(model.predictor, extras), self._settings, few=True))
