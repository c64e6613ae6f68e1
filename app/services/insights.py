"""What can be asked about rows beyond their predictions."""

from dataclasses import replace

from app.services.rows import Reader
from app.settings import Settings
from ptarl_core.insight import (
    Drift,
    Evaluation,
    Explanation,
    Sweep,
    evaluate,
    explain_rows,
    measure_drift,
    sweep_column,
)
from ptarl_core.model import Extras, Model, expected_of
from ptarl_core.tables import Expected, ParsedRows


class Insights:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def explain(
        self, model: Model, read: Reader, extras: Extras, for_class: str | None
    ) -> tuple[list[Explanation], list[str]]:
        rows = self._few_rows(model, read, extras)
        return explain_rows(model.predictor, model.require_reference(), rows, extras, for_class)

    def what_if(
        self, model: Model, read: Reader, extras: Extras, column: str, n_points: int
    ) -> Sweep:
        rows, reference = self._few_rows(model, read, extras), model.require_reference()
        return sweep_column(model.predictor, reference, rows, column, extras, n_points)

    def evaluate(self, model: Model, read: Reader) -> Evaluation:
        spec = model.predictor.spec
        target = next(column for column in spec.columns if column.name == spec.target.name)
        if target.type != "numeric":  # classes, whatever they were taken for
            target = target.model_copy(update={"type": "categorical"})
        wanted, most = [*model.predictor.features, target], self._settings.max_predict_rows
        rows = read(Expected(spec.columns, wanted, max_rows=most, target=target.name))
        return evaluate(model.predictor, rows.table)

    def drift(self, model: Model, read: Reader, significance: float) -> tuple[Drift, list[str]]:
        predictor, reference = model.predictor, model.require_reference()
        table = read(expected_of(predictor, Extras(), self._settings.max_predict_rows)).table
        warnings = [*table.warnings, *predictor.encoder.news(table)]
        return measure_drift(predictor, reference, table, significance), warnings

    def _few_rows(self, model: Model, read: Reader, extras: Extras) -> ParsedRows:
        expected = expected_of(model.predictor, extras, self._settings.max_explain_rows)
        return read(replace(expected, limit_name="max_explain_rows"))
