"""How a model does on labelled rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.errors import RowsError, left_out, quote
from ptarl_core.insight.grouping import FEWEST_ROWS, find_column, group_rows
from ptarl_core.insight.groups import GroupGap, GroupScores, score_groups
from ptarl_core.insight.prototypes import outcome_of
from ptarl_core.insight.scoring import Scored
from ptarl_core.insight.thresholds import ThresholdScores, score_thresholds
from ptarl_core.model.answers import Progress, predict_in_parts
from ptarl_core.model.held_out import HeldOutPart, covered
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.profile import Outcome
from ptarl_core.model.reference import Reference
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.splits import DataSplit
from ptarl_core.preprocessing.target import Label, targets_of
from ptarl_core.preprocessing.weights import read_weights
from ptarl_core.tables.polling import poll
from ptarl_core.tables.table import Categories, Floats, Indices, Table, is_missing

_MAX_MATRIX_CLASSES = 1000
_RESIDUAL_LEVELS = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
_N_RESIDUAL_BINS = 10


class ClassScores(Record):
    """Where rows have weights, each counts as its weight in the scores."""

    label: Label
    n_rows: int
    precision: float | None
    recall: float | None
    f1: float | None


class ResidualBin(Record):
    n_rows: int
    mean_prediction: float
    mean_residual: float
    rmse: float


class Residuals(Record):
    """True values less predictions."""

    mean: float
    std: float
    quantiles: dict[str, float]
    by_prediction: list[ResidualBin]
    """In tenths, from the lowest predictions to the highest."""


class PrototypeScores(Record):
    """Of the rows whose `segment` it is. All null if there are none."""

    index: int
    name: str
    n_rows: int
    outcome: Outcome | None = None
    predicted: Outcome | None = None
    """The same of the predictions; for classes, the mean probabilities."""
    error: float | None = None
    """RMSE, or the share of rows that got a wrong class."""
    metrics: dict[str, float | None] | None = None


class Evaluation(Record):
    n_rows: int
    metrics: dict[str, float | None]
    weight_column: str | None = None
    """What the rows were weighed by. Null if each counted once."""
    classes: list[Label] | None = None
    per_class: list[ClassScores] | None = None
    confusion_matrix: list[list[int]] | None = None
    """`[i][j]` rows of class i were predicted as class j. Null beyond 1,000 classes."""
    positive_class: Label | None = None
    threshold: float | None = None
    """For two classes, the cut that the scores are at."""
    thresholds: list[ThresholdScores] | None = None
    """For two classes, from the lowest cut to the highest."""
    residuals: Residuals | None = None
    per_prototype: list[PrototypeScores] | None = None
    """Null for a model with no P-Space."""
    by: str | None = None
    """The column of the `groups`, if one was named."""
    groups: list[GroupScores] | None = None
    gaps: list[GroupGap] | None = None
    """One for each measure that at least two groups have enough rows for."""
    warnings: list[str]


class Answered(NamedTuple):
    """Labelled rows, and what a model made of them."""

    predictor: Predictor
    scored: Scored
    leads: Indices | None
    """Each row's segment."""
    warnings: list[str]
    table: Table
    rows: Indices
    """Their places in the table."""

    def blocks(self, split: DataSplit | None) -> Indices | None:
        """A number that rows share if they are not independent: of one entity, or near in time."""
        if not split or split.by not in ("group", "time") or split.column not in self.table.values:
            return None
        values = self.table.values[str(split.column)][self.rows]
        keys, n = values.codes if isinstance(values, Categories) else values, len(values)
        if split.by == "time":
            runs = np.searchsorted(np.sort(keys), keys) // max(int(n**0.5 / 2), 1)
            return runs if len(np.unique(runs)) >= FEWEST_ROWS else None
        entities = np.unique(keys, return_inverse=True)[1]
        return np.where(is_missing(values), n + np.arange(n), entities)


