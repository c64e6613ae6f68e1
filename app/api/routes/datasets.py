from typing import Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool

from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.dependencies import IdempotencyKey, Service
from app.api.schemas.common import Page, PageQuery, next_page
from app.api.schemas.datasets import Dataset, Rows, RowsQuery, UploadQuery
from app.examples import example_csv
from ptarl_core.tables import ReadOptions

router = guarded_router("/v1/datasets", "Datasets", "admin")

_BODY = {
    "text/csv": {"schema": {"type": "string"}, "example": example_csv("iris")},
    "multipart/form-data": files.FORM,
}


@router.post("", status_code=201, openapi_extra=files.documented(_BODY))
async def upload_dataset(
    request: Request,
    query: Annotated[UploadQuery, Query()],
    services: Service,
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """CSV, Parquet, JSON Lines or xlsx, plain or in gzip or zip. No option is needed as a rule.

    To choose a file here, set the body's type to `multipart/form-data`.
    """
    limit = services.settings.max_upload_bytes
    async with files.receive_file(request, limit, "max_upload_bytes") as upload:
        query = upload.options(query)
        options = ReadOptions(**query.model_dump(exclude={"name"}))
        name = query.name or upload.filename
        return Dataset.of(
            await run_in_threadpool(
                services.datasets.create, name, upload.file, options, idempotency_key
            )
        )


@router.get("")
def list_datasets(
    request: Request, query: Annotated[PageQuery, Query()], services: Service
) -> Page[Dataset]:
    page = services.datasets.page(query.limit, query.cursor)
    return Page(items=[Dataset.of(row) for row in page.rows], next=next_page(request, page))


@router.get("/{dataset_id}")
def get_dataset(dataset_id: str, services: Service) -> Dataset:
    return Dataset.of(services.datasets.get(dataset_id))


@router.get("/{dataset_id}/rows")
def get_rows(dataset_id: str, query: Annotated[RowsQuery, Query()], services: Service) -> Rows:
    """Rows as they were understood: JSON numbers, ISO dates, and null for what is missing."""
    return Rows(rows=services.datasets.rows(dataset_id, query.offset, query.limit))


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: str, services: Service) -> None:
    """Its models stay. 409 while a job is using it."""
    services.datasets.remove(dataset_id)
