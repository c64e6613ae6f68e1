import re
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import ConfigDict, Field, field_validator

from app.api.bodies import files
from app.api.schemas.common import Name, PageQuery
from app.api.schemas.predictions import PredictRequest
from app.services.monitoring.config import MonitorConfig
from app.store import tables
from app.store.datasets import MAX_NAME_LENGTH
from ptarl_core.base import Record

MonitorName = Annotated[
    Name, Path(description="A model's name.", openapi_examples={"name": {"value": "iris"}})
]
LABELS_BODY: dict[str, Any] = {
    "application/json": {
        "schema": PredictRequest.model_json_schema(),
        "example": {"rows": [{"id": "a1", "species": "setosa"}]},
    },
    "text/csv": {"schema": {"type": "string"}, "example": "id,species\na1,setosa\n"},
    "multipart/form-data": files.FORM,
}

_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_WINDOW = re.compile(r"([0-9]{0,5})(m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)")
_LONGEST_WINDOW_S = 3660 * 86_400


class MonitorRequest(MonitorConfig):
    """What is left out stays as it is."""

    model_config = ConfigDict(json_schema_extra={"example": {"id_column": "id"}})


class Monitor(MonitorConfig):
    name: str
    created_at: datetime

    @classmethod
    def of(cls, row: tables.MonitorRow) -> "Monitor":
        return cls(name=row.name, created_at=row.created_at, **row.config)


class ReportQuery(Record):
    window: str = "1d"
    """Such as `5m`, `1h`, `1d` or `1w`, in UTC. Those not in whole hours reach back a day."""
    n_windows: int = Field(60, ge=1, le=1000)
    """How many of the newest to give."""
    version: Annotated[int, Field(ge=1, lt=2**31)] | Literal["all"] | None = None
    """If left out, the one now served: that of the alias `production`, or else of the name's oldest
    alias, or else the one that answered last."""

    @field_validator("window")
    @classmethod
    def _is_a_duration(cls, window: str) -> str:
        if not 0 < _seconds(window) <= _LONGEST_WINDOW_S:
            raise ValueError("give whole minutes, hours, days or weeks, such as 5m, 1h, 1d or 1w")
        return window

    @property
    def window_s(self) -> int:
        return _seconds(self.window)


class LoggedRowsQuery(PageQuery):
    id: str | None = Field(None, min_length=1)
    """Only the rows of this id."""


class EraseQuery(Record):
    id: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1, max_length=1000)
    """Repeat the field to erase several ids."""


class LabelledDatasetRequest(Record):
    name: str | None = Field(None, max_length=MAX_NAME_LENGTH)


def _seconds(window: str) -> int:
    if (parts := _WINDOW.fullmatch(window)) is None:
        return 0
    return int(parts[1] or 1) * _UNITS[parts[2][0]]