def _predict(
    predictor: Predictor, encoded: Encoded, y: np.ndarray, progress: Progress | None
) -> tuple[Scored, Indices | None]:
    """With each row's segment."""
    target, values, coverage, leads = predictor.spec.target, [], [], []
    probabilities = np.empty((len(y), len(target.classes))) if target.classes else None
    for rows, part in predict_in_parts(predictor, encoded, progress):
        values.append(part.values)
        if probabilities is not None:
            probabilities[rows] = part.probabilities
        if (is_covered := covered(predictor, part, y[rows])) is not None:
            coverage.append(is_covered)
        if part.coordinates is not None:
            leads.append(part.leads())
    scored = Scored(
        predictor.spec,
        y,
        np.concatenate(values),
        probabilities,
        np.concatenate(coverage) if coverage else None,
    )
    return scored, np.concatenate(leads) if leads else None


def evaluate(
    predictor: Predictor,
    table: Table,
    progress: Progress | None = None,
    reference: Reference | None = None,
    weight_column: str | None = None,
) -> Evaluation:
    """`table` has the model's features and its target, and may have its weight column."""
    return evaluation_of(answer_labelled(predictor, table, progress, reference, weight_column))


def answer_labelled(
    predictor: Predictor,
    table: Table,
    progress: Progress | None = None,
    reference: Reference | None = None,
    weight_column: str | None = None,
) -> Answered:
    spec, target = predictor.spec, predictor.spec.target
    values = table.values[target.name]
    rows = np.flatnonzero(~is_missing(values))
    if not len(rows):
        raise RowsError(f"No row has a value of the target {quote(target.name)}.")
    warnings = [*table.warnings, *predictor.encoder.warnings(table)]
    if n_unlabelled := table.n_rows - len(rows):
        warnings.append(left_out(n_unlabelled, f"no {quote(target.name)}"))
    y, of_new_classes = targets_of(target, values[rows])
    warnings += of_new_classes
    scored, leads = _predict(predictor, predictor.encoder.encode(table, rows), y, progress)
    if (name := weight_column or spec.config.weight_column) is not None and name in table.values:
        scored = replace(scored, weights=read_weights(table, name, rows)[rows])
    elif name is not None:
        warnings.append(f"The rows have no weight column {quote(name)}, so each counts once.")
    warnings += _learned_rows(predictor, reference, table, y, rows)
    return Answered(predictor, scored, leads, warnings, table, rows)


def answer_held_out(predictor: Predictor, table: Table, part: HeldOutPart) -> Answered:
    """`table` is the one that the model was trained on."""
    spec, rows, weights = predictor.spec, part.rows, None
    if spec.config.weight_column is not None:
        weights = read_weights(table, spec.config.weight_column, rows)[rows]
    y, _ = targets_of(spec.target, table.values[spec.target.name][rows])
    return Answered(predictor, Scored.of(predictor, part, y, weights), part.leads, [], table, rows)


def evaluation_of(
    answered: Answered, by: str | None = None, split: DataSplit | None = None
) -> Evaluation:
    """`by` is a column of the rows' table. `split` is the model's, for the intervals."""
    predictor, scored, leads, warnings, *_ = answered
    spec, target, y = predictor.spec, predictor.spec.target, scored.y
    common: dict[str, Any] = {"n_rows": len(y), "metrics": scored.metrics(), "warnings": warnings}
    if scored.weights is not None:
        common["weight_column"] = spec.config.weight_column or "sample_weight"
    if leads is not None:
        common["per_prototype"] = _per_prototype(predictor, scored, leads, answered.blocks(split))
    if by is not None:
        groups, gaps = scores_by(answered, by, split)
        common |= {"by": by, "groups": groups, "gaps": gaps}
        if not gaps:
            few = f"Fewer than two groups of {quote(by)} have enough rows to be compared."
            common["warnings"] = [*warnings, few]
    if not target.classes:
        return Evaluation(**common, residuals=_residuals(y, scored.values))
    n, predicted = len(target.classes), scored.values
    weights = scored.row_weights
    counted = (y, None), (y, weights), (predicted, weights), (y, weights * (y == predicted))
    totals = (np.bincount(classes, each, n)[:n] for classes, each in counted)
    if target.task == "binary":
        common["positive_class"] = target.classes[spec.positive]
        common["threshold"] = 0.5 if spec.threshold is None else spec.threshold
        common["thresholds"] = score_thresholds(scored)
    matrix = None
    if n <= _MAX_MATRIX_CLASSES:
        matrix = np.bincount(y * n + predicted, minlength=n * n)[: n * n].reshape(n, n).tolist()
    per_class = [
        ClassScores(
            label=label,
            n_rows=n_rows,
            precision=hit / guessed if guessed else None,
            recall=hit / size if size else None,
            f1=2 * hit / (size + guessed) if size + guessed else None,
        )
        for label, n_rows, size, guessed, hit in zip(target.classes, *totals, strict=True)
    ]
    return Evaluation(
        **common, classes=target.classes, per_class=per_class, confusion_matrix=matrix
    )


