from functools import partial
from typing import IO, Annotated

from fastapi import Query, Request, Response

from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.dependencies import IdempotencyKey, Service, Stored
from app.api.replies import Reply
from app.api.schemas.common import Page, PageQuery, next_page
from app.api.schemas.datasets import (
    Dataset,
    JoinRequest,
    RereadRequest,
    Rows,
    RowsQuery,
    UploadQuery,
)
from app.api.work import attended, long_reply
from app.examples import example_csv
from app.services.runtime.control import WorkControl
from app.store import datasets
from ptarl_core.tables import ReadOptions, peek

router = guarded_router("/v1/datasets", "Datasets", "admin")

_EXAMPLE = example_csv("iris")
_BODY = {
    "text/csv": {"schema": {"type": "string"}, "example": _EXAMPLE},
    "multipart/form-data": files.FORM,
}


def _example_name(file: IO[bytes]) -> str | None:
    """The other examples ask for this one by name. As an example of `name`, that would be filled
    in for every upload from /docs."""
    is_example = peek(file, 2 * len(_EXAMPLE)).split() == _EXAMPLE.encode().split()
    return "iris.csv" if is_example else None


@router.post("", status_code=201, openapi_extra=files.documented(_BODY))
async def upload_dataset(
    request: Request,
    query: Annotated[UploadQuery, Query()],
    services: Service,
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """CSV, Parquet, JSON, JSON Lines, Excel or ARFF, plain or in gzip or zip; no option is needed.

    To choose a file here, set the body's type to `multipart/form-data`.
    """

    def store(_: WorkControl) -> Dataset:
        given = upload.options(query)
        options = ReadOptions(**given.model_dump(exclude={"name"}))
        name = given.name or upload.filename or _example_name(upload.file)
        return Dataset.of(services.datasets.create(name, upload.file, options, idempotency_key))

    services.lanes.uploads.refuse_if_full()
    limit = services.settings.max_upload_bytes
    async with files.receive_file(request, limit, "max_upload_bytes") as upload:
        return await attended(request, services.lanes.uploads, store)


@router.post("/{dataset_id}/reread", status_code=201)
async def reread_dataset(
    dataset_id: str,
    body: RereadRequest,
    request: Request,
    services: Service,
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """Reads a dataset's file again with other options or types, as a new dataset.

    A name in place of the id stands for the newest dataset that has it.
    """
    changes = body.model_dump(exclude_unset=True, exclude={"name"})
    make = partial(services.datasets.reread, dataset_id, body.name, changes, idempotency_key)
    return Dataset.of(await attended(request, services.lanes.uploads, lambda _: make()))


@router.post("/join", status_code=201)
async def join_datasets(
    body: JoinRequest, request: Request, services: Service, idempotency_key: IdempotencyKey = None
) -> Dataset:
    """Puts datasets end to end, as a new one. Columns go by name, and keep their values.

    It keeps each id's newest row, and the rows that the datasets share only once.
    """
    asked = body.dataset_ids, body.name, body.columns, idempotency_key
    make = partial(services.datasets.join, *asked, id_column=body.id_column, keep_all=body.keep_all)
    return Dataset.of(await attended(request, services.lanes.uploads, lambda _: make()))


@router.get("")
def list_datasets(
    request: Request, query: Annotated[PageQuery, Query()], services: Stored
) -> Page[Dataset]:
    page = datasets.page(services.database, query.limit, query.cursor)
    return Page(items=[Dataset.of(row) for row in page.rows], next=next_page(request, page))


@router.get("/{dataset_id}")
def get_dataset(dataset_id: str, services: Stored) -> Dataset:
    return Dataset.of(datasets.get(services.database, dataset_id))


@router.get("/{dataset_id}/rows", response_model=Rows)
async def get_rows(
    dataset_id: str, request: Request, query: Annotated[RowsQuery, Query()], services: Service
) -> Response:
    """Rows as they were understood: JSON numbers, ISO dates, and null for what is missing."""

    def write(reply: Reply, _: WorkControl) -> Response:
        rows = services.datasets.rows(dataset_id, query.offset, query.limit)
        items = reply.json_items(([row] for row in rows), len(rows))
        return reply.json_object({}, "rows", items)

    return await long_reply(request, services.lanes.reads, write, "Lower `limit`.")


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: str, services: Stored) -> None:
    """Its models stay. 409 while a job is using it."""
    datasets.remove(services.database, dataset_id)
