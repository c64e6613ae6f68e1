from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.bodies.rows import receive_rows
from app.api.dependencies import IdempotencyKey, Service, Stored
from app.api.schemas.common import Page, PageQuery, next_page
from app.api.schemas.datasets import Dataset
from app.api.schemas.monitors import (
    LABELS_BODY,
    EraseQuery,
    LabelledDatasetRequest,
    LoggedRowsQuery,
    Monitor,
    MonitorName,
    MonitorRequest,
    ReportQuery,
)
from app.api.work import attended, long_json
from app.errors import NotFoundError
from app.services.monitoring.monitors import Erased, LabelCounts, LoggedPrediction
from app.services.monitoring.reports import Report
from app.store import monitors
from ptarl_core.tables import FileOptions

router = guarded_router("/v1/monitors", "Monitors", "admin")


@router.get("")
def list_monitors(
    request: Request, query: Annotated[PageQuery, Query()], services: Stored
) -> Page[Monitor]:
    page = monitors.page(services.database, query.limit, query.cursor)
    return Page(items=list(map(Monitor.of, page.rows)), next=next_page(request, page))


@router.put("/{name}")
async def set_monitor(
    name: MonitorName, services: Service, body: MonitorRequest | None = None
) -> Monitor:
    """Logs the rows and answers of every version of this name, from within a second or so."""
    changes = body.model_dump(exclude_unset=True) if body else {}
    try:
        newest = await services.model_cache.get(name)
    except NotFoundError as error:  # a monitor outlives its model, and can still be changed
        newest = None
        try:
            await services.lanes.database.run(monitors.get, services.database, name)
        except NotFoundError:
            raise error from None
    return Monitor.of(
        await services.lanes.database.run(services.monitors.put, name, changes, newest)
    )


@router.get("/{name}")
def get_monitor(name: MonitorName, services: Stored) -> Monitor:
    return Monitor.of(monitors.get(services.database, name))


@router.delete("/{name}", status_code=204)
async def delete_monitor(name: MonitorName, services: Service) -> None:
    """With its rows and labels. Datasets that were made of them stay."""
    await services.lanes.reads.run(services.monitors.remove, name)


@router.post("/{name}/labels", openapi_extra=files.documented(LABELS_BODY))
async def send_labels(
    name: MonitorName, request: Request, query: Annotated[FileOptions, Query()], services: Service
) -> LabelCounts:
    """Rows of the id column and the target, as predict or evaluate takes rows. Safe to repeat."""
    lane = services.lanes.uploads
    async with receive_rows(request, services, lane) as body:
        read = body.reader(body.upload.options(query), may_be_dataset=True)
        return await attended(
            request, lane, lambda control: services.monitors.label(name, read, control)
        )


@router.get("/{name}/report", response_model=Report)
async def get_report(
    name: MonitorName, request: Request, query: Annotated[ReportQuery, Query()], services: Service
) -> Response:
    """A version's health, scores, predictions and drift, in total and by window of time."""
    report = partial(services.reports.report, name, query.window_s, query.n_windows, query.version)
    return await long_json(request, services.lanes.insight, report)


@router.get("/{name}/rows", response_model=Page[LoggedPrediction])
async def list_logged_rows(
    name: MonitorName,
    request: Request,
    query: Annotated[LoggedRowsQuery, Query()],
    services: Service,
) -> Response:
    def read() -> Page[LoggedPrediction]:
        rows, page = services.monitors.rows(name, query.id, query.limit, query.cursor)
        return Page[LoggedPrediction](items=rows, next=next_page(request, page))

    return await long_json(request, services.lanes.reads, read)


@router.delete("/{name}/rows")
async def erase_logged_rows(
    name: MonitorName, query: Annotated[EraseQuery, Query()], services: Service
) -> Erased:
    """Erases these ids' rows and labels, and takes them out of the report."""
    return await services.lanes.reads.run(services.monitors.erase, name, query.id)


@router.post("/{name}/datasets", status_code=201)
async def make_labelled_dataset(
    name: MonitorName,
    request: Request,
    services: Service,
    body: LabelledDatasetRequest | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """A dataset of each labelled id's latest row: its id, the features and the target."""
    make = partial(
        services.monitors.make_dataset, name, body.name if body else None, idempotency_key
    )
    return Dataset.of(await attended(request, services.lanes.uploads, lambda _: make()))