def scores_by(
    answered: Answered, by: str, split: DataSplit | None
) -> tuple[list[GroupScores], list[GroupGap]]:
    by = find_column(by, list(answered.table.values))
    groups = group_rows(answered.table, by, answered.rows)
    is_of_blocks = split is not None and (split.by, split.column) == ("group", by)
    return score_groups(answered.scored, None if is_of_blocks else answered.blocks(split), groups)


def _learned_rows(
    predictor: Predictor, reference: Reference | None, table: Table, y: np.ndarray, rows: Indices
) -> list[str]:
    known = reference and reference.fingerprints
    names = [column.name for column in predictor.features]
    if not known or not (share := known.learned_share(table, names, y, rows)):
        return []
    return [
        f"About {max(share, 0.01):.0%} of these rows are among those that the model learned from, "
        "so the scores flatter it. Use new rows, or the model's own `metrics.test`."
    ]


def _per_prototype(
    predictor: Predictor, scored: Scored, leads: Indices, blocks: Indices | None
) -> list[PrototypeScores]:
    target, found = predictor.spec.target, []
    for index, name in enumerate(predictor.prototype_names):
        poll()
        rows, figures = np.flatnonzero(leads == index), dict[str, Any]()
        if (led := scored[rows]).row_weights.any():
            metrics = led.metrics()
            if led.probabilities is None:
                predicted, error = Outcome.of(target, led.values), metrics["rmse"]
            else:
                predicted = Outcome.of_shares(target, led.probabilities.mean(axis=0))
                error = float(np.average(led.values != led.y, weights=led.weights))
            known = rows[led.y < target.n_outputs] if target.classes else rows
            inside = None if blocks is None else blocks[known]
            outcome = outcome_of(target, scored.y[known], inside) if len(known) else None
            figures = {
                "outcome": outcome,
                "predicted": predicted,
                "error": error,
                "metrics": metrics,
            }
        found.append(PrototypeScores(index=index, name=name, n_rows=len(rows), **figures))
    return found


def _residuals(y: Floats, predicted: Floats) -> Residuals:
    scale = float(max(np.abs(y).max(), np.abs(predicted).max())) or 1.0  # squares stay finite
    errors = y / scale - predicted / scale
    quantiles = np.quantile(errors, _RESIDUAL_LEVELS) * scale
    bins = np.array_split(np.argsort(predicted), min(_N_RESIDUAL_BINS, len(y)))
    return Residuals(
        mean=errors.mean() * scale,
        std=errors.std() * scale,
        quantiles=dict(zip(map(str, _RESIDUAL_LEVELS), quantiles, strict=True)),
        by_prediction=[
            ResidualBin(
                n_rows=len(rows),
                mean_prediction=(predicted[rows] / scale).mean() * scale,
                mean_residual=errors[rows].mean() * scale,
                rmse=np.square(errors[rows]).mean() ** 0.5 * scale,
            )
            for rows in bins
        ],
    )
