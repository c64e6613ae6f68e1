from datetime import datetime
from typing import Annotated

from fastapi import Path

from app.api.schemas.common import Name, PageQuery
from app.store import tables
from ptarl_core.base import Record
from ptarl_core.model import ModelCard

Ref = Annotated[
    str,
    Path(
        description="A model's id, `name` (its newest version), `name:version` or `name@alias`.",
        openapi_examples={"name": {"value": "iris"}},
    ),
]
AliasName = Annotated[Name, Path(openapi_examples={"alias": {"value": "production"}})]


class ModelsQuery(PageQuery):
    name: Name | None = None


class ImportQuery(Record):
    name: Name | None = None
    """Makes the model the next version of this name."""


class NewVersion(Record):
    name: Name


class Model(ModelCard):
    id: str
    name: str | None
    version: int | None
    aliases: list[str]
    job_id: str | None
    dataset_id: str | None
    created_at: datetime
    n_bytes: int

    @classmethod
    def of(cls, row: tables.Model, aliases: list[str]) -> "Model":
        own = cls.model_fields.keys() - ModelCard.model_fields.keys() - {"aliases"}
        return cls(**row.card, aliases=aliases, **{name: getattr(row, name) for name in own})
