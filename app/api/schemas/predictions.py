from typing import Any

from pydantic import ConfigDict, field_validator

from app.api.bodies import files
from ptarl_core.base import Record
from ptarl_core.insight import Interval, Reason
from ptarl_core.model import Extras, RowSegment
from ptarl_core.preprocessing import Label
from ptarl_core.tables import FileOptions


class PredictQuery(FileOptions, Extras):
    pass


class NoReasonsQuery(PredictQuery):
    reasons: int | None = None
    """Refused here: predict and explain give them."""

    @field_validator("reasons")
    @classmethod
    def _has_no_use(cls, reasons: int | None) -> None:
        if reasons is not None:
            raise ValueError("This route gives no reasons. Ask predict or explain for them")


class PredictRequest(Record):
    rows: list[dict[str, Any]]


_ROW = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}
ROWS_BODY = {
    "application/json": {"schema": PredictRequest.model_json_schema(), "example": {"rows": [_ROW]}},
    "text/csv": {"schema": {"type": "string"}, "example": f"{','.join(_ROW)}\n6.7,3.0,5.2,2.3\n"},
    "multipart/form-data": files.FORM,
}


class Prediction(Record):
    prediction: Label
    probabilities: dict[str, float] | None
    coordinates: list[float] | None
    expected_value: float | None = None
    """Only where the classes are numbers: their mean by the probabilities."""
    interval: Interval | None = None
    """Only with `interval`."""
    segment: RowSegment | None = None
    """Only with `segment`."""
    reasons: list[Reason] | None = None
    """Only with `reasons`: the strongest first. For classes, none that speaks against the
    prediction, so there may be fewer than were asked for."""
    threshold: float | None = None
    """Only with `reasons`, for two classes: the one that decided."""
    keep: dict[str, Any] | None = None
    """Only with `keep`."""


class PredictionReply(Record):
    model_id: str
    predictions: list[Prediction]
    warnings: list[str]


class Invocation(Record):
    """Exactly one of the four. Lists with no names are in the order of the model's `features`."""

    model_config = ConfigDict(json_schema_extra={"example": {"dataframe_records": [{**_ROW}]}})

    dataframe_split: dict[str, Any] | None = None
    dataframe_records: list[dict[str, Any]] | None = None
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None
    params: dict[str, Any] | None = None
    """Accepted, and not used."""


class InvocationResult(Record):
    predictions: list[Label]
