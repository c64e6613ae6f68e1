from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from app.api.schemas.common import Name, PageQuery
from app.store import tables
from app.store.jobs import Status
from ptarl_core.backbones import BACKBONES
from ptarl_core.config import TrainConfig
from ptarl_core.manifest import Scores
from ptarl_core.params import PSpaceParams, TrainingParams
from ptarl_core.record import Record
from ptarl_core.tables.target import Task
from ptarl_core.training.monitor import EpochRecord

Device = Literal["auto", "cpu", "cuda"]


def _params_schema() -> dict[str, Any]:
    def of(name: str, architecture: type[Record]) -> dict[str, Any]:
        groups = (architecture, TrainingParams, PSpaceParams)
        fields = (group.model_json_schema()["properties"].items() for group in groups)
        properties = {key: value for items in fields for key, value in items}
        return {
            "title": name,
            "type": "object",
            "properties": properties,
            "additionalProperties": False,
        }

    return {
        "description": "Hyper-parameters, by backbone. The defaults shown are the paper recipe's.",
        "anyOf": [of(name, backbone.Params) for name, backbone in BACKBONES.items()],
    }


class TrainRequest(TrainConfig):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"dataset_id": "iris.csv", "target": "species", "name": "iris"}]
        }
    )

    kind: Literal["train"] = "train"
    dataset_id: str
    """A dataset's id; or its name, for the newest that has it."""
    name: Name | None = None
    """Makes the model the next version of this name."""
    device: Device = "auto"
    """`auto` goes to a GPU worker where one is alive."""
    backbone: Annotated[str, WithJsonSchema({"type": "string", "enum": list(BACKBONES)})] | None = (
        None
    )
    """If left out: `tabm` in the default recipe, `mlp` in the paper's."""
    params: Annotated[dict[str, Any], WithJsonSchema(_params_schema())] = Field(
        default_factory=dict
    )

    def config(self) -> TrainConfig:
        return TrainConfig(**self.model_dump(include=set(TrainConfig.model_fields)))


class JobsQuery(PageQuery):
    status: Status | None = None


class JobQuery(Record):
    wait: float = Field(0, ge=0, le=86_400, json_schema_extra={"example": 120})
    """Seconds to wait for the job's end before answering."""


class ResumedFrom(Record):
    phase: int | None
    epoch: int


class JobError(Record):
    code: str
    detail: str


class TrainResult(Record):
    name: str | None
    version: int | None
    metrics: Scores
    phase1_metrics: Scores | None


class Job(Record):
    id: str
    kind: Literal["train"]
    parent_id: str | None
    status: Status
    attempt: int
    """How many times a worker has taken the job."""
    dataset_id: str
    name: str | None
    task: Task | None
    """As stated, or as inferred."""
    device: Device
    config: dict[str, Any]
    """The options as they were given. The model's `config` has the recipe's choices too."""
    cancel_requested: bool
    progress: EpochRecord | None
    """The last epoch that has ended."""
    resumed_from: ResumedFrom | None
    model_id: str | None
    result: TrainResult | None
    warnings: list[str]
    error: JobError | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, row: tables.Job, warnings: list[str]) -> "Job":
        return cls(
            **{name: getattr(row, name) for name in cls.model_fields} | {"warnings": warnings}
        )


class History(Record):
    items: list[EpochRecord]
