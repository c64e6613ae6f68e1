from pydantic import Field

from app.api.schemas.predictions import ROWS_BODY, PredictRequest
from ptarl_core import model as core
from ptarl_core.base import Record
from ptarl_core.insight import SIGNIFICANCE, Drift, Evaluation, Explanation, Rule
from ptarl_core.model import Model, Profile, is_used
from ptarl_core.tables import FileOptions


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


class Prototype(Profile, core.Prototype):
    used: bool
    """False if its `share` is under a fifth of an even one."""


class Prototypes(Record):
    model_id: str
    prototypes: list[Prototype]

    @classmethod
    def of(cls, model_id: str, model: Model) -> "Prototypes":
        plain = model.predictor.prototypes()
        profiles = model.profiles or [Profile()] * len(plain)
        described = [
            Prototype(**dict(own), **dict(profile), used=is_used(own.share, len(plain)))
            for own, profile in zip(plain, profiles, strict=True)
        ]
        return cls(model_id=model_id, prototypes=described)


class Figures(core.Figures):
    model_id: str


class Rules(Record):
    model_id: str
    rules: list[Rule]


class Explanations(Record):
    model_id: str
    explanations: list[Explanation]
    warnings: list[str]


class EvaluationReport(Evaluation):
    model_id: str


class DriftQuery(FileOptions):
    significance: float = Field(SIGNIFICANCE, gt=0, le=0.5)
    """The chance of any false alarm, over all columns and prototypes together."""


class DriftReport(Drift):
    model_id: str
    warnings: list[str]
