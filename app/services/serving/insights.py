"""What can be asked about rows beyond their predictions."""

from app.services.runtime.control import WorkControl
from app.services.serving.rows import Reader, bounded
from app.settings import Settings
from ptarl_core.base import Metric
from ptarl_core.insight import (
    Answered,
    Comparison,
    Drift,
    Evaluation,
    answer_labelled,
    comparable_metric,
    compare,
    evaluation_of,
    measure_drift,
)
from ptarl_core.model import Extras, Model, expected_of
from ptarl_core.tables import ParsedRows, RowSpec


def few_rows(settings: Settings, model: Model, read: Reader, extras: Extras) -> ParsedRows:
    return read(bounded(expected_of(model.predictor, extras), settings, few=True))


def evaluate_rows(
    settings: Settings,
    model: Model,
    other: Model | None,
    metric: Metric | None,
    read: Reader,
    control: WorkControl,
) -> tuple[Evaluation, Comparison | None]:
    if other is None:
        return evaluation_of(_answer(settings, model, read, control)), None
    metric = comparable_metric(model.predictor.spec, other.predictor.spec, metric)
    ours, theirs = (_answer(settings, each, read, control) for each in (model, other))
    more = [f"For the other model: {t}" for t in theirs.warnings if t not in ours.warnings]
    ours.warnings.extend(more)
    return evaluation_of(ours), compare(ours, theirs, metric)


def _answer(settings: Settings, model: Model, read: Reader, control: WorkControl) -> Answered:
    spec, target = model.predictor.spec, model.predictor.spec.label_column
    row_spec = RowSpec(
        spec.columns,
        [*model.predictor.features, target],
        target=target.name,
        remedy="Send a sample of them.",
        optional=next((c for c in spec.columns if c.name == spec.config.weight_column), None),
    )
    # The area under the curve ranks every probability.
    rows = read(bounded(row_spec, settings, n_outputs=spec.target.n_outputs))
    return answer_labelled(model.predictor, rows.table, control, model.reference)


def drift_of_rows(
    settings: Settings, model: Model, read: Reader, significance: float, control: WorkControl
) -> tuple[Drift, list[str]]:
    predictor, reference = model.predictor, model.require_reference()
    table = read(bounded(expected_of(predictor, Extras()), settings)).table
    warnings = [*table.warnings, *predictor.encoder.warnings(table)]
    return measure_drift(predictor, reference, table, significance, control), warnings
