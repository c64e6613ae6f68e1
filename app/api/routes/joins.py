from typing import Literal

from fastapi import Request
from pydantic import ConfigDict, Field

from app.api.auth import guarded_router
from app.api.dependencies import IdempotencyKey, Service
from app.api.schemas.datasets import Dataset
from app.api.work import attended
from app.services.datasets import MAX_NAME_LENGTH
from app.services.runtime.control import WorkControl
from ptarl_core.base import Record

router = guarded_router("/v1/datasets", "Datasets", "admin")


class JoinRequest(Record):
    model_config = ConfigDict(json_schema_extra={"example": {"dataset_ids": ["iris.csv"] * 2}})

    dataset_ids: list[str] = Field(min_length=2, max_length=100)
    """Ids; or names, for the newest that has each."""
    name: str | None = Field(None, max_length=MAX_NAME_LENGTH)
    columns: Literal["same", "shared"] = "same"
    """`same` refuses datasets whose columns differ, and `shared` keeps those that all have."""


@router.post("/join", status_code=201)
async def join_datasets(
    body: JoinRequest, request: Request, services: Service, idempotency_key: IdempotencyKey = None
) -> Dataset:
    """Puts datasets end to end, as a new one. Columns go by name, and keep their values."""

    def store(_: WorkControl) -> Dataset:
        only_shared = body.columns == "shared"
        return Dataset.of(
            services.datasets.join(
                body.dataset_ids, body.name, idempotency_key, only_shared=only_shared
            )
        )

    return await attended(request, services.lanes.uploads, store)
