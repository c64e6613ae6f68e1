import time
from typing import Annotated

import anyio
from fastapi import Query, Request

from app.api.auth import guarded_router
from app.api.dependencies import IdempotencyKey, Service, Stored
from app.api.schemas.common import Page, PageQuery, next_page
from app.api.schemas.jobs import JobQuery
from app.api.schemas.monitors import MonitorName as ModelName
from app.api.schemas.pipelines import Pipeline, PipelineRequest, Run
from app.services.container import Services
from app.store import pipelines, runs
from app.store.pipeline_tables import PipelineRow

router = guarded_router("/v1/pipelines", "Pipelines", "admin")

_POLL_S = 0.2


def _shown(row: PipelineRow, services: Services) -> Pipeline:
    return Pipeline.of(row, next(iter(runs.page(services.database, row.id, 1, None).rows), None))


@router.get("")
def list_pipelines(
    request: Request, query: Annotated[PageQuery, Query()], services: Stored
) -> Page[Pipeline]:
    page = pipelines.page(services.database, query.limit, query.cursor)
    return Page(items=[_shown(row, services) for row in page.rows], next=next_page(request, page))


@router.put("/{name}")
async def set_pipeline(name: ModelName, body: PipelineRequest, services: Service) -> Pipeline:
    """Retrains this name on new rows, moves its alias to a better model, and scores with it."""
    return await services.lanes.reads.run(
        lambda: _shown(services.pipelines.put(name, body), services)
    )


@router.get("/{name}")
def get_pipeline(name: ModelName, services: Stored) -> Pipeline:
    return _shown(pipelines.get(services.database, name), services)


@router.delete("/{name}", status_code=204)
def delete_pipeline(name: ModelName, services: Stored) -> None:
    """With its runs. Their datasets, jobs and models stay. 409 while a run is under way."""
    pipelines.remove(services.database, name)


@router.post("/{name}/runs", status_code=202)
def start_run(name: ModelName, services: Stored, idempotency_key: IdempotencyKey = None) -> Run:
    """409 while another is under way. To cancel a run, cancel its job."""
    return Run.of(services.pipelines.run(name, idempotency_key))


@router.get("/{name}/runs")
def list_runs(
    name: ModelName, request: Request, query: Annotated[PageQuery, Query()], services: Stored
) -> Page[Run]:
    pipeline = pipelines.get(services.database, name)
    page = runs.page(services.database, pipeline.id, query.limit, query.cursor)
    return Page(items=list(map(Run.of, page.rows)), next=next_page(request, page))


@router.get("/{name}/runs/{run_id}")
async def get_run(
    name: ModelName,
    run_id: str,
    request: Request,
    query: Annotated[JobQuery, Query()],
    services: Service,
) -> Run:
    deadline = time.monotonic() + query.wait
    while True:
        run = await services.lanes.database.run(runs.get, services.database, name, run_id)
        left = deadline - time.monotonic()
        has_ended = run.status != "running"
        if has_ended or left <= 0 or services.is_closing or await request.is_disconnected():
            return Run.of(run)
        await anyio.sleep(min(_POLL_S, left))


@router.post("/{name}/runs/{run_id}/approve")
async def approve_run(name: ModelName, run_id: str, services: Service) -> Run:
    """Promotes a `waiting` run's challenger, and the run goes on to score with it.

    409 if the alias has moved since the comparison, or while another run is under way.
    """
    return Run.of(await services.lanes.reads.run(services.pipelines.approve, name, run_id))


@router.post("/{name}/runs/{run_id}/reject")
def reject_run(name: ModelName, run_id: str, services: Stored) -> Run:
    """Makes a `waiting` run's outcome `kept`."""
    return Run.of(runs.reject(services.database, name, run_id))
