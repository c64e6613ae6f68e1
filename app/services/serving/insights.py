"""What can be asked about rows beyond their predictions."""

from collections.abc import Sequence
from dataclasses import replace

from app.services.runtime.control import WorkControl
from app.services.serving.rows import Reader, bounded
from app.settings import Settings
from ptarl_core.base import Metric
from ptarl_core.errors import NotSupportedError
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
    with_cells,
)
from ptarl_core.model import Extras, Model, expected_of
from ptarl_core.tables import NO_CELL_OPTIONS, CellOptions, ParsedRows, RowSpec, match_names


def few_rows(settings: Settings, model: Model, read: Reader, extras: Extras) -> ParsedRows:
    return read(bounded(expected_of(model.predictor, extras), settings, few=True))


def at_threshold(model: Model, threshold: float | None) -> Model:
    if threshold is None:
        return model
    if model.card.task != "binary":
        raise NotSupportedError(f"`threshold` needs a binary task, not {model.card.task}.")
    return replace(model, predictor=model.predictor.amended(threshold=threshold))


def evaluate_rows(
    settings: Settings,
    model: Model,
    other: Model | None,
    metric: Metric | None,
    read: Reader,
    control: WorkControl,
    by: str | None,
    given: CellOptions,
) -> tuple[Evaluation, Comparison | None]:
    if other is not None:
        metric = comparable_metric(model.predictor.spec, other.predictor.spec, metric)
    ours = answer_rows(settings, model, read, control, [] if by is None else [by], given)
    comparison = None
    if other is not None:
        theirs = answer_rows(settings, other, read, control)
        more = [f"For the other model: {t}" for t in theirs.warnings if t not in ours.warnings]
        ours.warnings.extend(more)
        comparison = compare(ours, theirs, metric, (model, other))
    return evaluation_of(ours, by, model.card.split), comparison


def answer_rows(
    settings: Settings,
    model: Model,
    read: Reader,
    control: WorkControl,
    by: Sequence[str] = (),
    given: CellOptions = NO_CELL_OPTIONS,
) -> Answered:
    """Its table has the columns `by` too: read by the model's rules, where it has any."""
    spec, target = model.predictor.spec, model.predictor.spec.label_column
    wanted = [*model.predictor.features, target]
    known = match_names(by, [column.name for column in spec.columns])
    more = {*known.values()} - {spec.config.weight_column, *(column.name for column in wanted)}
    wanted += [c.model_copy(update={"optional": True}) for c in spec.columns if c.name in more]
    row_spec = RowSpec(
        spec.columns,
        wanted,
        keep=[name for name in by if name not in known],
        keep_option="by",
        target=target.name,
        remedy="Send a sample of them.",
        optional=next((c for c in spec.columns if c.name == spec.config.weight_column), None),
    )
    # The area under the curve ranks every probability.
    rows = read(bounded(row_spec, settings, n_outputs=spec.target.n_outputs))
    table = rows.table
    for name, cells in rows.kept.items():
        table = with_cells(table, name, cells, given)
    return answer_labelled(model.predictor, table, control, model.reference)


def drift_of_rows(
    settings: Settings, model: Model, read: Reader, significance: float, control: WorkControl
) -> tuple[Drift, list[str]]:
    predictor, reference = model.predictor, model.require_reference()
    table = read(bounded(expected_of(predictor, Extras()), settings)).table
    warnings = [*table.warnings, *predictor.encoder.warnings(table)]
    importance = model.card.feature_importance
    return measure_drift(predictor, reference, table, significance, control, importance), warnings
