"""Asks of a model from anyone's file what its callers will, so that none of them meets a fault."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ptarl_core.errors import ModelFileError
from ptarl_core.insight.disclosure import public_prototypes
from ptarl_core.insight.drift import measure_drift
from ptarl_core.insight.explanations import explain
from ptarl_core.insight.reasons import Explainer
from ptarl_core.insight.tree_rules import read_rules
from ptarl_core.insight.what_if import sweep_column
from ptarl_core.model.answers import Extras, answer_rows, as_table, expected_of, spell_labels
from ptarl_core.model.file import Model, blaming_the_file
from ptarl_core.model.intervals import highest_level
from ptarl_core.model.predictor import Predictor
from ptarl_core.tables.cells.conversion import float_cell, label_cell
from ptarl_core.tables.rows import rows_from_json
from ptarl_core.tables.schema import Cell

_MOST_EXPLAINED_FEATURES = 200  # beyond them one explanation takes seconds


def verify(model: Model) -> None:
    """Raises ModelFileError, which names what could not be done."""
    predictor, spec = model.predictor, model.predictor.spec
    has_pspace = predictor.prototype_outputs is not None
    with _trying("reading its card"):
        _check_card(model)
    with _trying("a prediction"):
        level = highest_level(spec.intervals) if spec.intervals else None
        extras = Extras(coordinates=has_pspace, segment=has_pspace, interval=level)
        cells = _trial_rows(predictor)
        rows = rows_from_json(cells, expected_of(predictor, extras))
        answer = answer_rows(predictor, rows, extras)
        answer.labels()
        for column in spell_labels(as_table(answer)).columns:
            if (values := column.drop_null().to_numpy()).dtype.kind == "f" and not np.isfinite(
                values
            ).all():
                raise ValueError("it gives no finite answer")
        predictor.encoder.read(cells[:1], predictor.features)
    if reference := model.reference:
        with _trying("using its summary of the training rows"):
            if [c.name for c in reference.columns] != [c.name for c in predictor.features]:
                raise ValueError("it is of other columns")
            encoder = predictor.encoder
            sizes = {c.name: c.n_bins for c in reference.columns if c.cuts is None}
            if [sizes.get(c.column) for c in encoder.categories] != list(encoder.cardinalities):
                raise ValueError("it is of other categories")
            if known := reference.fingerprints:
                known.learned_share(rows.table, [], np.zeros(1), np.zeros(1, np.int64))
            measure_drift(predictor, reference, rows.table)
            for column in reference.columns[:_MOST_EXPLAINED_FEATURES]:
                if not column.is_text:
                    sweep_column(predictor, reference, rows[:1], column.name, Extras(), 2).curves[0]
            if len(predictor.features) <= _MOST_EXPLAINED_FEATURES:
                next(explain(Explainer(model), rows[:1], Extras())[0])
    with _trying("describing it"):
        if has_pspace:
            public_prototypes(model)
        if spec.config.method and spec.config.method.is_one_tree:
            read_rules(predictor)


def _check_card(model: Model) -> None:
    card, predictor = model.card, model.predictor
    target, outputs = predictor.spec.target, predictor.prototype_outputs
    told = card.target, card.task, card.classes, card.features, card.n_prototypes
    n_prototypes = None if outputs is None else len(outputs)
    if told != (target.name, target.task, target.classes, predictor.features, n_prototypes):
        raise ValueError("it tells of another target, other features or other prototypes")
    if target.name not in (column.name for column in predictor.spec.columns):
        raise ValueError("its target is none of its columns")


def _trial_rows(predictor: Predictor) -> list[dict[str, Cell]]:
    """Each column's first value, its last, and none."""
    columns, encoder = {column.name: column for column in predictor.features}, predictor.encoder
    rows = [dict.fromkeys(columns) for _ in range(3)]
    for row, end in zip(rows, (0, -1), strict=False):
        for number, knots in zip(encoder.numbers, encoder.knots, strict=True):
            if number.part == "value":
                row[number.column] = float_cell(knots.training_range[end], columns[number.column])
        for category in encoder.categories:
            if category.categories:
                row[category.column] = label_cell(
                    category.categories[end], columns[category.column]
                )
    return rows


@contextmanager
def _trying(what: str) -> Iterator[None]:
    try:
        with blaming_the_file(), np.errstate(all="ignore"):
            yield
    except ModelFileError as error:
        raise ModelFileError(f"{str(error).rstrip('.')}, as {what} shows.") from error
