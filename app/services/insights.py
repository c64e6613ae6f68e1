"""What can be asked about rows beyond their predictions."""

from dataclasses import replace

from app.services.rows import Reader
from app.settings import Settings
from ptarl_core.insight import Drift, Evaluation, Explanation, evaluate, explain_rows, measure_drift
from ptarl_core.model import Extras, Model, expected_of
from ptarl_core.tables import Expected


class Insights:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def explain(
        self, model: Model, read: Reader, extras: Extras
    ) -> tuple[list[Explanation], list[str]]:
        expected = expected_of(model.predictor, extras, self._settings.max_explain_rows)
        rows = read(replace(expected, limit_name="max_explain_rows"))
        return explain_rows(model.predictor, model.require_reference(), rows, extras)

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
