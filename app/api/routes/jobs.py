import time
from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from fastapi import Depends, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.api.gate import Service, guarded_router
from app.api.schemas.common import Page, next_page
from app.api.schemas.jobs import History, Job, JobQuery, JobsQuery, TrainRequest
from app.services.container import Services
from app.store import tables
from app.store.jobs import ACTIVE
from ptarl_core.training.monitor import EpochRecord

router = guarded_router("/v1/jobs", "Jobs", "admin")

_POLL_S = 0.2


def _shown(row: tables.Job, services: Services) -> Job:
    return Job.of(row, services.jobs.warnings(row))


def _current(job_id: str, services: Service) -> Job:
    return _shown(services.jobs.get(job_id), services)


@router.post("", status_code=202)
def submit_job(body: TrainRequest, services: Service) -> Job:
    """Trains a model. Only `dataset_id` and `target` are needed."""
    row = services.jobs.submit(body.dataset_id, body.config(), body.name, body.device)
    return _shown(row, services)


@router.get("")
def list_jobs(
    request: Request, query: Annotated[JobsQuery, Query()], services: Service
) -> Page[Job]:
    page = services.jobs.page(query.limit, query.cursor, query.status)
    return Page(items=[_shown(row, services) for row in page.rows], next=next_page(request, page))


@router.get("/{job_id}")
async def get_job(
    job_id: str, request: Request, query: Annotated[JobQuery, Query()], services: Service
) -> Job:
    deadline = time.monotonic() + query.wait
    while True:
        job = await run_in_threadpool(_current, job_id, services)
        left = deadline - time.monotonic()
        if (
            job.status not in ACTIVE
            or left <= 0
            or services.is_closing
            or await request.is_disconnected()
        ):
            return job
        await anyio.sleep(min(_POLL_S, left))


@router.get("/{job_id}/events", response_class=EventSourceResponse)
async def follow_job(
    job: Annotated[Job, Depends(_current)],
    services: Service,
    last_event_id: Annotated[int, Header(ge=-1, lt=2**31 - 1)] = -1,
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events: `epoch` after each epoch, and `job` whenever the status changes.

    The stream starts at the first epoch, or after `Last-Event-ID`, and ends with the job.
    """
    told, start = None, last_event_id + 1
    while not services.is_closing:
        if told is not None and 0 < told[1] < job.attempt:
            start = 0  # a new attempt repeats the epochs after its checkpoint
        for epoch in await run_in_threadpool(services.jobs.epochs, job.id, start):
            yield ServerSentEvent(event="epoch", id=str(epoch.number), data=epoch.record)
            start = epoch.number + 1
        if told != (job.status, job.attempt):
            told = job.status, job.attempt
            yield ServerSentEvent(event="job", data=job)
        if job.status not in ACTIVE:
            return
        await anyio.sleep(_POLL_S)
        job = await run_in_threadpool(_current, job.id, services)


@router.get("/{job_id}/metrics")
def get_history(job_id: str, services: Service) -> History:
    """The losses and validation metrics of each epoch so far."""
    return History(items=[EpochRecord(**epoch.record) for epoch in services.jobs.epochs(job_id)])


@router.post("/{job_id}/cancel")
def cancel_job(job_id: str, services: Service) -> Job:
    """A queued job is cancelled at once, and a running one within a second or two."""
    return _shown(services.jobs.cancel(job_id), services)


@router.delete("/{job_id}", status_code=204)
def delete_job(job_id: str, services: Service) -> None:
    """Its model stays. 409 until the job has ended."""
    services.jobs.remove(job_id)
