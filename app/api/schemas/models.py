from datetime import datetime
from typing import Annotated, Self

from fastapi import Path
from pydantic import ConfigDict, Field, model_validator

from app.api.schemas.common import Name, PageQuery
from app.services.models import MAX_TAGS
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
_TagKey = Annotated[str, Field(min_length=1, max_length=250)]
_TagValue = Annotated[str, Field(max_length=1000)]


class ModelsQuery(PageQuery):
    name: Name | None = None


class ImportQuery(Record):
    name: Name | None = None
    """Makes the model the next version of this name."""


class NewVersion(Record):
    name: Name
    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes: the copy's, in place of the model's own threshold or costs."""


class StoredModel(ModelCard):
    id: str
    name: str | None
    version: int | None
    aliases: list[str]
    job_id: str | None
    dataset_id: str | None
    created_at: datetime
    n_bytes: int
    description: str | None = None
    tags: dict[str, str] = {}

    @classmethod
    def of(cls, row: tables.ModelRow, aliases: list[str]) -> "StoredModel":
        stored = ("id", "name", "version", "job_id", "dataset_id", "created_at", "n_bytes")
        fields = {name: getattr(row, name) for name in stored}
        return cls(**row.card, **fields, **row.notes or {}, aliases=aliases)


class ModelChanges(Record):
    """What is left out stays as it is."""

    model_config = ConfigDict(
        json_schema_extra={"example": {"description": "The first try.", "tags": {"team": "botany"}}}
    )

    description: str | None = Field(None, max_length=10_000)
    tags: dict[_TagKey, _TagValue | None] = Field({}, max_length=2 * MAX_TAGS)
    """Merged into the model's. Null removes a tag."""


class AliasCondition(Record):
    if_model_id: str | None = None
    """Answer 409 unless the alias points to this model now."""
    reason: str | None = Field(None, max_length=500)
    """Why, for the alias's history."""


class MoveQuery(AliasCondition):
    force: bool = False
    """Move it even if that may break its callers. Without this, the answer is then 409."""
    strict: bool = False
    """Answer 409 on any `differences`, even those that break no caller."""

    @model_validator(mode="after")
    def _one_meaning(self) -> Self:
        if self.force and self.strict:
            raise ValueError("Give only one of `force` and `strict`.")
        return self


class AliasedModel(StoredModel):
    differences: list[str]
    """From the model that had the alias, in what callers send or in what an answer means."""


class AliasMove(Record):
    moved_at: datetime
    model_id: str | None
    """Null, like `version`, if the alias was removed."""
    version: int | None
    previous_model_id: str | None
    previous_version: int | None
    is_rollback: bool
    actor: str | None
    """The name of the key or pipeline that moved it."""
    reason: str | None
