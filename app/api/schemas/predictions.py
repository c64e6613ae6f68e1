from typing import Any

from pydantic import Field

from ptarl_core.record import Record
from ptarl_core.tables.options import FileOptions
from ptarl_core.tables.target import Label


class PredictQuery(FileOptions):
    coordinates: bool = Field(False, json_schema_extra={"example": True})
    """Return each row's coordinates in P-Space."""
    interval: float | None = Field(None, gt=0, lt=1)
    """For regression: return bounds that hold the true value for this share of rows."""
    keep: list[str] | None = None
    """Columns to pass through to the output, such as ids, separated by commas."""


class PredictRequest(Record):
    rows: list[dict[str, Any]]


class Interval(Record):
    lower: float
    upper: float


class Prediction(Record):
    prediction: Label
    probabilities: dict[str, float] | None
    coordinates: list[float] | None
    interval: Interval | None = None
    """Only with `interval`."""
    keep: dict[str, Any] | None = None
    """Only with `keep`."""


class Predictions(Record):
    model_id: str
    predictions: list[Prediction]
    warnings: list[str]
