from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from app.api.answers import in_chunks, json_rows
from app.api.schemas.predictions import (
    ROWS_BODY,
    NoReasonsQuery,
    Prediction,
    PredictQuery,
    PredictRequest,
)
from app.services.serving.held_out import Part
from ptarl_core.base import Metric, Record
from ptarl_core.insight import (
    N_NEIGHBOURS,
    N_POINTS,
    SIGNIFICANCE,
    Comparison,
    Drift,
    Evaluation,
    Explanation,
    Rule,
)
from ptarl_core.model import Answer, Figures, PrototypeCard
from ptarl_core.tables import Cell, FileOptions


class StoredRows(Record):
    dataset_id: str
    """A dataset's id; or its name, for the newest that has it."""


ROWS_OR_DATASET_BODY = {
    "application/json": {
        "schema": {"anyOf": [PredictRequest.model_json_schema(), StoredRows.model_json_schema()]},
        "example": {"dataset_id": "iris.csv"},
    },
    "text/csv": {"schema": {"type": "string"}},
    "multipart/form-data": ROWS_BODY["multipart/form-data"],
}


class Prototypes(Record):
    model_id: str
    prototypes: list[PrototypeCard]


class ModelFigures(Figures):
    model_id: str


class Rules(Record):
    model_id: str
    rules: list[Rule]


class ExplainQuery(PredictQuery):
    for_class: str | None = None
    """The class whose probability to explain. If left out, each row's predicted one."""


class Explanations(Record):
    model_id: str
    explanations: list[Explanation]
    warnings: list[str]


class NeighboursQuery(NoReasonsQuery):
    dataset_id: str | None = None
    """A dataset's id or name. If left out, the one that the model was trained on."""
    k: int = Field(N_NEIGHBOURS, ge=1, le=100)


class WhatIfQuery(NoReasonsQuery):
    column: str = Field(json_schema_extra={"example": "petal_length"})
    """The feature to vary."""
    n_points: int = Field(N_POINTS, ge=2, le=1000)
    """The most values to try, besides a missing cell."""


class Point(Prediction):
    value: Cell


class Curve(Record):
    points: list[Point]


class WhatIf(Record):
    model_id: str
    column: str
    curves: list[Curve]
    """One for each row that was sent."""
    warnings: list[str]


def points_of(values: list[Cell], curve: Answer) -> Iterator[list[dict[str, Any]]]:
    """A curve's `Point`s, a few at a time."""
    blank, left = dict.fromkeys(Point.model_fields), iter(values)
    for chunk in in_chunks([curve]):
        yield [blank | fields | {"value": next(left)} for fields in json_rows(chunk)]


class ScoringQuery(Record):
    by: str | None = Field(None, min_length=1)
    """Any column of the rows. Adds the scores of each of its `groups`, and the largest `gaps`."""
    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes, the cut to score this model at, in place of its own."""


class EvaluateQuery(ScoringQuery, FileOptions):
    against: str | None = None
    """Another model's id, `name`, `name:version` or `name@alias`, to compare this one with."""
    metric: Metric | None = None
    """What to compare by. If left out, `cost` if either has costs; else `log_loss`, `rmse`, or
    that of a `loss` that both have."""

    @model_validator(mode="after")
    def _metric_has_a_use(self) -> Self:
        if self.metric and self.against is None:
            raise ValueError("`metric` is what `against` compares by. Name another model")
        return self


class ModelComparison(Comparison):
    model_id: str
    """Of the other model."""


class EvaluationReport(Evaluation):
    model_id: str
    comparison: ModelComparison | None = None
    """Only with `against`."""


class PartQuery(Record):
    part: Part | None = None
    """If left out, `test` where the model has such rows."""


class HeldOutEvaluationQuery(ScoringQuery, PartQuery):
    pass


class ModelReportQuery(PartQuery):
    by: list[str] = Field([], max_length=10)
    """Columns to compare groups of rows by. Repeat it for each."""
    dataset_id: str | None = None
    """A labelled dataset's id or name, to judge the model by in place of its held-out rows."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.part and self.dataset_id is not None:
            raise ValueError("`part` is of the held-out rows, so leave out `dataset_id`")
        return self


class HeldOutQuery(PartQuery):
    format: Literal["csv", "parquet", "json"] = "csv"
    limit: int | None = Field(None, ge=1)
    """At most so many, drawn at random."""


class HeldOutRows(Record):
    model_id: str
    part: Part
    rows: list[dict[str, Cell]]


class DriftQuery(FileOptions):
    significance: float = Field(SIGNIFICANCE, gt=0, le=0.5)
    """The chance of any false alarm, over all columns and prototypes together."""


class DriftReport(Drift):
    model_id: str
    warnings: list[str]
