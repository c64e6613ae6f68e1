"""What is stored of a logged row. With its facts it can be tallied again with no model."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ptarl_core.model.intervals import REPORTED_LEVEL, expected_errors, highest_level
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.monitoring.baseline import Baseline
from ptarl_core.tables.cells.conversion import shown_cells
from ptarl_core.tables.row_spec import RowSpec
from ptarl_core.tables.rows import rows_from_json
from ptarl_core.tables.schema import Cell
from ptarl_core.tables.table import Table


def _layout(baseline: Baseline) -> np.dtype:
    """It is stored, so it cannot change."""
    n_outputs = baseline.target.n_outputs
    fields: list[Any] = [
        ("has_id", "?"),
        ("bins", "<u2", (len(baseline.columns),)),
        ("lead", "<u2"),
        ("answers", "<f8" if n_outputs <= 2 else "<f4", (n_outputs,)),
    ]
    if baseline.target.classes:
        return np.dtype([*fields, ("predicted", "<u2")])
    return np.dtype([*fields, ("bounds", "<f8", (2,)), ("expected_errors", "<f8", (2,))])


def facts_of(
    baseline: Baseline, predictor: Predictor, table: Table, found: Predictions, has_id: list[bool]
) -> np.ndarray:
    facts, spec = np.zeros(table.n_rows, _layout(baseline)), predictor.spec
    facts["has_id"], facts["answers"] = has_id, found.answers
    for place, column in enumerate(baseline.columns):
        facts["bins"][:, place] = column.bins_of(table.values[column.name], predictor.encoder)
    if found.coordinates is not None:
        facts["lead"] = found.leads()
    if baseline.target.classes:
        facts["predicted"] = found.values
    elif intervals := spec.intervals:
        facts["expected_errors"] = expected_errors(intervals, found, spec.link)
        has_bounds = highest_level(intervals) >= REPORTED_LEVEL
        facts["bounds"] = predictor.intervals(found, REPORTED_LEVEL) if has_bounds else np.nan
    return facts


def with_segments(predictor: Predictor, table: Table, facts: np.ndarray) -> np.ndarray:
    """An earlier release logged each row under its largest coordinate."""
    weights = np.eye(len(predictor.prototype_names))[facts["lead"]]  # which only settle ties
    facts = facts.copy()
    facts["lead"] = predictor.segments.find(
        predictor.encoder.encode(table), weights, facts["answers"]
    )
    return facts


def read_facts(baseline: Baseline, stored: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(stored), _layout(baseline))


def cells_of(baseline: Baseline, table: Table) -> list[list[Cell]]:
    """For each feature, its cells as they were understood, whichever rows came with them."""
    found = [shown_cells(table.values[column.name], column) for column in baseline.features]
    return [
        [int(x) if type(x) is float and x.is_integer() else x for x in cells]
        if column.integer
        else cells
        for column, cells in zip(baseline.features, found, strict=True)
    ]


def table_of_cells(baseline: Baseline, rows: Sequence[list[Cell]]) -> Table:
    # Times are logged as moments, whichever rule of zones the version that read them had.
    plain = [column.model_copy(update={"zone": None}) for column in baseline.features]
    table = rows_from_json(list(map(baseline.named, rows)), RowSpec(plain, plain)).table
    return Table(baseline.features, table.values, table.n_rows)


def answers_of(baseline: Baseline, fact: np.void) -> dict[str, Any]:
    """One row's `prediction` and `probabilities`."""
    target, answers = baseline.target, fact["answers"].tolist()
    if not (target.classes and target.spellings):
        return {"prediction": answers[0], "probabilities": None}
    probabilities = dict(zip(target.spellings, answers, strict=True))
    return {"prediction": target.classes[fact["predicted"]], "probabilities": probabilities}
